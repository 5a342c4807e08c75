"""One random stream for each row of a batch, drawn for many rows at once."""

import math

import numpy as np
from numpy.typing import ArrayLike

Rows = np.ndarray | slice
"""Some rows of a batch: their indices, or a slice."""

# These are arrays, because NumPy would convert a scalar anew for each operation.
_GOLDEN, _ONE_STEP = np.array(0x9E3779B97F4A7C15, np.uint64), np.array(2**32, np.uint64)
_FACTORS = [np.array(factor, np.uint64) for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)]
_SHIFTS = [np.array(bits, np.uint64) for bits in (30, 27, 31)]


def _scramble(x: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    x = (x ^ (x >> _SHIFTS[0])) * _FACTORS[0]
    x = (x ^ (x >> _SHIFTS[1])) * _FACTORS[1]
    return x ^ (x >> _SHIFTS[2])


class RowRandom:
    """Each draw is a hash of its row's seed, episode, step and count within that step.

    So a row's numbers never depend on its neighbours or on the size of the batch.
    """

    def __init__(self, rows: int) -> None:
        # Columns: the episode's key, the step's key, and the position within the step.
        self.state = np.zeros((rows, 3), np.uint64)
        self.episode_keys, self._step, self._position = self.state.T

    def seed(self, rows: Rows, seeds: ArrayLike) -> None:
        self.state[rows] = _scramble(np.asarray(seeds, np.uint64) + _GOLDEN)[..., None]

    def next_episode(self, rows: Rows) -> None:
        self.seed(rows, self.episode_keys[rows])

    def next_step(self) -> None:
        self._step[:] = self._position[:] = self._step + _ONE_STEP

    def key(self, row: int) -> int:
        """A number of this row's present step, to seed another generator with."""
        return int(self._step[row])

    def uniform(
        self, rows: Rows, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: int | None = None
    ) -> np.ndarray:
        """Uniform numbers of shape `(rows,)`, or `(rows, size)`."""
        unit = self._draw(rows, 1 if size is None else size)
        return low + np.subtract(high, low) * (unit[:, 0] if size is None else unit)

    def normal(self, rows: Rows, std: ArrayLike = 1.0, size: int | None = None) -> np.ndarray:
        """Normal numbers with mean zero, of shape `(rows,)`, or `(rows, size)`."""
        unit = self._draw(rows, 2 if size is None else 2 * size)
        depth, turn = unit.T if size is None else (unit[:, :size], unit[:, size:])
        return std * np.sqrt(-2 * np.log1p(-depth)) * np.cos(math.tau * turn)

    def _draw(self, rows: Rows, count: int) -> np.ndarray:
        """Each row's next `count` numbers in [0, 1)."""
        positions = self._position[rows][:, None] + np.arange(count + 1, dtype=np.uint64)
        self._position[rows] = positions[:, -1]
        return (_scramble(positions * _GOLDEN) >> 11)[:, :-1] * 2.0**-53
