import csv

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import QUICK, Steady

import robotrl


class Itemised(Steady):
    """Only every other episode has a height."""

    episodes = 0

    def step(self, action):
        *step, _ = super().step(action)
        self.episodes += self.count == 1
        info = {"reward_alive": 1.5, "reward_effort": -0.5, "measure_never": np.nan}
        return *step, info | {"measure_height": float(self.count) if self.episodes % 2 else np.nan}


def test_terms_measures_and_length_reach_the_callback_the_csv_and_tensorboard():
    seen = []
    run = robotrl.train(
        Itemised, steps=500, callback=seen.append, tensorboard=True, quiet=True, **QUICK["ppo"]
    )
    written = list(csv.DictReader((run.path / "metrics.csv").read_text().splitlines()))[-1]
    logged = EventAccumulator(str(run.path / "tensorboard")).Reload()
    expected = {"mean_length": 5, "reward_alive": 7.5, "reward_effort": -2.5, "measure_height": 5}
    for name, value in expected.items():
        assert seen[-1][name] == float(written[name]) == logged.Scalars(name)[-1].value == value
    assert seen[-1].get("measure_never") is None and not written.get("measure_never")


def test_a_tasks_terms_add_up_to_its_return(car_run):
    row = car_run().metrics[-1]
    terms = [value for name, value in row.items() if name.startswith("reward_")]
    assert len(terms) > 1 and sum(terms) == pytest.approx(row["mean_return"], rel=1e-5)


def test_failures_are_null_where_the_env_reports_none(car_run):
    row = robotrl.train("CartPole-v1", steps=500, quiet=True, **QUICK["ppo"]).metrics[-1]
    assert row["episodes"] > 0 and row["failures"] is row["failure_rate"] is None
    assert car_run().metrics[-1]["failure_rate"] > 0
