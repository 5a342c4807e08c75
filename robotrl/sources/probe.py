"""What a few steps of a task show, with no policy."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np
from gymnasium import Space, spaces

from robotrl.core.global_random import seeded_globals
from robotrl.experience.stream import EnvStream
from robotrl.sources.source import TaskSource

STORED_STEPS = 8
_SHAKEN_STEPS, _STILL_STEPS = 400, 200


def probe(source: TaskSource, steps: int = STORED_STEPS) -> list[float]:
    """A few numbers that change when the physics, observation, reward or time limit do."""
    with _started(source, 2) as stream:
        env = stream.env
        numbers = [env.simulator.max_steps if hasattr(env, "simulator") else 0]
        for at in range(steps):
            step = stream.step(_fixed_action(env.action_space, at))
            weights = 2 + np.sin(np.arange(step.next_obs[0].size))
            numbers += [np.abs(step.next_obs[0]).ravel() @ weights, np.abs(step.reward[0])]
    return [float(f"{number:.6g}") for number in numbers]


def agree(stored: list[float], fresh: list[float]) -> bool:
    """Another processor rounds differently, so a small difference is no change."""
    return stored[0] == fresh[0] and np.allclose(stored, fresh, 1e-3, 1e-9, equal_nan=True)


def topples_only_when_shaken(source: TaskSource) -> bool:
    """Whether random actions soon end an episode, and those in the middle of their range do not."""
    with _started(source, 1) as stream:
        space, random = stream.env.action_space, np.random.default_rng(0)
        assert isinstance(space, spaces.Box)

        def ends(share: Callable[[tuple[int, ...]], np.ndarray], steps: int) -> bool:
            stream.reset(seed=0)
            actions = (_within(space, share(space.shape)) for _ in range(steps))
            return any(stream.step(action).terminated.any() for action in actions)

        shaken = ends(random.random, _SHAKEN_STEPS // stream.num_envs)
        return shaken and not ends(lambda shape: np.full(shape, 0.5), _STILL_STEPS)


@contextmanager
def _started(source: TaskSource, num_envs: int) -> Iterator[EnvStream]:
    with seeded_globals(), closing(env := source.vector_env(num_envs, threads=1)):
        stream = EnvStream(env)
        stream.reset(seed=0)
        yield stream


def _fixed_action(space: Space, at: int) -> np.ndarray:
    if not isinstance(space, spaces.Box):
        return getattr(space, "start", 0) + np.zeros(space.shape or (), np.int64)
    return _within(space, 0.5 + 0.4 * np.sin(at + np.arange(space.low.size)).reshape(space.shape))


def _within(space: spaces.Box, share: np.ndarray) -> np.ndarray:
    low, high = np.nan_to_num([space.low, space.high], neginf=-1, posinf=1)
    return (low + share * (high - low)).astype(space.dtype)
