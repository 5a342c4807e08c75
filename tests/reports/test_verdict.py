import math
import re
from collections import Counter
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from robotrl.reports.comparison import Comparison
from robotrl.reports.scores import CurvePoint, Entry, Score, Seed
from robotrl.stats import differences


def score(value, seconds=5, failure_rate=0):
    """A run that succeeds from a return of 9 up."""

    def point(steps, seconds, failures, value):
        return CurvePoint(
            steps=steps,
            seconds=seconds,
            failures=None if failure_rate is None else failures,
            mean_return=value,
            success_rate=value / 10,
        )

    test = {"mean_return": value, "episodes": 100, "mean_length": 40, "timeout_rate": 0.5}
    test |= {"success_rate": float(value >= 9), "failure_rate": failure_rate}
    curve = [point(0, 0, 0, 0), point(100, seconds, 7, value), point(200, 2 * seconds, 9, value)]
    return Score(curve=curve, snapshot=1, test=test, best_return=value, last_return=value - 1)


def entry(name, returns, seconds=None, crashed=0, **more):
    scores = [score(*pair, **more) for pair in zip(returns, seconds or [5] * 99, strict=False)]
    seeds = [Seed(number, Path(), each) for number, each in enumerate(scores)]
    return Entry(name, "ppo", seeds + [Seed(99, Path(), error="boom")] * crashed)


def compared(*entries, base=(4, 5, 5, 6, 5), **more):
    return Comparison("task", [*entries, entry("base", base, **more)], "base")


def verdict(*entries, **more):
    return " ".join(compared(*entries, **more).verdict())


def test_the_verdict_claims_only_what_the_seeds_show():
    assert "Return, against base: higher for good; lower for bad" in verdict(
        entry("good", [9, 9, 10, 10, 9]), entry("bad", [1, 2, 1, 2, 3])
    )
    assert "cannot tell for near, as chance could" in verdict(entry("near", [4, 5, 6, 7, 8]))
    assert "cannot tell for few, as seeds are missing" in verdict(
        entry("few", [9, 10]), entry("good", [9] * 5)
    )
    shaky = verdict(entry("shaky", [9, 9, 10, 10], crashed=1))
    assert "cannot tell for shaky" in shaky and "shaky crashed on 1" in shaky
    assert verdict(entry("a", [9, 9, 9]), base=[1, 1, 1]).startswith(
        "Cannot tell which is best: that takes 4 seeds"
    )


def test_five_seeds_can_judge_seven_entries_and_say_what_more_would_take():
    entries = [entry(name, [9] * 5) for name in "abcdefg"]
    assert "higher for a, b, c, d, e and f. To judge the time" in verdict(*entries[:6])
    assert "takes 6 seeds" in verdict(*entries)


def test_entries_that_all_solve_it_tie_and_time_still_tells_them_apart():
    quick = entry("quick", [10, 10, 9.95, 10, 10], seconds=[1, 2, 1, 2, 3])
    assert compared(quick, base=[10] * 5).verdict() == [
        "All tie on return: every run gets 9.95 to 10.00.",
        "Time to 90% success, against base: shorter for quick.",
    ]


def test_where_no_run_reaches_the_target_nothing_is_counted_up_to_it():
    comparison = compared(entry("near", [4, 5, 6, 7, 8]))
    assert comparison.verdict()[0] == "Neither solved it: no snapshot reached 90% success."
    assert "Time" not in " ".join(comparison.verdict())
    assert not [title for title in comparison.table()[0] if "target" in title]


def test_a_seed_that_never_reaches_the_target_is_slowest():
    comparison = compared(entry("most", [9, 10, 1]), entry("few", [9, 1, 1]))
    text = {row["entry"]: row for row in comparison.table()}
    costs = [f"{cost} to target" for cost in ("seconds", "steps", "failures")]
    assert [text["most"][cost] for cost in costs] == ["5.0", "100", "7"]
    assert [text["few"][cost] for cost in costs] == ["never"] * 3
    most, _, few = comparison.rows()
    assert (most["steps_to_target"], few["steps_to_target"]) == (100, math.inf)
    assert (most["return"], most["last_return"], most["return_low"]) == (9, 8, None)
    assert (few["train_failures"], few["timeout_rate"], few["mean_length"]) == (9, 0.5, 40)


def test_failures_that_the_env_does_not_report_have_no_column():
    comparison = compared(entry("a", [9] * 5, failure_rate=None), failure_rate=None)
    assert "fail" not in str([comparison.table(), comparison.rows(), comparison.verdict()])


@pytest.mark.parametrize(("entries", "seeds"), [(2, 2), (2, 3), (2, 4), (2, 5), (4, 5)])
def test_equal_entries_are_seldom_said_to_differ(entries, seeds, monkeypatch):
    def by_ranks(function):  # they see only the order, so most calls need not be made again
        known = cache(function)

        def remembered(*samples):
            pooled = sorted(samples[0] + samples[1])
            return known(*(tuple(sorted(map(pooled.index, sample))) for sample in samples))

        return remembered

    for name in "rank_test", "chance_of_beating":
        monkeypatch.setattr(differences, name, by_ranks(getattr(differences, name)))
    random, claims = np.random.default_rng(0), []
    shapes = [
        lambda: random.normal(9, 1, seeds),
        lambda: 10 - random.lognormal(-1, 1.5, seeds),
        lambda: random.normal(np.where(random.random(seeds) < 0.4, 1, 10), 0.1),
    ]
    for draw in 50 * shapes:
        equals = [entry(str(n), draw(), [*random.lognormal(size=seeds)]) for n in range(entries)]
        text = " ".join(Comparison("task", equals, "0", target=0.5).verdict())
        claims.append(bool(re.search("(higher|lower|longer|shorter) for", text)))
    assert np.mean(claims) <= 0.05


def test_of_all_ways_to_split_tied_scores_at_most_one_in_20_is_called_a_difference():
    scores = [1, 1, 2, 9, 9, 10, 10, 10, 11, 11]
    splits = Counter(
        tuple(tuple(s for at, s in enumerate(scores) if (at in ours) == side) for side in (1, 0))
        for ours in combinations(range(10), 5)
    )
    claims = sum(n for split, n in splits.items() if differences.rank_test(*split) <= 0.05)
    assert 0 < claims <= 0.05 * splits.total()
