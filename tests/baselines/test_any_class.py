from pathlib import Path

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from sb3_agents import agent_from
from toys import same_weights

import robotrl
from robotrl import RobotrlError

OFF_POLICY = {"n_envs": 4, "learning_starts": 32, "batch_size": 8, "train_freq": 8}
SMALL = {"policy_kwargs": {"net_arch": [8, 8]}, "normalize": True}
CLASSES = {
    "sb3_contrib:TQC": OFF_POLICY | {"use_sde": True},
    "sb3_contrib:CrossQ": OFF_POLICY,
    "sb3_contrib:QRDQN": OFF_POLICY,
    "sb3_contrib:TRPO": {"n_envs": 4, "n_steps": 16, "batch_size": 64},
    "sb3_contrib:ARS": {"n_delta": 1},
    "stable_baselines3:DDPG": OFF_POLICY | {"noise_type": "normal", "noise_std": 0.1},
}
MINE = """import stable_baselines3 as sb3
import torch

class Patient(sb3.PPO):
    def __init__(self, *args, bonus: float = 0.5, **kwargs):
        kwargs.setdefault("n_epochs", 2)
        super().__init__(*args, n_steps=16, **kwargs)
        self.bonus, self.tally = bonus, torch.nn.Linear(1, 1)
        self.tally.bias.data.zero_()

    def train(self):
        self.bonus *= 2
        self.tally.bias.data += 1
        super().train()
"""


@pytest.mark.parametrize("algo", CLASSES)
def test_a_class_learns_is_copied_exactly_and_goes_on_from_its_checkpoint(algo):
    agent, other = (agent_from("Reacher-v5", algo, **SMALL, **CLASSES[algo]) for _ in range(2))
    untrained = agent.to_policy()
    while agent.stream.steps < 200:
        agent.iterate(0)
    model, policy, obs = agent.model, agent.to_policy(), agent.stream.obs
    theirs = model.predict(model.get_vec_normalize_env().normalize_obs(obs), deterministic=True)[0]
    if policy.spec.actions.levels:
        theirs = policy.spec.actions.table()[0, theirs]
    assert np.allclose(policy(obs), theirs, atol=1e-5)
    assert not torch.equal(policy.network.module.head.weight, untrained.network.module.head.weight)

    other.restore(state := agent.state(), episodes_go_on=True)
    assert state.keys() == other.state().keys() and other.model._n_updates == model._n_updates > 0
    assert all(np.array_equal(array, state[name]) for name, array in other.state().items())


def test_a_class_from_another_package_makes_a_whole_run():
    values = SMALL | CLASSES["sb3_contrib:TQC"]
    first = robotrl.train("CartSwingUp-v0", "sb3_contrib:TQC", steps=128, quiet=True, **values)
    longer = robotrl.resume(first.path, steps=320, quiet=True)
    assert not same_weights(first, longer) and longer.policy.spec.mean_limit == 2
    assert np.isfinite(robotrl.load(first.path).evaluate(2, deterministic=False).mean_return)


def test_a_subclass_keeps_its_own_choices_and_state():
    Path("mine.py").write_text(MINE)
    agent = agent_from("CartSwingUp-v0", "mine.py:Patient", n_envs=4, bonus=3, vf_coef=0.1)
    assert (agent.model.n_steps, agent.model.n_epochs, agent.model.vf_coef) == (16, 2, 0.1)
    run = robotrl.train("CartSwingUp-v0", "mine.py:Patient", steps=64, n_envs=4, quiet=True)
    Path("mine.py").unlink()
    state = robotrl.resume(run.path, steps=128, quiet=True).folder.read_checkpoint()[0]
    assert state["agent.learner.bonus"] == state["agent.networks.tally.bias"] == 2


def test_a_subclass_that_acts_in_its_own_way_is_refused():
    class Shy(sb3.SAC):
        def predict(self, *args, **kwargs):
            action, state = super().predict(*args, **kwargs)
            return action / 2, state

    with pytest.raises(RobotrlError, match="beyond its layers"):
        robotrl.train("CartSwingUp-v0", Shy, steps=1, quiet=True)


def test_ars_gives_each_policy_whole_episodes():
    agent = agent_from("Hopper-v5", "sb3_contrib:ARS", n_envs=3, n_delta=2)
    env = agent.model.env
    env.step(np.ones((3, 3)))
    assert np.abs(env.reset()[:, 5:]).max() < 0.01  # at rest


def test_a_finished_run_refills_its_memory_before_it_learns_again():
    values = {"n_envs": 4, "learning_starts": 256, "batch_size": 8, "hidden": 4, "train_freq": 4}
    first = robotrl.train("CartSwingUp-v0", "sb3-sac", steps=320, quiet=True, **values)

    def updates(run):
        return run.folder.read_checkpoint()[0]["agent.learner._n_updates"]

    before = updates(first)
    robotrl.resume(first.path, steps=2000, quiet=True, callback=lambda row: row["steps"] >= 576)
    assert updates(first) == before > 0
    robotrl.resume(first.path, quiet=True, callback=lambda row: True)
    assert updates(first) == before + 4
