"""Gymnasium's inverted pendulums."""

import numpy as np
from pydantic import NonNegativeFloat

from robotrl.envs.gym_task import ASSETS, NoisyStart
from robotrl.sim.task import View


class InvertedPendulum(NoisyStart):
    model_file = ASSETS / "inverted_pendulum.xml"
    control_period = 0.04
    max_episode_steps = 1000

    class Settings(NoisyStart.Settings):
        reset_noise_scale: NonNegativeFloat = 0.01

    settings: Settings

    def observe(self) -> dict[str, np.ndarray]:
        return {"qpos": self.sim.qpos, "qvel": self.sim.qvel}

    def reward(self) -> dict[str, np.ndarray]:
        return {"survive": ~self.failed()}

    def failed(self) -> np.ndarray:
        """The pole leans by more than 0.2 rad."""
        return np.abs(self.sim.qpos[:, 1]) > 0.2

    def view(self) -> View:
        return View((0, 0, 0.3), 2.5, 90, -15)


class InvertedDoublePendulum(NoisyStart):
    model_file = ASSETS / "inverted_double_pendulum.xml"
    control_period = 0.05
    max_episode_steps = 1000
    normal_start_velocity = True

    class Settings(NoisyStart.Settings):
        healthy_reward: float = 10.0

    settings: Settings

    def observe(self) -> dict[str, np.ndarray]:
        qpos = self.sim.qpos
        return {
            "cart_position": qpos[:, 0],
            "sin": np.sin(qpos[:, 1:]),
            "cos": np.cos(qpos[:, 1:]),
            "qvel": self.sim.qvel.clip(-10, 10),
            "qfrc_constraint": self.sim.data("qfrc_constraint")[:, 0].clip(-10, 10),
        }

    def reward(self) -> dict[str, np.ndarray]:
        tip, spin = self.sim.position("tip"), self.sim.qvel
        return {
            "survive": self.settings.healthy_reward * ~self.failed(),
            "distance": -0.01 * tip[:, 0] ** 2 - (tip[:, 2] - 2) ** 2,
            "velocity": -1e-3 * spin[:, 1] ** 2 - 5e-3 * spin[:, 2] ** 2,
        }

    def failed(self) -> np.ndarray:
        """The upper pole's tip has sunk to a height of 1 m or less."""
        return self.sim.position("tip")[:, 2] <= 1

    def details(self, before: np.ndarray | None) -> dict[str, np.ndarray]:
        if before is None:
            return {}
        terms = self.reward()
        return {f"{name}_penalty": terms[name] for name in ("distance", "velocity")}

    def view(self) -> View:
        return View((0, 0, 0.5), 3.5, 90, -15)
