"""Train a driver for the cliff road, and score it on roads that it has never seen."""

import robotrl

run = robotrl.train("CliffCar-v0", algo="ppo", seed=0, out="runs/car")
result = run.evaluate(episodes=100)
print(
    f"It finishes {result.success_rate:.0%} of the roads, and falls on {result.failure_rate:.0%}."
)
