"""Final returns on Gymnasium's tasks with default settings, judged on Gymnasium's own envs."""

from common import final_results, show

PPO = "Ant", "HalfCheetah", "Hopper", "Walker2d", "Swimmer", "InvertedDoublePendulum", "Reacher"
entries = [(f"{name}-v5", "ppo", {}) for name in PPO]
entries += [(f"{name}-v5", "dqn", {}) for name in ("Hopper", "HalfCheetah")]
show("Final returns", final_results(entries, range(3)))
