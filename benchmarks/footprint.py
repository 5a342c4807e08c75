"""Start-up time and peak memory, each in a new process. Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time

from common import ROBOTRL, on_each_core, show, train_command


def seconds_of(arguments):
    """The quickest of five. For `train`, until its first line of progress."""
    times = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            with subprocess.Popen(
                ROBOTRL + arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            ) as process:
                process.stderr.readline()
                times.append(time.perf_counter() - began)
                process.kill()
    return min(times)


def peak_megabytes(task, algo, settings):
    with tempfile.TemporaryDirectory() as folder:
        command = train_command(task, algo, folder, settings | {"threads": 1})
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


commands = ["--help"], ["train", "CliffCar-v0"]
show(
    "Start-up",
    [{"command": " ".join(each), "seconds": f"{seconds_of(each):.2f}"} for each in commands],
)

short = {"steps": 1, "epochs": 1}
cases = [
    ("CliffCarPixels-v0", "dqn", {"steps": 200_000, "steps_per_update": 4096}),  # the memory fills
    ("CliffCar-v0", "ppo", {"steps": 60_000}),
    ("CliffCar-v0", "ppo", {"steps": 600_000}),
    ("CliffCar-v0", "dqn", {}),
    *(
        ("CliffCar-v0", "ppo", short | {"num_envs": envs, "rollout_steps": 64})
        for envs in (64, 1024, 4096)
    ),
]
peaks = on_each_core(peak_megabytes, cases)
rows = [
    {
        "task": task,
        "algorithm": algo,
        "settings": str(settings or "defaults"),
        "peak, MB": f"{peak:,.0f}",
    }
    for (task, algo, settings), peak in zip(cases, peaks, strict=True)
]
show("Memory", rows)
