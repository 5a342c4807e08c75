import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from robotrl.core.rates import percent
from robotrl.stats import differences, intervals

samples = st.lists(st.integers(-20, 20), min_size=2, max_size=30).map(np.array)


def two_peaks(share_low):
    peaks = [stats.Normal(mu=0, sigma=1), stats.Normal(mu=20, sigma=0.5)]
    return stats.Mixture(peaks, weights=[share_low, 1 - share_low])


def draws(shape, size):
    """Seeded scores, and their true median."""
    random = np.random.default_rng(size)
    if shape == "normal":
        return random.normal(size=size), 0
    if shape == "skewed":
        return -random.lognormal(0, 1.5, size), -1
    return two_peaks(shape).sample(size, rng=random), two_peaks(shape).median()


@cache
def ranks_of_the_ends(seeds):
    """The interval's ends are order statistics, so thousands of studies need only one call."""
    return intervals.median_over_seeds(range(seeds))[1:]


@pytest.mark.parametrize("shape", ["normal", "skewed", 0.2, 0.45])
def test_the_interval_over_seeds_covers_the_truth_or_is_not_shown(shape):
    for seeds in range(2, 11):
        studies, truth = draws(shape, (4000, seeds))
        if seeds < intervals.FEWEST_SEEDS_FOR_INTERVAL:
            assert np.isnan(intervals.median_over_seeds(studies[0])[1:]).all()
            continue
        ends = np.sort(studies)[:, np.array(ranks_of_the_ends(seeds), int)]
        assert [intervals.median_over_seeds(s)[1:] for s in studies[:5]] == [*map(tuple, ends[:5])]
        assert 0.95 <= np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) < 0.999


@pytest.mark.parametrize("shape", [(8, 8), (6, 0.5), (0.08, 0.02), (0.03, 0.03)], ids=str)
def test_the_interval_of_a_rate_covers_the_truth_or_is_not_shown(shape):
    random, truth, covered = np.random.default_rng(0), shape[0] / sum(shape), []
    for seeds in 20 * [*range(2, 11)]:
        rates = random.binomial(100, random.beta(*shape, seeds)) / 100
        _, low, high = intervals.rate_over_seeds(rates, 100)
        assert math.isnan(low) == (seeds < intervals.FEWEST_SEEDS_FOR_INTERVAL)
        covered += [] if math.isnan(low) else [low <= truth <= high]
    assert np.mean(covered) >= 0.95


def test_seeds_that_succeed_always_or_never_get_the_exact_binomial_interval():
    for hits in 0, 3, 8:
        rates = [1] * hits + [0] * (8 - hits)
        expected = tuple(stats.binomtest(hits, 8).proportion_ci())
        assert intervals.rate_over_seeds(rates, 100)[1:] == pytest.approx(expected, abs=0.02)


def test_many_seeds_still_leave_the_doubt_of_few_starts():
    assert intervals.rate_over_seeds([1] * 500, 100) == pytest.approx((1, 0.963, 1), abs=1e-3)


@given(samples, samples)
def test_the_chance_of_beating_counts_pairs(ours, theirs):
    expected = (np.sign(ours[:, None] - theirs).mean() + 1) / 2
    assert differences.chance_of_beating(ours, theirs) == pytest.approx(expected)


def test_worked_cases():
    assert intervals.median_over_seeds([100, 1, 2, 3, 4, -50]) == (2.5, -50, 100)
    assert intervals.wilson(0, 10) == pytest.approx((0, 0, 0.2775), abs=1e-4)
    assert differences.rank_test([6, 7, 8, 9, math.inf], [1, 2, 3, 4, 5]) == pytest.approx(2 / 252)
    assert differences.rank_test([1, 1, 1, 1], [1, 1, 1, 1]) == 1
    assert differences.significant([0.04, 0.01, 0.03]) == [False, True, False]
    assert differences.significant([0.04, 0.01, 0.02]) == [True, True, True]
    assert [differences.seeds_needed(tests) for tests in (1, 2, 6, 7)] == [4, 5, 5, 6]


def test_the_mean_over_starts_has_students_interval():
    values = np.random.default_rng(0).normal(size=20)
    assert intervals.mean_with_interval(values)[1:] == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1, "100%"), (0.123, "12%"), (0.004, "0.4%"), (3e-4, "0.03%"), (0.9987, "99.9%")],
)
def test_only_none_and_all_are_shown_as_0_and_100_percent(share, text):
    assert percent(share) == text


@given(st.integers(1, 10_000), st.floats(0, 1))
def test_wilsons_interval_is_scipys(count, rate):
    expected = stats.binomtest(round(rate * count), count).proportion_ci(method="wilson")
    assert intervals.wilson(rate, count)[1:] == pytest.approx(tuple(expected))
