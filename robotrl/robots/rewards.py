"""Rewards as scores from 0 to 1, with weights that a user can edit."""

from collections.abc import Mapping

import numpy as np

from robotrl.core.errors import unknown


def near(error: np.ndarray, scale: float) -> np.ndarray:
    """1 at no error, and ½ where the length of a row's errors is `scale`."""
    return 1 / (1 + np.einsum("ni,ni->n", error, error) / scale**2)


def weighted(
    scores: Mapping[str, np.ndarray], weights: Mapping[str, float]
) -> dict[str, np.ndarray]:
    for name in weights.keys() - scores.keys():
        raise unknown("reward term", name, scores)
    return {name: weight * scores[name] for name, weight in weights.items()}
