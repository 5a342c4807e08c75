"""REINFORCE (Williams, 1992): play whole episodes, then make what paid well more likely."""

import math

import numpy as np
from pydantic import Field, PositiveFloat
from torch import Tensor

from robotrl.agents.agent import Agent
from robotrl.agents.critic import Critic
from robotrl.agents.exploration import bound_penalty, entropy_bonus
from robotrl.agents.networks import stochastic_policy
from robotrl.agents.optimizer import optimizer_for
from robotrl.agents.returns import discounted_sums
from robotrl.agents.rollouts import WARM_UP_STEPS, play_episodes, play_steps
from robotrl.agents.scaling import RunningScale
from robotrl.agents.settings import ClassicSettings, EnvCount, PolicyGradientSettings
from robotrl.agents.step_size import StepSize
from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.policy import Policy

_CRITIC_UPDATES = 4  # for each update of the policy


def reinforce_loss(log_prob: Tensor, weight: Tensor) -> Tensor:
    """-log P(a|s) · R, averaged over steps. Its gradient is minus the policy gradient."""
    return -(log_prob * weight).mean()


class Reinforce(Agent):
    class Settings(PolicyGradientSettings, ClassicSettings):
        num_envs: EnvCount = 16  # also the episodes in each update
        learning_rate: PositiveFloat = 1e-2
        target_kl: PositiveFloat | None = 0.02
        momentum: float = Field(0.5, ge=0, lt=1)  # updates are few, so old gradients are stale
        final_std_scale: float = Field(0.12, gt=0, le=1)  # a factor on σ falls from 1 to this
        baseline: bool = True  # subtract a learned V(s) from R
        reward_to_go: bool = True  # R counts from this step on, and not from the episode's start

        without_tricks = ClassicSettings.without_tricks | {
            "baseline": False,
            "target_kl": None,
            "final_std_scale": 1,
            "entropy_bonus": 0,
            "final_entropy_bonus": 0,
            "bound_penalty": 0,
            "mirror": False,
        }

    settings: Settings
    weight_parts = ("policy", "critic.network")

    def __init__(self, stream: EnvStream, settings: Settings, seed: int) -> None:
        super().__init__(stream, settings, seed)
        self.policy = stochastic_policy(self, settings.initial_std, mirror=settings.mirror)
        self.optimizer = optimizer_for(self.policy, settings)
        self.critic = Critic(self, settings) if settings.baseline else None
        self.step_size = StepSize(settings, largest=1)
        self.weight_scale = RunningScale()

    def iterate(self, progress: float) -> dict[str, float]:
        settings, policy = self.settings, self.policy
        self.narrow(progress)
        if settings.normalize_observations and not self.stream.steps:
            self.note(play_steps(self.stream, policy, self.random, WARM_UP_STEPS).steps)

        # Gather.
        steps, action = play_episodes(self.stream, policy, self.random)
        if not (valid := steps.valid).any():
            return {}
        x = policy.inputs(steps.obs[valid])

        # Estimate.
        returns = self.returns(steps)
        weight = self.weights(steps, returns)

        # Loss, and step.
        distribution = policy.stochastic(x)
        loss = (
            reinforce_loss(distribution.log_prob(action[valid]), weight)
            - entropy_bonus(distribution, settings.entropy_weight(progress))
            + bound_penalty(distribution, settings.bound_penalty)
        )
        self.optimizer.minimise(loss, self.step_size.learning_rate(progress))

        if critic := self.critic:
            seen, targets = critic.inputs(steps, x), critic.targets(returns[valid])
            for _ in range(_CRITIC_UPDATES):
                critic.learn(seen, targets, progress)
        figures = self.step_size.adapt(distribution, policy.stochastic(x), progress)
        self.note(steps)
        return {"loss": loss.item()} | figures

    def returns(self, steps: Transition) -> np.ndarray:
        """R[t] = r[t] + γ·R[t+1], `(time, envs)`. Each env has played one episode, from time 0."""
        reward, gamma = steps.reward, self.settings.gamma
        if critic := self.critic:  # a time-out is no failure: V(s′) stands in for the rest
            timed_out = steps.done & steps.valid & ~steps.terminated
            reward = reward.copy()
            reward[timed_out] += gamma * critic.values(critic.view(steps)[1][timed_out])
        return discounted_sums(reward, steps.done, gamma)

    def weights(self, steps: Transition, returns: np.ndarray) -> Tensor:
        """How much more likely to make each valid step's action: R, or R - V(s)."""
        weight = returns
        if critic := self.critic:
            weight = returns - critic.values(critic.view(steps)[0])
        if not self.settings.reward_to_go:  # every step gets what the first one does
            weight = np.broadcast_to(weight[0], weight.shape)
        weight = weight[steps.valid]
        if self.settings.scale_rewards:
            weight = weight / self.weight_scale.measure(weight)
        return self.policy.tensor(weight.astype(np.float32))

    def narrow(self, progress: float) -> None:
        """Updates are too few to shrink σ, and μ alone acts unlike the samples while σ is wide."""
        if self.policy.spec.kind == "gaussian":
            scale = 1 + progress * (self.settings.final_std_scale - 1)
            self.policy.log_variance_shift.fill_(2 * math.log(scale))

    def note(self, steps: Transition) -> None:
        """Learn the observations' scale."""
        self.policy.note(steps.obs[steps.valid])
        if self.critic:
            self.critic.note(steps)

    def to_policy(self) -> Policy:
        critic = self.critic.network if self.critic else None
        return Policy(self.policy, critic, self.settings.gamma)
