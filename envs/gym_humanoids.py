"""Gymnasium's two humanoids."""

import numpy as np
from pydantic import NonNegativeFloat

from robotrl.envs.gym_locomotion import FragileRunner
from robotrl.envs.gym_task import ASSETS, NoisyStart
from robotrl.sim.random import Rows


class HumanoidBody(NoisyStart):
    control_period = 0.015
    max_episode_steps = 1000

    def setup(self) -> None:
        super().setup()
        self.forces = self.variable(self.sim.model.nbody, 6)
        self.tendons = self.sim.data("ten_length"), self.sim.data("ten_velocity")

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

    def details(self, before: np.ndarray | None) -> dict[str, np.ndarray]:
        length, velocity = (values.copy() for values in self.tendons)
        return super().details(before) | {"tendon_length": length, "tendon_velocity": velocity}

    def impact_cost(self, weight: float) -> np.ndarray:
        return np.minimum(weight * np.square(self.forces).sum(axis=(1, 2)), 10)


class Humanoid(HumanoidBody, FragileRunner):
    model_file = ASSETS / "humanoid.xml"
    roams = True

    class Settings(FragileRunner.Settings):
        forward_reward_weight: float = 1.25
        contact_cost_weight: float = 5e-7
        healthy_reward: float = 5.0
        reset_noise_scale: NonNegativeFloat = 1e-2

    settings: Settings

    def tracked_position(self) -> np.ndarray:
        mass, places = self.sim.model.body_mass, self.sim.data("xipos")
        return np.stack([(places[..., axis] * mass).sum(axis=1) for axis in (0, 1)], 1) / mass.sum()

    def reward(self) -> dict[str, np.ndarray]:
        return super().reward() | {"contact": -self.impact_cost(self.settings.contact_cost_weight)}

    def is_healthy(self) -> np.ndarray:
        height = self.sim.qpos[:, 2]
        return (height > 1) & (height < 2)


class HumanoidStandup(HumanoidBody):
    model_file = ASSETS / "humanoidstandup.xml"

    class Settings(NoisyStart.Settings):
        uph_cost_weight: float = 1.0
        ctrl_cost_weight: float = 0.1
        impact_cost_weight: float = 5e-7
        reset_noise_scale: NonNegativeFloat = 1e-2

    settings: Settings

    def reward(self) -> dict[str, np.ndarray | float]:
        timestep = self.sim.model.opt.timestep
        return {
            "linup": self.settings.uph_cost_weight * self.sim.qpos[:, 2] / timestep,
            "quadctrl": -self.settings.ctrl_cost_weight * self.effort(),
            "impact": -self.impact_cost(self.settings.impact_cost_weight),
            "survive": 1.0,
        }

    def details(self, before: np.ndarray | None) -> dict[str, np.ndarray]:
        x, y, z = self.sim.qpos[:, :3].T.copy()
        rise = z - self.home_qpos[2]
        return super().details(before) | {
            "x_position": x,
            "y_position": y,
            "z_distance_from_origin": rise,
        }
