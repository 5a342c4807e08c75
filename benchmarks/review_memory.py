"""Peak memory of trajectories and videos, at the usual size and at ten times that. Linux or macOS.

Each case has a process of its own. ffmpeg's is not counted.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from common import show, train_command

import robotrl

TASK, STEPS = "CartSwingUp-v0", 250
CASES = {
    "eval, 100 episodes": lambda run: run.evaluate(100),
    "eval, 1,000 episodes": lambda run: run.evaluate(1000),
    "trajectories, 100 episodes": lambda run: run.trajectories(100),
    "trajectories, 1,000 episodes": lambda run: run.trajectories(1000),
    "eval --save, 100 episodes": lambda run: run.evaluate(100, save="steps.npz"),
    "eval --save, 1,000 episodes": lambda run: run.evaluate(1000, save="steps.npz"),
    "video, 1 episode's length": lambda run: film(run, STEPS),
    "video, 10 episodes' length": lambda run: film(run, 10 * STEPS),
}


def film(run, steps):
    run.record("video.mp4", size=(400, 300), task_settings={"max_episode_steps": steps})


def megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(case, folder):
    command = [sys.executable, Path(__file__).absolute(), case]
    peak = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {"case": case, "peak, MB": peak.strip()}


if sys.argv[1:]:
    CASES[sys.argv[1]](robotrl.load("run"))
    print(f"{megabytes():,.0f}")
else:
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak starts from its parent's, so this process must stay small.
        settings = {"steps": 1, "max_episode_steps": STEPS}
        command = train_command(TASK, "ppo", Path(folder, "run"), settings)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        show(
            f"Memory on {TASK}, {STEPS} steps an episode", [measure(case, folder) for case in CASES]
        )
