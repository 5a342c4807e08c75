"""Dividing by a constant keeps a gradient's direction, and suits any size of reward."""

import numpy as np
import torch

from robotrl.policy.normalizer import Moments


class RunningScale(Moments):
    """The typical size of a quantity, such as a reward or an advantage."""

    def __init__(self, memory: float = 1) -> None:
        """Earlier batches count `memory` times, so one with no surprises can stay small."""
        super().__init__(1)
        self._memory = memory

    def measure(self, values: np.ndarray) -> float:
        """The root mean square, with these values taken in. It is 1 if all have been 0."""
        self.update(torch.from_numpy(values[:, None]), self._memory)
        return float((self.mean**2 + self.variance).sqrt()) or 1
