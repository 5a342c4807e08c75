"""Any Gymnasium VectorEnv as one plain stream of transitions, whatever its autoreset mode."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, VectorEnv

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_EPISODE_STEPS
from robotrl.core.seeds import call_with_seed, narrow
from robotrl.core.state import State, prefixed, section
from robotrl.experience.capabilities import FrameStacking, Mirrored, Resting, Restorable, Scheduled
from robotrl.experience.episodes import MEASURE, Episode, EpisodeLedger, Info, Outcome
from robotrl.experience.observations import ObservationLayout

__all__ = ["EnvStream", "Episode", "Outcome", "Transition", "require_finite"]


class Transition(NamedTuple):
    """One step of every env. Each field has the envs along its first axis."""

    obs: np.ndarray
    reward: np.ndarray
    next_obs: np.ndarray  # where an episode ends, its own last observation
    terminated: np.ndarray  # nothing follows, so nothing is bootstrapped
    done: np.ndarray  # the next step does not go on from `next_obs`
    valid: np.ndarray  # False where the env only reset itself, or its physics diverged
    failed: np.ndarray  # the episode ended here, in what the env calls a failure
    critic_obs: np.ndarray | None = None  # what a critic may see in place of `obs`, if the env
    next_critic_obs: np.ndarray | None = None  # gives it, as info["critic_obs"]

    @classmethod
    def stack(cls, steps: Sequence["Transition"]) -> "Transition":
        """Steps in a row, with each field `(time, envs, ...)`."""
        fields = zip(*steps, strict=True)
        return cls._make(None if each[0] is None else np.stack(each) for each in fields)


class EnvStream:
    """Steps a VectorEnv, flattens its observations, and keeps count of steps and episodes."""

    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        self.num_envs = env.num_envs
        self.layout = ObservationLayout.of(env.single_observation_space)
        self.steps = 0
        self.finished: list[tuple[int, Episode]] = []  # (row, episode); the reader empties it
        self.info: Info = {}
        self.critic_obs: np.ndarray | None = None
        self.frame_stack = env.frame_stack if isinstance(env, FrameStacking) else 1
        self.mirror = env.mirror if isinstance(env, Mirrored) else None
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._rests = isinstance(env, Resting)
        # An env that can be restored keeps all that an episode's last step must tell.
        self._ledger = EpisodeLedger(env.num_envs, last_step_tells_all=isinstance(env, Restorable))

    @property
    def reported_measures(self) -> list[str]:
        return [
            key.removeprefix(MEASURE) for key in self._ledger.reported if key.startswith(MEASURE)
        ]

    @property
    def reports_success(self) -> bool:
        """Whether the env has given `info["is_success"]` at any step so far."""
        return "is_success" in self._ledger.reported

    @property
    def reports_failure(self) -> bool:
        return "is_failure" in self._ledger.reported

    def reset(self, seed: int | None = None, once: bool = False) -> None:
        """Start every env anew. With `once`, an env's steps after its first episode are invalid."""
        observation, self.info = self._reset_env(seed)
        if once and isinstance(self.env, Resting):
            self.env.rest_when_finished()
        self._has_critic_obs = "critic_obs" in self.info
        self._see(observation, self.info)
        self.idle = np.zeros(self.num_envs, bool)  # the envs that will ignore their next action
        self._once = once
        self._ledger.clear()

    def _reset_env(self, seed: int | None) -> tuple[Any, Info]:
        if seed is None:
            return self.env.reset()
        if isinstance(self.env.unwrapped, AsyncVectorEnv):  # a refusal would end its workers
            seed = narrow(seed)
        return call_with_seed(lambda seed: self.env.reset(seed=seed), seed)

    def set_progress(self, progress: float) -> None:
        """Tell an env that has a curriculum how far training has come."""
        if isinstance(self.env, Scheduled):
            self.env.set_progress(progress)

    def step(self, action: np.ndarray) -> Transition:
        observation, reward, terminated, truncated, self.info = self.env.step(action)
        obs, critic_obs = self.obs, self.critic_obs
        self._see(observation, self.info)
        next_obs, next_critic_obs = self.obs, self.critic_obs
        valid = ~self.idle
        reward = reward * valid
        over = np.logical_or(terminated, truncated)
        ended = over & valid
        done = ended | self.idle
        self._ledger.add(reward, self.info, valid, ended)
        self.steps += int(np.count_nonzero(valid))
        if self._once:
            self.idle = done
            if self._ledger.lengths.max() > MAX_EPISODE_STEPS:
                raise RobotrlError(
                    f"An episode has not ended after {MAX_EPISODE_STEPS:,} steps. "
                    "Give the env a time limit."
                )
        elif self._mode is AutoresetMode.NEXT_STEP:
            self.idle = ended
        failed = np.zeros(self.num_envs, bool)
        if np.count_nonzero(ended):
            next_obs, next_critic_obs = self._last_observations(ended)
            for row, episode in self._ledger.close(ended, terminated):
                self.finished.append((row, episode))
                valid[row] = episode.outcome != "diverged"
                failed[row] = episode.outcome == "failure"
        if self._mode is AutoresetMode.DISABLED and over.any() and not (self._once and self._rests):
            self._restart(over)  # idle envs too, as they go on stepping
        require_finite(next_obs, "observation")
        require_finite(reward, "reward")
        return Transition(
            obs,
            reward,
            next_obs,
            np.logical_and(terminated, valid),
            done,
            valid,
            failed,
            critic_obs,
            next_critic_obs,
        )

    def _see(self, observation: Any, info: Info) -> None:
        self.raw_obs, self.obs = observation, self.layout.flatten(observation)
        self.critic_obs = _critic_obs(info) if self._has_critic_obs else None

    def _last_observations(self, ended: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """An env that resets in the same step shows the next episode, and gives these apart."""
        last, for_critic = self.obs.copy(), self.critic_obs
        if "final_obs" in self.info:
            if for_critic is not None:
                for_critic = for_critic.copy()
                for_critic[ended] = _critic_obs(self.info["final_info"])[ended]
            for row in np.flatnonzero(ended):
                last[row] = self.layout.flatten(self.info["final_obs"][row])[0]
        return last, for_critic

    def _restart(self, rows: np.ndarray) -> None:
        before = self.critic_obs
        self._see(*self.env.reset(options={"reset_mask": rows}))
        if before is not None and self.critic_obs is not None:
            self.critic_obs[~rows] = before[~rows]

    def state(self) -> State:
        """What a checkpoint needs. Only an env that offers its own state can go on mid-episode."""
        state = {"steps": np.array(self.steps)}
        if isinstance(self.env, Restorable):
            state |= {"obs": self.obs, "idle": self.idle}
            state |= self._ledger.state() | prefixed("env", self.env.state())
            if self.critic_obs is not None:
                state["critic_obs"] = self.critic_obs
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Load a checkpoint's state, and say whether the episodes go on where they were."""
        self.steps = int(state["steps"])
        if "obs" not in state or not isinstance(self.env, Restorable):
            return False
        self.obs, self.idle, self.critic_obs = state["obs"], state["idle"], state.get("critic_obs")
        self._ledger.restore(state)
        self.env.restore(section("env", state))
        return True


def _critic_obs(info: Info) -> np.ndarray:
    if "critic_obs" not in info:
        raise RobotrlError("An env that gives info['critic_obs'] at a reset must at each step too.")
    return np.array(info["critic_obs"], np.float32)


def require_finite(values: np.ndarray, what: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        row, *entry = np.argwhere(~np.isfinite(values))[0]
        where = f" at index {entry[0]}" if entry else ""
        raise RobotrlError(f"The task gave a NaN or infinite {what}{where}, in env {row}.")
