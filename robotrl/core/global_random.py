"""Private stand-ins for `np.random` and `random`, so that code which draws from them repeats."""

import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

A = TypeVar("A")
T = TypeVar("T")
WATCHED_CALLS = 60  # lending Python's generator is slow, so code must show its need this early


@contextmanager
def seeded_globals() -> Iterator[None]:
    """Within it NumPy's and Python's start from 0. After it they are as they were, and torch's."""
    numpys, pythons, torch = np.random.get_state(), random.getstate(), sys.modules.get("torch")
    np.random.seed(0)
    random.seed(0)
    try:
        with torch.random.fork_rng([]) if torch else nullcontext():
            yield
    finally:
        np.random.set_state(numpys)
        random.setstate(pythons)


class _Keeper(threading.local):
    """The program's own generators are as they were when the outermost block ends."""

    depth = 0

    def __enter__(self) -> None:
        if not self.depth:
            self._numpy, self._python = get_bit_generator(), random.getstate()
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if not self.depth:
            set_bit_generator(self._numpy)
            random.setstate(self._python)


keeping_global_random = _Keeper()
"""Around many calls of `GlobalRandom.call`, it saves the program's generators only once."""


class GlobalRandom:
    """One env's own state of both generators."""

    def __init__(self, seed: int) -> None:
        self._numpy, python = np.random.MT19937(seed), random.Random(seed)
        self._python = python.getstate()
        # Reading the state back costs as much as a cheap env's step. While this number is still
        # the next one, nothing was drawn.
        self._untouched: float | None = python.random()
        self._steps = 0

    def call(self, function: Callable[..., T], *args: object, **keywords: object) -> T:
        with keeping_global_random:
            set_bit_generator(self._numpy)
            random.setstate(self._python)
            result = function(*args, **keywords)
            if self._untouched is None or random.random() != self._untouched:
                self._python, self._untouched = random.getstate(), None
            return result

    def step(self, function: Callable[[A], T], action: A) -> T:
        """As `call`, but an env that has shown no need of Python's generator goes without."""
        self._steps += 1
        if (
            self._untouched is None
            or self._steps <= WATCHED_CALLS
            or not keeping_global_random.depth
        ):
            return self.call(function, action)
        set_bit_generator(self._numpy)
        return function(action)
