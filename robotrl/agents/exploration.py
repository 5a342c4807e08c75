"""Ways to keep an agent trying other actions."""

import math

import numpy as np
import torch
from torch import Tensor

from robotrl.agents.agent import Agent
from robotrl.agents.checkpointing import restored, state_of
from robotrl.agents.settings import ExplorationSettings
from robotrl.core.state import State
from robotrl.experience.stream import Transition
from robotrl.policy.distributions import Gaussian, Stochastic

_SEARCH_HOLD = 10  # steps


class HeldNoise:
    """Standard normal numbers that change slowly, so that exploration holds its course.

    Noise that is new at each step averages out: it never rocks a car out of a valley, nor takes
    one to the edge of a road.
    """

    def __init__(self, agent: Agent, settings: ExplorationSettings) -> None:
        self._stream, self._random, self._settings = agent.stream, agent.random, settings
        self._last: np.ndarray | None = None
        self._is_sparse: bool | None = None

    @property
    def is_searching(self) -> bool:
        return bool(self._is_sparse) and self._stream.steps < self._settings.search_steps

    @property
    def hold(self) -> float:
        """About how many steps a number lasts. At 1, each is new."""
        return max(self._settings.noise_hold, _SEARCH_HOLD if self.is_searching else 1)

    def note(self, steps: Transition, action: np.ndarray) -> None:
        """The first rewards show whether there is anything to follow.

        If the actions alone explain them, as with a bare cost of effort, the goal is yet to be
        found. Anywhere else, holding the noise that long slows learning down.
        """
        if self._is_sparse is None and steps.valid.any():
            reward = steps.reward[steps.valid]
            a = action[steps.valid].reshape(len(reward), -1).astype(float)
            causes = np.column_stack([np.ones(len(a)), a, a * a, np.abs(a)])
            rest = reward - causes @ np.linalg.lstsq(causes, reward)[0]
            explained = np.abs(rest).max() <= 1e-4 * np.abs(reward).max()
            is_evidence = len(a) > 2 * causes.shape[1] and not steps.terminated.any()
            self._is_sparse = bool(explained and is_evidence)

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        noise = self._random.standard_normal(shape, np.float32)
        if self._last is not None and (kept := 1 - 1 / self.hold):
            noise = kept * self._last + math.sqrt(1 - kept**2) * noise
        self._last = noise
        return noise

    def random(self, shape: tuple[int, ...]) -> np.ndarray:
        """Uniform numbers in [0, 1)."""
        if self.hold == 1:
            return self._random.random(shape)
        return torch.special.ndtr(torch.from_numpy(self.normal(shape)).clamp(max=5)).numpy()

    def sample(self, distribution: Stochastic) -> Tensor:
        """A choice among options is always a new one."""
        if not isinstance(distribution, Gaussian):
            return distribution.sample(self._random)
        return distribution.at(self.normal(distribution.mean.shape))

    def state(self) -> State:
        return state_of([self._last, self._is_sparse])

    def restore(self, state: State) -> None:
        self._last, self._is_sparse = restored([], state)


def epsilon_greedy(
    best: np.ndarray, options: np.ndarray, epsilon: float, random: np.random.Generator | HeldNoise
) -> np.ndarray:
    """Each head takes its `best` option or, with chance ε, any of its `options`."""
    chance, pick = random.random((2, *best.shape))
    return np.where(chance < epsilon, (pick * options).astype(np.int64), best)


def entropy_bonus(distribution: Stochastic, weight: float) -> Tensor | float:
    """It pays for keeping the choice open."""
    return weight * distribution.entropy().mean() if weight else 0


def bound_penalty(distribution: Stochastic, weight: float) -> Tensor | float:
    """Far past a limit, all samples clip to the same action, and nothing more is learned."""
    if not (weight and isinstance(distribution, Gaussian)):
        return 0
    excess = torch.nn.functional.softshrink(distribution.mean, 1.0).view(-1)
    return weight / len(distribution.mean) * excess.dot(excess)
