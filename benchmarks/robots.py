"""Menagerie's robots, from the unedited starter to a judged controller: `robots.py [NAME|SEED ...]`.

A walker is judged through its ONNX file, on its unmodified scene. `sb3` as a name runs the race
with SB3's PPO on the Go1.
"""

import sys
import tempfile
from pathlib import Path

from common import OUT, SEEDS, menagerie_scene, show
from onboard_judge import judge

import robotrl
from robotrl.core.files import unused
from robotrl.starter.writing import write_starter

FASTEST = {"unitree_go1": 1, "unitree_g1": 0.5, "unitree_h1": 0.5, "berkeley_humanoid": 0.5}  # m/s
ARM = "franka_emika_panda"
HARDER = {"mass": 1.3, "friction": 0.4, "delay": 0.04, "shove": 1, "rough": 0.05}
BUDGETS = 15, 30, 60, 120  # seconds


def train(robot, seed, algo="ppo", **settings):
    """The run is kept, so that it can be watched."""
    with tempfile.TemporaryDirectory() as folder:
        kind = "pick" if robot == ARM else "walk"
        task = write_starter(menagerie_scene(robot), Path(folder, f"{kind}.py"), kind)
        out = unused(OUT / f"{robot}-{algo}-{seed}")
        return robotrl.train(task, algo, seed=seed, out=out, quiet=True, **settings)


def judge_of(run, robot, seed):
    file = run.export(run.path.with_suffix(".onnx"), onboard=True)
    return lambda **harder: judge(file, menagerie_scene(robot), FASTEST[robot], seed=seed, **harder)


def result(robot, seed):
    run = train(robot, seed)
    row = {"seed": seed, "steps": f"{run.steps:,}", "seconds": f"{run.seconds:.0f}"}
    if robot == ARM:
        score = run.evaluate(200)
        return row | {"success": score.success_rate, "lifted": score.measures["lifted"]}
    judged = judge_of(run, robot, seed)
    row |= judged()
    if robot == "unitree_go1":
        row |= {f"falls, {k}={v}": judged(**{k: v})["falls"] for k, v in HARDER.items()}
    return row


def race(algo, seed):
    """Fresh runs with ever longer budgets, until one follows 95% of commands and never falls."""
    row = {"algorithm": algo, "seed": seed}
    for seconds in BUDGETS:
        run = train("unitree_go1", seed, algo, seconds=seconds)
        figures = judge_of(run, "unitree_go1", seed)()
        row[f"{seconds} s"] = f"{figures['followed']:.0%}, {figures['falls']:.0%} falls"
        if figures["followed"] >= 0.95 and figures["falls"] < 0.01:
            break
    return row


if __name__ == "__main__":
    seeds = [int(word) for word in sys.argv[1:] if word.isdigit()] or SEEDS[:3]
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or [*FASTEST, ARM, "sb3"]:
        if name == "sb3":
            rows = [race(algo, seed) for seed in seeds for algo in ("ppo", "sb3-ppo")]
            show("Commands that the Go1 follows, by training time", rows)
        else:
            show(name, [result(name, seed) for seed in seeds])
