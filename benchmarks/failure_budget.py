"""What a failure budget holds and costs, beside the scripted driver and SB3 with a fall penalty."""

from functools import partial
from statistics import median

from common import SEEDS, by_seed, failures, on_each_core, results_of, show

import robotrl
from robotrl.envs.cliff_car import scripted_driver

RACE, ROADS, FEWER_ROADS = "CliffRace-v0", 10_000, 2000
BUDGETS = 0.05, 0.01, 0.001
RACE_SEEDS, LEG_SEEDS = SEEDS[35:40], SEEDS[5:10]  # those before them led to changes


def laps(scores):
    return {
        "falls": by_seed(map(failures, scores)) + f" of {scores[0].episodes:,}",
        "lap seconds": by_seed((score.measures["lap_seconds"] for score in scores), ".1f"),
        "finished": by_seed((score.success_rate for score in scores), ".1%"),
    }


def checks(results):
    return {
        "the run's own check": by_seed(each.check.verdict for each in results),
        "its failures": by_seed(each.check.failures for each in results)
        + f" of {results[0].check.episodes:,}",
    }


def race():
    entries = [(RACE, "ppo", {"failure_budget": budget}) for budget in BUDGETS]
    results = dict(zip(BUDGETS, results_of(entries, RACE_SEEDS, ROADS), strict=True))
    rows = [
        {"budget": budget, "seconds": f"{median(each.seconds for each in runs):.0f}"}
        | laps([each.score for each in runs])
        | checks(runs)
        for budget, runs in results.items()
    ]
    limit = results[0.01][0].score.measures["grip_limit_seconds"]
    show(f"ppo on {RACE}, where a lap at the grip limit takes {limit:.1f} s", rows)
    return median(each.seconds for each in results[0.01])


def scripted_laps(cornering):
    driver = partial(scripted_driver, cornering=cornering)
    return laps([robotrl.evaluate(driver, RACE, FEWER_ROADS)])


def scripted():
    settings = 2.0, 2.5, 3.0
    rows = on_each_core(scripted_laps, [(each,) for each in settings])
    show("The scripted driver", [{"cornering": c} | r for c, r in zip(settings, rows, strict=True)])


def baselines(seconds):
    """The best is picked afterwards, which favours SB3."""
    tried = [("sb3-ppo", penalty) for penalty in (10, 30, 100)]
    tried += [("sb3-sac", 20), ("sb3-dqn", 20)]
    entries = [(RACE, algo, {"seconds": seconds, "fall_penalty": cost}) for algo, cost in tried]
    results = results_of(entries, SEEDS[:1], FEWER_ROADS)
    rows = [
        {"algorithm": algo, "fall_penalty": cost} | laps([result.score])
        for (algo, cost), (result,) in zip(tried, results, strict=True)
    ]
    show(f"SB3 after {seconds} s", rows)


def legs():
    """The run's check gives the rate: its starts had no part in training, or in any choice."""
    for task in "Hopper-v5", "Walker2d-v5":
        entries = [(task, "ppo", given) for given in ({}, {"failure_budget": 0.01})]
        free, bound = results_of(entries, LEG_SEEDS, 20)
        rows = [
            {
                "budget": budget,
                "return": by_seed((each.score.mean_return for each in results), ",.0f"),
            }
            for budget, results in (("none", free), (0.01, bound))
        ]
        show(task, [rows[0], rows[1] | checks(bound)])


if __name__ == "__main__":
    baselines(2 * round(race()))
    scripted()
    legs()
