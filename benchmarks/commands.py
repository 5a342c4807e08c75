"""Seconds for each job around training, as a command and as a call, on a small and a large input.

A command's time includes Python's start. A call's is from a process that has made it before.
"""

import contextlib
import subprocess
import tempfile
import time

from common import ROBOTRL, menagerie_scene, show

import robotrl

SMALL, LARGE = ("CartSwingUp-v0", "cart"), ("walk.py:Walk", "go1")
DELAYS = {"action_delay": [0, 1, 2]}
JOBS = {
    "check {task}": lambda task, run: robotrl.check(task),
    "train {task} --steps 1 --quiet": lambda task, run: robotrl.train(task, steps=1, quiet=True),
    "eval {run}": lambda task, run: robotrl.load(run).evaluate(),
    "eval {run} --save a.npz": lambda task, run: robotrl.load(run).evaluate(save="a.npz"),
    "sweep {run} --over action_delay=0,1,2 --episodes 20 --out a.png --quiet": lambda task, run: (
        robotrl.sweep(robotrl.load(run), DELAYS, episodes=20, out="a.png", quiet=True)
    ),
    "record {run} --out a.mp4": lambda task, run: robotrl.load(run).record("a.mp4"),
    "export {run} --out a.onnx": lambda task, run: robotrl.load(run).export("a.onnx"),
    "report {run} --no-videos --quiet": lambda task, run: robotrl.report(
        run, videos=False, quiet=True
    ),
}


def seconds(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return f"{time.perf_counter() - began:.1f}"


def command(*words):
    subprocess.run([*ROBOTRL, *words], check=True, stdout=subprocess.DEVNULL)


def row(line, call):
    call(*SMALL)
    times = {"job": line}
    for task, run in SMALL, LARGE:
        times[f"{run}, command"] = seconds(command, *line.format(task=task, run=run).split())
        times[f"{run}, call"] = seconds(call, task, run)
    return times


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    new = seconds(command, "new", menagerie_scene("unitree_go1"), "--out", "walk.py")
    for task, run in SMALL, LARGE:
        robotrl.train(task, steps=1, out=run, quiet=True)
    rows = [{"job": "new", "go1, command": new}, *map(row, JOBS, JOBS.values())]
show("Seconds", rows)
