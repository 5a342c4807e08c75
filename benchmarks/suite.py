"""The other custom tasks: ours with their defaults, and SB3 with settings that `tune` finds."""

import tempfile
import tomllib
from pathlib import Path

from common import SEEDS, final_results, on_each_core, show

import robotrl

# The seconds that SB3 gets, in each trial and in each run that counts: about those of `ppo`.
TASKS = {
    "CliffStop-v0": 25,
    "CartSwingUp-v0": 15,
    "ArmPush-v0": 60,
    "DroneHover-v0": 25,
    "QuadrupedWalk-v0": 60,
}
TRIALS = 6
REINFORCE = "CliffStop-v0", "CartSwingUp-v0", "DroneHover-v0"


def ours():
    entries = [(task, algo, {}) for task in TASKS for algo in ("ppo", "dqn")]
    entries += [(task, "reinforce", {}) for task in REINFORCE]
    show("With default settings", final_results(entries, SEEDS[:3]))


def searched(task, algo, seconds):
    with tempfile.TemporaryDirectory() as folder:
        options = {"trials": TRIALS, "seeds": 1, "workers": 1, "out": folder, "quiet": True}
        config = robotrl.tune(task, algo, seconds=3600, run_seconds=seconds, **options)
        settings = tomllib.loads(Path(config).read_text("utf-8"))
    return task, settings.pop("algo"), settings | {"seconds": seconds}


def baselines(tasks=TASKS):
    searches = [(task, algo, TASKS[task]) for task in tasks for algo in ("sb3-ppo", "sb3-sac")]
    entries = on_each_core(searched, searches)
    show(f"After a search of {TRIALS} trials", final_results(entries, SEEDS[:2]))


if __name__ == "__main__":
    ours()
    baselines()
