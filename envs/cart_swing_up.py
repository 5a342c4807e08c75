"""CartSwingUp: swing a hanging pole up and balance it, without running out of rail."""

import numpy as np

from robotrl.sim.random import Rows
from robotrl.sim.task import Task, View

RAIL_END = 1.75  # metres from the middle
UPRIGHT = 0.2  # radians
BALANCE_SECONDS = 3.0


class CartSwingUp(Task):
    model_file = "cart_swing_up.xml"
    control_period = 0.05
    max_episode_steps = 200
    ends_on_success = False
    subject = "cart"
    failure_label = "left the rail"

    def setup(self) -> None:
        self.cart, self.pole = self.sim.joint("slide"), self.sim.joint("hinge")
        self.steps_upright = self.variable(dtype=int)

    def reset(self, rows: np.ndarray) -> None:
        self.cart.qpos[rows] = self.random.uniform(rows, -0.4, 0.4)
        self.pole.qpos[rows] = np.pi + self.random.uniform(rows, -0.3, 0.3)
        self.sim.qvel[rows] = self.random.normal(rows, 0.1, size=2)

    def update(self, rows: Rows) -> None:
        upright = np.cos(self.pole.qpos[rows]) > np.cos(UPRIGHT)
        self.steps_upright[rows] = (self.steps_upright[rows] + 1) * upright

    def observe(self) -> dict[str, np.ndarray]:
        return {
            "cart_position": self.cart.qpos,
            "pole_cos": np.cos(self.pole.qpos),
            "pole_sin": np.sin(self.pole.qpos),
            "velocity": self.sim.qvel,
        }

    def reward(self) -> dict[str, np.ndarray]:
        height = (1 + np.cos(self.pole.qpos)) / 2
        calm = np.exp(-((self.pole.qvel / 3) ** 2) - (self.cart.qpos / RAIL_END) ** 2)
        return {
            "height": 0.3 * height,
            "balance": 0.7 * height**8 * calm,
            "fall": -5.0 * self.failed(),
        }

    def failed(self) -> np.ndarray:
        """The cart runs past an end of the rail."""
        return np.abs(self.cart.qpos) > RAIL_END

    def succeeded(self) -> np.ndarray:
        return self.steps_upright >= round(BALANCE_SECONDS / self.dt)

    def view(self) -> View:
        return View((0, 0, 1.15), 4.6, 80, -10)
