"""Copies of a foreign env as one vector env. They step in groups, each of which has one core."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from robotrl.core.errors import RobotrlError
from robotrl.core.global_random import keeping_global_random
from robotrl.experience.episodes import FLAGS, MEASURE, TERM, Info
from robotrl.sources.foreign import ForeignEnv, layers

_READ = (TERM, MEASURE, *FLAGS, "critic_obs")  # how the entries of `info` that we use begin


class Helper(Protocol):
    """An `EnvGroup` in another process."""

    size: int

    def ask(self, method: str, *arguments: object) -> None: ...

    def answer(self) -> Any: ...

    def close(self) -> None: ...


class EnvGroup:
    """Some envs, stepped in turn."""

    def __init__(self, envs: Sequence[ForeignEnv]) -> None:
        if len({id(env.unwrapped) for env in envs}) < len(envs):
            raise RobotrlError(f"{envs[0].name}() must make a new env at each call.")
        self.envs = envs
        self._curricula = [
            layer for env in envs for layer in layers(env) if hasattr(type(layer), "set_progress")
        ]

    def reset(self, seeds: Sequence[int | None], options: Info | None) -> list[tuple[Any, Info]]:
        with keeping_global_random:
            pairs = zip(self.envs, seeds, strict=True)
            return [env.reset(seed=seed, options=options) for env, seed in pairs]

    def step(self, actions: Sequence[Any], restart: bool) -> list[Any]:
        """Each env's step, and the start that followed, if any. With no action, an env rests."""
        results: list[Any] = []
        with keeping_global_random:
            for env, action in zip(self.envs, actions, strict=True):
                step = None if action is None else env.step(action)
                ended = restart and step and (step[2] or step[3])
                results.append((step, env.reset() if ended else None))
        return results

    def set_progress(self, shares: Sequence[float]) -> list[None]:
        for layer in self._curricula:
            layer.set_progress(shares[0])
        return []

    def close(self) -> None:
        for env in self.envs:
            env.close()


class ForeignVectorEnv(VectorEnv):
    """It resets in the same step. Row i, after `reset(seed=s)`, starts from the seed `s + i`."""

    def __init__(self, envs: Sequence[ForeignEnv], helpers: Sequence[Helper] = ()) -> None:
        """`envs` are the first rows, and `helpers` have the rest."""
        self.envs, self._own, self._helpers, first = envs, EnvGroup(envs), helpers, envs[0]
        self.num_envs = len(envs) + sum(helper.size for helper in helpers)
        self.single_observation_space = first.observation_space
        self.single_action_space = first.action_space
        self.observation_space = batch_space(first.observation_space, self.num_envs)
        self.action_space = batch_space(first.action_space, self.num_envs)
        self.metadata = {**first.metadata, "autoreset_mode": AutoresetMode.SAME_STEP}

    def _in_all_groups(self, method: str, by_row: Sequence[Any], *shared: object) -> list[Any]:
        first = len(self.envs)
        for helper in self._helpers:
            helper.ask(method, by_row[first : first + helper.size], *shared)
            first += helper.size
        results = getattr(self._own, method)(by_row[: len(self.envs)], *shared)
        for helper in self._helpers:
            results += helper.answer()
        return results

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        seeds = [None if seed is None else seed + row for row in range(self.num_envs)]
        starts = self._in_all_groups("reset", seeds, options)
        self._obs, self._infos = (list(each) for each in zip(*starts, strict=True))
        self._once, self._resting = False, set[int]()
        return self._observations(), self._batched(dict(enumerate(self._infos)))

    def rest_when_finished(self) -> None:
        self._once = True

    def set_progress(self, progress: float) -> None:
        self._in_all_groups("set_progress", [progress] * self.num_envs)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        reward = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        final_obs, final_infos = np.empty(self.num_envs, object), {}
        by_row = list(iterate(self.action_space, actions))
        for row in self._resting:
            by_row[row] = None
        for row, (step, start) in enumerate(self._in_all_groups("step", by_row, not self._once)):
            if step is None:
                continue
            obs, reward[row], ends, times_out, info = step
            if ends or times_out:
                terminated[row], truncated[row] = ends, times_out
                if start:
                    final_obs[row], final_infos[row] = obs, info
                    obs, info = start
                else:
                    self._resting.add(row)
            self._obs[row], self._infos[row] = obs, info
        infos = self._batched(dict(enumerate(self._infos)))
        if final_infos:
            infos |= {"final_obs": final_obs, "final_info": self._batched(final_infos)}
            infos |= dict.fromkeys(("_final_obs", "_final_info"), terminated | truncated)
        return self._observations(), reward, terminated, truncated, infos

    def _observations(self) -> Any:
        space = self.single_observation_space
        if isinstance(space, Box):  # each has its shape and type already, and this is quicker
            return np.array(self._obs)
        batch: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, self._obs, batch)

    def _batched(self, infos: Mapping[int, Info]) -> Info:
        """Gymnasium's convention: `_name` says which envs have a value for `name`."""
        batch: Info = {}
        for row, info in infos.items():
            for key, value in info.items():
                if key.startswith(_READ):
                    if key not in batch:
                        batch[key] = np.zeros((self.num_envs, *np.shape(value)))
                        batch[f"_{key}"] = np.zeros(self.num_envs, bool)
                    batch[key][row], batch[f"_{key}"][row] = value, True
        return batch

    def close_extras(self, **_: Any) -> None:
        for helper in self._helpers:
            helper.close()
        self._own.close()
