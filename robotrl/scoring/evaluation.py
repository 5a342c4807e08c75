"""Scores a policy on starts that training never saw."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from robotrl.core.errors import RobotrlError
from robotrl.core.keywords import checks_keywords
from robotrl.experience.stream import EnvStream, Episode
from robotrl.scoring.controllers import PolicyLike
from robotrl.scoring.effort import EffortMeter
from robotrl.scoring.lookahead import Lookahead
from robotrl.scoring.player import Player, Watcher
from robotrl.scoring.trajectories import Recorder, save_trajectories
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
    failure_rate: float | None  # None for an env that does not report failure
    failure_rate_interval: Interval | None
    timeout_rate: float
    timeout_rate_interval: Interval
    diverged: int  # episodes that the physics ended by blowing up
    mean_length: float
    failed_episodes: list[int] | None  # their numbers, from 0
    worst_episode: int  # the number of the one with the lowest return
    reward_terms: dict[str, float]  # the mean of each term's sum over an episode
    measures: dict[str, float | None]  # the mean of each of the task's own figures
    each: tuple[Episode, ...] = field(repr=False)
    effort: dict[str, float | None] | None = None  # None for a foreign env
    lookahead: dict[str, int] | None = None  # if set, the controller used the simulator
    train_steps: int | None = None
    train_seconds: float | None = None

    @classmethod
    def of(cls, episodes: list[Episode], stream: EnvStream) -> Self:
        """`stream` played them, and knows what its env reports."""
        has_success, has_failure = stream.reports_success, stream.reports_failure
        count, outcomes = len(episodes), [episode.outcome for episode in episodes]
        returns = [episode.total_reward for episode in episodes]
        mean = mean_with_interval(returns)
        success, failure, timeout = (
            wilson(outcomes.count(outcome) / count, count)
            for outcome in ("success", "failure", "timeout")
        )
        failed = [number for number, outcome in enumerate(outcomes) if outcome == "failure"]
        terms = _by_name(episode.reward_terms for episode in episodes)
        measures = _by_name(episode.measures for episode in episodes)
        return cls(
            episodes=count,
            mean_return=mean.value,
            mean_return_interval=None if math.isnan(mean.low) else mean[1:],
            success_rate=success.value if has_success else None,
            success_rate_interval=success[1:] if has_success else None,
            failure_rate=failure.value if has_failure else None,
            failure_rate_interval=failure[1:] if has_failure else None,
            timeout_rate=timeout.value,
            timeout_rate_interval=timeout[1:],
            diverged=outcomes.count("diverged"),
            mean_length=fmean(episode.length for episode in episodes),
            failed_episodes=failed if has_failure else None,
            worst_episode=returns.index(min(returns)),
            reward_terms={name: math.fsum(sums) / count for name, sums in terms.items()},
            measures={
                name: fmean(measures[name]) if name in measures else None
                for name in stream.reported_measures
            },
            each=tuple(episodes),
        )

    def summary(self) -> dict[str, Any]:
        """Every field but `each`. This is what `robotrl eval --json` prints."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name != "each"}


def _by_name(figures: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
    """An episode may lack a figure, such as the time to a goal that it missed."""
    values: dict[str, list[float]] = defaultdict(list)
    for of_episode in figures:
        for name, value in of_episode.items():
            values[name].append(value)
    return values


def score(
    player: Player,
    policy: PolicyLike,
    deterministic: bool = True,
    *,
    effort: bool = True,
    watchers: Sequence[Watcher] = (),
) -> Evaluation:
    """Play all of a player's episodes, and sum them up."""
    meter = EffortMeter(player.simulator) if effort and player.simulator else None
    played = player.play(policy, deterministic, [*watchers, meter] if meter else watchers)
    return replace(
        Evaluation.of(played, player.stream),
        effort=meter.figures() if meter else None,
        lookahead=player.lookahead.model_dump() if player.lookahead else None,
    )


@checks_keywords
def evaluate(
    policy: PolicyLike,
    task: TaskLike,
    episodes: int = 100,
    seed: int = 0,
    *,
    deterministic: bool = True,
    lookahead: bool | dict[str, int] = False,
    task_settings: Mapping[str, Any] | None = None,
    save: str | Path | None = None,
) -> Evaluation:
    """Score a `Policy`, a live SB3 model, or a function from one observation to an action.

    `save` is an .npz file for every step of these episodes.
    """
    if save and Path(save).suffix.lower() != ".npz":
        raise RobotrlError(f"Trajectories are saved as .npz, and '{save}' does not end in that.")
    source = TaskSource.of(task, task_settings)
    with closing(Player(source, episodes, seed, lookahead=Lookahead.of(lookahead))) as player:
        if not save:
            return score(player, policy, deterministic)
        recorder = Recorder(player, policy)
        result = score(player, policy, deterministic, watchers=[recorder])
    save_trajectories(recorder.trajectories, Path(save).expanduser())
    return result


def first_failure(
    contenders: Sequence[tuple[PolicyLike, TaskSource]],
    episodes: int,
    seed: int = 0,
    deterministic: bool = True,
    lookahead: Lookahead | None = None,
) -> int:
    """The number of the first episode in which any of these policies fails on its task."""
    failed: list[int] = []
    for policy, source in contenders:
        with closing(Player(source, episodes, seed, lookahead=lookahead)) as player:
            result = score(player, policy, deterministic, effort=False)
        worst = f"The lowest return is in episode {result.worst_episode}, which --episode films."
        if result.failed_episodes is None:
            raise RobotrlError(f'{source.name} reports no failures in info["is_failure"]. {worst}')
        failed += result.failed_episodes
    if not failed:
        raise RobotrlError(f"None of {episodes} episodes fails. Try more, with --episodes. {worst}")
    return min(failed)
