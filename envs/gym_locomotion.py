"""Gymnasium's runners: paid for speed along x, and charged for effort."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from robotrl.envs.gym_task import ASSETS, NoisyStart
from robotrl.sim.random import Rows
from robotrl.sim.task import View


class Runner(NoisyStart):
    roams: ClassVar[bool] = False  # over the whole floor, and not along x only

    class Settings(NoisyStart.Settings):
        forward_reward_weight: float = 1.0
        ctrl_cost_weight: float = 0.1

    settings: Settings

    def setup(self) -> None:
        self.x, self.advance = self.variable(), self.variable()

    def update(self, rows: Rows) -> None:
        x = self.tracked_position()[rows, 0]
        self.advance[rows] = x - self.x[rows]
        self.x[rows] = x

    def reward(self) -> dict[str, np.ndarray]:
        return {
            "forward": self.advance * (self.settings.forward_reward_weight / self.dt),
            "ctrl": self.effort() * -self.settings.ctrl_cost_weight,
        }

    def details(self, before: np.ndarray | None) -> dict[str, np.ndarray]:
        x, y = self.sim.qpos[:, :2].T.copy()
        details = {"x_position": x}
        if self.roams:
            details |= {"y_position": y, "distance_from_origin": np.hypot(x, y)}
        if before is not None:
            details["x_velocity"] = self.advance / self.dt
            if self.roams:
                details["y_velocity"] = (self.tracked_position() - before)[:, 1] / self.dt
        return details


class HalfCheetah(Runner):
    model_file = ASSETS / "half_cheetah.xml"
    control_period = 0.05
    max_episode_steps = 1000
    normal_start_velocity = True

    def observe(self) -> dict[str, np.ndarray]:
        return {"qpos": self.sim.qpos[:, 1:], "qvel": self.sim.qvel}


class Swimmer(Runner):
    model_file = ASSETS / "swimmer.xml"
    control_period = 0.04
    roams = True
    max_episode_steps = 1000

    class Settings(Runner.Settings):
        ctrl_cost_weight: float = 1e-4

    settings: Settings

    def observe(self) -> dict[str, np.ndarray]:
        return {"qpos": self.sim.qpos[:, 2:], "qvel": self.sim.qvel}

    def view(self) -> View:
        return View(self.sim.position("mid"), 6, 90, -55)


class FragileRunner(Runner):
    """A runner that can fall, and is paid for each step on which it does not."""

    max_episode_steps = 1000

    class Settings(Runner.Settings):
        healthy_reward: float = 1.0
        terminate_when_unhealthy: bool = True

    settings: Settings

    def setup(self) -> None:
        super().setup()
        self.healthy = self.variable(dtype=bool)

    def is_healthy(self) -> np.ndarray:
        raise NotImplementedError

    def update(self, rows: Rows) -> None:
        super().update(rows)
        self.healthy[rows] = self.is_healthy()[rows]

    def reward(self) -> dict[str, np.ndarray]:
        return super().reward() | {"survive": self.healthy * self.settings.healthy_reward}

    def failed(self) -> np.ndarray | None:
        """The robot has fallen: its torso is outside the healthy range of height or tilt."""
        return ~self.healthy if self.settings.terminate_when_unhealthy else None


class UprightRunner(FragileRunner):
    """It moves in the x-z plane, and must keep its torso up."""

    control_period = 0.008

    class Settings(FragileRunner.Settings):
        ctrl_cost_weight: float = 1e-3
        reset_noise_scale: NonNegativeFloat = 5e-3

    settings: Settings

    def observe(self) -> dict[str, np.ndarray]:
        return {"qpos": self.sim.qpos[:, 1:], "qvel": self.sim.qvel.clip(-10, 10)}

    def details(self, before: np.ndarray | None) -> dict[str, np.ndarray]:
        rise = self.sim.qpos[:, 1] - self.home_qpos[1]
        return super().details(before) | {"z_distance_from_origin": rise}


class Walker2d(UprightRunner):
    model_file = ASSETS / "walker2d_v5.xml"

    def is_healthy(self) -> np.ndarray:
        height, pitch = self.sim.qpos[:, 1], self.sim.qpos[:, 2]
        return (height > 0.8) & (height < 2) & (np.abs(pitch) < 1)


class Hopper(UprightRunner):
    model_file = ASSETS / "hopper.xml"

    def is_healthy(self) -> np.ndarray:
        qpos = self.sim.qpos
        largest = np.abs(np.concatenate([qpos[:, 2:], self.sim.qvel], axis=1)).max(axis=1)
        return (qpos[:, 1] > 0.7) & (np.abs(qpos[:, 2]) < 0.2) & (largest < 100)


class Ant(FragileRunner):
    model_file = ASSETS / "ant.xml"
    control_period = 0.05
    normal_start_velocity = True
    roams = True

    class Settings(FragileRunner.Settings):
        ctrl_cost_weight: float = 0.5
        contact_cost_weight: float = 5e-4

    settings: Settings

    def setup(self) -> None:
        super().setup()
        self.forces = self.variable(self.sim.model.nbody, 6)

    def tracked_position(self) -> np.ndarray:
        return self.sim.position("torso")

    def update(self, rows: Rows) -> None:
        super().update(rows)
        if self.steps[rows].any():  # Gymnasium shows no forces at the start
            self.forces[rows] = self.sim.external_forces(rows).clip(-1, 1)

    def observe(self) -> dict[str, np.ndarray]:
        return {"qpos": self.sim.qpos[:, 2:], "qvel": self.sim.qvel, "cfrc_ext": self.forces[:, 1:]}

    def reward(self) -> dict[str, np.ndarray]:
        impact = np.square(self.forces).sum(axis=(1, 2))
        return super().reward() | {"contact": -self.settings.contact_cost_weight * impact}

    def is_healthy(self) -> np.ndarray:
        height = self.sim.qpos[:, 2]
        return (height >= 0.2) & (height <= 1)
