"""Time to a good policy: `ppo` with its defaults against SB3 and SBX on EnvPool, in turn.

The clock covers making the envs and the model, and compilation. It stands still while a policy is
judged: on 8 episodes of the batched env, and if those pass, on 8 of Gymnasium's own.
"""

import math
import tempfile
import time

import jax
import numpy as np
from common import OUT, show
from peers import CHOSEN, PEERS, candidates, train_peer

import robotrl
from robotrl.reports.plots import figure

TARGETS = {"HalfCheetah-v5": 5000, "Hopper-v5": 3000, "Walker2d-v5": 3000}
SEEDS, MORE_HOPPER_SEEDS = range(5), range(5, 10)
PATIENCE = 2.5  # a peer gets this many times our median


class Judge:
    def __init__(self, task):
        self.task, self.curve, self.reached = task, [], math.inf
        self._began = time.perf_counter()

    def seconds(self):
        return time.perf_counter() - self._began

    def look(self, make_policy, due=False):
        """Judge the policy now and then, and say whether it has reached the target."""
        now, last = self.seconds(), self.curve[-1][0] if self.curve else 0
        if due or now - last >= max(1.5, 0.1 * now):
            policy = make_policy()
            score = robotrl.evaluate(policy, self.task, 8, seed=1).mean_return
            if score >= TARGETS[self.task]:
                score = robotrl.evaluate(policy, f"gymnasium:{self.task}", 8).mean_return
            self.curve.append((now, score))
            self.reached = now if score >= TARGETS[self.task] else math.inf
            self._began = time.perf_counter() - now
        return self.reached < math.inf


def race_ours(task, seed):
    judge = Judge(task)
    with tempfile.TemporaryDirectory() as folder:
        # Checkpoints are what a callback can see, so ours pays for writing them.
        robotrl.train(
            task, seed=seed, out=folder, quiet=True, checkpoint_seconds=0.3,
            callback=lambda row: judge.look(lambda: robotrl.load(folder).policy),
        )  # fmt: skip
    return judge


def race_peer(peer, task, seed, settings, seconds):
    jax.clear_caches()  # each run compiles, as a user's does
    judge = Judge(task)

    def goes_on(model):
        late = judge.seconds() >= seconds
        return not (judge.look(lambda: model, due=late) or late)

    train_peer(peer, task, seed, settings, goes_on, lambda: 1 - judge.seconds() / seconds)
    return judge


def plot(races):
    colours = {"robotrl": "#1f6fd0", "SB3": "#e8590c", "SBX": "#2b9348"}
    with figure(OUT / "race.png", 11, 3.6) as drawing:
        for axes, (task, stacks) in zip(
            drawing.subplots(1, len(TARGETS)), races.items(), strict=False
        ):
            lines = {
                name: [
                    axes.plot(*np.array(judge.curve).T, color=colours[name], lw=1)[0]
                    for judge in judges
                ]
                for name, judges in stacks.items()
            }
            axes.axhline(TARGETS[task], color="black", lw=0.8, ls=":")
            axes.set(
                title=task,
                xlabel="seconds of training",
                xlim=(0, 1.05 * PATIENCE * median(stacks["robotrl"])),
            )
        drawing.axes[0].set_ylabel("return")
        drawing.legend(
            [each[0] for each in lines.values()], lines, loc="outside lower center", ncols=3
        )


def median(judges):
    return np.median([judge.reached for judge in judges[: len(SEEDS)]])


def summary(judges, ours):
    """A dash is a seed that did not get there."""
    times = [f"{judge.reached:.1f}".replace("inf", "–") for judge in judges]
    bests = [f"{max(score for _, score in judge.curve):.0f}" for judge in judges]
    over, seconds = (
        ("", median(judges)) if median(judges) < math.inf else ("over ", PATIENCE * ours)
    )
    return {
        "seconds, by seed": " ".join(times),
        "median of the first 5": f"{over}{seconds:.1f}",
        "times ours": f"{over}{seconds / ours:.1f}",
        "best return, by seed": " ".join(bests),
    }


def main():
    races = {}
    for task, target in TARGETS.items():
        seeds = [*SEEDS, *MORE_HOPPER_SEEDS] if task == "Hopper-v5" else SEEDS
        stacks = races[task] = {"robotrl": [race_ours(task, seed) for seed in seeds]}
        if (ours := median(stacks["robotrl"])) == math.inf:
            raise SystemExit(f"Most of robotrl's seeds did not reach {target:,} on {task}.")
        for peer in PEERS:
            settings = candidates(task)[CHOSEN[task][peer]]
            stacks[peer] = [race_peer(peer, task, s, settings, PATIENCE * ours) for s in SEEDS]
        rows = [{"stack": name} | summary(judges, ours) for name, judges in stacks.items()]
        show(f"{task} to {target:,}", rows)
        plot(races)


if __name__ == "__main__":
    main()
