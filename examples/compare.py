"""Is our PPO better than SB3's? Five seeds of each, with the same time, and a report."""

import robotrl

study = robotrl.compare(
    ["CliffCar-v0"], algos=["ppo", "sb3-ppo"], seeds=5, seconds=15, out="runs/study"
)
for comparison in study.comparisons():
    print(*comparison.verdict(), sep="\n")
print(study.report)
