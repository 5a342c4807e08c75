"""Whether two groups of seeds differ by more than chance. Only the order of the scores counts."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

LEVEL = 0.05  # the chance of any false claim, among all that are tested together
_RESAMPLES = 19_999  # exact up to 8 seeds a side, and a seeded sample of the orders beyond


def chance_of_beating(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The share of pairs in which a seed of ours is above one of theirs. A tie counts half."""
    from scipy import stats

    wins = stats.mannwhitneyu(ours, theirs, method="asymptotic").statistic
    return float(wins) / len(ours) / len(theirs)


def rank_test(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Mann and Whitney's two-sided p-value. It comes from permutations, so ties are no trouble."""
    from scipy import stats

    orders = stats.PermutationMethod(_RESAMPLES, batch=1000, rng=np.random.default_rng(0))
    return float(stats.mannwhitneyu(ours, theirs, method=orders).pvalue)


def significant(p_values: Sequence[float]) -> list[bool]:
    """Which tests pass, by Holm's correction for their number."""
    passed = [False] * len(p_values)
    for done, index in enumerate(np.argsort(p_values)):
        if p_values[index] * (len(p_values) - done) > LEVEL:
            break
        passed[index] = True
    return passed


def could_pass(ours: int, theirs: int, tests: int) -> bool:
    """Whether even a clean sweep, between groups of these sizes, passes among so many tests."""
    return 2 * tests / math.comb(ours + theirs, ours) <= LEVEL


def seeds_needed(tests: int) -> int:
    return next(seeds for seeds in count(2) if could_pass(seeds, seeds, tests))
