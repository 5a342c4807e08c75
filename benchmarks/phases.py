"""Where a step of training spends its time."""

import time
from collections import Counter

from common import show, trained
from throughput import AS_THE_PEERS, RUNNERS

from robotrl.agents import ppo
from robotrl.agents.dqn import DQN
from robotrl.experience.stream import EnvStream
from robotrl.sim.physics import Physics

# Each phase is what its methods take beyond the phase before it, which they enclose.
PHASES = {
    "physics": [(Physics, "step")],
    "task code": [(EnvStream, "step")],
    "acting": [(ppo, "play_steps"), (DQN, "gather")],
    "learning": [(ppo.PPO, "iterate"), (DQN, "iterate")],
}
seconds = Counter()


def timed(phase, method):
    def call(*arguments):
        began = time.perf_counter()
        result = method(*arguments)
        seconds[phase] += time.perf_counter() - began
        return result

    return call


def row(task, algo, **settings):
    seconds.clear()
    steps = trained(task, algo, steps=60_000, **settings).steps
    totals = [1e6 * seconds[phase] / steps for phase in PHASES]
    parts = zip(PHASES, totals, [0, *totals], strict=False)
    return {"task": task, "algorithm": algo} | {
        phase: f"{total - enclosed:.1f}" for phase, total, enclosed in parts
    }


for phase, methods in PHASES.items():
    for owner, name in methods:
        setattr(owner, name, timed(phase, getattr(owner, name)))

rows = [row(task, "ppo", **AS_THE_PEERS) for task in RUNNERS[:3]]
show("Microseconds for each step", [*rows, row("CliffCar-v0", "dqn")])
