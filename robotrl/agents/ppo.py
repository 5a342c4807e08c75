"""Proximal policy optimisation (Schulman et al., 2017): reuse each batch, but move only so far."""

from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from robotrl.agents.agent import Share, check_buffer
from robotrl.agents.policy_gradient import PolicyGradientAgent, PolicyGradientSettings, standardized
from robotrl.agents.returns import generalized_advantages
from robotrl.stream import EnvStream


def clipped_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-min(ρ·A, clip(ρ, 1-ε, 1+ε)·A), averaged, where ρ = P(a|s) / P_old(a|s)."""
    ratio = (log_prob - old_log_prob).clamp(max=20).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class PPO(PolicyGradientAgent):
    class Settings(PolicyGradientSettings):
        rollout_steps: PositiveInt = 64  # of each env, in each round
        epochs: PositiveInt = 4
        batch_size: PositiveInt = 512
        learning_rate: PositiveFloat = 2e-3  # falls linearly to zero
        gae_lambda: Share = 0.95
        clip: PositiveFloat = 0.2

    default_steps = 1_000_000

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        check_buffer(4 * settings.rollout_steps * stream.num_envs, stream, "rollout_steps")
        super().__init__(stream, settings, seed)

    def iterate(self, progress: float) -> dict[str, float]:
        settings, brain = self.settings, self.brain
        assert brain.critic is not None
        self.warm_up()
        steps, action = self.collect(settings.rollout_steps)
        if not (valid := steps.valid).any():
            return {}

        value, next_value = self.values(steps.obs), self.values(steps.next_obs)
        advantages = generalized_advantages(
            steps.reward,
            value,
            next_value,
            steps.terminated,
            steps.done,
            settings.gamma,
            settings.gae_lambda,
        )[valid]
        x, action = brain.inputs(steps.obs[valid]), action[valid]
        with torch.no_grad():
            old = brain.distribution(x)
        targets = self.critic_targets(advantages + value[valid])
        samples = x, action, old.log_prob(action), brain.tensor(standardized(advantages)), targets

        for _ in range(settings.epochs):
            order = brain.tensor(self.random.permutation(len(x)))
            count = max(1, round(len(x) / settings.batch_size))
            for batch in zip(
                *(field.index_select(0, order).tensor_split(count) for field in samples),
                strict=True,
            ):
                loss = self.loss(*batch)
                self.optimizer.minimise(loss, settings.learning_rate * (1 - progress))
        self.note_observations(steps)
        return {"loss": loss.item(), "entropy": old.entropy().mean().item()}

    def loss(
        self, x: Tensor, action: Tensor, old_log_prob: Tensor, advantage: Tensor, target: Tensor
    ) -> Tensor:
        assert self.brain.critic is not None
        distribution = self.brain.distribution(x)
        loss = clipped_loss(
            distribution.log_prob(action), old_log_prob, advantage, self.settings.clip
        )
        if self.settings.entropy_bonus:
            loss = loss - self.settings.entropy_bonus * distribution.entropy().mean()
        return loss.add(
            torch.nn.functional.mse_loss(self.brain.critic(x).view(-1), target), alpha=0.5
        )
