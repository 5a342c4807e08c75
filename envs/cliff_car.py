"""CliffCar: drive a new winding road each episode, with a sheer drop on both sides."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np
from pydantic import Field

from robotrl.envs import coast
from robotrl.envs.car import FULL_LOCK, Car
from robotrl.envs.road import FINISH, LENGTH, START, centre_line, draw_headings, even, look_up
from robotrl.sim.controls import ControlMap
from robotrl.sim.random import Rows
from robotrl.sim.task import Task, View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIGHT = np.array([0.0, 4, 8, 13, 20, 30])  # metres ahead at which the car sees the edges


class CliffCar(Car):
    model_file = "cliff_car.xml"
    max_episode_steps = 300
    action_names = ("throttle", "steering")
    bend_shape = staticmethod(even)

    class Settings(Task.Settings):
        width: float = Field(6.0, ge=2, le=12)  # metres
        curviness: float = Field(1.0, ge=0, le=1.5)
        grip: float = Field(0.9, ge=0.05, le=2)  # the tyres' coefficient of friction
        fall_penalty: float = Field(10.0, ge=0)

    settings: Settings

    def edit_model(self, spec: mujoco.MjSpec) -> None:
        spec.geom("ground").size[1] = self.settings.width / 2
        spec.geom("ground").friction[0] = self.settings.grip

    def control_map(self) -> ControlMap:
        # At cruising speed, the brakes reach their limit at the end of the pedal's travel.
        return self.pedal_and_steering(brake_gain=0.3)

    def setup(self) -> None:
        self.centre = self.variable(LENGTH, dtype=complex)
        self.direction = self.variable(LENGTH, dtype=complex)
        self.distance = self.variable()  # how far along the road the car is
        self.advance = self.variable()  # how much of that the last step made
        self.offset = self.variable()  # how far left of the centre line it is

    def reset(self, rows: np.ndarray) -> None:
        headings = draw_headings(self.random, rows, self.settings.curviness, self.bend_shape)
        direction = np.exp(1j * headings)
        self.direction[rows], self.centre[rows] = direction, centre_line(direction)
        room = self.settings.width / 2 - 1
        side, heading, speed = self.random.uniform(rows, [-0.5, -0.1, 6], [0.5, 0.1, 10], 3).T
        self.distance[rows] = START
        self.place(rows, START + 1j * side * room, heading, speed)
        self._lay_road(rows, self.distance[rows])

    def act(self, action: np.ndarray) -> None:
        super().act(action)
        self._lay_road(slice(None), self.distance + self.advance / 2)

    def _lay_road(self, rows: Rows, metres: np.ndarray) -> None:
        self.put_on_road("road", rows, metres.clip(6, LENGTH - 7)[:, None])  # it is 12 m long

    def put_on_road(self, mocap_body: str, rows: Rows, metres: np.ndarray) -> None:
        at = self.sim.model.body(mocap_body).mocapid[0]
        centre = look_up(self.centre, rows, metres)
        half_turn = np.sqrt(look_up(self.direction, rows, metres))
        self.sim.data("mocap_pos")[rows, at, :2] = centre.view(float)
        self.sim.data("mocap_quat")[rows, at, ::3] = half_turn.view(float)

    def update(self, rows: Rows) -> None:
        """Find the nearest point of the centre line, starting from where it should be by now."""
        car, before = self._position()[rows], self.distance[rows, None].copy()
        metres = before + self.advance[rows, None]
        for _ in range(2):
            relative = (car - look_up(self.centre, rows, metres)) / look_up(
                self.direction, rows, metres
            )
            metres = (metres + relative.real).clip(0, LENGTH - 1)
        self.advance[rows] = (metres - before)[:, 0]
        self.distance[rows], self.offset[rows] = metres[:, 0], relative.imag[:, 0]

    def observe(self) -> dict[str, np.ndarray] | np.ndarray:
        left, right = self.edges_ahead()
        return {
            "velocity": self.sim.sensor("velocity")[:, :2],
            "yaw_rate": self.sim.sensor("spin")[:, 2],
            "steering_angle": self.sim.joint("steer_left").qpos,
            "wheel_slip": self.wheel_slip(),
            "left_edge": left.view(float),
            "right_edge": right.view(float),
        }

    def edges_ahead(self) -> tuple[np.ndarray, np.ndarray]:
        """Points on both edges, as seen from the car: x is forward and y is left."""
        everyone, metres = slice(None), self.distance[:, None] + SIGHT
        into_car = np.exp(-1j * self._heading())[:, None]
        centre = (look_up(self.centre, everyone, metres) - self._position()) * into_car
        across = look_up(self.direction, everyone, metres) * into_car * (0.5j * self.settings.width)
        return centre + across, centre - across

    def reward(self) -> dict[str, np.ndarray]:
        # The whole road pays 10, so by default no distance makes up for a fall.
        fell, finished = self.failed(), self.succeeded()
        overshoot = np.maximum(self.distance - FINISH, 0) * finished
        return {
            "progress": 10 * (self.advance - overshoot) / (FINISH - START),
            "finish": 10.0 * (finished & ~fell),
            "fall": -self.settings.fall_penalty * fell,
        }

    def succeeded(self) -> np.ndarray:
        return (self.distance >= FINISH) & (np.abs(self.offset) < self.settings.width / 2)

    def _position(self) -> np.ndarray:
        return self.sim.position("car")[:, :2].copy().view(complex)

    def _heading(self) -> np.ndarray:
        forward = self.sim.rotation("car")[:, :, 0]
        return np.arctan2(forward[:, 1], forward[:, 0])

    def view(self) -> View:
        ahead = look_up(self.direction, slice(None), self.distance[:, None] + 2)[:, 0]
        lookat = self.sim.position("car") + np.array([0, 0, 0.9])
        chase = View(lookat, 10.5, np.angle(ahead, deg=True), -19)
        return self.watch_fall(chase, -75 * np.sign(self.offset))

    def road(self) -> coast.Road:
        """That of row 0."""
        return coast.Road(self.centre[0], self.direction[0], self.settings.width)

    def decorate(self, spec: mujoco.MjSpec) -> None:
        coast.add_cliff_road(spec, self.road())
        coast.add_finish_line(spec, self.road(), FINISH)

    def draw_map(self, axes: "Axes") -> None:
        coast.draw_map(axes, self.road(), FINISH)


def scripted_driver(
    obs: np.ndarray, brakes_for_bends: bool = True, cornering: float = 6.0
) -> np.ndarray:
    """A reference controller. It steers at the middle of the road and slows for bends.

    `cornering` is the sideways acceleration that it dares, in m/s².
    """
    speed = obs[..., 0]
    left, right = np.split(obs[..., 5 : 5 + 4 * len(SIGHT)].astype(float).view(complex), 2, axis=-1)
    middle = (left + right) / 2
    # Pure pursuit: the arc from the rear axle through a point ahead.
    target = (middle[..., 1] + middle[..., 2]) / 2 + 1.1
    steering = np.arctan(2 * 2.2 * target.imag / np.abs(target) ** 2) / FULL_LOCK
    across = left - right
    curvature = np.abs(np.angle(across[..., 1:] / across[..., :-1])) / np.diff(SIGHT)
    safe_speed = np.sqrt(cornering / (curvature + 1e-3) + 2 * 3 * SIGHT[:-1]).min(axis=-1)
    throttle = 0.3 * (safe_speed - speed) if brakes_for_bends else np.ones_like(speed)
    return np.clip(np.stack([throttle, steering], axis=-1), -1, 1).astype(np.float32)
