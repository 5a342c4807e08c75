"""What look-ahead does for a half-trained `ppo` on CliffCar, and what it costs."""

import tempfile
import time

from common import SEEDS, show

import robotrl

EPISODES = 32


def judged(run, **options):
    began = time.perf_counter()
    result = run.evaluate(EPISODES, **options)
    milliseconds = 1000 * (time.perf_counter() - began) / (EPISODES * result.mean_length)
    return f"{round(EPISODES * (1 - result.success_rate))} of {EPISODES}", f"{milliseconds:.2f}"


rows = []
for seed in SEEDS[:3]:
    with tempfile.TemporaryDirectory() as folder:
        # Half-trained: it is stopped once it finishes half of its training episodes.
        run = robotrl.train(
            "CliffCar-v0",
            seed=seed,
            out=folder,
            quiet=True,
            callback=lambda row: (row["success_rate"] or 0) >= 0.5,
        )
    (plain, plain_cost), (planned, planned_cost) = judged(run), judged(run, lookahead=True)
    rows.append(
        {
            "seed": seed,
            "steps": f"{run.steps:,}",
            "unfinished": plain,
            "with look-ahead": planned,
            "ms per step": plain_cost,
            "with look-ahead, ms": planned_cost,
        }
    )
show("Look-ahead", rows)
