"""A task as a single `gymnasium.Env`."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from robotrl.catalog import task_class
from robotrl.experience.episodes import Info
from robotrl.sim.simulator import NO_TIME_LIMIT, Simulator
from robotrl.sim.task import Task
from robotrl.sim.views import FRAME_SIZE, SimulatorView, frame_size

_ONLY_ROW = np.array([0])


class TaskEnv(SimulatorView, gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"]}

    def __init__(
        self, task: Task, render_mode: str | None = None, size: tuple[int, int] = FRAME_SIZE
    ) -> None:
        self._watch(Simulator(task), render_mode, size)
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space
        self.metadata = self.metadata | {"render_fps": max(1, round(1 / self.dt))}

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        self._close_cameras()
        obs = self.simulator.reset(_ONLY_ROW, None if seed is None else [seed])
        return obs[0], _of_only_row(self._extras(None))

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, Info]:
        before = self._before_step()
        obs, reward, terminated, truncated, info = self.simulator.step(np.asarray(action)[None])
        info = _of_only_row(info | self._extras(before))
        return obs[0], reward.item(), terminated.item(), truncated.item(), info

    def render(self) -> Any:
        return self._picture(0)

    def close(self) -> None:
        self._close_cameras()


def _of_only_row(info: Mapping[str, np.ndarray]) -> Info:
    return {name: rows.item() if rows.ndim == 1 else rows[0] for name, rows in info.items()}


def make_registered(task: str, render_mode: str | None = None, **settings: Any) -> TaskEnv:
    """The entry point of `gymnasium.make`, which adds the time limit itself."""
    size = frame_size(task_class(task), settings)
    untimed = task_class(task)(max_episode_steps=NO_TIME_LIMIT, **settings)
    return TaskEnv(untimed, render_mode, size)


make_registered.metadata = TaskEnv.metadata  # type: ignore[attr-defined]
