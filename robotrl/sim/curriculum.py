"""Ways for a task to start easy in training. Each sets a row's `difficulty`, from 0 to 1."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ramp:
    """The difficulty follows training's progress, and is full after this share of the budget."""

    share: float = 0.5

    def next(self, difficulty: np.ndarray, verdict: np.ndarray, progress: float) -> np.ndarray:
        return np.full_like(difficulty, progress / self.share if progress < self.share else 1)


@dataclass(frozen=True)
class Levels:
    """Each row goes up a level after an episode that went well, and down after one that did not.

    An episode went well if it succeeded or, in a task without success, if it did not fail.
    """

    count: int = 10

    def next(self, difficulty: np.ndarray, verdict: np.ndarray, progress: float) -> np.ndarray:
        return np.clip(difficulty + verdict / max(self.count, 1), 0, 1)
