"""One random stream for each row of a batch, drawn for many rows at once."""

import math

import numpy as np
from numpy.typing import ArrayLike

Rows = np.ndarray | slice
"""Some rows of a batch: their indices, or a slice."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _scramble(x: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


class RowRandom:
    """Each draw is a hash of its row's seed, episode, step and count within that step.

    So a row's numbers never depend on its neighbours or on the size of the batch.
    """

    def __init__(self, rows: int) -> None:
        # Columns: the episode's key, the step's key, and the position within the step.
        self.state = np.zeros((rows, 3), np.uint64)
        self._episode, self._step, self._position = self.state.T

    def seed(self, rows: Rows, seeds: ArrayLike) -> None:
        self._episode[rows] = _scramble(np.asarray(seeds, np.uint64) + _GOLDEN)
        self._step[rows] = self._position[rows] = self._episode[rows]

    def next_episode(self, rows: Rows) -> None:
        self.seed(rows, self._episode[rows])

    def next_step(self) -> None:
        self._step += np.uint64(1 << 32)
        self._position[:] = self._step

    def uniform(
        self, rows: Rows, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: int | None = None
    ) -> np.ndarray:
        """Uniform numbers of shape `(rows,)`, or `(rows, size)`."""
        count = 1 if size is None else size
        positions = self._position[rows, None] + np.arange(count, dtype=np.uint64)
        self._position[rows] += np.uint64(count)
        unit = (_scramble(positions * _GOLDEN) >> np.uint64(11)) * 2.0**-53
        return low + np.subtract(high, low) * (unit[:, 0] if size is None else unit)

    def normal(self, rows: Rows, std: ArrayLike = 1.0, size: int | None = None) -> np.ndarray:
        """Normal numbers with mean zero, of shape `(rows,)`, or `(rows, size)`."""
        radius = np.sqrt(-2 * np.log1p(-self.uniform(rows, size=size)))
        return std * radius * np.cos(self.uniform(rows, 0, math.tau, size))
