"""A car trained with and without randomisation, and then made heavier on a wetter road."""

from common import SEEDS, by_seed, failures, on_each_core, show, trained

TRAINING = {"as it is": {}, "randomised": {"mass_scale": (0.8, 1.6), "friction_scale": (0.4, 1.1)}}
WORLDS = {
    "the usual car": {"mass_scale": 1, "friction_scale": 1},
    "heavier and wetter": {"mass_scale": 1.5, "friction_scale": 0.5},
}


def falls(seed, settings):
    run = trained("CliffCar-v0", seed=seed, threads=1, steps=300_000, **settings)
    return [failures(run.evaluate(200, task_settings=world)) for world in WORLDS.values()]


def main():
    rows = []
    for name, settings in TRAINING.items():
        counts = zip(*on_each_core(falls, [(seed, settings) for seed in SEEDS[:3]]), strict=True)
        rows.append({"trained": name} | dict(zip(WORLDS, map(by_seed, counts), strict=True)))
    show("Falls on 200 roads, by seed", rows)


if __name__ == "__main__":
    main()
