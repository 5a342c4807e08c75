import pytest

from robotrl.agents.ppo import PPO
from robotrl.runs.config import RunConfig


@pytest.mark.parametrize(
    ("task", "values", "gamma"),
    [
        ("Hopper-v5", {}, 0.9929),  # steps of 8 ms
        ("gymnasium:Hopper-v5", {}, 0.9929),
        ("Humanoid-v5", {}, 0.9925),
        ("HalfCheetah-v5", {}, 0.98),
        ("Ant-v5", {}, 0.99),  # the same steps, but it stands by itself
        ("Reacher-v5", {}, 0.96),  # episodes of 50 steps
        ("Reacher-v5", {"max_episode_steps": 500}, 0.99),
        ("Reacher-v5", {"gamma": 0.5}, 0.5),
        ("CartPole-v1", {}, 0.99),  # no dt
    ],
)
def test_gamma_follows_the_task(task, values, gamma):
    for algo in "ppo", "sb3-ppo":
        assert RunConfig.of(task, algo, values).settings.gamma == gamma


def test_an_algorithms_own_choice_stays():
    class Patient(PPO):
        class Settings(PPO.Settings):
            gamma: float = 0.9999

    assert RunConfig.of("Reacher-v5", Patient, {}).settings.gamma == 0.9999
    assert RunConfig.of("Reacher-v5", "sb3_contrib:TRPO", {}).settings.gamma == 0.99


@pytest.mark.parametrize(
    ("task", "values", "expected"),
    [
        ("Ant-v5", {}, (0.3, 4)),
        ("gymnasium:Ant-v5", {"initial_std": 0.4}, (0.4, 4)),
        ("Ant-v5", {"terminate_when_unhealthy": False}, (0.5, 6)),  # nothing topples it
        ("Humanoid-v5", {}, (0.5, 6)),  # it falls by itself
        ("Walker2d-v5", {}, (0.5, 6)),
        ("CliffStop-v0", {}, (0.5, 6)),  # few actions
    ],
)
def test_a_body_that_stands_by_itself_is_trained_gently(task, values, expected):
    settings = RunConfig.of(task, "ppo", values).settings
    assert (settings.initial_std, settings.epochs) == expected
    assert settings.entropy_bonus == 0.01


def test_one_action_moves_less_in_a_round():
    tasks = "InvertedDoublePendulum-v5", "Reacher-v5", "CartPole-v1"
    assert [RunConfig.of(task, "ppo", {}).settings.target_kl for task in tasks] == [
        0.01,
        0.03,
        0.03,
    ]


@pytest.mark.parametrize(
    "joint", [{"grid": "joint"}, {"q_input": "state-action"}, {"classic": True}]
)
def test_a_joint_grid_is_coarser(joint):
    assert RunConfig.of("HalfCheetah-v5", "dqn", joint).settings.bins == 3
    assert RunConfig.of("HalfCheetah-v5", "dqn", joint | {"bins": 4}).settings.bins == 4
