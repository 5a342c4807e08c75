"""The scores of several entries on one task, as a table and as a verdict in plain words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pydantic

from robotrl.review import statistics
from robotrl.review.statistics import FEWEST_SEEDS, Estimate, bootstrap

TARGET_SUCCESS = 0.9  # the target of a task that has a notion of success, unless one is given


class Point(pydantic.BaseModel):
    """One snapshot of a run, judged on the validation starts."""

    steps: int
    seconds: float
    failures: int  # in training, until then
    mean_return: float
    success_rate: float | None


class Score(pydantic.BaseModel):
    """One run, judged."""

    curve: list[Point]
    snapshot: int  # the one that was scored
    test: dict[str, Any]  # its `Evaluation.summary()`, on the test starts

    def reaches(self, target: float | None) -> Point | None:
        """The first snapshot with the target return or, without one, the target success rate."""
        if target is None:
            return next((p for p in self.curve if (p.success_rate or 0) >= TARGET_SUCCESS), None)
        return next((point for point in self.curve if point.mean_return >= target), None)


@dataclass
class Entry:
    """One algorithm with one set of settings, over its seeds."""

    name: str
    scores: list[Score] = field(default_factory=list)
    crashed: int = 0
    pending: int = 0

    @cached_property
    def returns(self) -> list[float]:
        # Sums of the same rewards in another order must tie.
        return [float(f"{score.test['mean_return']:.9g}") for score in self.scores]

    @cached_property
    def iqm(self) -> Estimate:
        return bootstrap(statistics.interquartile_mean, self.returns)

    def rate(self, outcome: str) -> Estimate | None:
        rates = [score.test[f"{outcome}_rate"] for score in self.scores]
        return (
            None
            if None in rates
            else statistics.rate_over_seeds(rates, self.scores[0].test["episodes"])
        )

    def cost(self, measure: str, target: float | None) -> Estimate:
        """The median steps or seconds until the target. A seed that never gets there is slowest."""
        points = [score.reaches(target) for score in self.scores]
        return bootstrap(
            statistics.median, [getattr(p, measure) if p else math.inf for p in points]
        )

    def failures_until(self, target: float | None) -> float:
        """The median failures in training until the target, or in all if it was never reached."""
        return float(
            statistics.median([(s.reaches(target) or s.curve[-1]).failures for s in self.scores])
        )


@dataclass
class Comparison:
    task: str
    entries: list[Entry]
    baseline_name: str | None = None
    target: float | None = None

    @cached_property
    def ranked(self) -> list[Entry]:
        """The entries that have scores: the highest first, and among equals the quickest."""
        scored = [entry for entry in self.entries if entry.scores]
        return sorted(scored, key=lambda e: (-e.iqm.value, e.cost("seconds", self.target).value))

    @property
    def baseline(self) -> Entry | None:
        return next((entry for entry in self.ranked if entry.name == self.baseline_name), None)

    @property
    def goal(self) -> str | None:
        if self.target is not None:
            return f"a return of {self.target:,g}"
        return (
            f"{TARGET_SUCCESS:.0%} success"
            if self.ranked and self.ranked[0].rate("success")
            else None
        )

    def table(self) -> list[dict[str, str]]:
        """One row of text for each entry. Brackets hold 95% intervals."""
        rows = [
            self._row(entry) for entry in self.ranked + [e for e in self.entries if not e.scores]
        ]
        columns = dict.fromkeys(name for row in rows for name in row)
        return [{name: row.get(name, "") for name in columns} for row in rows]

    def _row(self, entry: Entry) -> dict[str, str]:
        missing = [
            f"{n} {why}" for n, why in ((entry.crashed, "crashed"), (entry.pending, "to do")) if n
        ]
        row = {"entry": entry.name, "seeds": ", ".join([str(len(entry.scores)), *missing])}
        if not entry.scores:
            return row
        row["return"] = _shown(entry.iqm, _return_format(self.ranked))
        for outcome in "success", "failure":
            if rate := entry.rate(outcome):
                row[outcome] = _shown(rate, ".0%")
        if (baseline := self.baseline) and len(self.ranked) > 1:
            chance = bootstrap(statistics.improvement, entry.returns, baseline.returns)
            row["P(beats baseline)"] = "baseline" if entry is baseline else _shown(chance, ".2f")
        if self.goal:
            row["seconds to target"] = _shown(entry.cost("seconds", self.target), ",.1f")
            row["steps to target"] = _number(entry.cost("steps", self.target).value, ",.0f")
            row["failures to target"] = f"{entry.failures_until(self.target):,.0f}"
        row["failures in training"] = (
            f"{statistics.median([s.curve[-1].failures for s in entry.scores]):,.0f}"
        )
        return row

    def verdict(self) -> list[str]:
        """Sentences, the most important first."""
        troubles = [
            f"{e.name} crashed on {e.crashed} of its seeds." for e in self.entries if e.crashed
        ]
        if not self.ranked:
            return ["No run has finished.", *troubles]
        if len(self.ranked) == 1:
            return [self._describe(self.ranked[0]), *troubles]
        if not (baseline := self.baseline):
            return [f"Cannot tell: the baseline {self.baseline_name} has no score.", *troubles]
        if (most := max(len(entry.scores) for entry in self.ranked)) < FEWEST_SEEDS:
            return [
                f"Cannot tell which is best: that takes at least {FEWEST_SEEDS} seeds, and there "
                f"{'is only 1' if most == 1 else f'are only {most}'}.",
                "For what it is worth, " + self._describe(self.ranked[0]),
                *troubles,
            ]
        sentences = self._against(baseline, "Return", "higher", "lower", lambda entry: entry.iqm)
        if self.goal:
            sentences += self._against(
                baseline,
                f"Time to {self.goal}",
                "longer",
                "shorter",
                lambda e: e.cost("seconds", self.target),
            )
        return sentences + troubles

    def _against(self, baseline: Entry, what: str, more: str, less: str, measure: Any) -> list[str]:
        """Says that one is ahead only where both have enough seeds, and the intervals are apart."""
        groups: dict[str, list[str]] = {more: [], less: [], "overlap": [], "few": []}
        for entry in self.ranked:
            if entry is not baseline:
                ours, theirs = measure(entry), measure(baseline)
                found = (
                    more
                    if ours.low > theirs.high
                    else less
                    if ours.high < theirs.low
                    else "overlap"
                )
                # A crash may have been the worst seed, so what is left is no fair sample.
                few = any(len(e.scores) < FEWEST_SEEDS or e.crashed for e in (entry, baseline))
                groups["few" if few else found].append(entry.name)
        phrases = {
            "overlap": "cannot tell for {}, as the intervals overlap",
            "few": "cannot tell for {}, as seeds are missing",
        }
        parts = [
            phrases.get(key, key + " for {}").format(_listed(names))
            for key, names in groups.items()
            if names
        ]
        return [f"{what}, against {baseline.name}: {'; '.join(parts)}."]

    def _describe(self, entry: Entry) -> str:
        text = f"{entry.name} gets a return of {entry.iqm.value:{_return_format(self.ranked)}}"
        if (success := entry.rate("success")) and (failure := entry.rate("failure")):
            text += f", succeeds on {success.value:.0%} of unseen starts"
            text += f" and fails on {failure.value:.0%}"
        return text + "."


def _return_format(entries: list[Entry]) -> str:
    largest = max(abs(entry.iqm.value) for entry in entries)
    return ",.0f" if largest >= 100 else ".2f" if largest >= 1 else ".3g"


def _number(value: float, spec: str) -> str:
    return "never" if math.isinf(value) else format(value, spec)


def _shown(estimate: Estimate, spec: str) -> str:
    value, low, high = (_number(number, spec) for number in estimate)
    return value if math.isnan(estimate.low) or low == "never" else f"{value} [{low}, {high}]"


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
