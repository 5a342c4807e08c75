"""Final returns with default settings, judged on Gymnasium's own envs.

`failure_budget.py` has those of `ppo` on Hopper and Walker2d.
"""

from common import SEEDS, final_results, show

TASKS = {
    "ppo": ("Swimmer", "HalfCheetah", "Humanoid"),
    "dqn": ("Hopper", "HalfCheetah", "Walker2d"),
}


def main():
    entries = [(f"{name}-v5", algo, {}) for algo, names in TASKS.items() for name in names]
    rows = final_results(entries, SEEDS[:2], 20)
    changed = [(f"{name}-v5", "ppo", {}) for name in ("InvertedDoublePendulum", "Ant")]
    rows += final_results(changed, SEEDS[2:4], 20)  # the seeds before these led to a change
    # Its episodes are short, and its return depends much on the target's place.
    rows += final_results([("Reacher-v5", "ppo", {})], SEEDS[:2], 200)
    show("With default settings", rows)


if __name__ == "__main__":
    main()
