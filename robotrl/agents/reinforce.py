"""REINFORCE (Williams, 1992): run whole episodes, then make what paid well more likely."""

from typing import Any

import numpy as np
from pydantic import PositiveFloat
from torch import Tensor

from robotrl.agents.agent import EnvCount
from robotrl.agents.policy_gradient import PolicyGradientAgent, PolicyGradientSettings
from robotrl.agents.returns import discounted_sums
from robotrl.stream import EnvStream, Transition


def reinforce_loss(log_prob: Tensor, weight: Tensor) -> Tensor:
    """-log P(a|s) · R, averaged over steps. Its gradient is minus the policy gradient."""
    return -(log_prob * weight).mean()


class Reinforce(PolicyGradientAgent):
    class Settings(PolicyGradientSettings):
        num_envs: EnvCount = 32  # also the episodes in each update
        learning_rate: PositiveFloat = 3e-3  # falls linearly to zero
        baseline: bool = True  # subtract a learned V(s) from R
        reward_to_go: bool = True  # R counts from this step on, and not from the episode's start

    default_steps = 1_500_000

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        super().__init__(stream, settings, seed, critic=settings.baseline)

    def iterate(self, progress: float) -> dict[str, float]:
        self.warm_up()
        self.stream.reset(once=True)
        steps, action = self.collect(length=None)
        brain, valid = self.brain, steps.valid
        if not valid.any():
            return {}
        x = brain.inputs(steps.obs[valid])
        distribution = brain.distribution(x)

        returns = self.returns(steps)[valid]
        weight, critic_loss = returns, 0
        if brain.critic:
            weight = returns - self.values(steps.obs)[valid]
            targets = self.critic_targets(returns)
            critic_loss = (brain.critic(x)[:, 0] - targets).square().mean()
        # Dividing by a constant keeps the direction, and suits one step size to any reward.
        weight = (weight / (np.sqrt(np.mean(weight**2)) or 1)).astype(np.float32)

        loss = reinforce_loss(distribution.log_prob(action[valid]), brain.tensor(weight))
        entropy = distribution.entropy().mean()
        total = loss + 0.5 * critic_loss - self.settings.entropy_bonus * entropy
        self.optimizer.minimise(total, self.settings.learning_rate * (1 - progress))
        self.note_observations(steps)
        return {"loss": loss.item(), "entropy": entropy.item()}

    def returns(self, steps: Transition) -> np.ndarray:
        """R for each step, `(time, envs)`. Each env has run one episode, from time 0."""
        reward, gamma = steps.reward, self.settings.gamma
        if self.brain.critic:  # a time-out is no failure: V(s′) stands in for the rest
            timed_out = steps.done & steps.valid & ~steps.terminated
            reward = reward.copy()
            reward[timed_out] += gamma * self.values(steps.next_obs[timed_out][None])[0]
        to_go = discounted_sums(reward, steps.done, gamma)  # R[t] = r[t] + γ·R[t+1]
        return to_go if self.settings.reward_to_go else np.broadcast_to(to_go[0], to_go.shape)
