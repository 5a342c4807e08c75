"""The race again, for SB3 with large batches and for at least twice as long as `ppo` needs."""

from common import show
from peers import EXPERT
from race import SEEDS, TARGETS, race_peer, summary

# The discount and the seconds for each task.
TERMS = {"HalfCheetah-v5": (0.98, 40), "Hopper-v5": (0.995, 40), "Walker2d-v5": (0.99, 75)}

for task, (gamma, seconds) in TERMS.items():
    judges = [race_peer("SB3", task, seed, EXPERT | {"gamma": gamma}, seconds) for seed in SEEDS]
    show(f"{task} to {TARGETS[task]:,}, within {seconds} s", [summary(judges)])
