"""The main job: our agents with their defaults, and every algorithm on equal time."""

import shutil

from common import OUT, SEEDS, by_seed, failures, final_results, results_of, show

import robotrl
from robotrl.catalog import ALGORITHMS

TASK = "CliffCar-v0"


def rare_falls():
    (results,) = results_of([(TASK, "ppo", {})], SEEDS[10:15], 10_000)
    row = {
        "seconds": by_seed((each.seconds for each in results), ".0f"),
        "falls": by_seed(failures(each.score) for each in results),
        "success": by_seed((each.score.success_rate for each in results), ".2%"),
        "falls in training": by_seed(each.falls for each in results),
    }
    show("ppo with its defaults, on 10,000 unseen roads", [row])


def classics():
    entries = [(TASK, algo, {}) for algo in ("dqn", "reinforce")]
    show("With default settings, on 200 unseen roads", final_results(entries, SEEDS[:3]))


def everyone():
    shutil.rmtree(OUT / "cliff_car", ignore_errors=True)
    study = robotrl.compare(
        TASK,
        [algo for algo in ALGORITHMS if algo != "sac"],  # that one saves falls, and not seconds
        seeds=list(SEEDS[:5]),
        seconds=20,
        snapshots=16,
        episodes=200,
        out=OUT / "cliff_car",
        videos=False,
    )
    (comparison,) = study.comparisons()
    show("20 s on one core for each run", comparison.table())
    print("", *comparison.verdict(), study.report, sep="\n")


if __name__ == "__main__":
    rare_falls()
    classics()
    everyone()
