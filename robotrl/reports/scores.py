"""What is known of a run once it is judged, and of an entry over its seeds."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pydantic

from robotrl.stats.intervals import Estimate, median_over_seeds, rate_over_seeds

TARGET_SUCCESS = 0.9  # the target of a task that has a notion of success, unless one is given
Cost = Literal["steps", "seconds", "failures"]


class CurvePoint(pydantic.BaseModel):
    """One snapshot of a run, judged on the validation starts."""

    steps: int
    seconds: float
    failures: int | None  # in training, until then; None if the env reports none
    mean_return: float
    success_rate: float | None


class Score(pydantic.BaseModel):
    """One run, judged."""

    curve: list[CurvePoint]
    snapshot: int  # the one that was scored
    test: dict[str, Any]  # its `Evaluation.summary()`, on the test starts
    best_return: float | None = None  # on the test starts too: of the best snapshot,
    last_return: float | None = None  # and of the last policy

    @property
    def mean_return(self) -> float:
        """Rounded, as sums of the same rewards in another order must tie."""
        return float(f"{self.test['mean_return']:.9g}")

    def reaches(self, target: float | None) -> CurvePoint | None:
        """The first snapshot with the target return or, without one, the target success rate."""
        if target is None:
            return next((p for p in self.curve if (p.success_rate or 0) >= TARGET_SUCCESS), None)
        return next((point for point in self.curve if point.mean_return >= target), None)


class Seed(NamedTuple):
    """One run of an entry. With neither a score nor an error, it is still to do."""

    number: int
    folder: Path
    score: Score | None = None
    error: str | None = None  # its last line sums it up


class ScoredSeed(NamedTuple):
    number: int
    folder: Path
    score: Score


@dataclass(eq=False)
class Entry:
    """One algorithm with one set of settings, over its seeds."""

    name: str
    algo: str
    seeds: list[Seed] = field(default_factory=list)

    @cached_property
    def scored(self) -> list[ScoredSeed]:
        return [ScoredSeed(s.number, s.folder, s.score) for s in self.seeds if s.score]

    @property
    def scores(self) -> list[Score]:
        return [seed.score for seed in self.scored]

    @property
    def crashed(self) -> int:
        return sum(bool(seed.error) for seed in self.seeds)

    @property
    def pending(self) -> int:
        return len(self.seeds) - len(self.scored) - self.crashed

    @property
    def returns(self) -> list[float]:
        return [score.mean_return for score in self.scores]

    @cached_property
    def median(self) -> Estimate:
        return median_over_seeds(self.returns)

    @property
    def median_seed(self) -> ScoredSeed:
        ordered = sorted(self.scored, key=lambda seed: seed.score.mean_return)
        return ordered[(len(ordered) - 1) // 2]

    def rate(self, outcome: str) -> Estimate | None:
        """None for an outcome that the env does not report."""
        rates = [score.test[f"{outcome}_rate"] for score in self.scores]
        return None if None in rates else rate_over_seeds(rates, self.scores[0].test["episodes"])

    def costs(self, cost: Cost, target: float | None) -> list[float]:
        """What each seed spent until the target. For one that never got there, infinity."""
        points = [score.reaches(target) for score in self.scores]
        return [getattr(point, cost) if point else math.inf for point in points]
