"""Makes a policy's action in episode k the same, whichever episodes are played beside it.

torch rounds a row differently in a batch of another size, and physics magnifies the last bit
until the episode ends another way. So networks only see batches of one size, and episode k always
has the same place in one. Each block of episodes also has its own random draws.
"""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robotrl.experience.stream import EnvStream
from robotrl.policy.policy import Policy


class Blocks:
    """Rows that stand for consecutive `numbers`, cut at the multiples of `size`."""

    def __init__(self, numbers: range, size: int) -> None:
        first, last = numbers[0], numbers[-1]
        # A place whose number is not being played repeats the nearest row.
        self.rows = {
            block: np.arange(block * size, (block + 1) * size).clip(first, last) - first
            for block in range(first // size, last // size + 1)
        }
        self._played = slice(first % size, first % size + len(numbers))

    def map(self, function: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        """Call `function(block, rows)` for each block, and join the played rows' results."""
        return np.concatenate([function(*each) for each in self.rows.items()])[self._played]

    def apply(self, function: Callable[..., np.ndarray], *arrays: object) -> np.ndarray:
        return self.map(lambda _, rows: function(*_take(arrays, rows)))


class Observations(NamedTuple):
    """What a controller reads of a stream, for the rows of one block."""

    obs: np.ndarray
    raw_obs: Any
    num_envs: int

    @classmethod
    def of(cls, stream: EnvStream, rows: np.ndarray) -> "Observations":
        return cls(stream.obs[rows], _take(stream.raw_obs, rows), len(rows))


def _take(batch: Any, rows: np.ndarray) -> Any:
    if isinstance(batch, Mapping):
        return {key: _take(part, rows) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_take(part, rows) for part in batch)
    return None if batch is None else np.asarray(batch)[rows]


def planning_in(blocks: Blocks, policy: Policy) -> Policy:
    """`policy`, with the two methods that look-ahead calls going block by block."""
    steady = copy.copy(policy)
    for method in "propose", "value":
        setattr(steady, method, partial(blocks.apply, getattr(policy, method)))
    return steady
