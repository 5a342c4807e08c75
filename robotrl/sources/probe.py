"""A few numbers that change when a task's physics, observation, reward or time limit do."""

from contextlib import closing

import numpy as np
from gymnasium import Space, spaces

from robotrl.core.global_random import seeded_globals
from robotrl.experience.stream import EnvStream
from robotrl.sources.source import TaskSource

STORED_STEPS = 8


def probe(source: TaskSource, steps: int = STORED_STEPS) -> list[float]:
    with seeded_globals(), closing(env := source.vector_env(2, threads=1)):
        stream = EnvStream(env)
        stream.reset(seed=0)
        numbers = [env.simulator.max_steps if hasattr(env, "simulator") else 0]
        for at in range(steps):
            step = stream.step(_fixed_action(env.action_space, at))
            weights = 2 + np.sin(np.arange(step.next_obs[0].size))
            numbers += [np.abs(step.next_obs[0]).ravel() @ weights, np.abs(step.reward[0])]
    return [float(f"{number:.6g}") for number in numbers]


def agree(stored: list[float], fresh: list[float]) -> bool:
    """Another processor rounds differently, so a small difference is no change."""
    return stored[0] == fresh[0] and np.allclose(stored, fresh, 1e-3, 1e-9, equal_nan=True)


def _fixed_action(space: Space, at: int) -> np.ndarray:
    if not isinstance(space, spaces.Box):
        return getattr(space, "start", 0) + np.zeros(space.shape or (), np.int64)
    share = 0.5 + 0.4 * np.sin(at + np.arange(space.low.size)).reshape(space.shape)
    low, high = np.nan_to_num([space.low, space.high], neginf=-1, posinf=1)
    return (low + share * (high - low)).astype(space.dtype)
