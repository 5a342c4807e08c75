"""Judges a finished run. Every entry of a study goes through this, with the same rules."""

from contextlib import closing

import numpy as np
from pydantic import Field, NonNegativeInt

from robotrl.core.limits import MAX_EPISODES, MAX_THREADS
from robotrl.core.seeds import Purpose
from robotrl.core.settings import Settings
from robotrl.reports.comparison import CurvePoint, Score
from robotrl.runs.run import Run
from robotrl.scoring.evaluation import Evaluation
from robotrl.scoring.player import Player


class Rules(Settings):
    """What all runs of a study share, beside the budget."""

    episodes: int = Field(100, ge=1, le=MAX_EPISODES)  # on the test starts, for the score
    validation_episodes: int = Field(20, ge=1, le=MAX_EPISODES)  # for each snapshot
    evaluation_seed: NonNegativeInt = 0
    snapshots: int = Field(10, ge=1, le=1000)
    threads: int = Field(1, ge=1, le=MAX_THREADS)  # the cores of each run


def score_run(
    run: Run, rules: Rules, pick_best: bool = True, starts: Purpose = Purpose.TEST
) -> Score:
    """The validation starts give the curve and pick a snapshot. Other starts then score it."""
    source, seed, history = run.source, rules.evaluation_seed, run.history
    steps, failures = np.array(
        [(0, 0)] + [(row["steps"], row["failures"]) for row in history.rows]
    ).T
    moments = [run.snapshot(number) for number in range(len(history.snapshots))]
    if moments[-1].steps < run.steps:  # it was stopped between two snapshots
        moments.append(run)

    curve = []
    with closing(
        Player(source, rules.validation_episodes, seed, Purpose.VALIDATION, threads=rules.threads)
    ) as player:
        for moment in moments:
            result = Evaluation.of(player.play(moment.policy), player.stream.reports_success)
            curve.append(
                CurvePoint(
                    steps=moment.steps,
                    seconds=moment.seconds,
                    failures=round(np.interp(moment.steps, steps, failures)),
                    mean_return=result.mean_return,
                    success_rate=result.success_rate,
                )
            )
    chosen = len(curve) - 1
    if pick_best:  # among equals, the latest
        chosen = max(
            range(1, len(curve)), key=lambda at: (float(f"{curve[at].mean_return:.9g}"), at)
        )
    with closing(Player(source, rules.episodes, seed, starts, threads=rules.threads)) as player:
        test = Evaluation.of(player.play(moments[chosen].policy), player.stream.reports_success)
    return Score(curve=curve, snapshot=chosen, test=test.summary())
