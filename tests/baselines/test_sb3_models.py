"""Models that users trained with SB3 itself: live, and from its files."""

import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from sb3_agents import agent_from
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn

import robotrl
from robotrl import RobotrlError

IMAGE = spaces.Box(0, 9, (16, 16, 3), np.uint8)
SPACES = [
    spaces.Discrete(4, start=2),
    spaces.MultiDiscrete([3, 4]),
    spaces.MultiBinary(3),
    spaces.Box(-5, 5, (2,), np.int64),
    spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2,))]),
]


class Film(gymnasium.Env):
    """Shows the same observations in each episode, and pays the action."""

    action_space = spaces.Box(-1, 3, (1,))

    def __init__(self, space=None):
        self.observation_space = space or spaces.Box(-2, 9, (3,))
        self.observation_space.seed(0)
        self.frames = [self.observation_space.sample() for _ in range(7)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.frames[0], {}

    def step(self, action):
        self.count += 1
        return self.frames[self.count], float(action[0]), self.count == 6, False, {}


def own_score(model, env):
    """One episode, played by SB3 alone."""
    if normalize := model.get_vec_normalize_env():
        normalize.training = normalize.norm_reward = False
    obs, memory, total = env.reset(), None, 0
    for _ in range(6):
        action, memory = model.predict(obs, memory, deterministic=True)
        obs, reward, *_ = env.step(action)
        total += reward[0]
    return pytest.approx(total, rel=1e-4, abs=1e-6)


def a2c(env, **options):
    return sb3.A2C("MlpPolicy", env, seed=0, **options).learn(10)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: VecFrameStack(env, 3),
        lambda env: VecFrameStack(VecNormalize(env), 3),
        lambda env: VecNormalize(VecFrameStack(env, 3)),
    ],
)
def test_stacked_frames_are_stacked_again(wrap):
    model = a2c(env := wrap(DummyVecEnv([Film])))
    model.save("model")
    if normalize := model.get_vec_normalize_env():
        normalize.save("vec_normalize.pkl")
    for each in model, robotrl.load_sb3("model", trust=True):
        assert robotrl.evaluate(each, Film, 20).mean_return == own_score(model, env)


def test_a_recurrent_model_keeps_its_memory():
    env = DummyVecEnv([Film])
    model = sb3_contrib.RecurrentPPO("MlpLstmPolicy", env, policy_kwargs={"lstm_hidden_size": 4})
    model.save("model.zip")
    score = robotrl.evaluate(robotrl.load_sb3("model.zip", trust=True), Film, 20).mean_return
    assert score == own_score(model, env)
    with pytest.raises(RobotrlError, match="recurrent"):
        robotrl.from_sb3(model)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_a_model_from_make_sb3_env_is_scored_on_any_observations(space):
    def make():
        return Film(space)

    model = a2c(env := VecNormalize(robotrl.make_sb3_env(make, 1)))
    for each in model, robotrl.from_sb3(model):
        assert robotrl.evaluate(each, make, 2).mean_return == own_score(model, env)


@pytest.mark.parametrize("space", [*SPACES, IMAGE], ids=str)
def test_a_baseline_trains_on_any_observations(space):
    agent = agent_from(lambda: Film(space), "sb3-a2c", num_envs=8)
    agent.iterate(0)
    obs, model = agent.stream.obs, agent.model
    theirs = model.predict(model.get_vec_normalize_env().normalize_obs(obs), deterministic=True)[0]
    assert np.allclose(agent.to_policy().act(obs), 1 + 2 * theirs, atol=1e-5)


@pytest.mark.parametrize("space", [spaces.MultiDiscrete([3, 4]), IMAGE], ids=str)
def test_what_sb3_encodes_in_its_own_way_is_scored_and_not_copied(space):
    model = a2c(env := DummyVecEnv([lambda: Film(space)]))
    assert robotrl.evaluate(model, lambda: Film(space), 2).mean_return == own_score(model, env)
    with pytest.raises(RobotrlError, match="robotrl lacks"):
        robotrl.from_sb3(model)


@pytest.mark.parametrize("activation", [nn.LeakyReLU, nn.GELU, nn.Mish])
def test_a_copied_dqn_has_the_same_values(activation):
    model = sb3.DQN("MlpPolicy", "CartPole-v1", policy_kwargs={"activation_fn": activation})
    obs = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    theirs = model.q_net(torch.tensor(obs)).detach()
    assert np.allclose(robotrl.from_sb3(model).outputs(obs)["q"][:, 0], theirs, atol=1e-5)


def test_an_activation_with_other_arguments_is_refused():
    options = {"activation_fn": lambda: nn.LeakyReLU(0.011)}
    with pytest.raises(RobotrlError, match=r"negative_slope=0\.011"):
        robotrl.from_sb3(sb3.DQN("MlpPolicy", "CartPole-v1", policy_kwargs=options))


@pytest.mark.parametrize("use_sde", [False, True])
def test_a_copy_has_the_same_spread(use_sde):
    model = a2c(Film(), use_sde=use_sde, policy_kwargs={"log_std_init": -1})
    obs = np.array(Film().frames)
    theirs = model.policy.get_distribution(torch.tensor(obs)).distribution.stddev.detach()
    assert np.allclose(2 * robotrl.from_sb3(model).outputs(obs)["std"], theirs, rtol=1e-4)


def test_sampled_scores_follow_the_seed():
    model = a2c(Film(), use_sde=True)
    scores = [robotrl.evaluate(model, Film, 4, seed, deterministic=False) for seed in (0, 0, 1)]
    assert scores[0] == scores[1] != scores[2]


@pytest.mark.parametrize(
    ("task", "cause"), [("CartSwingUp-v0", "actions are"), (lambda: Film(IMAGE), "shape")]
)
def test_a_model_of_another_task_is_refused(task, cause):
    with pytest.raises(RobotrlError, match=cause):
        robotrl.evaluate(a2c(Film()), task, 1)


@pytest.mark.parametrize(("task", "reports"), [(Film, False), ("CliffStop-v0", True)])
def test_failure_is_in_the_infos_only_if_the_env_reports_it(task, reports):
    env, done = robotrl.make_sb3_env(task, 1), [False]
    env.reset()
    while not done[0]:
        *_, done, infos = env.step(np.ones((1, *env.action_space.shape)))
    assert ("is_failure" in infos[0]) == reports


@pytest.mark.parametrize(
    "algorithm", [sb3.A2C, sb3.SAC, sb3.DQN, sb3_contrib.TRPO, sb3_contrib.TQC]
)
def test_a_files_class_is_found(algorithm):
    algorithm("MlpPolicy", "CartPole-v1" if algorithm is sb3.DQN else Film()).save("model")
    assert type(robotrl.load_sb3("model.zip", trust=True)) is algorithm


@pytest.mark.parametrize(
    ("zipped", "statistics"),
    [
        ("Film-v0.zip", "Film-v0/vecnormalize.pkl"),
        ("best_model.zip", "Film-v0/vecnormalize.pkl"),
        ("rl_model_20_steps.zip", "rl_model_vecnormalize_20_steps.pkl"),
        ("a2c.zip", "vec_normalize.pkl"),
    ],
)
def test_the_statistics_beside_a_file_are_used(zipped, statistics):
    model = a2c(env := VecNormalize(DummyVecEnv([Film])))
    model.save(zipped)
    with pytest.raises(RobotrlError, match="no VecNormalize file"):
        robotrl.load_sb3(zipped, trust=True)
    Path("Film-v0").mkdir()
    Path("Film-v0/config.yml").touch()
    env.save(statistics)
    scores = [
        robotrl.evaluate(robotrl.load_sb3(zipped, named, trust=True), Film, 1).mean_return
        for named in (None, statistics, "none")
    ]
    assert scores[:2] == 2 * [own_score(model, env)] and scores[2] != scores[0]


def test_another_models_statistics_are_not_used():
    a2c(Film()).save("raw")
    a2c(VecNormalize(DummyVecEnv([Film]))).save("scaled")
    VecNormalize(make_vec_env("CartPole-v1")).save("vec_normalize.pkl")
    assert robotrl.load_sb3("raw", trust=True).get_vec_normalize_env() is None
    with pytest.raises(RobotrlError, match="raw observations"):
        robotrl.load_sb3("raw", "vec_normalize.pkl", trust=True)
    with pytest.raises(RobotrlError, match="another model's"):
        robotrl.evaluate(robotrl.load_sb3("scaled", trust=True), Film, 1)


@pytest.mark.parametrize("algorithm", [sb3.A2C, sb3.SAC])
def test_a_model_that_lost_its_statistics_is_refused(algorithm):
    def make():
        return Film(spaces.Box(50, 60, (2,)))

    algorithm("MlpPolicy", VecNormalize(DummyVecEnv([make]))).learn(10).save("model")
    for use in robotrl.from_sb3, lambda model: robotrl.evaluate(model, make, 1):
        with pytest.raises(RobotrlError, match="loaded without its VecNormalize"):
            use(algorithm.load("model"))


def test_nothing_is_unpickled_without_trust(monkeypatch):
    a2c(Film()).save("model")
    monkeypatch.setattr("cloudpickle.loads", None)
    with pytest.raises(RobotrlError, match="--trust"):
        robotrl.load_sb3("model.zip")


def test_other_files_are_refused():
    a2c(Film()).save("model")
    Path("cut.zip").write_bytes(Path("model.zip").read_bytes()[:2000])
    Path("list.pkl").write_bytes(pickle.dumps([]))
    with pytest.raises(RobotrlError, match="not a whole model"):
        robotrl.load_sb3("cut.zip", trust=True)
    with pytest.raises(RobotrlError, match="not a VecNormalize"):
        robotrl.load_sb3("model.zip", "list.pkl", trust=True)
