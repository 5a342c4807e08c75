"""Chooses each peer's settings for the race, on seeds that the race does not use."""

import time

import numpy as np
from common import on_each_core, show
from peers import PEERS, candidates, train_peer
from race import TARGETS

import robotrl

SEEDS, SECONDS = (100, 101), 40


def final_return(peer, task, seed, settings):
    end = time.perf_counter() + SECONDS

    def remaining():
        return (end - time.perf_counter()) / SECONDS

    model = train_peer(peer, task, seed, settings, lambda _: remaining() > 0, remaining, threads=1)
    return robotrl.evaluate(model, task, 16).mean_return


if __name__ == "__main__":
    for task in TARGETS:
        rows = []
        for name, settings in candidates(task).items():
            rows.append({"settings": name})
            for peer in PEERS:
                scores = on_each_core(final_return, [(peer, task, s, settings) for s in SEEDS])
                rows[-1][peer] = f"{np.mean(scores):,.0f} {np.round(scores).astype(int)}"
        show(f"{task}: mean return after {SECONDS} s on one core, and by seed", rows)
