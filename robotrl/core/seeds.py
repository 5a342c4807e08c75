"""Disjoint random streams from one seed."""

from collections.abc import Callable
from enum import IntEnum
from typing import TypeVar

import numpy as np

from robotrl.core.errors import RobotrlError

T = TypeVar("T")


class Purpose(IntEnum):
    """What a seed is for. Streams of different purposes, or seeds, share nothing."""

    TRAINING = 0
    AGENT = 1
    VALIDATION = 2  # the starts that pick the best snapshot
    TEST = 3  # the starts that give a score
    SAMPLING = 4  # an evaluated policy's own draws


def derive_seed(seed: int, stream: Purpose, *more: int) -> int:
    """A 62-bit seed, so that counting up from it never reaches another stream's."""
    if seed < 0:
        raise RobotrlError(f"A seed must be 0 or more, not {seed}.")
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, *more))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 2


def narrow(seed: int) -> int:
    """For an env whose generator takes no large seed, such as NumPy's `RandomState`."""
    return seed % 2**31


def call_with_seed(reset: Callable[[int], T], seed: int) -> T:
    """Call `reset` with the whole seed or, if it refuses that, with a narrow one."""
    try:
        return reset(seed)
    except (ValueError, OverflowError, TypeError) as error:
        if narrow(seed) == seed or isinstance(error, RobotrlError):
            raise
    return reset(narrow(seed))
