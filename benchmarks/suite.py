"""The other custom tasks, and CartPole, with default settings."""

from common import final_results, show

# The seconds that SB3's two strongest get.
TASKS = {
    "CliffStop-v0": 30,
    "CartSwingUp-v0": 19,
    "ArmPush-v0": 103,
    "DroneHover-v0": 28,
    "QuadrupedWalk-v0": 113,
}

for task, seconds in TASKS.items():
    rows = final_results([(task, algo, {}) for algo in ("ppo", "dqn")], range(3))
    baselines = [(task, algo, {"seconds": seconds}) for algo in ("sb3-ppo", "sb3-sac")]
    show(task, rows + final_results(baselines, range(2)))

discrete = [
    ("CartPole-v1", algo, {"steps": steps})
    for algo, steps in (("ppo", 60_000), ("dqn", 300_000), ("reinforce", 300_000))
]
show("CartPole-v1, where 475 counts as solved", final_results(discrete, range(3)))
