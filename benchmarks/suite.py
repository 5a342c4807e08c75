"""The other custom tasks, and CartPole, with default settings."""

from common import final_results, show

TASKS = "CliffStop-v0", "CartSwingUp-v0", "ArmPush-v0", "DroneHover-v0", "QuadrupedWalk-v0"

for task in TASKS:
    rows = final_results([(task, algo, {}) for algo in ("ppo", "dqn")], range(3))
    # SB3's two strongest get as long as ppo took.
    budget = {"seconds": float(rows[0]["seconds, at most"])}
    baselines = [(task, algo, budget) for algo in ("sb3-ppo", "sb3-sac")]
    show(task, rows + final_results(baselines, range(2)))

discrete = [
    ("CartPole-v1", algo, {"steps": steps})
    for algo, steps in (("ppo", 60_000), ("dqn", 100_000), ("reinforce", 300_000))
]
show("CartPole-v1, where 475 counts as solved", final_results(discrete, range(3)))
