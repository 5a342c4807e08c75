"""Estimates with 95% intervals. Across a study, the unit of evidence is the training seed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

FEWEST_SEEDS = 4  # with three against three, a clean sweep happens by chance one time in ten
_Z = 1.959963984540054
_RESAMPLES = 4000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean_with_interval(values: ArrayLike) -> Estimate:
    """The mean, with Student's interval. One value says nothing of the spread, so it has NaNs."""
    from scipy.special import stdtrit  # slow to import

    values = np.asarray(values, float)
    count, mean = len(values), float(values.mean())
    half = stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5 if count > 1 else np.nan
    return Estimate(mean, float(mean - half), float(mean + half))


def wilson(rate: float, count: int) -> Estimate:
    """A rate among `count` episodes. Unlike the normal interval, it is not empty at 0 or 1."""
    pull = _Z**2 / count
    middle = (rate + pull / 2) / (1 + pull)
    half = np.sqrt(pull * (rate * (1 - rate) + pull / 4)) / (1 + pull)
    return Estimate(
        rate, float(np.clip(middle - half, 0, rate)), float(np.clip(middle + half, rate, 1))
    )


def interquartile_mean(values: ArrayLike) -> np.ndarray:
    """The mean along the last axis, without the lowest and the highest quarter."""
    ordered = np.sort(values, axis=-1)
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def median(values: ArrayLike) -> np.ndarray:
    return np.median(np.asarray(values), axis=-1)


def improvement(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The chance that a seed of ours beats a seed of theirs. A tie counts half."""
    return (np.sign(ours[..., :, None] - theirs[..., None, :]).mean(axis=(-2, -1)) + 1) / 2


def bootstrap(statistic: Callable[..., np.ndarray], *samples: Sequence[float]) -> Estimate:
    """A statistic of seeds, with its percentile interval. It works along the last axis."""
    arrays, random = [np.array(sample, float) for sample in samples], np.random.default_rng(0)
    value = float(statistic(*arrays))
    if min(map(len, arrays)) < 2:
        return Estimate(value, np.nan, np.nan)
    draws = [random.choice(array, (_RESAMPLES, len(array))) for array in arrays]
    # In slices, so that a comparison of many seeds with many stays small.
    slices = zip(*(np.array_split(draw, 40) for draw in draws), strict=True)
    estimates = np.concatenate([statistic(*piece) for piece in slices])
    low, high = np.quantile(estimates, (0.025, 0.975), method="nearest")
    return Estimate(value, float(low), float(high))


def rate_over_seeds(rates: Sequence[float], episodes: int) -> Estimate:
    """The mean rate. Its interval covers both the choice of seeds and that of the shared starts."""
    seeds = bootstrap(lambda values: values.mean(axis=-1), rates)
    starts = wilson(seeds.value, episodes)
    return Estimate(seeds.value, np.fmin(seeds.low, starts.low), np.fmax(seeds.high, starts.high))
