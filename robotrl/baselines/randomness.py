"""SB3 draws from numpy's and torch's global generators, which are the user's."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def lent_generators(random: np.random.Generator, device: str = "cpu") -> Iterator[None]:
    """Seed them from `random` for the block, and give them back unchanged."""
    seed, saved = int(random.integers(2**32)), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if device != "cpu":
            torch.cuda.manual_seed_all(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(saved)
