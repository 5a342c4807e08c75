"""With `classic`, an agent's updates equal those of the textbook, written here in plain torch."""

import copy

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn
from toys import agent_on, stream_of

import robotrl
from robotrl.catalog import agent_class
from robotrl.runs.config import RunConfig

GAMMA, RATE = 0.9, 0.01


def plain_copy(policy):
    """The same first weights, in a network that owes nothing to robotrl."""
    network = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    nn.utils.vector_to_parameters(weights_of(policy).clone(), network.parameters())
    return network


def weights_of(network):
    return torch.cat([parameter.detach().flatten() for parameter in network.parameters()])


PIXELS = "CliffCarPixels-v0"


def classic(algo, make, envs, **settings):
    settings |= {"classic": True, "hidden": 8, "gamma": GAMMA, "learning_rate": RATE}
    return agent_on(algo, stream_of(make, envs), **settings)


class Logged(gymnasium.Wrapper):
    """CartPole, with each finished episode kept as a list of (s, a, r, s′, terminated)."""

    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=15))
        self.episodes = []

    def reset(self, **options):
        self.steps, (self.obs, info) = [], super().reset(**options)
        return self.obs, info

    def step(self, action):
        obs, reward, terminated, truncated, info = super().step(action)
        self.steps.append((self.obs, action, reward, obs, terminated))
        self.obs = obs
        if terminated or truncated:
            self.episodes.append(self.steps)
        return obs, reward, terminated, truncated, info


def test_classic_reinforce_is_minus_log_p_times_r_with_adam():
    agent = classic("reinforce", Logged, envs=3)
    network, envs = plain_copy(agent.policy), agent.stream.env.envs
    start, adam = weights_of(network), torch.optim.Adam(network.parameters(), RATE)
    for update in range(8):
        agent.iterate(progress=update / 8)
        losses = []
        for episode in (env.episodes[0] for env in envs):
            future = 0
            for obs, action, reward, _, _ in reversed(episode):
                future = reward + GAMMA * future
                losses.append(-network(torch.tensor(obs)).log_softmax(0)[action] * future)
        adam.zero_grad()
        torch.stack(losses).mean().backward()
        adam.step()
        assert torch.allclose(weights_of(agent.policy), weights_of(network), atol=1e-5)
        for env in envs:
            env.episodes.clear()
    assert (weights_of(network) - start).abs().max() > 5 * RATE


def test_classic_dqn_is_the_squared_bellman_error_with_a_copied_target():
    agent = classic("dqn", Logged, 8, learning_starts=1, batch_size=16, target_interval=5)
    network, batches, draw = plain_copy(agent.policy), [], agent.replay.sample
    agent.replay.sample = lambda *how: batches.append(draw(*how)) or batches[-1]
    agent.iterate(progress=0.5)
    envs = agent.stream.env.envs
    steps = [step for env in envs for episode in (*env.episodes, env.steps) for step in episode]
    happened = {step[0].tobytes(): step for step in steps}

    target, adam = copy.deepcopy(network), torch.optim.Adam(network.parameters(), RATE)
    for update, batch in enumerate(batches, 1):
        columns = zip(*(happened[obs.tobytes()] for obs in batch.obs), strict=True)
        obs, action, reward, next_obs, terminated = (torch.tensor(np.array(c)) for c in columns)
        with torch.no_grad():
            goal = reward.float() + GAMMA * ~terminated * target(next_obs).max(1).values
        adam.zero_grad()
        ((goal - network(obs)[range(16), action]) ** 2).mean().backward()
        adam.step()
        if update % 5 == 0:
            target.load_state_dict(network.state_dict())
    assert len(batches) == 32
    assert torch.allclose(weights_of(agent.policy), weights_of(network), atol=1e-5)


def short_pendulum():
    return gymnasium.make("Pendulum-v1", max_episode_steps=8)


@pytest.mark.parametrize("algo", ["reinforce", "dqn"])
def test_each_trick_has_a_setting_that_changes_what_is_learned(algo):
    def learned(**settings):
        small = {"learning_starts": 1, "batch_size": 8, "steps_per_update": 128}
        agent = classic(algo, short_pendulum, 8, **settings | (small if algo == "dqn" else {}))
        agent.policy.module.head.bias.data[0] = 2  # μ starts past the limits
        for progress in (0, 0.5) if algo == "reinforce" else (0.5,):
            agent.iterate(progress)
        return weights_of(agent.policy).tolist()

    settings = agent_class(algo).Settings
    plain = learned()
    on = settings().model_dump() | {"final_entropy_bonus": -0.01, "target_kl": 1e-5}
    # Pendulum has no mirror and one action, and Adam's momentum is `dqn`'s default.
    # Its reward is not sparse, and a grid of three values has no spacing.
    idle = {"mirror", "grid", "search_steps", "bin_spacing"} | (
        {"momentum"} if algo == "dqn" else set()
    )
    for trick in settings.without_tricks.keys() - idle:
        assert learned(**{trick: on[trick]}) != plain, trick


def test_classic_overrules_a_tasks_tuned_tricks_and_not_the_users():
    settings = RunConfig.of(PIXELS, "dqn", {"classic": "true", "double": True}).settings
    assert (settings.n_steps, settings.double, settings.batch_size) == (1, True, 128)
    assert RunConfig.of(PIXELS, "dqn", {"classic": False}).settings.n_steps == 3


@pytest.mark.parametrize("algo", ["reinforce", "dqn", "ppo"])
@pytest.mark.parametrize("hidden", [[], ""])
def test_with_no_hidden_layers_a_policy_is_linear(algo, hidden):
    run = robotrl.train("CartPole-v1", algo, steps=1, num_envs=4, hidden=hidden, quiet=True)
    assert [weight.shape[1] for weight in run.policy.network.parameters() if weight.ndim > 1] == [4]
