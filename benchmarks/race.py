"""Time to a good policy: `ppo` with its defaults, against the peers that did best in the search.

Every run has one core, while another runs beside it. Our clock covers the start-up. A peer's
begins once it has compiled.
"""

import json
import math
import tempfile
from statistics import median

from common import SEEDS, by_seed, on_each_core, show
from peer_search import CHOSEN
from peers import PEERS
from race_clock import GOALS, Clock

import robotrl

HORIZON, PATIENCE = 3, 6  # a peer's schedule and its limit, in our medians
RACERS = SEEDS[10:]  # some of the earlier ones led to a change


def race_ours(task, seed):
    clock = Clock(task, math.inf, math.inf)
    with tempfile.TemporaryDirectory() as folder:

        def has_arrived(_):
            return clock.is_due() and not clock.goes_on(robotrl.load(folder).policy)

        # Checkpoints are what a callback can see, so ours pays for writing them.
        options = {"threads": 1, "checkpoint_seconds": 0.5, "quiet": True}
        run = robotrl.train(task, seed=seed, out=folder, callback=has_arrived, **options)
    if clock.reached == math.inf:
        clock.limit = 0
        clock.goes_on(run.policy)
    return clock.reached, max(score for _, score in clock.curve)


def race_peer(peer, task, seed, settings, ours):
    clock = Clock(task, HORIZON * ours, PATIENCE * ours)
    PEERS[peer](task, seed, settings, clock, threads=1)
    return clock.reached, max(score for _, score in clock.curve)


def row(stack, results, ours):
    """A dash is a seed that did not get there."""
    times, bests = zip(*results, strict=True)
    return {
        "stack": stack,
        "seconds": by_seed((None if each == math.inf else each for each in times), ".0f"),
        "median": f"{median(times):.0f}",
        "over ours": f"{median(times) / ours:.1f}",
        "best return": by_seed(bests, ",.0f"),
    }


def ours_on(task):
    seeds = RACERS[: 10 if task == "Hopper-v5" else 5]
    results = on_each_core(race_ours, [(task, seed) for seed in seeds])
    return results, median(seconds for seconds, _ in results)


def finalists(searched):
    """The search's best and, as short trials flatter SAC, its best PPO."""
    ranked = sorted(searched, key=lambda name: -searched[name]["return"])
    return dict.fromkeys([next(name for name in ranked if "PPO" in name), ranked[0]])


def race(task):
    results, ours = ours_on(task)
    rows = [row("ppo", results, ours)]
    if ours < math.inf:
        searched = json.loads(CHOSEN.read_text())[task]
        for peer in finalists(searched):
            settings = searched[peer]["settings"]
            jobs = [(peer, task, seed, settings, round(ours)) for seed in RACERS[:5]]
            rows.append(row(peer, on_each_core(race_peer, jobs), ours))
    show(f"{task} to {GOALS[task]:,}", rows)


if __name__ == "__main__":
    for task in GOALS:
        race(task)
