"""Episode k is one episode, to the last bit, in eval, trajectories and record."""

import numpy as np
import pytest
from toys import QUICK, Counting

import robotrl
from robotrl import RobotrlError
from robotrl.scoring import player
from robotrl.video import filming


@pytest.fixture
def filmed(monkeypatch):
    """Gives the trajectory that each real recording showed."""
    shown, film = [], filming.film

    def noting(titled, *arguments, **options):
        shown.append(titled[0][1])
        return film(titled, *arguments, **options)

    monkeypatch.setattr(filming, "film", noting)
    return shown


@pytest.mark.parametrize(
    ("task", "algo", "episodes", "options"),
    [
        ("Hopper-v5", "ppo", 140, {}),
        ("Hopper-v5", "ppo", 140, {"deterministic": False}),
        ("CartSwingUp-v0", "ppo", 12, {"lookahead": {"horizon": 2}}),
        ("Pendulum-v1", "ppo", 36, {}),
        ("Pendulum-v1", "sb3-sac", 36, {"deterministic": False}),
    ],
)
def test_episode_k(task, algo, episodes, options, filmed, monkeypatch):
    short = {"max_episode_steps": 12}
    run = robotrl.train(task, algo, steps=1, task_settings=short, quiet=True, **QUICK[algo])
    scored = run.evaluate(episodes, 3, **options).each
    assert len({episode.total_reward for episode in scored}) == episodes
    monkeypatch.setattr(player, "_BATCHED_ROWS", 50)
    monkeypatch.setattr(player, "_FOREIGN_ROWS", 5)
    played = run.trajectories(episodes - 1, 3, **options)
    assert tuple(trajectory.episode for trajectory in played) == scored[:-1]
    for number in 0, episodes - 2:
        run.record("a.mp4", episode=number, seed=3, size=(32, 32), speed=20, **options)
        assert filmed[-1].episode == scored[number]
        for name in "obs", "action", "reward":
            assert np.array_equal(filmed[-1][name], played[number][name])


def test_the_first_failure_is_filmed(car_run, filmed):
    options = {"task_settings": {"max_episode_steps": 25}, "size": (64, 32), "speed": 50}
    policies = {"parks": lambda obs: [-1, 0], "drives on": lambda obs: [0, 0]}
    failed = robotrl.evaluate(
        policies["drives on"], "CliffCar-v0", 9, 1, task_settings=options["task_settings"]
    ).failed_episodes
    robotrl.record(policies, "CliffCar-v0", "a.mp4", failure=True, episodes=9, seed=1, **options)
    assert filmed[0].number == failed[0] > 0
    with pytest.raises(RobotrlError, match="None of 2 episodes fails"):
        robotrl.record(
            policies["parks"], "CliffCar-v0", "a.mp4", failure=True, episodes=2, **options
        )
    with pytest.raises(RobotrlError, match="reports no failures"):
        robotrl.record(lambda obs: [0], Counting, "a.mp4", failure=True, episodes=2)


def test_a_trajectorys_arrays_line_up(car_run):
    run = car_run()
    for trajectory in run.trajectories(3, task_settings={"max_episode_steps": 40}):
        arrays = trajectory.arrays()
        assert {len(array) for array in arrays.values()} == {trajectory.episode.length}
        assert np.allclose(run.policy(trajectory.obs), trajectory.action, atol=1e-5)
        assert np.allclose(sum(trajectory.reward_terms.values()), trajectory.reward)
        speeds = np.linalg.norm(arrays["qvel"][:, :2], axis=1)
        assert np.allclose(np.linalg.norm(trajectory.obs[:9, :2], axis=1), speeds[:9], atol=0.05)
