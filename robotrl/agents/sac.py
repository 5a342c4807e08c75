"""Soft actor-critic (Haarnoja et al., 2018): Q(s, a), with an actor that stands in for the max.

It uses only what `robotrl.agents` offers, so a copy of this file works as a user's own algorithm.
"""

import math

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from robotrl import agents

_REWARDS_PER_UNIT = 10  # Q is learned in units of this many typical rewards
_UPDATES_PER_ROUND = 8
_FIRST_ALPHA, _ALPHA_RATE = 0.01, 0.005


def soft_target(
    reward: Tensor, discount: Tensor, next_q: Tensor, log_prob: Tensor, alpha: float
) -> Tensor:
    """r + γ·(Q(s′, a′) - α·log P(a′|s′)), where the actor drew a′."""
    return reward + discount * (next_q - alpha * log_prob)


def actor_loss(q: Tensor, log_prob: Tensor, alpha: float) -> Tensor:
    """α·log P(a|s) - Q(s, a), averaged. The gradient flows through the action, up Q's slope."""
    return (alpha * log_prob - q).mean()


def pessimistic(first: Tensor, second: Tensor, pessimism: float) -> Tensor:
    """Where two critics disagree, little has been tried. At a pessimism of 1, this is the lower."""
    return (first + second - pessimism * (first - second).abs()) / 2


class SAC(agents.Agent):
    class Settings(agents.GradientSettings, agents.ExplorationSettings):
        num_envs: agents.EnvCount = 8
        hidden: agents.Widths = (128, 128)
        critic_learning_rate: PositiveFloat = 2e-3
        max_grad_norm: PositiveFloat | None = 10.0
        n_steps: int = Field(3, ge=1, le=32)
        replay_size: PositiveInt | None = None
        learning_starts: PositiveInt = 1000
        search_steps: NonNegativeInt = 20_000
        batch_size: agents.BatchSize = 256
        steps_per_update: float = Field(4, ge=0.25)
        actor_interval: PositiveInt = 2  # updates of the critics, for each of the actor
        target_rate: float = Field(0.05, gt=0, le=1)
        initial_std: float = Field(0.5, ge=0.01, le=5)
        target_std: float = Field(0.15, ge=0.01, le=0.45)  # α keeps the actions' spread near this
        normalizing_share: float = Field(0.5, ge=0, le=1)  # of the budget, to scale the inputs
        pessimism: NonNegativeFloat = 1
        updates_after_failure: NonNegativeInt = 0  # so that the same mistake is not made again
        lowest_reward: float | None = None  # it learns from rewards that are clipped to these
        highest_reward: float | None = None

    settings: Settings
    default_steps = 200_000
    weight_parts = ("policy", "critics", "target", "reward_scale", "log_alpha")

    def __init__(self, stream: agents.EnvStream, settings: Settings, seed: int) -> None:
        super().__init__(stream, settings, seed)
        agents.check_batch(settings.batch_size, 3 * settings.hidden, "batch_size")
        self.critics = nn.ModuleList(
            agents.action_value_network(self, layer_norm=True) for _ in range(2)
        )
        self.critic_optimizer = agents.optimizer_for(self.critics, settings)
        self.target = agents.Target(self.critics, self.critic_optimizer)
        self.policy = agents.stochastic_policy(self, settings.initial_std, squash=True)
        self.optimizer = agents.optimizer_for(self.policy, settings)
        self.replay = agents.Replay(stream, self.policy.spec.actions, settings.replay_size)
        self.noise = agents.HeldNoise(self, settings)
        self.reward_scale, self.q_unit = agents.RunningScale(), 1.0
        self.log_alpha = math.log(_FIRST_ALPHA)  # α is the weight of entropy beside reward

    def iterate(self, progress: float) -> dict[str, float]:
        settings, stream = self.settings, self.stream
        before, every = stream.steps, settings.steps_per_update
        missing = min(settings.learning_starts, self.replay.size // 2) - len(self.replay)
        is_normalizing = progress <= settings.normalizing_share
        failures = self.gather(max(_UPDATES_PER_ROUND * every, missing), is_normalizing)
        updates = int(stream.steps / every) - int(before / every)
        losses = []
        for _ in range(updates + failures * settings.updates_after_failure):
            sample = self.replay.sample(
                settings.batch_size, settings.n_steps, settings.gamma, self.random
            )
            losses.append(self.learn(sample, settings.remaining(progress)))
        return {"alpha": math.exp(self.log_alpha)} | ({"loss": losses[-1]} if losses else {})

    @torch.no_grad()
    def gather(self, steps: float, is_normalizing: bool) -> int:
        """Act for about this many steps in all, and remember them. It counts the failures."""
        policy, stream, settings = self.policy, self.stream, self.settings
        taken, actions = [], []
        for _ in range(math.ceil(steps / stream.num_envs)):
            action = self.explore()
            step = stream.step(policy.action_map(action).cpu().numpy())
            taken.append(step._replace(reward=self.clipped(step.reward)))
            actions.append(action.cpu().numpy())
            self.replay.add(taken[-1], actions[-1], stream.obs)
            if settings.updates_after_failure and step.failed.any():
                break
        played = agents.Transition.stack(taken)
        if is_normalizing:
            policy.note(played.obs[played.valid])
        self.noise.note(played, np.stack(actions))
        if settings.scale_rewards:
            self.q_unit = _REWARDS_PER_UNIT * self.reward_scale.measure(played.reward[played.valid])
        return int(played.failed.sum())

    def clipped(self, reward: np.ndarray) -> np.ndarray:
        low, high = self.settings.lowest_reward, self.settings.highest_reward
        return reward.clip(-math.inf if low is None else low, high)

    def explore(self) -> Tensor:
        gaussian = self.policy.gaussian(self.policy.inputs(self.stream.obs))
        if self.noise.is_searching:  # all that the actor could have learned is to keep still
            gaussian = gaussian._replace(mean=0 * gaussian.mean, log_variance=0 * gaussian.mean)
        return self.noise.sample(gaussian).tanh()

    def q(self, critics: nn.ModuleList, x: Tensor, action: Tensor) -> Tensor:
        first, second = (critic(x, action).view(-1) for critic in critics)
        return pessimistic(first, second, self.settings.pessimism)

    def learn(self, sample: agents.Sample, remaining: float) -> float:
        policy, settings, alpha = self.policy, self.settings, math.exp(self.log_alpha)
        x, next_x = policy.inputs(sample.obs), policy.inputs(sample.next_obs)
        action, reward, discount = map(
            policy.tensor, (sample.action, sample.reward / self.q_unit, sample.discount)
        )

        # Estimate.
        with torch.no_grad():
            next_action, log_prob = policy.gaussian(next_x).squashed_sample(self.random)
            next_q = self.q(self.target.network, next_x, next_action)
            target = soft_target(reward, discount, next_q, log_prob, alpha)

        # The critics' loss, and step.
        q = torch.stack([critic(x, action).view(-1) for critic in self.critics])
        loss = (target - q).square().mean()
        self.critic_optimizer.minimise(loss, settings.critic_learning_rate * remaining)
        self.target.follow(settings.target_rate)

        # The actor's loss, and step.
        if self.critic_optimizer.count % settings.actor_interval == 0:
            action, log_prob = policy.gaussian(x).squashed_sample(self.random)
            q = self.q(self.critics, x, action)
            rate = settings.learning_rate * remaining
            self.optimizer.minimise(actor_loss(q, log_prob, alpha), rate)
            self.adapt_alpha(entropy=-log_prob.mean().item() / action.shape[1])
        return loss.item()

    def adapt_alpha(self, entropy: float) -> None:
        """α rises while one action's entropy is below that of a Gaussian with the target σ."""
        wanted = math.log(self.settings.target_std * math.sqrt(math.tau * math.e))
        self.log_alpha += _ALPHA_RATE * min(max(wanted - entropy, -1), 1)
