"""CliffStop: arrive at speed, on unknown grip, and stop as near to the edge as you dare."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np
from pydantic import Field

from robotrl.core.settings import Range
from robotrl.envs import coast
from robotrl.envs.car import FRONT_AXLE, Car
from robotrl.sim.controls import ControlMap
from robotrl.sim.random import Rows
from robotrl.sim.task import Task, View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STANDSTILL = 0.3  # m/s
_ROAD = coast.Road(np.arange(-100, 1) + 0j, np.ones(101, complex), width=8)


class CliffStop(Car):
    model_file = "cliff_stop.xml"
    max_episode_steps = 100
    action_names = ("brake",)

    class Settings(Task.Settings):
        grip: Range = (0.35, 0.8)  # never observed: the car must feel it by braking
        margin: float = Field(2.0, gt=0, le=20)  # stopping within these metres is a success
        fall_penalty: float = Field(10.0, ge=0)

    settings: Settings

    def control_map(self) -> ControlMap:
        """-1 coasts and +1 brakes fully. There is no throttle, so lost speed stays lost."""
        car = self.pedal_and_steering(brake_gain=1)
        half_brake = -car.matrix[:1] / 2
        return ControlMap(half_brake[0], half_brake, car.low, car.high)

    def setup(self) -> None:
        self.gap = self.variable()  # metres from the front axle to the edge
        self.advance = self.variable()
        self.last_speed = self.variable()
        self.acceleration = self.variable()

    def reset(self, rows: np.ndarray) -> None:
        self.set_grip(rows, self.random.uniform(rows, *self.settings.grip))
        speed, gap = self.random.uniform(rows, [12, 55], [17, 65], 2).T
        self.place(rows, -gap - FRONT_AXLE + 0j, np.zeros(len(rows)), speed)
        self.gap[rows], self.last_speed[rows] = gap, speed

    def update(self, rows: Rows) -> None:
        gap, speed = -self.sim.position("car")[rows, 0] - FRONT_AXLE, self.speed[rows]
        self.advance[rows] = self.gap[rows] - gap
        self.acceleration[rows] = (speed - self.last_speed[rows]) / self.dt
        self.gap[rows], self.last_speed[rows] = gap, speed

    def nearness(self) -> np.ndarray:
        return np.exp(-np.maximum(self.gap, 0) / 4)

    def observe(self) -> dict[str, np.ndarray]:
        return {
            "gap": self.gap,
            "nearness": self.nearness(),  # resolves the last metres
            "speed": self.speed,
            "acceleration": self.acceleration,
            "wheel_slip": self.wheel_slip(),
            "brake": self.action,
        }

    def reward(self) -> dict[str, np.ndarray]:
        fell = self.failed()
        return {
            "approach": 0.05 * self.advance,
            "daring": 10 * (self.ended() & ~fell) * self.nearness(),
            "fall": -self.settings.fall_penalty * fell,
        }

    def failed(self) -> np.ndarray:
        """The front wheels go over the edge, even if the car's belly holds it there."""
        return super().failed() | (self.gap < 0)

    def succeeded(self) -> np.ndarray:
        return self.ended() & (self.gap < self.settings.margin)

    def ended(self) -> np.ndarray:
        return np.abs(self.speed) < STANDSTILL

    def view(self) -> View:
        near = np.exp(-np.maximum(self.gap, 0) / 14)
        lookat = self.sim.position("car") + np.array([1.5, 0, 0.2])
        return self.watch_fall(View(lookat, 11, 18 + 85 * near, -17), 20)

    def decorate(self, spec: mujoco.MjSpec) -> None:
        coast.add_cliff_road(spec, _ROAD)
        coast.add_target_zone(spec, _ROAD, self.settings.margin)

    def draw_map(self, axes: "Axes") -> None:
        coast.draw_map(axes, _ROAD, round(100 - self.settings.margin))
        axes.set_xlim(-25, 5)
