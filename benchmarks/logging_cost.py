"""The share of training's time that goes into reward terms, measures and rows of metrics.

Each function that does such work is timed whole, so this is an upper bound.
"""

import time

from common import menagerie_scene, show, trained

import robotrl
from robotrl.experience.episodes import EpisodeLedger
from robotrl.runs.metrics import History
from robotrl.sim.simulator import Simulator

LOGGING = (
    (EpisodeLedger, "_add_terms"),
    (EpisodeLedger, "close"),
    (Simulator, "_note_ends"),
    (History, "add_row"),
)
spent = []


class Go1(robotrl.Walking):
    model_file = menagerie_scene("unitree_go1")


def timed(function):
    def wrapper(*arguments):
        began = time.perf_counter()
        result = function(*arguments)
        spent.append(time.perf_counter() - began)
        return result

    return wrapper


def measure(task):
    # The audit before training steps the task too, so the count starts at the first row.
    run = trained(task, seconds=10, callback=lambda row: marks.append((row, len(spent))))
    first, calls = marks[-len(run.metrics)]
    share = sum(spent[calls:]) / (run.seconds - first["seconds"])
    return {"task": run.source.name, "logging": f"{share:.1%}"}


if __name__ == "__main__":
    for owner, name in LOGGING:
        setattr(owner, name, timed(getattr(owner, name)))
    marks = []
    tasks = "CliffCar-v0", "CartSwingUp-v0", "HalfCheetah-v5", Go1, "gymnasium:HalfCheetah-v5"
    show("Logging, in 10 s of ppo", [measure(task) for task in tasks])
