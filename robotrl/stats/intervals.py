"""Estimates with 95% intervals.

Across a study, the unit of evidence is the training seed. Seeds are few, and their scores are
often skewed or fall into two groups, so the intervals over seeds assume no shape.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

FEWEST_SEEDS_FOR_INTERVAL = 6  # five all fall on one side of the true median one time in 16
_DRAWS = 4000


class Estimate(NamedTuple):
    """The ends are NaN where the data are too few for an interval."""

    value: float
    low: float = math.nan
    high: float = math.nan


def mean_with_interval(values: ArrayLike) -> Estimate:
    """The mean of many episodes, with Student's interval."""
    from scipy.special import stdtrit  # every `eval` would wait a second for scipy.stats

    values = np.asarray(values, float)
    count, mean = len(values), float(values.mean())
    if count < 2:
        return Estimate(mean)
    half = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5)
    return Estimate(mean, mean - half, mean + half)


def wilson(rate: float, count: int) -> Estimate:
    """A rate among `count` episodes. Unlike the normal interval, it is not empty at 0 or 1."""
    events, z = round(rate * count), NormalDist().inv_cdf(0.975)
    middle, half = events + z**2 / 2, z * math.sqrt(events * (1 - events / count) + z**2 / 4)
    low, high = (middle - half) / (count + z**2), (middle + half) / (count + z**2)
    return Estimate(rate, low if events else 0.0, high if events < count else 1.0)


def one_sided_bounds(events: int, count: int) -> tuple[float, float]:
    """Clopper and Pearson's exact bounds on a rate. Each alone holds with 95% confidence."""
    from scipy import stats

    low, high = stats.binomtest(events, count).proportion_ci(0.9, method="exact")
    return float(low), float(high)


def median_over_seeds(values: Sequence[float]) -> Estimate:
    """The median, with the sign test's exact interval. Its ends are two of the values."""
    from scipy import stats

    low, high = stats.quantile_test(np.array(values, float)).confidence_interval()
    return Estimate(float(np.median(values)), float(low), float(high))


def rate_over_seeds(rates: Sequence[float], episodes: int) -> Estimate:
    """The mean rate. Its interval spans Gaffke's, over the seeds, and Wilson's, over the starts.

    Gaffke's weighs the seeds at random, together with one more that was not seen: at 0 for the
    low end, and at 1 for the high end.
    """
    starts = wilson(float(np.mean(rates)), episodes)
    if len(rates) < FEWEST_SEEDS_FOR_INTERVAL:  # it would hold, but span over half of the scale
        return Estimate(starts.value)
    random = np.random.default_rng(0)
    seen, unseen = np.zeros(_DRAWS), random.exponential(size=_DRAWS)
    total = unseen.copy()
    for rate in rates:
        weight = random.exponential(size=_DRAWS)
        seen += weight * rate
        total += weight
    low, high = np.quantile(seen / total, 0.025), np.quantile((seen + unseen) / total, 0.975)
    return Estimate(starts.value, float(min(low, starts.low)), float(max(high, starts.high)))
