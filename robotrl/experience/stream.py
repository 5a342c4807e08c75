"""Any Gymnasium VectorEnv as one plain stream of transitions, whatever its autoreset mode."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_EPISODE_STEPS
from robotrl.core.state import prefixed, section
from robotrl.experience.capabilities import FrameStacking, Mirrored, Resting, Restorable, Scheduled
from robotrl.experience.observations import ObservationLayout

# "ended" is a termination that the env calls neither a success nor a failure.
Outcome = Literal["success", "failure", "timeout", "diverged", "ended"]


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


class Episode(NamedTuple):
    """The result of one finished episode."""

    total_reward: float
    length: int
    outcome: Outcome
    reward_terms: dict[str, float] = {}  # the sum of each info["reward_NAME"]
    measures: dict[str, float] = {}  # each info["measure_NAME"] of its last step


class EnvStream:
    """Steps a VectorEnv, flattens its observations, and keeps count of steps and episodes."""

    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        self.num_envs = env.num_envs
        self.layout = ObservationLayout.of(env.single_observation_space)
        self.steps = 0
        self.finished: list[tuple[int, Episode]] = []  # (row, episode); the reader empties it
        self.info: dict[str, Any] = {}
        self.reports_success = self.reports_failure = False
        self.frame_stack = env.frame_stack if isinstance(env, FrameStacking) else 1
        self.mirror = env.mirror if isinstance(env, Mirrored) else None
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def reset(self, seed: int | None = None, once: bool = False) -> None:
        """Start every env anew. With `once`, an env's steps after its first episode are invalid."""
        observation, self.info = self.env.reset(seed=seed)
        if once and isinstance(self.env, Resting):
            self.env.rest_when_finished()
        self._see(observation, self.info)
        self.idle = np.zeros(self.num_envs, bool)  # the envs that will ignore their next action
        self._once = once
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._terms: dict[str, np.ndarray] = {}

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
        ended = (terminated | truncated) & valid
        done = ended | self.idle
        self._returns += reward
        self._lengths += valid
        self._add_terms(valid, ended)
        self.steps += int(np.count_nonzero(valid))
        if self._once:
            self.idle = done
            if self._lengths.max() > MAX_EPISODE_STEPS:
                raise RobotrlError(
                    f"An episode has not ended after {MAX_EPISODE_STEPS:,} steps. "
                    "Give the env a time limit."
                )
        elif self._mode is AutoresetMode.NEXT_STEP:
            self.idle = ended
        failed = np.zeros_like(ended)
        if ended.any():
            next_obs, next_critic_obs = self._restart(ended)
            for row in np.flatnonzero(ended).tolist():
                episode = self._episode(row, terminated[row])
                self.finished.append((row, episode))
                valid[row] = episode.outcome != "diverged"
                failed[row] = episode.outcome == "failure"
            for total in self._returns, self._lengths, *self._terms.values():
                total[ended] = 0
        _require_finite(next_obs, "observation")
        _require_finite(reward, "reward")
        return Transition(
            obs,
            reward,
            next_obs,
            terminated & valid,
            done,
            valid,
            failed,
            critic_obs,
            next_critic_obs,
        )

    def _see(self, observation: Any, info: Mapping[str, Any]) -> None:
        self.raw_obs, self.obs = observation, self.layout.flatten(observation)
        self.critic_obs = np.array(info["critic_obs"], np.float32) if "critic_obs" in info else None

    def _add_terms(self, valid: np.ndarray, ended: np.ndarray) -> None:
        final = self.info.get("final_info")
        for info, rows in (
            [(self.info, valid & ~ended), (final, ended)] if final else [(self.info, valid)]
        ):
            for name, values in _numbers(info, "reward_").items():
                if name not in self._terms:
                    self._terms[name] = np.zeros(self.num_envs)
                np.add(self._terms[name], values, out=self._terms[name], where=rows)

    def _episode(self, row: int, terminated: bool) -> Episode:
        measures = _numbers(self.info.get("final_info", self.info), "measure_")
        return Episode(
            float(self._returns[row]),
            int(self._lengths[row]),
            self._outcome(row, terminated),
            {name: float(totals[row]) for name, totals in self._terms.items()},
            {name: float(values[row]) for name, values in measures.items()},
        )

    def _restart(self, ended: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Leave `self.obs` at the next episodes' starts, and return the true last observations."""
        last, for_critic = self.obs.copy(), self.critic_obs
        if "final_obs" in self.info:
            if for_critic is not None:
                for_critic = for_critic.copy()
                for_critic[ended] = self.info["final_info"]["critic_obs"][ended]
            for row in np.flatnonzero(ended):
                last[row] = self.layout.flatten(self.info["final_obs"][row])[0]
        elif self._mode is AutoresetMode.DISABLED:
            self._see(*self.env.reset(options={"reset_mask": ended}))
        return last, for_critic

    def _outcome(self, row: int, terminated: bool) -> Outcome:
        info = self.info.get("final_info", self.info)
        self.reports_success |= "is_success" in info
        self.reports_failure |= "is_failure" in info
        if "is_diverged" in info and info["is_diverged"][row]:
            return "diverged"
        if "is_failure" in info and info["is_failure"][row]:
            return "failure"
        if "is_success" in info and info["is_success"][row]:
            return "success"
        return "ended" if terminated else "timeout"

    def state(self) -> dict[str, np.ndarray]:
        """What a checkpoint needs. Only an env that offers its own state can go on mid-episode."""
        state = {"steps": np.array(self.steps)}
        if isinstance(self.env, Restorable):
            state |= {"obs": self.obs, "idle": self.idle}
            state |= {"returns": self._returns, "lengths": self._lengths}
            state |= prefixed("env", self.env.state()) | prefixed("term", self._terms)
            if self.critic_obs is not None:
                state["critic_obs"] = self.critic_obs
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Load a checkpoint's state, and say whether the episodes go on where they were."""
        self.steps = int(state["steps"])
        if "obs" not in state or not isinstance(self.env, Restorable):
            return False
        self.obs, self.idle = state["obs"], state["idle"]
        self._returns, self._lengths = state["returns"], state["lengths"]
        self.env.restore(section("env", state))
        self._terms, self.critic_obs = section("term", state), state.get("critic_obs")
        return True


def _numbers(info: Mapping[str, Any], prefix: str) -> dict[str, np.ndarray]:
    """The entries that have this prefix, and one number for each env."""
    return {
        name.removeprefix(prefix): values
        for name, values in info.items()
        if str(name).startswith(prefix)
        and isinstance(values, np.ndarray)
        and values.ndim == 1
        and values.dtype.kind in "fiub"
    }


def _require_finite(values: np.ndarray, what: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        row, *entry = np.argwhere(~np.isfinite(values))[0]
        where = f" at index {entry[0]}" if entry else ""
        raise RobotrlError(f"The task gave a NaN or infinite {what}{where}, in env {row}.")
