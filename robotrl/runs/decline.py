"""Notices a run that ended much worse than it once was."""

import numpy as np

from robotrl.core.progress import say
from robotrl.runs.run import Run
from robotrl.scoring.validation import validate
from robotrl.stats.intervals import mean_with_interval

_LOST_SHARE = 1 / 3  # of what training had gained
_EPISODES = 10


def warn_of_decline(run: Run) -> None:
    """Training's own returns raise the doubt, at no cost. Only then are some episodes played.

    Those returns alone cannot settle it: they also fall when a curriculum makes the task harder.
    """
    rows = [row for row in run.metrics if row["mean_return"] is not None]
    if not rows or len(run.history.snapshots) < 3 or run.has_failure_budget:
        return
    steps, returns = np.array([(row["steps"], row["mean_return"]) for row in rows]).T
    if not _lost_much(returns[0], returns.max(), returns[-1]):
        return
    at_snapshots = np.interp([moment[0] for moment in run.history.snapshots], steps, returns)
    peak = 1 + int(at_snapshots[1:].argmax())
    policies = [run.snapshot(0).policy, run.snapshot(peak).policy, run.policy]
    untrained, earlier, last = validate(policies, run.source, _EPISODES)
    pairs = zip(earlier.each, last.each, strict=True)
    drop = mean_with_interval([before.total_reward - now.total_reward for before, now in pairs])
    if drop.low > 0 and _lost_much(untrained.mean_return, earlier.mean_return, last.mean_return):
        say(
            f"The last policy is much worse than snapshot {peak}: its mean return is "
            f"{last.mean_return:,.2f}, against {earlier.mean_return:,.2f}. "
            'Use --snapshot best, or run.snapshot("best").'
        )


def _lost_much(first: float, peak: float, last: float) -> bool:
    return peak > first and peak - last > _LOST_SHARE * (peak - first)
