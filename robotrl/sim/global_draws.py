"""Makes a task that draws from `np.random` or `random` repeat from its seed."""

import random
from typing import Self

import numpy as np
from numpy.random import mtrand

from robotrl.core.global_random import WATCHED_CALLS


class GlobalDraws:
    """Within `with draws.seeded(key):`, the global generators are seeded ones of the task's own."""

    def __init__(self) -> None:
        self._bits = np.random.Philox(key=0)  # it needs no warming up after a new key
        self._state = self._bits.state
        self._calls, self._numpy_was_used, self._python_was_used = 0, False, False

    @property
    def was_used(self) -> bool:
        return self._python_was_used or self._saw_numpy()

    def _saw_numpy(self) -> bool:
        self._numpy_was_used = self._numpy_was_used or self._bits.state["state"]["counter"][0] > 0
        return self._numpy_was_used

    def seeded(self, key: int) -> Self:
        self._saw_numpy()
        self._key = self._state["state"]["key"][0] = key
        self._bits.state = self._state
        return self

    def __enter__(self) -> None:
        self._calls += 1
        self._numpy, self._python = mtrand.get_bit_generator(), None
        mtrand.set_bit_generator(self._bits)
        if self._python_was_used or self._calls <= WATCHED_CALLS:
            self._python = random.getstate()
            random.seed(self._key)

    def __exit__(self, *_: object) -> None:
        mtrand.set_bit_generator(self._numpy)
        if self._python:
            self._python_was_used |= random.random() != random.Random(self._key).random()
            random.setstate(self._python)
