"""The scores of several entries on one task, as a table and as a verdict in plain words."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pydantic

from robotrl.stats import intervals
from robotrl.stats.intervals import FEWEST_SEEDS, Estimate, bootstrap

TARGET_SUCCESS = 0.9  # the target of a task that has a notion of success, unless one is given


class CurvePoint(pydantic.BaseModel):
    """One snapshot of a run, judged on the validation starts."""

    steps: int
    seconds: float
    failures: int  # in training, until then
    mean_return: float
    success_rate: float | None


class Score(pydantic.BaseModel):
    """One run, judged."""

    curve: list[CurvePoint]
    snapshot: int  # the one that was scored
    test: dict[str, Any]  # its `Evaluation.summary()`, on the test starts

    def reaches(self, target: float | None) -> CurvePoint | None:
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
        return bootstrap(intervals.interquartile_mean, self.returns)

    def rate(self, outcome: str) -> Estimate | None:
        rates = [score.test[f"{outcome}_rate"] for score in self.scores]
        if None in rates:
            return None
        return intervals.rate_over_seeds(rates, self.scores[0].test["episodes"])

    def cost(self, measure: str, target: float | None) -> Estimate:
        """The median steps or seconds until the target. A seed that never gets there is slowest."""
        points = [score.reaches(target) for score in self.scores]
        return bootstrap(intervals.median, [getattr(p, measure) if p else math.inf for p in points])

    def failures_until(self, target: float | None) -> float:
        """The median failures in training until the target, or in all if it was never reached."""
        return float(
            intervals.median([(s.reaches(target) or s.curve[-1]).failures for s in self.scores])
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
        return sorted(scored, key=lambda e: (-e.iqm.value, self._seconds(e).value))

    @property
    def baseline(self) -> Entry | None:
        return next((entry for entry in self.ranked if entry.name == self.baseline_name), None)

    @property
    def goal(self) -> str | None:
        if self.target is not None:
            return f"a return of {self.target:,g}"
        has_success = self.ranked and self.ranked[0].rate("success")
        return f"{TARGET_SUCCESS:.0%} success" if has_success else None

    def table(self) -> list[dict[str, str]]:
        """One row of text for each entry. Brackets hold 95% intervals."""
        unscored = [entry for entry in self.entries if not entry.scores]
        rows = [self._row(entry) for entry in self.ranked + unscored]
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
            chance = bootstrap(intervals.improvement, entry.returns, baseline.returns)
            row["P(beats baseline)"] = "baseline" if entry is baseline else _shown(chance, ".2f")
        if self.goal:
            row["seconds to target"] = _shown(self._seconds(entry), ",.1f")
            row["steps to target"] = _number(entry.cost("steps", self.target).value, ",.0f")
            row["failures to target"] = f"{entry.failures_until(self.target):,.0f}"
        failures = [score.curve[-1].failures for score in entry.scores]
        row["failures in training"] = f"{intervals.median(failures):,.0f}"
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
        sentences = [self._against(baseline, "Return", "higher", "lower", lambda e: e.iqm)]
        if self.goal:
            what = f"Time to {self.goal}"
            sentences += [self._against(baseline, what, "longer", "shorter", self._seconds)]
        return sentences + troubles

    def _seconds(self, entry: Entry) -> Estimate:
        return entry.cost("seconds", self.target)

    def _against(
        self, baseline: Entry, what: str, more: str, less: str, measure: Callable[[Entry], Estimate]
    ) -> str:
        """Says that one is ahead only where both have enough seeds, and the intervals are apart."""
        above, below, overlapping, unsure = [], [], [], []
        theirs = measure(baseline)
        for entry in self.ranked:
            if entry is baseline:
                continue
            ours = measure(entry)
            # A crash may have been the worst seed, so what is left is no fair sample.
            if any(len(e.scores) < FEWEST_SEEDS or e.crashed for e in (entry, baseline)):
                unsure.append(entry.name)
            elif ours.low > theirs.high:
                above.append(entry.name)
            elif ours.high < theirs.low:
                below.append(entry.name)
            else:
                overlapping.append(entry.name)
        findings = {
            more + " for {}": above,
            less + " for {}": below,
            "cannot tell for {}, as the intervals overlap": overlapping,
            "cannot tell for {}, as seeds are missing": unsure,
        }
        parts = [phrase.format(_listed(names)) for phrase, names in findings.items() if names]
        return f"{what}, against {baseline.name}: {'; '.join(parts)}."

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
