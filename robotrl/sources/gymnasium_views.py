"""Any task as a Gymnasium env, for the user's own code."""

import re
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

from robotrl.core.errors import RobotrlError, unknown
from robotrl.sim.env import TaskEnv
from robotrl.sim.vector_env import TaskVectorEnv
from robotrl.sim.views import FRAME_SIZE
from robotrl.sources.source import TaskLike, TaskSource


def make_env(
    task: TaskLike,
    task_settings: Mapping[str, Any] | None = None,
    *,
    render_mode: str | None = None,
    size: tuple[int, int] = FRAME_SIZE,
    **settings: Any,
) -> gymnasium.Env:
    """A task as one `gymnasium.Env`, with its time limit. `settings` are the task's too.

    With `render_mode="rgb_array"`, `render()` gives frames of `size`, which is (width, height).
    """
    source = TaskSource.of(task, {**(task_settings or {}), **settings})
    if not source.task_class:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render_mode", render_mode, ["rgb_array"])
        if isinstance(foreign := source.foreign_env(render=bool(render_mode)), VectorEnv):
            raise RobotrlError(f"{source.name} is a vector env already.")
        return foreign
    env = TaskEnv(source.task(), render_mode, size)
    env.spec = EnvSpec(
        "robotrl/" + re.sub(r"[^\w.-]", "_", source.name),
        entry_point=f"{__name__}:make_env",
        max_episode_steps=env.simulator.max_steps,
        kwargs={"task": source, "render_mode": render_mode, "size": size},
    )
    return env


def make_vec_env(
    task: TaskLike,
    num_envs: int,
    task_settings: Mapping[str, Any] | None = None,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    threads: int | None = None,
    render_mode: str | None = None,
    size: tuple[int, int] = FRAME_SIZE,
    **settings: Any,
) -> VectorEnv:
    """A task as a `gymnasium.vector.VectorEnv`. A `robotrl.Task` steps as one batch."""
    source = TaskSource.of(task, {**(task_settings or {}), **settings})
    if source.task_class:
        return TaskVectorEnv(source.task(), num_envs, autoreset_mode, threads, render_mode, size)
    makers = [lambda: make_env(source, render_mode=render_mode)] * num_envs
    return gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=autoreset_mode)
