import csv

import imageio.v3 as imageio
import numpy as np
import pytest
from toys import Aim

import robotrl
from robotrl import RobotrlError

SHORT = {"max_episode_steps": 6}


def test_each_case_is_an_evaluation_with_its_settings(car_run):
    run, over = car_run(), {"width": np.array([4.0, 8.0]), "task.action_delay": range(3)}
    result = robotrl.sweep(run, over, 2, seed=4, task_settings=SHORT, out="out", quiet=True)
    alone = run.evaluate(2, 4, task_settings=SHORT | {"width": 8.0, "action_delay": 1})
    row = result.rows[4]
    assert (row["width"], row["action_delay"], row["mean_return"]) == (8, 1, alone.mean_return)
    assert len({row["mean_return"] for row in result.rows}) == 6
    with open("out/sweep.csv") as file:  # noqa: PTH123
        assert float(list(csv.DictReader(file))[4]["mean_return"]) == alone.mean_return
    assert imageio.imread("out/sweep.png").std() > 10


def test_a_function_on_a_foreign_env():
    result = robotrl.sweep(lambda obs: np.array([2.0]), {"pay": [1, 3]}, 9, task=Aim, out="a.svg")
    low, high = result.rows
    assert high["mean_return"] == pytest.approx(3 * low["mean_return"]) and low["mean_return"] < 0
    assert low["failure_rate"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": {}}, "one or two"),
        ({"over": {"grip": 0.5}}, "list of values"),
        ({"over": {"grip": [0.5, 9]}}, "grip=9"),
        ({"over": {"grib": [1]}}, "Did you mean 'grip'"),
        ({"over": {"grip": range(40), "width": range(40)}}, "at most 1,000"),
        ({"over": {"grip": [1]}, "out": "a.doc"}, ".csv, .png"),
    ],
)
def test_a_mistake_is_refused(car_run, options, message):
    with pytest.raises(RobotrlError, match=message):
        robotrl.sweep(car_run(), **options)
