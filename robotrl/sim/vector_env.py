"""A task as a native Gymnasium `VectorEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from robotrl.catalog import task_class
from robotrl.core.errors import RobotrlError
from robotrl.core.state import State
from robotrl.sim.rendering import LiveCamera
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task

Info = dict[str, Any]


class TaskVectorEnv(VectorEnv):
    """Row i, after `reset(seed=s)`, behaves as a single env after `reset(seed=s + i)`."""

    def __init__(
        self,
        task: Task,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.simulator = simulator = Simulator(task, num_envs, threads)
        self.num_envs = num_envs
        self.single_observation_space = simulator.observation_space
        self.single_action_space = simulator.action_space
        self.observation_space = batch_space(simulator.observation_space, num_envs)
        self.action_space = batch_space(simulator.action_space, num_envs)
        self.render_mode = render_mode
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = {
            "autoreset_mode": self._mode,
            "render_modes": ["rgb_array"],
            "render_fps": round(1 / simulator.dt),
        }
        self.frame_stack, self.mirror = task.frame_stack, simulator.mirror
        self._camera = LiveCamera(simulator, render_mode, (640, 480))
        self._ended = np.zeros(num_envs, bool)
        self._once = False

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        options = options or {}
        rows = np.flatnonzero(options.get("reset_mask", np.ones(self.num_envs, bool)))
        seeds = None
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seeds = np.uint64(seed) + rows.astype(np.uint64)
        elif seed is not None:
            if len(seed) != self.num_envs:
                raise RobotrlError(f"Expected {self.num_envs} seeds, but got {len(seed)}.")
            seeds = np.array(seed, np.uint64)[rows]
        self._once = False
        return self._restart(rows, seeds), self._for_critic()

    def rest_when_finished(self) -> None:
        self._once = True

    def set_progress(self, progress: float) -> None:
        self.simulator.set_progress(progress)

    def _for_critic(self) -> Info:
        critic_obs = self.simulator.critic_obs
        return {} if critic_obs is None else {"critic_obs": critic_obs.copy()}

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        running = ~self._ended
        some_ended = self._ended.any()
        if some_ended and self._mode is AutoresetMode.DISABLED and not self._once:
            raise RobotrlError("An episode has ended. Reset its env with reset_mask first.")
        step = self.simulator.step(actions, running if some_ended else None)
        obs, reward, terminated, truncated, info = step
        if some_ended:
            for array in reward, terminated, truncated, *info.values():
                array[self._ended] = 0
            if not self._once:
                obs = self._restart(np.flatnonzero(self._ended))
        self._ended |= terminated | truncated
        if self._mode is not AutoresetMode.SAME_STEP or self._once or not self._ended.any():
            return (
                obs,
                reward,
                terminated,
                truncated,
                _with_masks(info, running) | self._for_critic(),
            )

        ended = self._ended.copy()
        rows = np.flatnonzero(ended)
        final_obs = np.full(self.num_envs, None, object)
        for row in rows:
            final_obs[row] = obs[row]
        final = {
            "final_obs": final_obs,
            "final_info": _with_masks(info | self._for_critic(), ended),
        }
        infos = _with_masks(info, ~ended) | _with_masks(final, ended)
        obs = self._restart(rows)
        return obs, reward, terminated, truncated, infos | self._for_critic()

    def _restart(self, rows: np.ndarray, seeds: np.ndarray | None = None) -> np.ndarray:
        if 0 in rows[:1]:
            self._camera.close()  # the next episode has its own scenery
        self._ended[rows] = False
        return self.simulator.reset(rows, seeds)

    def render(self) -> Any:
        """A picture of the first env only."""
        return None if self.render_mode is None else (self._camera.render(),)

    def close_extras(self) -> None:
        self._camera.close()

    def state(self) -> State:
        return self.simulator.state() | {"ended": self._ended}

    def restore(self, state: State) -> None:
        self.simulator.restore(state)
        self._ended = state["ended"].copy()


def _with_masks(info: Info, mask: np.ndarray) -> Info:
    """Gymnasium's convention: `_name` says which envs have a value for `name`."""
    return info | {f"_{name}": mask for name in info}


def make_registered(
    task: str,
    num_envs: int,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    threads: int | None = None,
    render_mode: str | None = None,
    **settings: Any,
) -> TaskVectorEnv:
    """The entry point of `gymnasium.make_vec`."""
    return TaskVectorEnv(
        task_class(task)(**settings), num_envs, autoreset_mode, threads, render_mode
    )
