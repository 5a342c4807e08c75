"""A reward that must first be found: MountainCarContinuous, where 85 is good."""

from common import SEEDS, final_results, show

RUNS = {"ppo": (200_000, SEEDS[:5]), "dqn": (200_000, SEEDS[5:10]), "sac": (50_000, SEEDS[:5])}


def main():
    for algo, (steps, seeds) in RUNS.items():
        entry = "MountainCarContinuous-v0", algo, {"steps": steps}
        show(f"{algo} with default settings", final_results([entry], seeds, 20))


if __name__ == "__main__":
    main()
