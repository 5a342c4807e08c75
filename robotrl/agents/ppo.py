"""Proximal policy optimisation (Schulman et al., 2017): reuse each batch, but move only so far."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from robotrl.agents.agent import BatchSize, EnvCount, Share, check_buffer
from robotrl.agents.policy_gradient import PolicyGradientAgent, PolicyGradientSettings
from robotrl.agents.returns import generalized_advantages
from robotrl.state import State
from robotrl.stream import EnvStream, Transition

_EPOCHS_PER_ESTIMATE = 2  # the critic improves within a round, so advantages are estimated anew


def clipped_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-min(ρ·A, clip(ρ, 1-ε, 1+ε)·A), averaged, where ρ = P(a|s) / P_old(a|s)."""
    ratio = (log_prob - old_log_prob).clamp(max=20).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class StepSize:
    """A factor on the learning rate, which keeps each round's move of the policy near a target."""

    def __init__(self) -> None:
        self.factor = 1.0

    def adapt(self, moved: float, wanted: float) -> None:
        change = min(max((wanted / max(moved, 1e-12)) ** 0.5, 0.5), 1.3)
        self.factor = min(max(self.factor * change, 0.01), 3)

    def state(self) -> State:
        return {"factor": np.array(self.factor)}

    def restore(self, state: State) -> None:
        self.factor = float(state["factor"])


class PPO(PolicyGradientAgent):
    class Settings(PolicyGradientSettings):
        num_envs: EnvCount = 32
        rollout_steps: PositiveInt = 64  # of each env, in each round
        epochs: PositiveInt = 6
        batch_size: BatchSize = 512
        learning_rate: PositiveFloat = 3e-3  # adapts to target_kl, and falls linearly to zero
        target_kl: PositiveFloat = 0.03  # how far a round may move the policy
        gae_lambda: Share = 0.9
        clip: PositiveFloat = 0.3

    default_steps = 1_000_000

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        check_buffer(4 * settings.rollout_steps * stream.num_envs, stream, "rollout_steps")
        super().__init__(stream, settings, seed)
        self.step_size = StepSize()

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

        rate = self.step_size.factor * settings.learning_rate * (1 - progress)
        for epoch in range(settings.epochs):
            if epoch % _EPOCHS_PER_ESTIMATE == 0:
                advantage, target = self.estimates(steps)
            for xs, actions, olds, advantages, targets in self.shuffled(
                x, action, old_log_prob, advantage, target
            ):
                distribution = brain.distribution(xs)
                loss = clipped_loss(distribution.log_prob(actions), olds, advantages, settings.clip)
                self.optimizer.minimise(loss + self.shaping_loss(distribution, progress), rate)
                self.improve_critic(xs, targets, progress)

        with torch.no_grad():  # the mean would be ruled by a few states with a tiny σ
            moved = old.divergence_to(brain.distribution(x)).median().item()
        self.step_size.adapt(moved, settings.target_kl * (1 - progress))
        self.note_observations(steps)
        return {"loss": loss.item(), "entropy": old.entropy().mean().item(), "kl": moved}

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
        standardized = (advantage - advantage.mean()) / (advantage.std() or 1)
        target = self.critic_targets(advantage + value[steps.valid])
        return self.brain.tensor(standardized.astype(np.float32)), target

    def shuffled(self, *fields: Tensor) -> Iterator[tuple[Tensor, ...]]:
        order = self.brain.tensor(self.random.permutation(len(fields[0])))
        count = max(1, round(len(order) / self.settings.batch_size))
        return zip(
            *(field.index_select(0, order).tensor_split(count) for field in fields), strict=True
        )

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"step_size": self.step_size}
