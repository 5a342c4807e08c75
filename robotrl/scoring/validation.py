"""Picks among a run's snapshots, on starts that neither train nor score."""

from collections.abc import Sequence
from contextlib import closing

from robotrl.core.seeds import Purpose
from robotrl.policy.policy import Policy
from robotrl.scoring.evaluation import Evaluation, score
from robotrl.scoring.player import Player
from robotrl.sources.source import TaskSource


def validate(
    policies: Sequence[Policy],
    source: TaskSource,
    episodes: int = 20,
    seed: int = 0,
    threads: int | None = None,
) -> list[Evaluation]:
    """Each policy's results on the same validation starts."""
    with closing(Player(source, episodes, seed, Purpose.VALIDATION, threads=threads)) as player:
        return [score(player, policy, effort=False) for policy in policies]


def pick_best(results: Sequence[Evaluation]) -> int:
    """The index of the highest mean return. Among equals, the latest.

    The first is the untrained policy's, which wins only where there is no other.
    """
    trained = range(1, len(results))
    return max(trained, key=lambda at: (float(f"{results[at].mean_return:.9g}"), at), default=0)
