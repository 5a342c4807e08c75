"""Any Gymnasium VectorEnv as one plain stream of transitions, whatever its autoreset mode."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from robotrl.errors import RobotrlError
from robotrl.limits import MAX_EPISODE_STEPS
from robotrl.observations import ObservationLayout
from robotrl.state import prefixed, section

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


class Episode(NamedTuple):
    """The result of one finished episode."""

    total_reward: float
    length: int
    outcome: Outcome


class EnvStream:
    """Steps a VectorEnv, flattens its observations, and keeps count of steps and episodes."""

    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        self.num_envs = env.num_envs
        self.layout = ObservationLayout.of(env.single_observation_space)
        self.steps = 0
        self.finished: list[tuple[int, Episode]] = []  # (row, episode); the reader empties it
        self.info: dict[str, Any] = {}
        self.reports_success = False
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def reset(self, seed: int | None = None, once: bool = False) -> None:
        """Start every env anew. With `once`, an env's steps after its first episode are invalid."""
        # An env that can rest does not spend time on those steps.
        options = {"once": True} if once and self.env.metadata.get("can_rest") else None
        observation, self.info = self.env.reset(seed=seed, options=options)
        self._see(observation)
        self.idle = np.zeros(self.num_envs, bool)  # the envs that will ignore their next action
        self._once = once
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)

    def step(self, action: np.ndarray) -> Transition:
        observation, reward, terminated, truncated, self.info = self.env.step(action)
        obs = self.obs
        next_obs = self._see(observation)
        valid = ~self.idle
        reward = reward * valid
        ended = (terminated | truncated) & valid
        done = ended | self.idle
        self._returns += reward
        self._lengths += valid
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
        if ended.any():
            next_obs = self._restart(ended)
            for row in np.flatnonzero(ended).tolist():
                outcome = self._outcome(row, terminated[row])
                episode = Episode(float(self._returns[row]), int(self._lengths[row]), outcome)
                self.finished.append((row, episode))
                valid[row] = outcome != "diverged"
            self._returns[ended] = self._lengths[ended] = 0
        _require_finite(next_obs, "observation")
        _require_finite(reward, "reward")
        return Transition(obs, reward, next_obs, terminated & valid, done, valid)

    def _see(self, observation: Any) -> np.ndarray:
        self.raw_obs, self.obs = observation, self.layout.flatten(observation)
        return self.obs

    def _restart(self, ended: np.ndarray) -> np.ndarray:
        """Leave `self.obs` at the next episodes' starts, and return the true last observations."""
        last = self.obs.copy()
        if "final_obs" in self.info:
            for row in np.flatnonzero(ended):
                last[row] = self.layout.flatten(self.info["final_obs"][row])[0]
        elif self._mode is AutoresetMode.DISABLED:
            observation, _ = self.env.reset(options={"reset_mask": ended})
            self._see(observation)
        return last

    def _outcome(self, row: int, terminated: bool) -> Outcome:
        info = self.info.get("final_info", self.info)
        self.reports_success |= "is_success" in info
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
        if self.env.metadata.get("can_restore"):
            state |= {"obs": self.obs, "idle": self.idle}
            state |= {"returns": self._returns, "lengths": self._lengths}
            state |= prefixed("env", self.env.state())  # type: ignore[attr-defined]
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Load a checkpoint's state, and say whether the episodes go on where they were."""
        self.steps = int(state["steps"])
        if "obs" not in state:
            return False
        self.obs, self.idle = state["obs"], state["idle"]
        self._returns, self._lengths = state["returns"], state["lengths"]
        self.env.restore(section("env", state))  # type: ignore[attr-defined]
        return True


def _require_finite(values: np.ndarray, what: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        row, *entry = np.argwhere(~np.isfinite(values))[0]
        where = f" at index {entry[0]}" if entry else ""
        raise RobotrlError(f"The task gave a NaN or infinite {what}{where}, in env {row}.")
