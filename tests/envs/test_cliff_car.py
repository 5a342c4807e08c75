import numpy as np
import pytest

import robotrl
from robotrl.envs.cliff_car import scripted_driver
from robotrl.scoring.trajectories import play_trajectories
from robotrl.sources.source import TaskSource


def judged(driver, episodes=60, **settings):
    return robotrl.evaluate(driver, "CliffCar-v0", episodes, task_settings=settings)


def test_the_scripted_driver_finishes():
    assert judged(scripted_driver, 100).success_rate >= 0.95


def test_careless_drivers_fall():
    random = np.random.default_rng(0)
    assert judged(lambda obs: random.uniform(-1, 1, 2)).failure_rate > 0.8
    assert judged(lambda obs: [1, 0]).failure_rate == 1
    assert judged(lambda obs: scripted_driver(obs, brakes_for_bends=False)).failure_rate > 0.9


def test_settings_change_the_road():
    assert judged(scripted_driver, 20, grip=0.2).failure_rate > 0.5
    assert judged(lambda obs: scripted_driver(obs, False), 20, curviness=0).success_rate == 1
    narrow, wide = (
        judged(lambda obs: [0.2, 0.05], 20, width=width).mean_length for width in (3, 12)
    )
    assert narrow < wide


@pytest.mark.parametrize("gamma", [1, 0.999, 0.99, 0.97])
def test_finishing_beats_parking_and_parking_beats_jumping(gamma):
    def worth(driver, outcome):
        trajectories = play_trajectories(driver, TaskSource.of("CliffCar-v0"), 6)
        assert {trajectory.episode.outcome for trajectory in trajectories} == {outcome}
        return np.array(
            [
                trajectory.tracks["reward"] @ gamma ** np.arange(trajectory.episode.length)
                for trajectory in trajectories
            ]
        )

    finishing, parking = worth(scripted_driver, "success"), worth(lambda obs: [-1, 0], "timeout")
    assert (finishing > parking).all()
    for jumping in [1, 1], [1, 0]:  # full lock would be circling, if the road had room for it
        assert (parking > worth(lambda obs, action=jumping: action, "failure")).all()


def test_the_camera_shows_the_road_and_stacks_frames():
    env = TaskSource.of("CliffCarPixels-v0").vector_env(2)
    first, _ = env.reset(seed=0)
    assert first.shape == (2, 4, 24, 32) and (first == first[:, :1]).all()
    assert (first[:, 0, -1, 16] >= 190).all() and (first[:, 0, 4, 0] == 20).all()  # road, and sea
    second = env.step(np.zeros((2, 2)))[0]
    assert np.array_equal(second[:, :3], first[:, 1:]) and not np.array_equal(
        second[:, 3], first[:, 3]
    )


def test_stopping_short_of_the_edge_ends_the_episode_with_neither_outcome():
    result = robotrl.evaluate(lambda obs: [1], "CliffStop-v0", 10)
    assert {episode.outcome for episode in result.each} == {"ended"}
    assert result.mean_length < 70
