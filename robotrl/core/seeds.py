"""Disjoint random streams from one seed."""

from enum import IntEnum

import numpy as np

from robotrl.core.errors import RobotrlError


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
