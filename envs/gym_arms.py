"""Gymnasium's two arms."""

import numpy as np
from numpy.linalg import norm

from robotrl.envs.gym_task import ASSETS, GymTask
from robotrl.sim.task import Task, View


class Reacher(GymTask):
    model_file = ASSETS / "reacher.xml"
    control_period = 0.02
    max_episode_steps = 50
    subject = "fingertip"

    class Settings(Task.Settings):
        reward_dist_weight: float = 1.0
        reward_control_weight: float = 1.0

    settings: Settings

    def reset(self, rows: np.ndarray) -> None:
        self.sim.qpos[rows, :2] += self.random.uniform(rows, -0.1, 0.1, 2)
        self.sim.qvel[rows, :2] = self.random.uniform(rows, -0.005, 0.005, 2)
        # Uniform over a disc.
        radius = 0.2 * np.sqrt(self.random.uniform(rows))
        angle = self.random.uniform(rows, 0, 2 * np.pi)
        self.sim.qpos[rows, 2], self.sim.qpos[rows, 3] = (
            radius * np.cos(angle),
            radius * np.sin(angle),
        )

    def _miss(self) -> np.ndarray:
        return self.sim.position("fingertip") - self.sim.position("target")

    def observe(self) -> dict[str, np.ndarray]:
        angles = self.sim.qpos[:, :2]
        return {
            "cos": np.cos(angles),
            "sin": np.sin(angles),
            "target": self.sim.qpos[:, 2:],
            "qvel": self.sim.qvel[:, :2],
            "miss": self._miss()[:, :2],
        }

    def reward(self) -> dict[str, np.ndarray]:
        return {
            "dist": -self.settings.reward_dist_weight * norm(self._miss(), axis=1),
            "ctrl": -self.settings.reward_control_weight * self.effort(),
        }

    def view(self) -> View:
        return View((0, 0, 0), 0.9, 90, -60)


class Pusher(GymTask):
    model_file = ASSETS / "pusher_v5.xml"
    control_period = 0.05
    max_episode_steps = 100
    subject = "object"

    class Settings(Task.Settings):
        reward_near_weight: float = 0.5
        reward_dist_weight: float = 1.0
        reward_control_weight: float = 0.1

    settings: Settings

    def reset(self, rows: np.ndarray) -> None:
        self.sim.qvel[rows, :7] = self.random.uniform(rows, -0.005, 0.005, 7)
        while rows.size:  # until the object lies clear of the goal
            self.sim.qpos[rows, 7:9] = self.random.uniform(rows, (-0.3, -0.2), (0, 0.2), 2)
            rows = rows[norm(self.sim.qpos[rows, 7:9], axis=1) <= 0.17]

    def observe(self) -> dict[str, np.ndarray]:
        places = {name: self.sim.position(name) for name in ("tips_arm", "object", "goal")}
        return {"qpos": self.sim.qpos[:, :7], "qvel": self.sim.qvel[:, :7]} | places

    def reward(self) -> dict[str, np.ndarray]:
        tip, puck, goal = map(self.sim.position, ("tips_arm", "object", "goal"))
        return {
            "dist": -self.settings.reward_dist_weight * norm(puck - goal, axis=1),
            "ctrl": -self.settings.reward_control_weight * self.effort(),
            "near": -self.settings.reward_near_weight * norm(puck - tip, axis=1),
        }

    def view(self) -> View:
        return View((0.2, -0.2, -0.2), 2.4, 240, -40)
