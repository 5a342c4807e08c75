"""The main job: our agents with their defaults, and all eight algorithms on equal time."""

import shutil

from common import OUT, final_results, show

import robotrl
from robotrl.catalog import ALGORITHMS

ours = [("CliffCar-v0", algo, {}) for algo in ("ppo", "dqn", "reinforce")]
show("CliffCar with default settings, on 200 unseen roads", final_results(ours, range(5)))

shutil.rmtree(OUT / "cliff_car", ignore_errors=True)
study = robotrl.compare(
    "CliffCar-v0",
    list(ALGORITHMS),
    seeds=5,
    seconds=20,
    snapshots=16,
    episodes=200,
    out=OUT / "cliff_car",
    videos=False,
)
(comparison,) = study.comparisons()
show("CliffCar, 20 s on one core for each run", comparison.table())
print("", *comparison.verdict(), study.report, sep="\n")
