"""The replay memory. It stores each observation, or each frame of a stack, once."""

from typing import NamedTuple

import numpy as np

from robotrl.agents.memory import bytes_per_step, check_buffer
from robotrl.core.errors import RobotrlError
from robotrl.core.state import State
from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.actions import ActionLayout


class Sample(NamedTuple):
    obs: np.ndarray
    action: np.ndarray
    reward: np.ndarray  # Σ γᵏ·r over the next n steps, or up to the episode's end
    next_obs: np.ndarray  # where those steps led
    discount: np.ndarray  # γⁿ, or 0 if they led to a termination


class Replay:
    """A ring of slots for each env, in the order of time.

    A slot holds an observation and, if `acted`, the step taken from it, which leads to the next
    slot. An episode's last observation and the newest one have no step, so no window of steps
    can reach into another episode.
    """

    def __init__(self, stream: EnvStream, actions: ActionLayout, size: int | None = None) -> None:
        """It keeps `size` steps: by default 500,000, or what fits 120 MB.

        An action is an option's number for each head of a grid, or else floats.
        """
        first_obs, envs, frames = stream.obs, stream.num_envs, stream.frame_stack
        self.size = size = size or min(500_000, 120_000_000 // bytes_per_step(stream, frames))
        check_buffer(size, stream, "replay_size", frames)
        self._slots = slots = max(size // envs, 64)
        self._frames = frames
        self._envs = np.arange(envs)
        newest = self._newest_frame(first_obs)
        self._obs = np.zeros((envs, slots, *newest.shape[1:]), newest.dtype)
        self._action = np.zeros((envs, slots, actions.heads), np.int16 if actions.levels else "f4")
        self._reward = np.zeros((envs, slots), np.float32)
        self._acted = np.zeros((envs, slots), bool)
        self._terminated = np.zeros((envs, slots), bool)
        self._age = np.zeros((envs, slots), np.int8)  # steps since the start, at most frames - 1
        self._written = np.zeros(envs, np.int64)  # slots ever filled
        self.begin_episodes(first_obs)

    def begin_episodes(self, obs: np.ndarray) -> None:
        self._append(self._envs, obs, 0)

    def add(self, step: Transition, action: np.ndarray, obs_now: np.ndarray) -> None:
        """Store one step of every env. `obs_now` is what the envs will act on next."""
        envs = np.flatnonzero(step.valid)
        at = envs, (self._written[envs] - 1) % self._slots
        self._action[at], self._reward[at] = action[envs], step.reward[envs]
        self._acted[at], self._terminated[at] = True, step.terminated[envs]
        self._append(envs, step.next_obs[envs], np.minimum(self._age[at] + 1, self._frames - 1))
        if step.done.any():
            self._append(np.flatnonzero(step.done), obs_now[step.done], 0)

    def _append(self, envs: np.ndarray, obs: np.ndarray, age: np.ndarray | int) -> None:
        at = envs, self._written[envs] % self._slots
        self._obs[at], self._age[at], self._acted[at] = self._newest_frame(obs), age, False
        self._written[envs] += 1

    def _newest_frame(self, obs: np.ndarray) -> np.ndarray:
        return obs[:, -1] if self._frames > 1 else obs

    def __len__(self) -> int:
        """Roughly how many steps it holds."""
        return int(np.minimum(self._written - 1, self._slots).sum())

    def sample(self, count: int, n_steps: int, gamma: float, random: np.random.Generator) -> Sample:
        envs, slots = self._draw(count, random)
        window = envs[:, None], (slots[:, None] + np.arange(n_steps)) % self._slots
        happened = np.logical_and.accumulate(self._acted[window], axis=1)
        length = happened.sum(axis=1)
        reward = (self._reward[window] * happened * gamma ** np.arange(n_steps)).sum(axis=1)
        terminated = (self._terminated[window] & happened).any(axis=1)
        action = self._action[envs, slots]
        return Sample(
            self._observation(envs, slots),
            action.astype(np.int64) if action.dtype.kind == "i" else action,
            reward.astype(np.float32),
            self._observation(envs, (slots + length) % self._slots),
            (gamma**length * ~terminated).astype(np.float32),
        )

    def _draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Random slots that hold a step. The oldest are skipped: their earlier frames are gone."""
        usable = np.minimum(self._written, self._slots - self._frames + 1)
        envs = slots = np.zeros(0, np.int64)
        for _ in range(1000):
            more_envs = random.integers(len(self._envs), size=count + count // 4)
            back = (random.random(len(more_envs)) * usable[more_envs]).astype(np.int64)
            more_slots = (self._written[more_envs] - 1 - back) % self._slots
            keep = self._acted[more_envs, more_slots]
            envs, slots = np.append(envs, more_envs[keep]), np.append(slots, more_slots[keep])
            if len(envs) >= count:
                return envs[:count], slots[:count]
        raise RobotrlError("There is nothing to learn from: nearly every step diverged.")

    def _observation(self, envs: np.ndarray, slots: np.ndarray) -> np.ndarray:
        if self._frames == 1:
            return self._obs[envs, slots]
        # Near an episode's start, its first frame stands in for those before it.
        back = np.minimum(np.arange(self._frames)[::-1], self._age[envs, slots, None])
        return self._obs[envs[:, None], (slots[:, None] - back) % self._slots]

    def _rings(self) -> State:
        names = "obs", "action", "reward", "acted", "terminated", "age"
        return {name: getattr(self, f"_{name}") for name in names}

    def state(self) -> State:
        filled = self._written.max()
        rings = {name: ring[:, :filled] for name, ring in self._rings().items()}
        return rings | {"written": self._written}

    def restore(self, state: State) -> None:
        self._written[:] = state["written"]
        for name, ring in self._rings().items():
            ring[:, : self._written.max()] = state[name]
