"""Any task as an SB3 `VecEnv`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from robotrl.baselines.spaces import flat_space
from robotrl.experience.stream import EnvStream
from robotrl.sources.source import TaskLike, TaskSource


class StreamVecEnv(VecEnv):
    """A view of a stream. Observations that have several parts come joined into one vector.

    SB3 cannot skip a step. So one that did not happen, because the physics diverged or the env
    only reset itself, shows as a time-out with no reward and no motion.
    """

    def __init__(
        self,
        stream: EnvStream,
        action_space: spaces.Space | None = None,
        to_action: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self.stream, self._to_action = stream, to_action
        actions = action_space or stream.env.single_action_space
        super().__init__(stream.num_envs, flat_space(stream), actions)

    def reset(self) -> np.ndarray:
        self.stream.reset(self._seeds[0])
        self._reset_seeds()
        return self.stream.obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        stream, known = self.stream, len(self.stream.finished)
        step = stream.step(self._to_action(self._actions))
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(step.done).tolist():
            infos[row]["terminal_observation"] = (step.next_obs if step.valid[row] else step.obs)[
                row
            ]
            infos[row]["TimeLimit.truncated"] = not step.terminated[row]
        for row, episode in stream.finished[known:]:
            infos[row]["episode"] = {"r": episode.total_reward, "l": episode.length}
            if stream.reports_failure:
                infos[row]["is_failure"] = episode.outcome == "failure"
            if stream.reports_success:
                infos[row]["is_success"] = episode.outcome == "success"
        self._forget_episodes()
        return stream.obs, step.reward.astype(np.float32), step.done, infos

    def _forget_episodes(self) -> None:
        self.stream.finished.clear()

    def close(self) -> None:
        self.stream.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.stream.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("The envs are one batch. Give its settings to make_sb3_env.")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        raise NotImplementedError("The envs are one batch, with no methods of their own.")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # The infos hold what SB3's Monitor would add.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]


class BorrowedVecEnv(StreamVecEnv):
    """A view of a stream that the training driver has reset, and whose episodes it counts."""

    _has_stepped = False

    def reset(self) -> np.ndarray:
        if self._has_stepped:  # ARS starts anew for each policy that it tries
            self.stream.reset(int(np.random.randint(2**31)))
        return self.stream.obs

    def step_async(self, actions: np.ndarray) -> None:
        super().step_async(actions)
        self._has_stepped = True

    def _forget_episodes(self) -> None:
        pass


def make_sb3_env(
    task: TaskLike, num_envs: int = 64, task_settings: Mapping[str, Any] | None = None
) -> VecEnv:
    """A task as a batched `VecEnv`, for your own SB3 code."""
    return StreamVecEnv(EnvStream(TaskSource.of(task, task_settings).vector_env(num_envs)))
