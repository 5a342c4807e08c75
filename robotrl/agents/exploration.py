"""Ways to keep an agent trying other actions."""

import numpy as np
import torch
from torch import Tensor

from robotrl.policy.distributions import Gaussian, Stochastic


def epsilon_greedy(
    best: np.ndarray, options: np.ndarray, epsilon: float, random: np.random.Generator
) -> np.ndarray:
    """Each head takes its `best` option or, with chance ε, any of its `options`."""
    chance, pick = random.random((2, *best.shape))
    return np.where(chance < epsilon, (pick * options).astype(np.int64), best)


def entropy_bonus(distribution: Stochastic, weight: float) -> Tensor | float:
    """It pays for keeping the choice open."""
    return weight * distribution.entropy().mean() if weight else 0


def bound_penalty(distribution: Stochastic, weight: float) -> Tensor | float:
    """Far past a limit, all samples clip to the same action, and nothing more is learned."""
    if not (weight and isinstance(distribution, Gaussian)):
        return 0
    excess = torch.nn.functional.softshrink(distribution.mean, 1.0).view(-1)
    return weight / len(distribution.mean) * excess.dot(excess)
