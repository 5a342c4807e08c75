"""Makes a task that draws from `np.random` or `random` repeat from its seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import mtrand

_ODD = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_WARM_UP = 12  # draws that SFC64 needs to mix a new state


class GlobalDraws:
    """Lends a task the global generators, seeded, and gives them back as they were."""

    def __init__(self) -> None:
        self._bits = np.random.SFC64(0)
        self._state = self._bits.state
        self.numpy_was_used = self.python_was_used = False
        self.watching = True  # Python's generator is slow to lend, so a task must show its need

    @property
    def was_used(self) -> bool:
        return self.numpy_was_used or self.python_was_used

    @contextmanager
    def lent(self, key: int) -> Iterator[None]:
        self._state["state"]["state"][:] = *(key * odd % 2**64 for odd in _ODD), 0
        self._bits.state = self._state
        self._bits.random_raw(_WARM_UP, output=False)
        theirs = mtrand.get_bit_generator()
        mtrand.set_bit_generator(self._bits)
        if python := random.getstate() if self.watching or self.python_was_used else None:
            random.seed(key)
        seeded = random.getstate() if self.watching else None
        try:
            yield
        finally:
            if self.watching:
                self.numpy_was_used |= bool(self._bits.state["state"]["state"][3] > _WARM_UP)
                self.python_was_used |= random.getstate() != seeded
            mtrand.set_bit_generator(theirs)
            if python:
                random.setstate(python)
