"""Final returns with default settings, on every core, judged on Gymnasium's own envs."""

import numpy as np
from common import OUT, show, trained

import robotrl
from robotrl.reports.plots import figure

GOALS = {
    ("ppo", "Ant-v5"): 4000,
    ("dqn", "Hopper-v5"): 3000,
    ("dqn", "HalfCheetah-v5"): 5000,
    ("ppo", "HalfCheetah-v5"): 6500,
    ("ppo", "Hopper-v5"): 3200,
    ("ppo", "Walker2d-v5"): 4000,
    ("ppo", "Swimmer-v5"): 300,
    ("ppo", "InvertedDoublePendulum-v5"): 9300,
    ("ppo", "Reacher-v5"): -4.1,
}
SEEDS, EPISODES = range(3), 20


def measure(algo, task, goal, axes):
    runs = [trained(task, algo, seed=seed) for seed in SEEDS]
    # Reacher's episodes are short, and its return depends much on the target's place.
    episodes = 10 * EPISODES if task == "Reacher-v5" else EPISODES
    scores = [robotrl.evaluate(r.policy, f"gymnasium:{task}", episodes).mean_return for r in runs]
    for run, score in zip(runs, scores, strict=True):
        curve = np.array([(row["seconds"], row["mean_return"]) for row in run.metrics], float)
        axes.plot(*curve.T, color="#1f6fd0", lw=1)
        axes.plot(run.seconds, score, "o", color="#e8590c", ms=4)
    axes.axhline(goal, color="black", lw=0.8, ls=":")
    axes.set_title(f"{algo}, {task}", fontsize="medium")
    return {
        "steps": f"{runs[0].steps:,}",
        "seconds, median": f"{np.median([run.seconds for run in runs]):.0f}",
        "return, by seed": " ".join(f"{score:.5g}" for score in scores),
        "median": f"{np.median(scores):.5g}",
        "goal": goal,
    }


with figure(OUT / "returns.png", 10, 7.5) as drawing:
    for ((algo, task), goal), axes in zip(GOALS.items(), drawing.subplots(3, 3).flat, strict=True):
        show(f"{algo} on {task}", [measure(algo, task, goal, axes)])
    drawing.supxlabel("seconds of training", fontsize="medium")
    drawing.supylabel("return", fontsize="medium")
