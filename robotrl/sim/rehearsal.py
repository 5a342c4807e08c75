"""Plays again the episodes that failed, so that a rare mishap is met often enough to learn from."""

import numpy as np

from robotrl.core.state import State
from robotrl.sim.random import RowRandom

_REMEMBERED = 64  # failures: older ones are those of a worse policy


class Rehearsal:
    """An episode's random numbers all come from one key, so that key repeats its start and luck."""

    def __init__(self, random: RowRandom, rehearsing: np.ndarray) -> None:
        """`rehearsing` is a mask of rows. The others meet new episodes, and find the failures."""
        self._random, self._rehearsing = random, rehearsing
        self._keys = np.zeros(len(rehearsing), np.uint64)  # that began each row's episode
        self._failed = np.zeros(0, np.uint64)

    def before_restart(self, rows: np.ndarray, failed: np.ndarray) -> None:
        """`rows` are indices, and `failed` is a mask of all rows."""
        found = self._keys[failed & ~self._rehearsing & (self._keys != 0)]
        self._failed = np.concatenate([self._failed, found])[-_REMEMBERED:]
        if len(self._failed) and len(again := rows[self._rehearsing[rows]]):
            picks = self._random.uniform(again, high=len(self._failed)).astype(int)
            self._random.episode_keys[again] = self._failed[picks]
        self._keys[rows] = self._random.episode_keys[rows]

    def state(self) -> State:
        return {"keys": self._keys, "failed": self._failed}

    def restore(self, state: State) -> None:
        self._keys, self._failed = state["keys"].copy(), state["failed"].copy()
