from functools import partial

import numpy as np
import pytest

import robotrl
from robotrl.envs.cliff_car import scripted_driver
from robotrl.envs.grip_limit import fastest_times
from robotrl.envs.road import LENGTH, START


def judged(cornering, episodes=24, **settings):
    driver = partial(scripted_driver, cornering=cornering)
    return robotrl.evaluate(driver, "CliffRace-v0", episodes, task_settings=settings)


def test_a_lap_pays_the_seconds_that_are_left_on_the_clock():
    finished = [each for each in judged(4).each if each.outcome == "success"]
    assert len(finished) > 18
    for episode in finished:
        lap = episode.measures["lap_seconds"]
        assert episode.total_reward == pytest.approx(30 - lap, abs=0.1)  # one step
        assert lap > episode.measures["grip_limit_seconds"]


def test_speed_costs_falls_and_rain_and_wind_are_why():
    careful, bold, dry = judged(3), judged(7), judged(7, wetness=0, gusts=0)
    assert bold.measures["lap_seconds"] < careful.measures["lap_seconds"] - 2
    assert bold.failure_rate > max(careful.failure_rate, dry.failure_rate) + 0.15


def test_the_grip_limit_on_a_circle_is_the_textbooks():
    radius, grip = 20, 0.5
    speed = np.sqrt(9.81 * grip * radius)
    direction = np.exp(1j * np.arange(LENGTH) / radius)[None]
    times = fastest_times(direction, np.full((1, LENGTH), grip), np.array([speed]))
    assert times[0, START + 100] == pytest.approx(100 / speed, rel=1e-3)


def test_with_no_lap_there_is_no_lap_time():
    result = robotrl.evaluate(lambda obs: np.array([1, 1]), "CliffRace-v0", 2)
    assert result.failure_rate == 1 and result.measures["lap_seconds"] is None
