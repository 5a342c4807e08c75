import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from robotrl.reports.comparison import Comparison, CurvePoint, Entry, Score
from robotrl.stats import intervals

samples = st.lists(st.integers(-20, 20), min_size=2, max_size=30).map(np.array)


@given(samples, samples)
def test_point_estimates_equal_scipys(ours, theirs):
    assert intervals.interquartile_mean(ours) == pytest.approx(stats.trim_mean(ours, 0.25))
    wins = stats.mannwhitneyu(ours, theirs).statistic
    assert intervals.improvement(ours, theirs) == pytest.approx(wins / len(ours) / len(theirs))


def test_worked_cases():
    assert intervals.interquartile_mean([100, 1, 2, 3, -50]) == 2
    assert intervals.improvement(np.array([1, 3]), np.array([1, 2])) == (0.5 + 0 + 1 + 1) / 4


@given(st.integers(0, 50), st.integers(0, 50))
def test_wilson_equals_scipys(hits, misses):
    count = hits + misses + 1
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert intervals.wilson(hits / count, count)[1:] == pytest.approx(tuple(expected))


def test_intervals_equal_scipys():
    values = np.random.default_rng(0).normal(size=20)
    assert intervals.mean_with_interval(values)[1:] == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )
    expected = stats.bootstrap(
        [values], lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=1
    )
    assert intervals.bootstrap(intervals.interquartile_mean, values)[1:] == pytest.approx(
        tuple(expected.confidence_interval), abs=0.04
    )


def test_seeds_that_all_succeed_still_leave_doubt():
    assert intervals.rate_over_seeds([1, 1, 1], 100) == pytest.approx((1, 0.963, 1), abs=1e-3)


def entry(name, returns, seconds=5, crashed=0):
    def score(value):
        curve = [
            CurvePoint(steps=0, seconds=0, failures=0, mean_return=0, success_rate=0),
            CurvePoint(
                steps=100, seconds=seconds, failures=7, mean_return=value, success_rate=value / 10
            ),
            CurvePoint(
                steps=200,
                seconds=2 * seconds,
                failures=9,
                mean_return=value,
                success_rate=value / 10,
            ),
        ]
        return Score(
            curve=curve,
            snapshot=2,
            test={
                "mean_return": value,
                "success_rate": value / 10,
                "failure_rate": 0,
                "episodes": 100,
            },
        )

    return Entry(name, [score(value) for value in returns], crashed)


def verdict(*entries):
    return " ".join(
        Comparison("task", [*entries, entry("base", [4, 5, 5, 6, 5])], "base").verdict()
    )


def test_the_verdict_claims_only_what_the_seeds_show():
    assert "against base: higher for good; lower for bad" in verdict(
        entry("good", [9, 9, 10, 10]), entry("bad", [1, 2, 1, 2])
    )
    assert "cannot tell for near, as the intervals overlap" in verdict(
        entry("near", [4, 5, 6, 7, 8])
    )
    assert "Return, against base: cannot tell for few" in verdict(entry("few", [9, 10, 10]))
    shaky = verdict(entry("shaky", [9, 9, 10, 10], crashed=1))
    assert "cannot tell for shaky" in shaky and "shaky crashed on 1" in shaky
    assert (
        Comparison("task", [entry("a", [9]), entry("b", [1])], "b")
        .verdict()[0]
        .startswith("Cannot tell")
    )


def test_the_cost_of_a_target_counts_seeds_that_never_reach_it():
    assert entry("most", [9, 10, 1]).cost("seconds", None).value == 5
    assert entry("few", [9, 1, 1]).cost("steps", None).value == math.inf
    assert entry("low", [3, 3]).cost("steps", target=2).value == 100
    assert (
        entry("most", [9, 10, 1]).failures_until(None),
        entry("none", [1]).failures_until(None),
    ) == (7, 9)
