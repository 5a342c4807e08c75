import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toys import QUICK, Aim, agent_on, same_weights

import robotrl
from robotrl import RobotrlError
from robotrl.catalog import ALGORITHMS
from robotrl.experience.stream import EnvStream
from robotrl.runs.config import RunConfig
from robotrl.sources.source import TaskSource

BASELINES = [name for name in ALGORITHMS if name.startswith("sb3-")]


@pytest.mark.parametrize(
    ("algo", "task"),
    [
        *((algo, "CliffCar-v0") for algo in BASELINES),
        ("sb3-dqn", "CliffCarPixels-v0"),
        ("sb3-ppo", "CliffCarPixels-v0"),
    ],
)
def test_the_stored_policy_acts_as_sb3s_model_does(algo, task):
    stream = EnvStream(TaskSource.of(task).vector_env(8))
    stream.reset(seed=0)
    agent = agent_on(algo, stream, **QUICK[algo])
    while stream.steps < 600:
        agent.iterate(0)
    normalized = agent.model.get_vec_normalize_env().normalize_obs(stream.obs)
    theirs = torch.from_numpy(agent.model.predict(normalized, deterministic=True)[0]).reshape(8, -1)
    assert np.allclose(
        (policy := agent.to_policy())(stream.obs), policy.network.action_map(theirs), atol=1e-5
    )


def test_both_dqns_can_have_the_same_grid(car_run):
    ours = robotrl.train("CliffCar-v0", "dqn", steps=1, classic=True, quiet=True)
    assert ours.policy.spec.actions == car_run("sb3-dqn").policy.spec.actions


def test_stock_settings_are_sb3s_own():
    settings = RunConfig.of("CliffCar-v0", "sb3-ppo", {"stock": True, "n_epochs": 3}).settings
    assert (settings.n_steps, settings.batch_size, settings.learning_rate, settings.gamma) == (
        2048,
        64,
        3e-4,
        0.99,
    )
    assert (settings.num_envs, settings.normalize, settings.activation, settings.n_epochs) == (
        1,
        False,
        "tanh",
        3,
    )


@pytest.mark.parametrize("algo", BASELINES[1:])
def test_stock_settings_train(algo):
    assert robotrl.train("CartSwingUp-v0", algo, steps=110, stock=True, quiet=True).steps >= 110


def test_sb3_neither_reads_nor_moves_the_global_generators():
    def meddle(row):
        return np.random.random() + torch.rand(1).item() < 0

    def train(**more):
        return robotrl.train(
            "CartSwingUp-v0", "sb3-sac", steps=500, quiet=True, **QUICK["sb3-sac"], **more
        )

    np.random.seed(3)
    first = train()
    assert np.random.random() == np.random.RandomState(3).random()
    assert same_weights(first, train(callback=meddle))


@pytest.mark.parametrize(
    ("algorithm", "make"),
    [
        (sb3.PPO, lambda: gymnasium.make("Pendulum-v1")),
        (sb3.SAC, lambda: gymnasium.make("Pendulum-v1")),
        (sb3.A2C, Aim),
    ],
)
def test_a_live_model_is_judged_with_its_vec_normalize(algorithm, make):
    env = VecNormalize(DummyVecEnv([make]))
    options = {"n_steps": 64} if algorithm is sb3.PPO else {}
    model = algorithm(
        "MultiInputPolicy" if make is Aim else "MlpPolicy", env, seed=0, **options
    ).learn(110)
    mean = str(env.obs_rms["goal"].mean if make is Aim else env.obs_rms.mean)
    live, converted = (robotrl.evaluate(each, make, 2) for each in (model, robotrl.from_sb3(model)))
    assert live.mean_return == pytest.approx(converted.mean_return, rel=1e-3)
    assert mean == str(env.obs_rms["goal"].mean if make is Aim else env.obs_rms.mean)


def test_a_model_that_cannot_be_copied_is_refused():
    model = sb3.PPO(
        "MlpPolicy", "Pendulum-v1", policy_kwargs={"activation_fn": torch.nn.Sigmoid}, seed=0
    )
    with pytest.raises(RobotrlError, match="robotrl lacks"):
        robotrl.from_sb3(model)
