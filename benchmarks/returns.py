"""Final returns on Gymnasium's tasks with default settings, judged on Gymnasium's own envs."""

from common import final_results, show

PPO = "Ant", "HalfCheetah", "Hopper", "Walker2d", "Swimmer", "InvertedDoublePendulum", "Reacher"
entries = [(f"{name}-v5", "ppo", {}) for name in PPO]
entries += [(f"{name}-v5", "dqn", {}) for name in ("Hopper", "HalfCheetah")]
for first in range(0, len(entries), 2):  # two at a time keep two cores busy over three seeds
    show("Final returns", final_results(entries[first : first + 2], range(3)))
