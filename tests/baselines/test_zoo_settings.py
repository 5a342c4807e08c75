import json

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from hypothesis import given
from hypothesis import strategies as st
from sb3_agents import agent_from
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from toys import same_weights

import robotrl
from robotrl import RobotrlError
from robotrl.baselines.zoo import read_python
from robotrl.cli.main import run
from robotrl.runs.config import RunConfig

NETWORK = """dict(log_std_init=-2, ortho_init=False,
    activation_fn=nn.GELU, net_arch=[dict(pi=[8, 4], vf=[6])])"""


def configured(algo, **values):
    return RunConfig.of("Pendulum-v1", algo, values)


def test_a_zoo_entry_builds_the_model_that_sb3_would():
    shared = {"n_steps": 64, "gamma": 0.9, "vf_coef": 0.2, "use_sde": True, "sde_sample_freq": 4}
    pasted = {"n_envs": 4, "n_timesteps": 1e5, "policy": "MlpPolicy", "policy_kwargs": NETWORK}
    network = {"log_std_init": -2, "ortho_init": False, "activation_fn": torch.nn.GELU}
    network["net_arch"] = {"pi": [8, 4], "vf": [6]}
    ours = agent_from("Pendulum-v1", "sb3-ppo", **shared, **pasted).model
    theirs = sb3.PPO("MlpPolicy", "Pendulum-v1", policy_kwargs=network, **shared)
    for name, value in vars(theirs).items():
        if isinstance(value, int | float | dict | None) and name not in (
            "n_envs",
            "_custom_logger",
        ):
            assert getattr(ours, name) == value, name
    assert (ours.n_envs, ours.action_space) == (4, theirs.action_space)
    assert configured("sb3-ppo", **pasted).budget.steps == 100_000
    assert configured("sb3-ppo", **pasted, seconds=3).budget.seconds == 3


def test_python_the_command_line_and_toml_agree(tmp_path):
    (tmp_path / "zoo.toml").write_text(
        'n_envs = 2\nn_steps = 32\nn_timesteps = 64\nclip_range = "lin_0.2"\ntarget_kl = "None"\n'
        "[policy_kwargs]\nnet_arch = [4]\nactivation_fn = 'nn.Mish'\n"
    )
    sets = ["n_envs=2", "n_steps=32", "n_timesteps=64", "clip_range=lin_0.2", "target_kl=None"]
    sets.append("policy_kwargs=dict(net_arch=[4], activation_fn=torch.nn.Mish)")
    line = ["train", "Pendulum-v1", "--algo", "sb3-ppo", "--quiet", "--out"]
    assert run([*line, "typed", *(f"--set={each}" for each in sets)]) == 0
    assert run([*line, "filed", "--config", "zoo.toml"]) == 0
    values = {"n_envs": 2, "n_steps": 32, "n_timesteps": 64, "clip_range": "lin_0.2"}
    values["policy_kwargs"] = {"net_arch": (4,), "activation_fn": torch.nn.Mish}
    direct = robotrl.train("Pendulum-v1", "sb3-ppo", quiet=True, target_kl=None, **values)
    assert direct.settings["policy_kwargs"] == {"net_arch": [4], "activation_fn": "Mish"}
    for other in robotrl.load("typed"), robotrl.load("filed"):
        assert other.settings == direct.settings and same_weights(other, direct)


def test_schedules_follow_the_whole_run():
    agent = agent_from(
        "Pendulum-v1", "sb3-ppo", n_envs=8, learning_rate="lin_0.4", clip_range="lin_2"
    )
    agent.iterate(0.75)
    logged = agent.model.logger.name_to_value
    assert (logged["train/learning_rate"], logged["train/clip_range"]) == (0.1, 0.5)


@pytest.mark.parametrize(
    ("values", "first"),
    [({}, 0.02), ({"ent_coef": "auto"}, 1), ({"ent_coef": "auto_0.3"}, 0.3), ({"stock": True}, 1)],
)
def test_a_learned_entropy_weight_starts_where_it_was_told(values, first):
    model = agent_from("Pendulum-v1", "sb3-sac", n_envs=1, **values).model
    assert model.log_ent_coef.exp().item() == pytest.approx(first)


def test_updates_can_follow_each_episode():
    values = {"train_freq": [1, "episode"], "gradient_steps": -1, "learning_starts": 0}
    agent = agent_from("Reacher-v5", "sb3-sac", ent_coef=0.1, batch_size=4, hidden=4, **values)
    agent.iterate(0)
    assert (agent.stream.steps, agent.model._n_updates) == (50, 50)
    assert agent.model.ent_coef_tensor.item() == pytest.approx(0.1)


def test_drifting_noise_is_reset_by_episodes_alone(monkeypatch):
    resets = []
    values = {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.4, "n_envs": 1}
    agent = agent_from("Reacher-v5", "sb3-td3", **values)
    assert agent.model.action_noise._sigma.tolist() == [0.4, 0.4]
    monkeypatch.setattr(OrnsteinUhlenbeckActionNoise, "reset", lambda _: resets.append(1))
    while agent.stream.steps < 100:
        agent.iterate(0)
    assert len(resets) == 2


def test_normalize_takes_vec_normalizes_arguments():
    agent = agent_from("Pendulum-v1", "sb3-ppo", normalize="{'norm_reward': False}", gamma=0.8)
    normalize = agent.model.get_vec_normalize_env()
    assert (normalize.norm_obs, normalize.norm_reward, normalize.gamma) == (True, False, 0.8)


@pytest.mark.parametrize(
    ("algo", "values", "cause"),
    [
        ("sb3-ppo", {"use_sed": True}, "Did you mean 'use_sde'"),
        ("sb3-ppo", {"n_timestep": 5}, "Did you mean 'n_timesteps'"),
        ("sb3-ppo", {"use_sde": "maybe"}, "use_sde='maybe'"),
        ("sb3-ppo", {"ent_coef": "auto"}, "ent_coef='auto'"),
        ("sb3-ppo", {"noise_std": 0.1}, "noise_std"),
        ("sb3-ppo", {"verbose": 1}, "does not pass verbose"),
        ("sb3-ppo", {"env_wrapper": "a.B"}, "does not pass env_wrapper"),
        ("sb3-ppo", {"frame_stack": 4}, "does not pass frame_stack"),
        ("sb3-ppo", {"n_envs": 2, "num_envs": 3}, "one setting"),
        ("sb3-ppo", {"learning_rate": lambda left: left}, "lin_3e-4"),
        ("sb3-ppo", {"policy": "MLPPolicy"}, "Did you mean 'MlpPolicy'"),
        ("sb3-ppo", {"normalize": "dict(norm_ob=True)"}, "Did you mean 'norm_obs'"),
        ("sb3-ppo", {"policy_kwargs": "dict(netarch=[4])"}, "Did you mean 'net_arch'"),
        ("sb3-ppo", {"policy_kwargs": "dict(net_arch=dict(qf=[4]))"}, "net_arch entry 'qf'"),
        ("sb3-ppo", {"policy_kwargs": "dict(net_arch=[10000000])"}, "widths from 1 to"),
        ("sb3-ppo", {"policy_kwargs": "dict(net_arch=[4]"}, "never closed"),
        ("sb3-ppo", {"policy_kwargs": "dict(ortho_init=flase)"}, "flase"),
        ("sb3-ppo", {"policy_kwargs": "dict(net_arch=print(1))"}, r"not print\(1\)"),
        ("sb3-ppo", {"policy_kwargs": {"optimizer_class": "json.loads"}}, "optimizer_class 'loads"),
        ("sb3-ppo", {"policy_kwargs": {"activation_fn": lambda: 0}}, "constructor of a subclass"),
        ("sb3-ppo", {"policy_kwargs": {"activation_fn": "nn.Sigmoid"}}, "Sigmoid"),
        ("sb3-ppo", {"policy_kwargs": {"net_arch": [4]}, "hidden": 8}, "cannot go with net_arch"),
        ("sb3-ppo", {"policy_kwargs": {"squash_output": True}}, "only available when using gSDE"),
        ("sb3-sac", {"train_freq": [1, "episode"], "n_envs": 2}, "needs one env"),
        ("sb3-sac", {"train_freq": [1, "episodes"]}, "train_freq"),
        ("sb3-sac", {"noise_type": "normal"}, "without a noise_std"),
        ("sb3-sac", {"replay_buffer_class": "HerReplayBuffer"}, "goals"),
        ("sb3_contrib:ARS", {"gamma": 0.9}, "takes no gamma"),
        ("sb3_contrib:RecurrentPPO", {}, "recurrent"),
        ("sb3_contrib:MaskablePPO", {}, "action masks"),
    ],
)
def test_what_cannot_take_effect_is_refused_before_training(algo, values, cause, tmp_path):
    with pytest.raises(RobotrlError, match=cause):
        robotrl.train("CartSwingUp-v0", algo, steps=1, out="run", quiet=True, **values)
    assert not (tmp_path / "run").exists()


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    )
)
def test_any_literal_is_read_as_python_reads_it(value):
    assert read_python(repr(value)) == value


def test_stored_settings_come_back_equal():
    values = {"train_freq": (2, "episode"), "normalize": {"clip_obs": np.float32(5)}}
    values["policy_kwargs"] = {"optimizer_class": torch.optim.AdamW, "n_critics": np.int64(3)}
    settings = configured("sb3_contrib:TQC", buffer_size=1e4, **values).settings
    assert type(settings).parse(json.loads(settings.model_dump_json()), "TQC") == settings
