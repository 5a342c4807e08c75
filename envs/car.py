"""What the tasks with the car have in common."""

import numpy as np

from robotrl.sim.controls import ControlMap, control_limits
from robotrl.sim.task import Task, View

WHEEL_RADIUS = 0.36
FRONT_AXLE = 1.1  # metres ahead of the centre
FULL_LOCK = 0.4  # radians
_WHEELS = ("front_left", "front_right", "rear_left", "rear_right")


class Car(Task):
    control_period = 0.1
    subject = "car"
    failure_label = "fell"

    def pedal_and_steering(self, brake_gain: float) -> ControlMap:
        """A positive pedal drives the motor, and a negative one the four brakes."""
        pedal = [1, *[-brake_gain] * 4, 0, 0]
        steering = [0, 0, 0, 0, 0, FULL_LOCK, FULL_LOCK]
        matrix = np.array([pedal, steering])
        return ControlMap(np.zeros(len(pedal)), matrix, *control_limits(self.sim.model))

    def place(
        self, rows: np.ndarray, xy: np.ndarray, heading: np.ndarray, speed: np.ndarray
    ) -> None:
        """Set the car rolling at `xy`, a complex number."""
        qpos, qvel = self.sim.joint("car")
        qpos[rows, 0], qpos[rows, 1] = xy.real, xy.imag
        qpos[rows, 3], qpos[rows, 6] = np.cos(heading / 2), np.sin(heading / 2)
        qvel[rows, 0], qvel[rows, 1] = speed * np.cos(heading), speed * np.sin(heading)
        for wheel in _WHEELS:
            self.sim.joint(wheel).qvel[rows] = speed / WHEEL_RADIUS

    def set_grip(self, rows: np.ndarray, grip: np.ndarray | float) -> None:
        ground = self.sim.model.geom("ground").id
        # The simulator has just applied any friction_scale, to a friction of 1.
        friction = self.sim.parameter("geom_friction")
        scale = friction[rows, ground, 0] if self.settings.friction_scale != (1, 1) else 1
        friction[rows, ground, 0] = grip * scale

    @property
    def speed(self) -> np.ndarray:
        return self.sim.sensor("velocity")[:, 0]

    def wheel_slip(self) -> np.ndarray:
        """How much faster the tyres turn than the road passes, in m/s."""
        return self.sim.data("ten_velocity")[:, 0] * WHEEL_RADIUS - self.speed

    def failed(self) -> np.ndarray:
        """The car drops off the road, or tips over."""
        below_the_road = self.sim.position("car")[:, 2] < -0.3
        return below_the_road | (self.sim.rotation("car")[:, 2, 2] < 0.3)

    def watch_fall(self, view: View, turn: np.ndarray | float) -> View:
        """As the car drops, the camera stays up, draws back and swings round by `turn` degrees."""
        depth = np.clip(-self.sim.position("car")[:, 2], 0, 30)
        fallen = 1 - np.exp(-depth / 3)
        lookat = np.array(view.lookat)
        lookat[:, 2] = np.maximum(lookat[:, 2], -30)
        return View(
            lookat,
            np.add(view.distance, 4 * fallen + 0.3 * depth),
            np.add(view.azimuth, turn * fallen),
            np.subtract(view.elevation, 18 * fallen),
        )
