"""Returns and advantages. Arrays are `(time, envs)`, and no sum reaches across `done`."""

import numpy as np


def discounted_sums(values: np.ndarray, done: np.ndarray, discount: float) -> np.ndarray:
    """G[t] = values[t] + discount · G[t+1], within each episode."""
    sums = np.array(values, float)
    carries = discount * ~done
    for t in reversed(range(len(sums) - 1)):
        sums[t] += carries[t] * sums[t + 1]
    return sums


def generalized_advantages(
    reward: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    terminated: np.ndarray,
    done: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """A[t] = Σ (γλ)ᵏ δ[t+k], where δ = r + γ·V(s′) - V(s).

    A time-out is `done` but not `terminated`, so V(s′) stands in for the rest of its episode.
    """
    surprise = reward + gamma * next_value * ~terminated - value
    return discounted_sums(surprise, done, gamma * gae_lambda)
