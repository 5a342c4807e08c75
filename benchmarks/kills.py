"""Kills training with SIGKILL at random moments. Each resumed run must match an unbroken one."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import train_command

import robotrl
from robotrl.core.limits import usable_cores

# A checkpoint after every round, so that many kills land in the middle of a write.
SETTINGS = {"steps": 10_000, "num_envs": 16, "checkpoint_seconds": 0.001, "threads": 1}
OWN = {"ppo": {"rollout_steps": 32}, "dqn": {"learning_starts": 500}, "reinforce": {}}


def train_and_kill(algo, out, seconds):
    """The seconds count from when the run first exists."""
    command = train_command("CliffCar-v0", algo, out, SETTINGS | OWN[algo])
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not (out / "run.json").exists():
            assert process.poll() is None, "training did not start"
            time.sleep(0.005)
        time.sleep(seconds)
        process.kill()
    return robotrl.load(out)


def matches(run, whole):
    ours, theirs = run.policy.network.state(), whole.policy.network.state()
    rows = [[row | {"seconds": 0} for row in each.metrics] for each in (run, whole)]
    return all(np.array_equal(ours[name], theirs[name]) for name in ours) and rows[0] == rows[1]


def main(kills=50):
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(usable_cores()) as pool:
        wholes = {
            algo: robotrl.train(
                "CliffCar-v0", algo, out=Path(folder, algo), quiet=True, **SETTINGS, **OWN[algo]
            )
            for algo in list(OWN)[:kills]
        }
        algos = [list(OWN)[at % len(OWN)] for at in range(kills)]
        moments = [chance.uniform(0, 0.9 * wholes[algo].seconds) for algo in algos]
        cut = list(
            pool.map(train_and_kill, algos, [Path(folder, str(at)) for at in range(kills)], moments)
        )
        unfinished = sum(not run.finished for run in cut)
        torn = sum(any(run.path.rglob(".partial-*")) for run in cut)
        matched = sum(
            matches(robotrl.resume(run.path, quiet=True), wholes[run.algo]) for run in cut
        )
    print(f"{matched} of {kills} resumed runs match, bit for bit.")
    print(f"{unfinished} kills came before the run's end, and {torn} in the middle of a write.")
    if matched < kills or not unfinished:
        sys.exit(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    main(parser.parse_args().kills)
