"""Copies of a foreign env as one vector env, stepped in turn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from robotrl.core.errors import RobotrlError
from robotrl.core.global_random import keeping_global_random
from robotrl.experience.episodes import FLAGS, MEASURE, TERM, Info
from robotrl.sources.foreign import ForeignEnv, layers

_READ = (TERM, MEASURE, *FLAGS, "critic_obs")  # how the entries of `info` that we use begin


class ForeignVectorEnv(VectorEnv):
    """It resets in the same step. Row i, after `reset(seed=s)`, starts from the seed `s + i`."""

    def __init__(self, envs: Sequence[ForeignEnv]) -> None:
        self.envs, self.num_envs, first = envs, len(envs), envs[0]
        if len({id(env.unwrapped) for env in envs}) < len(envs):
            raise RobotrlError(f"{first.name}() must make a new env at each call.")
        self.single_observation_space = first.observation_space
        self.single_action_space = first.action_space
        self.observation_space = batch_space(first.observation_space, self.num_envs)
        self.action_space = batch_space(first.action_space, self.num_envs)
        self.metadata = {**first.metadata, "autoreset_mode": AutoresetMode.SAME_STEP}
        self._curricula = [
            layer for env in envs for layer in layers(env) if hasattr(type(layer), "set_progress")
        ]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        with keeping_global_random:
            starts = [
                env.reset(seed=None if seed is None else seed + row, options=options)
                for row, env in enumerate(self.envs)
            ]
        self._obs, self._infos = (list(each) for each in zip(*starts, strict=True))
        self._once, self._resting = False, set[int]()
        return self._observations(), self._batched(dict(enumerate(self._infos)))

    def rest_when_finished(self) -> None:
        self._once = True

    def set_progress(self, progress: float) -> None:
        for layer in self._curricula:
            layer.set_progress(progress)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        reward = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        final_obs, final_infos = np.empty(self.num_envs, object), {}
        with keeping_global_random:
            for row, action in enumerate(iterate(self.action_space, actions)):
                if row in self._resting:
                    continue
                obs, reward[row], ends, times_out, info = self.envs[row].step(action)
                if ends or times_out:
                    terminated[row], truncated[row] = ends, times_out
                    if self._once:
                        self._resting.add(row)
                    else:
                        final_obs[row], final_infos[row] = obs, info
                        obs, info = self.envs[row].reset()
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
        for env in self.envs:
            env.close()
