"""Proximal policy optimisation (Schulman et al., 2017): reuse each batch, but move only so far."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from robotrl.agents.agent import Agent
from robotrl.agents.critic import Critic
from robotrl.agents.exploration import HeldNoise, bound_penalty, entropy_bonus
from robotrl.agents.failure_budget import (
    WITH_A_BUDGET,
    FailureCritic,
    FailurePrice,
    start_rehearsing,
)
from robotrl.agents.memory import check_batch, check_buffer
from robotrl.agents.networks import stochastic_policy
from robotrl.agents.optimizer import optimizer_for
from robotrl.agents.rollouts import WARM_UP_STEPS, play_steps
from robotrl.agents.scaling import RunningScale
from robotrl.agents.settings import (
    BatchSize,
    EnvCount,
    ExplorationSettings,
    PolicyGradientSettings,
    Share,
)
from robotrl.agents.step_size import StepSize
from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.distributions import Stochastic
from robotrl.policy.policy import Policy

_EPOCHS_PER_ESTIMATE = 2  # the critic improves within a round, so advantages are estimated anew


def clipped_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-min(ρ·A, clip(ρ, 1-ε, 1+ε)·A), averaged, where ρ = P(a|s) / P_old(a|s)."""
    ratio = (log_prob - old_log_prob).clamp(max=20).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class Batch(NamedTuple):
    x: Tensor  # normalised observations
    critic_x: Tensor
    action: Tensor
    old_log_prob: Tensor
    advantage: Tensor
    targets: Tensor  # a column for each critic

    def shuffled(self, size: int, random: np.random.Generator) -> Iterator["Batch"]:
        """The same rows, in batches of about `size`."""
        order = torch.as_tensor(random.permutation(len(self.x)), device=self.x.device)
        count = max(1, round(len(order) / size))
        distinct = {id(field): field for field in self}  # often `critic_x` is `x`
        parts = {key: it.index_select(0, order).tensor_split(count) for key, it in distinct.items()}
        return map(Batch, *(parts[id(field)] for field in self))


class PPO(Agent):
    class Settings(PolicyGradientSettings, ExplorationSettings):
        num_envs: EnvCount = 32
        rollout_steps: PositiveInt = 64  # of each env, in each round
        epochs: PositiveInt = 6
        batch_size: BatchSize = 512
        learning_rate: PositiveFloat = 3e-3
        gae_lambda: Share = 0.9
        clip: PositiveFloat = 0.3
        advantage_memory: Share = 0.0  # how much earlier batches count in the advantages' scale
        normalizing_share: Share = 0.5  # of the budget, in which observations' scales are learned
        failure_budget: float | None = Field(None, ge=1e-4, lt=1)  # a share of episodes
        rehearsal: float = Field(0, ge=0, le=0.5)  # the share of envs that replay failed episodes
        follow_the_task = "num_envs", "epochs", "batch_size", "gae_lambda"

        @classmethod
        def merged(
            cls, tuned: Mapping[str, object], given: Mapping[str, object]
        ) -> dict[str, object]:
            values = {**tuned, **given}
            return WITH_A_BUDGET | values if values.get("failure_budget") else values

    settings: Settings
    weight_parts = ("policy", "critic.network")

    def __init__(self, stream: EnvStream, settings: Settings, seed: int) -> None:
        super().__init__(stream, settings, seed)
        round_steps = settings.rollout_steps * stream.num_envs
        check_buffer(4 * round_steps, stream, "rollout_steps")
        check_batch(min(settings.batch_size, round_steps), settings.hidden, "batch_size")
        check_batch(round_steps, (max(settings.hidden, default=0),), "rollout_steps")
        self.policy = stochastic_policy(self, settings.initial_std, mirror=settings.mirror)
        self.optimizer = optimizer_for(self.policy, settings)
        self.critic = Critic(self, settings)
        rehearsing, budget = start_rehearsing(stream, settings.rehearsal), settings.failure_budget
        self.failure_critic = FailureCritic(self, settings) if budget else None
        self.failure_price = FailurePrice(budget, stream, rehearsing) if budget else None
        self.noise = HeldNoise(self, settings)
        self.step_size = StepSize(settings, largest=3)
        self.weight_scale = RunningScale(settings.advantage_memory)

    def iterate(self, progress: float) -> dict[str, float]:
        settings, policy = self.settings, self.policy
        if settings.normalize_observations and not self.stream.steps:
            steps, action = play_steps(self.stream, policy, self.random, WARM_UP_STEPS)
            self.note(steps)
            self.noise.note(steps, action.clamp(-1, 1).cpu().numpy())

        # Gather.
        length = settings.rollout_steps
        steps, action = play_steps(self.stream, policy, self.random, length, self.choose)
        figures = {}
        if price := self.failure_price:
            price.adapt(steps, progress)
            steps.valid[:, price.probes] = False
            figures = {"failure_price": price(), "deployed_failure_rate": price.deployed_rate()}
        if not (valid := steps.valid).any():
            return {}
        x, action = policy.inputs(steps.obs[valid]), action[valid]
        with torch.no_grad():
            old = policy.stochastic(x)
        known = x, self.critic.inputs(steps, x), action, old.log_prob(action)

        # Estimate, and learn from the same steps several times.
        for epoch in range(0, settings.epochs, _EPOCHS_PER_ESTIMATE):
            whole, batches = Batch(*known, *self.estimates(steps)), list[Batch]()
            for _ in range(min(_EPOCHS_PER_ESTIMATE, settings.epochs - epoch)):
                batches += whole.shuffled(settings.batch_size, self.random)
            loss = self.learn(batches, progress)

        with torch.no_grad():
            figures |= self.step_size.adapt(old, policy.stochastic(x), progress)
        # A new scale changes the policy too, and late steps are too small to make up for that.
        if progress < settings.normalizing_share:
            self.note(steps)
        return {"loss": loss} | figures

    @property
    def critics(self) -> list[Critic]:
        return [self.critic, self.failure_critic] if self.failure_critic else [self.critic]

    def choose(self, distribution: Stochastic) -> Tensor:
        action = self.noise.sample(distribution)
        if self.failure_price:
            probes = self.policy.tensor(self.failure_price.probes[:, None])
            action = torch.where(probes, distribution.mode(), action)
        return action

    def estimates(self, steps: Transition) -> tuple[Tensor, Tensor]:
        """The advantage of each valid step, and the critics' targets for it."""
        settings = self.settings
        advantage, *targets = self.critic.advantages(steps, settings.gae_lambda)
        if self.failure_critic and self.failure_price:
            risk, risk_target = self.failure_critic.advantages(steps, settings.gae_lambda)
            worth = float(torch.hypot(self.critic.network.shift, self.critic.network.scale))
            advantage = advantage - self.failure_price() * worth * risk
            targets.append(risk_target)
        if settings.scale_rewards:
            advantage = advantage - advantage.mean()
            advantage = advantage / self.weight_scale.measure(advantage)
        return self.policy.tensor(advantage.astype(np.float32)), torch.stack(targets, dim=1)

    def learn(self, batches: list[Batch], progress: float) -> float:
        """The two networks share no weights, so with a spare core they learn at the same time."""

        def teach_critic() -> None:
            for batch in batches:
                for critic, target in zip(self.critics, batch.targets.T, strict=True):
                    critic.learn(batch.critic_x, target, progress)

        with ThreadPoolExecutor(1) as other_core:
            taught = other_core.submit(teach_critic) if self.has_spare_core else None
            for batch in batches:
                loss = self.loss(batch, progress)
                self.optimizer.minimise(loss, self.step_size.learning_rate(progress))
        (taught.result if taught else teach_critic)()
        return loss.item()

    def loss(self, batch: Batch, progress: float) -> Tensor:
        settings, distribution = self.settings, self.policy.stochastic(batch.x)
        log_prob = distribution.log_prob(batch.action)
        return (
            clipped_loss(log_prob, batch.old_log_prob, batch.advantage, settings.clip)
            - entropy_bonus(distribution, settings.entropy_weight(progress))
            + bound_penalty(distribution, settings.bound_penalty)
        )

    def note(self, steps: Transition) -> None:
        """Learn the observations' scale."""
        self.policy.note(steps.obs[steps.valid])
        for critic in self.critics:
            critic.note(steps)

    def to_policy(self) -> Policy:
        failure = self.failure_critic.network if self.failure_critic else None
        return Policy(self.policy, self.critic.network, self.settings.gamma, failure)
