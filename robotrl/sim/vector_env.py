"""A task as a native Gymnasium `VectorEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from robotrl.catalog import task_class
from robotrl.core.errors import RobotrlError
from robotrl.core.state import State, prefixed, section
from robotrl.experience.episodes import Info
from robotrl.sim.rehearsal import Rehearsal
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task
from robotrl.sim.views import FRAME_SIZE, SimulatorView, frame_size


class TaskVectorEnv(SimulatorView, VectorEnv):
    """Row i, after `reset(seed=s)`, behaves as a single env after `reset(seed=s + i)`."""

    def __init__(
        self,
        task: Task,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int | None = None,
        render_mode: str | None = None,
        size: tuple[int, int] = FRAME_SIZE,
        details: bool = True,
    ) -> None:
        """Without `details`, `info` lacks what a `Detailed` task adds."""
        self._watch(simulator := Simulator(task, num_envs, threads), render_mode, size, details)
        self.num_envs, self._threads = num_envs, threads
        self.single_observation_space = simulator.observation_space
        self.single_action_space = simulator.action_space
        self.observation_space = batch_space(simulator.observation_space, num_envs)
        self.action_space = batch_space(simulator.action_space, num_envs)
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = {
            "autoreset_mode": self._mode,
            "render_modes": ["rgb_array"],
            "render_fps": max(1, round(1 / simulator.dt)),
        }
        self.frame_stack, self.mirror = task.frame_stack, simulator.mirror
        self._ended = np.zeros(num_envs, bool)
        self._once = False
        self._rehearsal: Rehearsal | None = None

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """A row whose seed is None goes on with its own random numbers."""
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        rows, self._once = np.flatnonzero(mask), False
        if seed is None:
            obs = self._restart(rows)
        elif isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            obs = self._restart(rows, np.uint64(seed) + rows.astype(np.uint64))
        elif len(seed) == self.num_envs:
            seeds = np.array(seed, object)[rows]
            seeded = np.array([each is not None for each in seeds], bool)
            obs = self._restart(rows[seeded], seeds[seeded].astype(np.uint64))
            if not seeded.all():
                obs = self._restart(rows[~seeded])
        else:
            raise RobotrlError(f"Expected {self.num_envs} seeds, but got {len(seed)}.")
        return obs, _with_masks(self._extras(None), mask)

    def rest_when_finished(self) -> None:
        self._once = True

    def rehearse(self, rows: np.ndarray) -> None:
        self._rehearsal = Rehearsal(self.simulator.task.random, rows)

    def set_progress(self, progress: float) -> None:
        self.simulator.set_progress(progress)

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        running = ~self._ended
        some_ended = self._ended.any()
        if some_ended and self._mode is AutoresetMode.DISABLED and not self._once:
            raise RobotrlError("An episode has ended. Reset its env with reset_mask first.")
        before = self._before_step()
        step = self.simulator.step(actions, running if some_ended else None)
        obs, reward, terminated, truncated, info = step
        info |= self._extras(before)
        infos = _with_masks(info, running)
        if some_ended:
            for array in reward, terminated, truncated, *info.values():
                array[self._ended] = 0
            if not self._once:
                obs = self._restart(np.flatnonzero(self._ended))
                infos |= self._with_starts(info, ~running)
        self._ended |= terminated | truncated
        if self._mode is not AutoresetMode.SAME_STEP or self._once or not self._ended.any():
            return obs, reward, terminated, truncated, infos

        ended = self._ended.copy()
        rows = np.flatnonzero(ended)
        final_obs = np.full(self.num_envs, None, object)
        for row in rows:
            final_obs[row] = obs[row]
        final = {"final_obs": final_obs, "final_info": _with_masks(info, ended)}
        infos = _with_masks(info, ~ended) | _with_masks(final, ended)
        if self._rehearsal:
            self._rehearsal.before_restart(rows, info["is_failure"])
        obs = self._restart(rows)
        return obs, reward, terminated, truncated, infos | self._with_starts(info, ended)

    def _with_starts(self, info: Info, restarted: np.ndarray) -> Info:
        """The entries that a reset gives too, with its values in the rows that it restarted."""
        starts = self._extras(None)
        for name, values in starts.items():
            values[~restarted] = info[name][~restarted]
        return _with_masks(starts, np.ones(self.num_envs, bool)) if starts else starts

    def _restart(self, rows: np.ndarray, seeds: np.ndarray | None = None) -> np.ndarray:
        if not len(rows):
            return self.simulator.obs.copy()
        self._close_cameras(rows)
        self._ended[rows] = False
        return self.simulator.reset(rows, seeds)

    def render(self) -> Any:
        """A picture of each env."""
        return self.render_mode and tuple(map(self._picture, range(self.num_envs)))

    def close_extras(self, **_: Any) -> None:
        self._close_cameras()

    def state(self) -> State:
        rehearsal = prefixed("rehearsal", self._rehearsal.state()) if self._rehearsal else {}
        return self.simulator.state() | {"ended": self._ended} | rehearsal

    def restore(self, state: State) -> None:
        self.simulator.restore(state)
        self._ended = state["ended"].copy()
        if self._rehearsal:
            self._rehearsal.restore(section("rehearsal", state))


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
    size = frame_size(task_class(task), settings)
    return TaskVectorEnv(
        task_class(task)(**settings), num_envs, autoreset_mode, threads, render_mode, size
    )
