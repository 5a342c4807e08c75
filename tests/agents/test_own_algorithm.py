"""A user's own agent, or only their own torch module, wherever a built-in one goes."""

import pickle
import shutil
from collections import deque
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from toys import QUICK, ROOT, Aim, same_weights

import robotrl
from robotrl import RobotrlError, agents
from robotrl.runs.config import RunConfig
from robotrl.runs.export import sample_observations
from robotrl.runs.launch import train_config
from robotrl.runs.learner import BundledLearner

NETWORK_PY = """from torch import nn

class Gated(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.layer, self.gate = nn.Linear(shape[0], 32, bias=False), nn.Linear(shape[0], 32)
        self.norm = nn.Sequential(nn.Dropout(0.5), nn.LayerNorm(32))

    def forward(self, x):
        return self.norm(self.layer(x) * self.gate(x).sigmoid()).relu()
"""


def stop_after(steps):
    return lambda row: row["steps"] >= steps


def as_a_stranger(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "stranger"))


def assert_exports(run):
    obs = sample_observations(run.policy, 5)
    session = onnxruntime.InferenceSession(run.export("policy.onnx"))
    assert np.allclose(session.run(["action"], {"obs": obs})[0], run.policy.act(obs), atol=1e-4)


def test_the_example_trains_resumes_and_exports_after_its_file_is_gone(monkeypatch, tmp_path):
    shutil.copy(ROOT / "examples" / "cross_entropy.py", "mine.py")
    assert len(Path("mine.py").read_text().splitlines()) < 50
    arguments = "CartSwingUp-v0", "mine.py:CrossEntropy"
    settings = {"steps": 900, "candidates": 4, "max_episode_steps": 10, "quiet": True}
    whole = robotrl.train(*arguments, **settings)
    cut = robotrl.train(*arguments, callback=stop_after(300), **settings)
    Path("mine.py").rename("moved.py")
    for copy in "theirs", "named":
        shutil.copytree(cut.path, copy)
    assert not cut.finished and same_weights(whole, robotrl.resume(cut.path, quiet=True))

    as_a_stranger(monkeypatch, tmp_path)
    run = robotrl.load("theirs")
    assert run.algo == "CrossEntropy" and run.evaluate(2).episodes == 2
    assert_exports(run)
    with pytest.raises(RobotrlError, match="--trust"):
        robotrl.resume("theirs")
    with pytest.raises(RobotrlError, match="trained with CrossEntropy"):
        robotrl.resume("theirs", algo="ppo")
    assert same_weights(whole, robotrl.resume("theirs", trust=True, quiet=True))
    assert same_weights(whole, robotrl.resume("named", algo="moved.py:CrossEntropy", quiet=True))


def test_the_example_learns():
    algo = f"{ROOT}/examples/cross_entropy.py:CrossEntropy"
    run = robotrl.train(Aim, algo, steps=2500, num_envs=8, quiet=True)
    assert run.evaluate(40).success_rate >= 0.95


class SoftActorCritic(robotrl.Agent):
    """A small one, on public names only."""

    class Settings(agents.GradientSettings):
        num_envs: int = 16
        learning_rate: float = 3e-3

    def __init__(self, stream, settings, seed):
        super().__init__(stream, settings, seed)
        self.policy = agents.stochastic_policy(self, squash=True)
        self.q = agents.action_value_network(self, outputs=2, layer_norm=True)
        self.log_alpha = torch.tensor(-3.0, requires_grad=True)
        self.optimizers = [
            agents.optimizer_for(trained, settings) for trained in (self.policy, self.q)
        ] + [agents.Adam(self.log_alpha)]
        self.target = agents.Target(self.q, self.optimizers[1])
        self.replay = agents.Replay(stream, self.policy.spec.actions, 5000)

    def iterate(self, progress):
        policy, stream, settings = self.policy, self.stream, self.settings
        with torch.no_grad():
            action, _ = policy.gaussian(policy.inputs(stream.obs)).squashed_sample(self.random)
        step = stream.step(policy.action_map(action).numpy())
        self.replay.add(step, action.numpy(), stream.obs)
        policy.note(step.obs)

        obs, action, reward, next_obs, discount = self.replay.sample(64, 1, 0.9, self.random)
        x, next_x, alpha = policy.inputs(obs), policy.inputs(next_obs), self.log_alpha.exp().item()
        with torch.no_grad():
            next_action, log_prob = policy.gaussian(next_x).squashed_sample(self.random)
            value = self.target.network(next_x, next_action).amin(1) - alpha * log_prob
        target = policy.tensor(reward) + policy.tensor(discount) * value
        own, log_prob = policy.gaussian(x).squashed_sample(self.random)
        losses = (
            (alpha * log_prob - self.q(x, own).amin(1)).mean(),
            (self.q(x, policy.tensor(action)) - target[:, None]).square().mean(),
            -self.log_alpha * (log_prob.detach().mean() - 1),
        )
        for optimizer, loss in zip(self.optimizers, losses, strict=True):
            optimizer.minimise(loss, settings.learning_rate)
        self.target.follow(0.05)


def test_an_off_policy_actor_critic_can_be_written_on_public_names():
    run = robotrl.train(Aim, SoftActorCritic, steps=3000, snapshots=1, quiet=True)
    assert run.evaluate(40).success_rate >= 0.95


def test_whatever_an_agent_holds_is_in_its_checkpoint():
    class Plain(robotrl.Agent):
        def __init__(self, stream, settings, seed):
            super().__init__(stream, settings, seed)
            self.policy = agents.deterministic_policy(self)
            self.helpers = {"a": [nn.Linear(1, 1)], "f": torch.sin}
            parameters = [*self.policy.parameters(), *self.helpers["a"][0].parameters()]
            self.adam = torch.optim.Adam(parameters)
            self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.adam, 0.9)
            self.rounds, self.seen, self.best = 0, deque(maxlen=3), None

        def iterate(self, progress):
            steps = agents.play_steps(self.stream, self.policy, self.random, 2).steps
            self.rounds += 1
            self.seen.append(steps.reward)
            self.best = max(self.best or -np.inf, steps.reward.max())
            self.last = getattr(self, "last", 0) + torch.rand(1)
            goal = self.helpers["a"][0](self.last) + self.rounds + np.sum(self.seen) + self.best
            self.adam.zero_grad()
            loss = (self.policy.module(self.policy.inputs(steps.obs[0])) - goal).square().mean()
            loss.backward()
            self.adam.step()
            self.schedule.step()
            return {"loss": loss.detach()}

    settings = {"steps": 64, "num_envs": 4, "quiet": True}
    untouched = torch.default_generator.clone_state()
    whole = robotrl.train("CartSwingUp-v0", Plain, **settings)
    cut = robotrl.train("CartSwingUp-v0", Plain, callback=stop_after(32), **settings)
    assert same_weights(whole, robotrl.resume(cut.path, algo=Plain, quiet=True))
    assert torch.rand(5).equal(torch.rand(5, generator=untouched))


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_module_of_ones_own_is_trained_and_kept(algo, monkeypatch, tmp_path):
    Path("nets.py").write_text(NETWORK_PY)
    settings = QUICK[algo] | {"steps": 2500, "policy_module": "nets.py:Gated", "quiet": True}
    settings |= {"critic_module": "nets.py:Gated"} if algo == "ppo" else {"batch_size": 16}
    whole = robotrl.train("CartSwingUp-v0", algo, **settings)
    cut = robotrl.train("CartSwingUp-v0", algo, callback=stop_after(1000), **settings)
    Path("nets.py").unlink()
    first, last = (dict(it.policy.network.named_parameters()) for it in (cut.snapshot(0), whole))
    assert "module.encoder.norm.1.weight" in first
    assert not any(first[name].equal(last[name]) for name in first)
    run = robotrl.resume(cut.path, quiet=True)
    assert same_weights(whole, run)
    assert np.isfinite(run.policy.value(np.zeros((1, 5)))).all()
    assert_exports(robotrl.load(run.path))

    as_a_stranger(monkeypatch, tmp_path)
    with pytest.raises(RobotrlError, match="--trust"):
        robotrl.load(run.path)
    assert same_weights(whole, robotrl.load(run.path, trust=True))


def test_a_learner_travels_to_a_worker_with_its_code():
    Path("nets.py").write_text(NETWORK_PY)
    shutil.copy(ROOT / "examples" / "cross_entropy.py", "mine.py")
    values = {"policy_module": "nets.py:Gated", "steps": 1, "candidates": 2}
    config = RunConfig.of(Aim, "mine.py:CrossEntropy", values)
    sent = pickle.dumps(BundledLearner.of(config).with_settings({"noise": 0.1}))
    for name in "nets.py", "mine.py":
        Path(name).unlink()
    arrived = pickle.loads(sent).config(config.source, config.budget, config.run)
    run = robotrl.load(train_config(arrived, Path("run")).path)
    assert (run.settings["noise"], run.settings["policy_module"]) == (0.1, "Gated")


class Idle(robotrl.Agent):
    def __init__(self, stream, settings, seed):
        super().__init__(stream, settings, seed)
        self.policy = agents.deterministic_policy(self)

    def iterate(self, progress):
        pass


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        (Idle, {}, "never steps the env"),
        (Idle, {"gama": 1}, "Unknown Idle setting 'gama'"),
        (type("Bare", (robotrl.Agent,), {}), {}, "Bare must define iterate"),
        (type("Odd", (Idle,), {"Settings": dict}), {}, "Odd.Settings must subclass"),
        (type("Odd", (Idle,), {"__init__": robotrl.Agent.__init__}), {}, "must set self.policy"),
        (type("Odd", (Idle,), {"__init__": lambda *_: None}), {}, "must call super"),
        ("math:sqrt", {}, "An algorithm is a class"),
        ("ppo", {"policy_module": nn.Linear(1, 1)}, "policy_module"),
        ("ppo", {"policy_module": "Gated"}, "FILE.py:"),
        ("ppo", {"critic_module": lambda shape: nn.Flatten(0)}, "critic_module"),
        (
            "ppo",
            {"critic_module": type("Flat", (nn.Identity,), {"forward": lambda _, x: x[0]})},
            r"\(rows, features\)",
        ),
    ],
)
def test_a_slip_is_named(algo, settings, message):
    with pytest.raises(RobotrlError, match=message):
        robotrl.train(Aim, algo, steps=10, num_envs=2, quiet=True, **settings)
