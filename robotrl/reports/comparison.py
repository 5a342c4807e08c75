"""The scores of several entries on one task."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robotrl.reports import verdict
from robotrl.reports.scores import TARGET_SUCCESS, Entry
from robotrl.reports.table import Row, numeric_rows, text_rows


@dataclass
class Comparison:
    task: str
    entries: list[Entry]
    baseline_name: str | None = None
    target: float | None = None
    scores_best: bool = True  # a run's score is its best snapshot's, and not its last policy's

    @cached_property
    def scored(self) -> list[Entry]:
        """The entries that have scores, in the order that gives them their colours."""
        return [entry for entry in self.entries if entry.scored]

    @cached_property
    def ranked(self) -> list[Entry]:
        """The highest first, and among equals the quickest."""
        return sorted(
            self.scored, key=lambda e: (-e.median.value, np.median(e.costs("seconds", self.target)))
        )

    @property
    def baseline(self) -> Entry | None:
        return next((entry for entry in self.scored if entry.name == self.baseline_name), None)

    @property
    def is_one_run(self) -> bool:
        return sum(len(entry.seeds) for entry in self.entries) == 1

    @cached_property
    def reports_failure(self) -> bool:
        return all(s.test["failure_rate"] is not None for e in self.scored for s in e.scores)

    @cached_property
    def goal(self) -> str | None:
        """The target, in words."""
        if self.target is not None:
            return f"a return of {self.target:,g}"
        has_success = self.scored and self.scored[0].rate("success")
        return f"{TARGET_SUCCESS:.0%} success" if has_success else None

    @cached_property
    def is_solved(self) -> bool:
        """Whether any run reached the target."""
        return any(score.reaches(self.target) for e in self.scored for score in e.scores)

    @cached_property
    def return_format(self) -> str:
        largest = max((abs(entry.median.value) for entry in self.scored), default=0)
        return ",.0f" if largest >= 100 else ".2f" if largest >= 1 else ".3g"

    def table(self) -> list[dict[str, str]]:
        """One row of text for each entry. Brackets hold 95% intervals."""
        return text_rows(self)

    def rows(self) -> list[Row]:
        """The same, as numbers."""
        return numeric_rows(self)

    def verdict(self) -> list[str]:
        """Sentences, the most important first."""
        return verdict.sentences(self)
