"""What has happened in a run so far."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from robotrl.core.errors import RobotrlError
from robotrl.core.state import State, pack, unpack
from robotrl.experience.stream import EnvStream, Episode
from robotrl.runs.config import Budget
from robotrl.scoring.budget_check import BudgetCheck

_WINDOW = 100  # episodes that the running figures cover
_ROW_SHARE, _ROW_SECONDS = 0.005, 10.0  # a row is due after this share of the budget, or this long

Metrics = dict[str, Any]


@dataclass
class History:
    budget: Budget
    steps: int = 0
    seconds: float = 0.0
    episodes: int = 0
    failures: int = 0
    diverged: int = 0
    has_success: bool = False  # whether the env reports it
    has_failure: bool = False
    recent: list[Episode] = field(default_factory=list)
    rows: list[Metrics] = field(default_factory=list)
    snapshots: list[tuple[int, float]] = field(default_factory=list)  # steps and seconds of each
    budget_check: BudgetCheck | None = None  # of the policy as it is now

    @property
    def progress(self) -> float:
        return self.budget.share_used(self.steps, self.seconds)

    def note(self, stream: EnvStream, seconds: float) -> None:
        """Take in the episodes that the stream has finished."""
        ended = [episode for _, episode in stream.finished]
        stream.finished.clear()
        self.steps, self.seconds, self.budget_check = stream.steps, seconds, None
        self.has_success |= stream.reports_success
        self.has_failure |= stream.reports_failure
        self.episodes += len(ended)
        self.failures += sum(episode.outcome == "failure" for episode in ended)
        self.diverged += sum(episode.outcome == "diverged" for episode in ended)
        self.recent = (self.recent + ended)[-max(_WINDOW, len(ended)) :]

    def row_is_due(self) -> bool:
        if not self.rows or self.progress >= 1:
            return True
        steps, seconds = self.rows[-1]["steps"], self.rows[-1]["seconds"]
        advance = self.progress - self.budget.share_used(steps, seconds)
        return advance >= _ROW_SHARE or self.seconds - seconds >= _ROW_SECONDS

    def add_row(self, of_agent: Mapping[str, float]) -> Metrics:
        """Counts are totals. Means and rates are of recent episodes, played with exploration."""
        recent = self.recent
        successes = [episode.outcome == "success" for episode in recent if self.has_success]
        failures = [episode.outcome == "failure" for episode in recent if self.has_failure]
        row: Metrics = {
            "steps": self.steps,
            "seconds": self.seconds,
            "episodes": self.episodes,
            "failures": self.failures if self.has_failure else None,
            "diverged": self.diverged,
            "mean_return": _mean([episode.total_reward for episode in recent]),
            "success_rate": _mean(successes),
            "failure_rate": _mean(failures),
            "mean_length": _mean([episode.length for episode in recent]),
        }
        row |= _means("reward_", [episode.reward_terms for episode in recent], absent=0)
        row |= _means("measure_", [episode.measures for episode in recent], absent=math.nan)
        if taken := sorted(row.keys() & of_agent.keys()):
            raise RobotrlError(f"The metrics have {taken[0]!r}. Give the agent's another name.")
        self.rows.append(row | {name: float(value) for name, value in of_agent.items()})
        return self.rows[-1]

    def snapshot_is_due(self, count: int) -> bool:
        """One is taken at the start, and one as each `count`-th of the budget ends."""
        if not self.snapshots:
            return True
        last = self.budget.share_used(*self.snapshots[-1])
        return int(count * min(self.progress, 1)) > int(count * last)

    def state(self) -> State:
        plain = {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}
        check = self.budget_check and dataclasses.asdict(self.budget_check)
        return {"json": pack(plain | {"budget": self.budget.model_dump(), "budget_check": check})}

    @classmethod
    def from_state(cls, state: State) -> Self:
        plain = unpack(state["json"])
        recent = [Episode(*episode) for episode in plain["recent"]]
        if check := plain.get("budget_check"):
            plain["budget_check"] = BudgetCheck(**check)
        return cls(**plain | {"budget": Budget(**plain["budget"]), "recent": recent})


def _mean(values: Sequence[float]) -> float | None:
    """A value that is not finite, such as a measure that an episode lacks, does not count."""
    finite = list(filter(math.isfinite, values))
    return sum(finite) / len(finite) if finite else None


def _means(prefix: str, episodes: Sequence[Mapping[str, float]], absent: float) -> Metrics:
    names = dict.fromkeys(itertools.chain.from_iterable(episodes))
    return {prefix + name: _mean([each.get(name, absent) for each in episodes]) for name in names}
