"""Losses, returns and gradients against values worked out by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import Counting, Steady, agent_on, stream_of

from robotrl.agents import play_episodes, play_steps
from robotrl.agents.dqn import double_q_target, q_loss, q_target
from robotrl.agents.ppo import clipped_loss
from robotrl.agents.reinforce import reinforce_loss
from robotrl.agents.returns import discounted_sums, generalized_advantages
from robotrl.experience.stream import Transition
from robotrl.policy.distributions import Categorical, Gaussian, QValues


def column(*values):
    return np.array(values)[:, None]


def test_discounted_sums_stop_at_an_end():
    sums = discounted_sums(column(1, 2, 4, 8), column(False, True, False, False), 0.5)
    assert sums.ravel().tolist() == [2, 2, 8, 8]


@given(st.lists(st.tuples(st.floats(-10, 10), st.booleans()), min_size=1), st.floats(0, 1))
def test_discounted_sums_equal_their_definition(steps, gamma):
    rewards, done = zip(*steps, strict=True)
    ends = [
        next((k for k in range(t, len(done)) if done[k]), len(done) - 1) for t in range(len(done))
    ]
    expected = [
        sum(gamma ** (k - t) * rewards[k] for k in range(t, end + 1)) for t, end in enumerate(ends)
    ]
    assert discounted_sums(column(*rewards), column(*done), gamma).ravel() == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize(("failed", "expected"), [(False, [2.5, 4]), (True, [1.25, -1])])
def test_a_time_out_bootstraps_and_a_failure_does_not(failed, expected):
    # δ₀ = 1 + ½·3 - 1 = 1.5, and δ₁ = 2 + ½·10 - 3 = 4, or 2 - 3 = -1 after a failure.
    reward, value, next_value = column(1, 2), column(1, 3), column(3, 10)
    advantages = generalized_advantages(
        reward, value, next_value, column(False, failed), column(False, True), 0.5, 0.5
    )
    assert advantages.ravel().tolist() == expected


def test_the_policy_gradient_equals_a_hand_worked_one():
    mean, log_variance = (
        torch.tensor([[value]], requires_grad=True) for value in (1.0, math.log(4))
    )
    log_prob = Gaussian(mean, log_variance).log_prob(torch.tensor([[4.0]]))
    assert log_prob.item() == pytest.approx(-9 / 8 - math.log(2 * math.sqrt(math.tau)))
    reinforce_loss(log_prob, torch.tensor([2.0])).backward()
    assert mean.grad.item() == pytest.approx(-2 * 3 / 4)  # -R·(a - μ)/σ²
    assert log_variance.grad.item() == pytest.approx(-2 * (9 / 4 - 1) / 2)  # -R·((a - μ)²/σ² - 1)/2


def test_samples_have_the_reported_spread():
    random = np.random.default_rng(0)
    gaussian = Gaussian.from_output(torch.tensor([[0.3, -7.0]]).expand(20_000, 2))
    assert gaussian.sample(random).var().item() == pytest.approx(
        gaussian.variance[0].item(), rel=0.03
    )
    picks = Categorical(torch.tensor([[[0.1, 0.2, 0.7]]]).log().expand(20_000, 1, 3)).sample(random)
    assert np.bincount(picks[:, 0]) / 20_000 == pytest.approx([0.1, 0.2, 0.7], abs=0.01)


def test_extreme_outputs_stay_finite():
    gaussian = Gaussian.from_output(torch.tensor([[1e6, -1e6], [-1e6, 1e6]]))
    assert (
        gaussian.log_prob(torch.zeros(2, 1)).isfinite().all()
        and gaussian.entropy().isfinite().all()
    )


def test_the_clipped_loss_stops_pulling_past_the_clip():
    log_prob = torch.tensor([1.5, 1.5, 0.5, 1.1]).log().requires_grad_()
    loss = clipped_loss(log_prob, torch.zeros(4), torch.tensor([1.0, -1, -1, 2]), clip=0.2)
    assert loss.item() == pytest.approx(-(1.2 - 1.5 - 0.8 + 2.2) / 4)
    loss.backward()
    assert log_prob.grad.tolist() == pytest.approx([0, 1.5 / 4, 0, -2.2 / 4])


def test_the_q_target_and_loss():
    chooser, judge = (
        QValues(torch.tensor([[[1.0, 5]], [[1, 5]]])),
        QValues(torch.tensor([[[9.0, 2]], [[9, 2]]])),
    )
    reward, discount = torch.ones(2), torch.tensor([0.5, 0])
    assert q_target(reward, discount, judge).tolist() == [5.5, 1]
    assert double_q_target(reward, discount, judge, chooser).tolist() == [2, 1]  # double Q
    q = torch.tensor([1.0, 4], requires_grad=True)
    (loss := q_loss(q, torch.tensor([2.0, 1]))).backward()
    assert (loss.item(), q.grad.tolist()) == (5, [-1, 3])


def test_q_is_the_mean_over_heads():
    assert QValues(torch.tensor([[[1.0, 2], [10, 20]]])).of(torch.tensor([[1, 0]])).item() == 6


@pytest.mark.parametrize(("to_go", "expected"), [(True, [3, 4, 4]), (False, [3, 3, 3])])
def test_reinforce_returns(to_go, expected):
    agent = agent_on(
        "reinforce",
        stream_of(Steady, 1),
        gamma=0.5,
        baseline=False,
        reward_to_go=to_go,
        scale_rewards=False,
    )
    end, obs = column(False, False, True), np.ones((3, 1, 1))
    steps = Transition(obs, column(1.0, 2, 4), obs, end, end, column(True, True, True), end)
    assert agent.weights(steps, agent.returns(steps)).tolist() == expected


def test_the_unclipped_sample_is_what_is_scored():
    agent = agent_on("ppo", stream_of(Steady), initial_std=3)
    rollout = play_steps(agent.stream, agent.policy, agent.random, 50)
    assert rollout.action.std().item() == pytest.approx(3, rel=0.15)


def test_the_critic_keeps_its_estimates_when_its_units_change():
    agent, obs = agent_on("ppo", stream_of(Steady)), np.random.default_rng(0).normal(size=(2, 3, 1))
    agent.critic.targets(np.array([1.0, 2]))
    before = agent.critic.values(obs)
    agent.critic.targets(np.array([100.0, 300]))
    assert agent.critic.values(obs) == pytest.approx(before, abs=1e-4)


def test_a_squashed_samples_density_equals_torchs():
    mean, std = torch.tensor([[0.5, -1.0]]), torch.tensor([[0.3, 1.0]])
    action, log_prob = Gaussian(mean, 2 * std.log()).squashed_sample(np.random.default_rng(0))
    kinds = torch.distributions
    theirs = kinds.TransformedDistribution(kinds.Normal(mean, std), kinds.TanhTransform())
    assert log_prob.item() == pytest.approx(theirs.log_prob(action).sum().item(), abs=1e-4)


def test_whole_episode_returns_leave_the_critic_a_value_of_states():
    agent = agent_on("reinforce", stream_of(Counting), gamma=1, reward_to_go=False)
    steps = play_episodes(agent.stream, agent.policy, agent.random).steps
    taught, targets = [], agent.critic.targets
    agent.critic.targets = lambda returns: taught.append(returns) or targets(returns)
    agent.iterate(0)
    assert len(np.unique(taught[0])) > 4  # one for each step, and not one for each episode
    weights = np.zeros(steps.valid.shape)
    weights[steps.valid] = agent.weights(steps, agent.returns(steps))
    assert np.array_equal(weights, weights[0] * steps.valid)
