"""REINFORCE (Williams, 1992): run whole episodes, then make what paid well more likely."""

import math
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat
from torch import Tensor

from robotrl.agents.agent import EnvCount
from robotrl.agents.policy_gradient import PolicyGradientAgent, PolicyGradientSettings
from robotrl.agents.returns import discounted_sums
from robotrl.experience.stream import EnvStream, Transition

_CRITIC_UPDATES = 4  # for each update of the policy


def reinforce_loss(log_prob: Tensor, weight: Tensor) -> Tensor:
    """-log P(a|s) · R, averaged over steps. Its gradient is minus the policy gradient."""
    return -(log_prob * weight).mean()


class Reinforce(PolicyGradientAgent):
    class Settings(PolicyGradientSettings):
        num_envs: EnvCount = 16  # also the episodes in each update
        learning_rate: PositiveFloat = 1e-2  # adapts to target_kl, and falls linearly to zero
        target_kl: PositiveFloat = 0.02
        momentum: float = Field(0.5, ge=0, lt=1)  # updates are few, so old gradients are stale
        final_std_scale: float = Field(0.12, gt=0, le=1)  # a factor on σ falls from 1 to this
        baseline: bool = True  # subtract a learned V(s) from R
        reward_to_go: bool = True  # R counts from this step on, and not from the episode's start

    default_steps = 1_000_000

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        super().__init__(stream, settings, seed, critic=settings.baseline)

    def iterate(self, progress: float) -> dict[str, float]:
        # Updates are too few to shrink σ, and μ alone acts unlike the samples while σ is wide.
        scale = 1 + progress * (self.settings.final_std_scale - 1)
        self.brain.log_variance_shift.fill_(2 * math.log(scale))
        self.warm_up()
        self.stream.reset(once=True)
        steps, action = self.collect(length=None)
        brain, valid = self.brain, steps.valid
        if not valid.any():
            return {}
        x = brain.inputs(steps.obs[valid])
        distribution = brain.distribution(x)

        weight = returns = self.returns(steps)[valid]
        if brain.critic:
            weight = returns - self.values(steps.obs)[valid]
            targets = self.critic_targets(returns)
            for _ in range(_CRITIC_UPDATES):
                self.improve_critic(x, targets, progress)

        loss = reinforce_loss(distribution.log_prob(action[valid]), self.scaled(weight, memory=1))
        self.improve_policy(loss, distribution, progress)
        figures = self.adapt_step_size(x, distribution, progress)
        self.note_observations(steps)
        return {"loss": loss.item()} | figures

    def returns(self, steps: Transition) -> np.ndarray:
        """R for each step, `(time, envs)`. Each env has run one episode, from time 0."""
        reward, gamma = steps.reward, self.settings.gamma
        if self.brain.critic:  # a time-out is no failure: V(s′) stands in for the rest
            timed_out = steps.done & steps.valid & ~steps.terminated
            reward = reward.copy()
            reward[timed_out] += gamma * self.values(steps.next_obs[timed_out][None])[0]
        to_go = discounted_sums(reward, steps.done, gamma)  # R[t] = r[t] + γ·R[t+1]
        return to_go if self.settings.reward_to_go else np.broadcast_to(to_go[0], to_go.shape)
