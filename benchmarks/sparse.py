"""A reward that must first be found: MountainCarContinuous, where 85 is good."""

from common import SEEDS, final_results, show

STEPS = {"ppo": 200_000, "dqn": 200_000, "sac": 50_000}


def main():
    entries = [("MountainCarContinuous-v0", algo, {"steps": n}) for algo, n in STEPS.items()]
    show("With default settings", final_results(entries, SEEDS[:5], 20))


if __name__ == "__main__":
    main()
