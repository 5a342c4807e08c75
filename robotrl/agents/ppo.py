"""Proximal policy optimisation (Schulman et al., 2017): reuse each batch, but move only so far."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from robotrl.agents.agent import BatchSize, EnvCount, Share, check_buffer
from robotrl.agents.policy_gradient import PolicyGradientAgent, PolicyGradientSettings
from robotrl.agents.returns import generalized_advantages
from robotrl.experience.stream import EnvStream, Transition

_EPOCHS_PER_ESTIMATE = 2  # the critic improves within a round, so advantages are estimated anew


def clipped_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-min(ρ·A, clip(ρ, 1-ε, 1+ε)·A), averaged, where ρ = P(a|s) / P_old(a|s)."""
    ratio = (log_prob - old_log_prob).clamp(max=20).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class _Batch(NamedTuple):
    x: Tensor
    action: Tensor
    old_log_prob: Tensor
    advantage: Tensor
    target: Tensor


class PPO(PolicyGradientAgent):
    class Settings(PolicyGradientSettings):
        num_envs: EnvCount = 32
        rollout_steps: PositiveInt = 64  # of each env, in each round
        epochs: PositiveInt = 6
        batch_size: BatchSize = 512
        learning_rate: PositiveFloat = 3e-3  # adapts to target_kl, and falls linearly to zero
        gae_lambda: Share = 0.9
        clip: PositiveFloat = 0.3
        advantage_memory: Share = 0.0  # how much earlier batches count in the advantages' scale
        normalizing_share: Share = 0.5  # of the budget, in which observations' scales are learned

    default_steps = 1_000_000
    largest_step_factor = 3.0

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        check_buffer(4 * settings.rollout_steps * stream.num_envs, stream, "rollout_steps")
        super().__init__(stream, settings, seed)

    def iterate(self, progress: float) -> dict[str, float]:
        settings, brain = self.settings, self.brain
        self.warm_up()
        steps, action = self.collect(settings.rollout_steps)
        if not (valid := steps.valid).any():
            return {}
        x, action = brain.inputs(steps.obs[valid]), action[valid]
        with torch.no_grad():
            old = brain.distribution(x)
        old_log_prob = old.log_prob(action)

        for epoch in range(0, settings.epochs, _EPOCHS_PER_ESTIMATE):
            samples = x, action, old_log_prob, *self.estimates(steps)
            epochs = min(_EPOCHS_PER_ESTIMATE, settings.epochs - epoch)
            batches = [_Batch(*each) for _ in range(epochs) for each in self.shuffled(*samples)]
            loss = self.learn(batches, progress)
        figures = self.adapt_step_size(x, old, progress)
        # A new scale changes the policy too, and late steps are too small to make up for that.
        if progress < settings.normalizing_share:
            self.note_observations(steps)
        return {"loss": loss} | figures

    def learn(self, batches: list[_Batch], progress: float) -> float:
        """The two networks share nothing, so with a spare core they learn at the same time."""

        def teach_critic() -> None:
            for batch in batches:
                self.improve_critic(batch.x, batch.target, progress)

        with ThreadPoolExecutor(1) as other_core:
            taught = other_core.submit(teach_critic) if self.has_spare_core else None
            for x, action, old_log_prob, advantage, _ in batches:
                distribution = self.brain.distribution(x)
                loss = clipped_loss(
                    distribution.log_prob(action), old_log_prob, advantage, self.settings.clip
                )
                self.improve_policy(loss, distribution, progress)
        (taught.result if taught else teach_critic)()
        return loss.item()

    def estimates(self, steps: Transition) -> tuple[Tensor, Tensor]:
        """The standardised advantage of each valid step, and the critic's target for it."""
        settings, value = self.settings, self.values(steps.obs)
        next_value = np.concatenate([value[1:], self.values(steps.next_obs[-1:])])
        if steps.done.any():
            next_value[steps.done] = self.values(steps.next_obs[steps.done][None])[0]
        advantage = generalized_advantages(
            steps.reward,
            value,
            next_value,
            steps.terminated,
            steps.done,
            settings.gamma,
            settings.gae_lambda,
        )[steps.valid]
        target = self.critic_targets(advantage + value[steps.valid])
        return self.scaled(advantage - advantage.mean(), settings.advantage_memory), target

    def shuffled(self, *fields: Tensor) -> Iterator[tuple[Tensor, ...]]:
        order = self.brain.tensor(self.random.permutation(len(fields[0])))
        count = max(1, round(len(order) / self.settings.batch_size))
        parts = [field.index_select(0, order).tensor_split(count) for field in fields]
        return zip(*parts, strict=True)
