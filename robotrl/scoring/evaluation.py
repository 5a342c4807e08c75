"""Scores a policy on starts that training never saw."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields
from typing import Any, Self

from robotrl.experience.stream import Episode
from robotrl.scoring.lookahead import Lookahead
from robotrl.scoring.player import Player
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.stats.intervals import mean_with_interval, wilson

Interval = tuple[float, float]


@dataclass(frozen=True)
class Evaluation:
    """Intervals are 95% ones, over the starts. They say nothing of other training seeds."""

    episodes: int
    mean_return: float
    mean_return_interval: Interval | None
    success_rate: float | None  # None for a task that has no notion of success
    success_rate_interval: Interval | None
    failure_rate: float
    failure_rate_interval: Interval
    timeout_rate: float
    timeout_rate_interval: Interval
    diverged: int  # episodes that the physics ended by blowing up
    mean_length: float
    each: tuple[Episode, ...] = field(repr=False)
    lookahead: dict[str, int] | None = None  # if set, the controller used the simulator
    train_steps: int | None = None
    train_seconds: float | None = None

    @classmethod
    def of(
        cls, episodes: list[Episode], has_success: bool, lookahead: Lookahead | None = None
    ) -> Self:
        count, outcomes = len(episodes), [episode.outcome for episode in episodes]
        mean = mean_with_interval([episode.total_reward for episode in episodes])
        success, failure, timeout = (
            wilson(outcomes.count(outcome) / count, count)
            for outcome in ("success", "failure", "timeout")
        )
        return cls(
            episodes=count,
            mean_return=mean.value,
            mean_return_interval=None if math.isnan(mean.low) else mean[1:],
            success_rate=success.value if has_success else None,
            success_rate_interval=success[1:] if has_success else None,
            failure_rate=failure.value,
            failure_rate_interval=failure[1:],
            timeout_rate=timeout.value,
            timeout_rate_interval=timeout[1:],
            diverged=outcomes.count("diverged"),
            mean_length=sum(episode.length for episode in episodes) / count,
            each=tuple(episodes),
            lookahead=lookahead.model_dump() if lookahead else None,
        )

    def summary(self) -> dict[str, Any]:
        """Every field but `each`. This is what `robotrl eval --json` prints."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name != "each"}


def evaluate(
    policy: Any,
    task: TaskLike,
    episodes: int = 100,
    seed: int = 0,
    *,
    deterministic: bool = True,
    lookahead: bool | dict[str, int] = False,
    task_settings: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score a `Policy`, a live SB3 model, or a function from one observation to an action."""
    planning = Lookahead.of(lookahead)
    source = TaskSource.of(task, task_settings)
    with closing(Player(source, episodes, seed, lookahead=planning)) as player:
        played = player.play(policy, deterministic)
        return Evaluation.of(played, player.stream.reports_success, planning)
