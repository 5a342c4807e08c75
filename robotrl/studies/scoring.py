"""Judges a finished run. Every entry of a study goes through this, with the same rules."""

from contextlib import closing

import numpy as np
from pydantic import Field, NonNegativeInt

from robotrl.core.limits import MAX_EPISODES, MAX_THREADS
from robotrl.core.seeds import Purpose
from robotrl.core.settings import Settings
from robotrl.reports.scores import CurvePoint, Score
from robotrl.runs.run import Run
from robotrl.scoring.evaluation import score
from robotrl.scoring.player import Player
from robotrl.scoring.validation import pick_best, validate
from robotrl.sources.source import TaskSource


class Rules(Settings):
    """What all runs of a study share, beside the budget."""

    episodes: int = Field(100, ge=1, le=MAX_EPISODES)  # on the test starts, for the score
    validation_episodes: int = Field(20, ge=1, le=MAX_EPISODES)  # for each snapshot
    evaluation_seed: NonNegativeInt = 0
    snapshots: int = Field(10, ge=1, le=1000)
    threads: int = Field(1, ge=1, le=MAX_THREADS)  # the cores of each run


def score_run(
    run: Run, source: TaskSource, rules: Rules, starts: Purpose = Purpose.TEST, best: bool = True
) -> Score:
    """The validation starts give the curve and pick the best snapshot.

    Other `starts` then score that and the last policy. `best` says which is the run's score.
    """
    moments, seed, threads = run.moments(), rules.evaluation_seed, rules.threads
    policies = [moment.policy for moment in moments]
    validated = validate(policies, source, rules.validation_episodes, seed, threads)
    last = len(moments) - 1
    picked = last if run.has_failure_budget else pick_best(validated)
    with closing(Player(source, rules.episodes, seed, starts, threads=threads)) as player:
        tests = {at: score(player, policies[at]) for at in sorted({picked, last})}
    chosen = picked if best else last
    reports_failure = tests[chosen].failure_rate is not None
    steps, failures = np.array([(0, 0), *((r["steps"], r["failures"] or 0) for r in run.metrics)]).T
    curve = [
        CurvePoint(
            steps=moment.steps,
            seconds=moment.seconds,
            failures=round(np.interp(moment.steps, steps, failures)) if reports_failure else None,
            mean_return=result.mean_return,
            success_rate=result.success_rate,
        )
        for moment, result in zip(moments, validated, strict=True)
    ]
    return Score(
        curve=curve,
        snapshot=chosen,
        test=tests[chosen].summary(),
        best_return=tests[picked].mean_return,
        last_return=tests[last].mean_return,
    )
