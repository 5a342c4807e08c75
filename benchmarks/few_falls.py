"""Where experience is dear: the falls that CliffCar takes with one env, and Humanoid's steps."""

import tempfile
from statistics import median

from common import SEEDS, by_seed, final_results, on_each_core, show

import robotrl

ENTRIES = {
    "sac": {},
    # Its defaults are for many envs, which all fall before the first update.
    "sb3-sac": {
        "steps": 12_000,
        "num_envs": 1,
        "gamma": 0.97,
        "batch_size": 128,
        "learning_starts": 100,
    },
}


def learn(algo, seed, settings):
    """Falls until a snapshot finishes 90% of 100 roads, and how the whole run ends."""
    with tempfile.TemporaryDirectory() as folder:
        run = robotrl.train(
            "CliffCar-v0", algo, seed=seed, threads=1, out=folder, quiet=True, **settings
        )
        good = next((m for m in run.moments() if m.evaluate(100).success_rate >= 0.9), None)
    until = good and next(row["failures"] for row in run.metrics if row["steps"] >= good.steps)
    return run.seconds, until, run.metrics[-1]["failures"], run.evaluate(200, seed=1).success_rate


def row(algo):
    jobs = [(algo, seed, ENTRIES[algo]) for seed in SEEDS[5:10]]
    seconds, until, falls, success = zip(*on_each_core(learn, jobs), strict=True)
    return {
        "algorithm": algo,
        "seconds, median": f"{median(seconds):.0f}",
        "falls until 90%": by_seed(until),
        "falls in all": by_seed(falls),
        "the last policy, on 200 other roads": by_seed(success, ".1%"),
    }


if __name__ == "__main__":
    show("CliffCar with one env", [row(algo) for algo in ENTRIES])
    show("With default settings", final_results([("Humanoid-v5", "sac", {})], SEEDS[:5], 20))
