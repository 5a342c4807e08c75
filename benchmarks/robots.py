"""Menagerie's robots, from an unedited starter to a verdict: `robots.py [NAME|SEED ...]`.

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
BUDGETS = 30, 60, 120  # seconds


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


def race(seed):
    """`ppo` gets ever longer budgets until it meets the goal. SB3 then gets twice as long."""

    def attempt(algo, seconds):
        run = train("unitree_go1", seed, algo, seconds=seconds)
        figures = judge_of(run, "unitree_go1", seed)()
        return {"seed": seed, "algorithm": algo, "seconds": seconds, "steps": run.steps} | figures

    rows = []
    for seconds in BUDGETS:
        rows.append(attempt("ppo", seconds))
        if rows[-1]["followed"] >= 0.95 and rows[-1]["falls"] < 0.01:
            break
    return [*rows, attempt("sb3-ppo", 2 * seconds)]


if __name__ == "__main__":
    seeds = [int(word) for word in sys.argv[1:] if word.isdigit()] or SEEDS[:3]
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or [*FASTEST, ARM, "sb3"]:
        if name == "sb3":
            rows = [row for seed in seeds for row in race(seed)]
            show("The race on the Go1", rows)
        else:
            show(name, [result(name, seed) for seed in seeds])
