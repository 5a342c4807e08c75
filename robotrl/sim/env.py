"""A task as a single `gymnasium.Env`."""

from typing import Any

import gymnasium
import numpy as np

from robotrl.catalog import task_class
from robotrl.sim.rendering import LiveCamera
from robotrl.sim.simulator import NO_TIME_LIMIT, Simulator
from robotrl.sim.task import Task

_ONLY_ROW = np.array([0])


class TaskEnv(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"]}

    def __init__(
        self, task: Task, render_mode: str | None = None, width: int = 640, height: int = 480
    ) -> None:
        self.simulator = Simulator(task)
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space
        self.dt = self.simulator.dt
        self.metadata = self.metadata | {"render_fps": round(1 / self.dt)}
        self.render_mode = render_mode
        self._camera = LiveCamera(self.simulator, render_mode, (width, height))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._camera.close()  # the next episode has its own scenery
        return self.simulator.reset(_ONLY_ROW, None if seed is None else [seed])[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.simulator.step(np.asarray(action)[None])
        scalars = {name: values.item() for name, values in info.items()}
        return obs[0], reward.item(), terminated.item(), truncated.item(), scalars

    def render(self) -> Any:
        return self._camera.render()

    def close(self) -> None:
        self._camera.close()


def make_registered(
    task: str, render_mode: str | None = None, width: int = 640, height: int = 480, **settings: Any
) -> TaskEnv:
    """The entry point of `gymnasium.make`, which adds the time limit itself."""
    untimed = task_class(task)(max_episode_steps=NO_TIME_LIMIT, **settings)
    return TaskEnv(untimed, render_mode, width, height)


make_registered.metadata = TaskEnv.metadata  # type: ignore[attr-defined]
