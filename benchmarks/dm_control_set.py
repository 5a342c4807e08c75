"""Nine tasks of dm_control that no setting was tuned on: ours in a sixth of SB3's time."""

from statistics import mean

from common import SEEDS, results_of, show

NAMES = (
    "WalkerWalk",
    "WalkerRun",
    "CheetahRun",
    "HopperHop",
    "QuadrupedWalk",
    "FingerTurnHard",
    "FishSwim",
    "AcrobotSwingup",
    "CartpoleSwingupSparse",
)
SECONDS = {"ppo": 12, "dqn": 12, "sb3-ppo": 72, "sb3-sac": 72}


def main():
    entries = [
        (f"envpool:{name}-v1", algo, {"seconds": seconds})
        for name in NAMES
        for algo, seconds in SECONDS.items()
    ]
    scores = (result.score.mean_return for (result,) in results_of(entries, SEEDS[:1], 16))
    table = {name: {algo: next(scores) for algo in SECONDS} for name in NAMES}
    for row in table.values():
        row["the better of SB3's"] = max(row["sb3-ppo"], row["sb3-sac"])
    table["mean"] = {key: mean(row[key] for row in table.values()) for key in table[NAMES[0]]}
    rows = [{"task": name} | {k: f"{v:.0f}" for k, v in row.items()} for name, row in table.items()]
    show(f"Return, of at most 1,000, after these seconds: {SECONDS}", rows)


if __name__ == "__main__":
    main()
