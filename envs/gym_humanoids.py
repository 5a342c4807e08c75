"""Gymnasium's two humanoids."""

import numpy as np
from pydantic import NonNegativeFloat

from robotrl.envs.gym_locomotion import FragileRunner
from robotrl.envs.gym_task import ASSETS, GymTask
from robotrl.sim.random import Rows
from robotrl.sim.task import Task


class HumanoidBody(GymTask):
    control_period = 0.015
    max_episode_steps = 1000

    def setup(self) -> None:
        super().setup()
        self.forces = self.variable(self.sim.model.nbody, 6)

    def update(self, rows: Rows) -> None:
        super().update(rows)
        if self.steps[rows].any():  # Gymnasium shows no forces at the start
            self.forces[rows] = self.sim.external_forces(rows)

    def observe(self) -> dict[str, np.ndarray]:
        return {
            "qpos": self.sim.qpos[:, 2:],
            "qvel": self.sim.qvel,
            "cinert": self.sim.data("cinert")[:, 1:],
            "cvel": self.sim.data("cvel")[:, 1:],
            "qfrc_actuator": self.sim.data("qfrc_actuator")[:, 6:],
            "cfrc_ext": self.forces[:, 1:],
        }

    def impact_cost(self, weight: float) -> np.ndarray:
        return np.minimum(weight * np.square(self.forces).sum(axis=(1, 2)), 10)


class Humanoid(HumanoidBody, FragileRunner):
    model_file = ASSETS / "humanoid.xml"

    class Settings(FragileRunner.Settings):
        forward_reward_weight: float = 1.25
        contact_cost_weight: float = 5e-7
        healthy_reward: float = 5.0
        reset_noise_scale: NonNegativeFloat = 1e-2

    settings: Settings

    def forward_position(self) -> np.ndarray:
        mass = self.sim.model.body_mass
        return (self.sim.data("xipos")[:, :, 0] * mass).sum(axis=1) / mass.sum()

    def reward(self) -> dict[str, np.ndarray]:
        return super().reward() | {"contact": -self.impact_cost(self.settings.contact_cost_weight)}

    def is_healthy(self) -> np.ndarray:
        height = self.sim.qpos[:, 2]
        return (height > 1) & (height < 2)


class HumanoidStandup(HumanoidBody):
    model_file = ASSETS / "humanoidstandup.xml"

    class Settings(Task.Settings):
        ctrl_cost_weight: float = 0.1
        impact_cost_weight: float = 5e-7
        reset_noise_scale: NonNegativeFloat = 1e-2

    settings: Settings

    def reward(self) -> dict[str, np.ndarray | float]:
        return {
            "linup": self.sim.qpos[:, 2] / self.sim.model.opt.timestep,
            "quadctrl": -self.settings.ctrl_cost_weight * self.effort(),
            "impact": -self.impact_cost(self.settings.impact_cost_weight),
            "survive": 1.0,
        }
