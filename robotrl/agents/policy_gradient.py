"""What `reinforce` and `ppo` share: the stochastic policy, its critic, and sampling from it."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from robotrl.agents.agent import Agent, AgentSettings
from robotrl.agents.optimizer import Optimizer
from robotrl.core.state import State
from robotrl.experience.stream import EnvStream, Transition
from robotrl.policy.actions import ActionLayout
from robotrl.policy.distributions import VARIANCE_GAIN, Gaussian
from robotrl.policy.networks import Architecture, convolutions_for
from robotrl.policy.normalizer import Normalizer, channels_first
from robotrl.policy.policy import Brain, PolicySpec

_WARM_UP_STEPS = 16
_EXCESS_COST = 0.1


class PolicyGradientSettings(AgentSettings):
    initial_std: float = Field(0.5, ge=0.01, le=5)  # σ at the start, where actions span [-1, 1]
    entropy_bonus: float = 0.01
    final_entropy_bonus: float = 0.0  # below zero, it brings samples close to the mean
    critic_learning_rate: PositiveFloat = 3e-3  # falls linearly to zero
    target_kl: PositiveFloat = 0.03  # how far a round may move the policy
    momentum: float = Field(0.9, ge=0, lt=1)
    max_grad_norm: PositiveFloat = 1.0


class StepSize:
    """A factor on the learning rate, which keeps each round's move of the policy near a target."""

    def __init__(self, largest: float) -> None:
        self.factor, self._largest = 1.0, largest

    def adapt(self, moved: float, wanted: float) -> None:
        change = min(max((wanted / max(moved, 1e-12)) ** 0.5, 0.5), 1.3)
        self.factor = min(max(self.factor * change, 0.01), self._largest)

    def state(self) -> State:
        return {"factor": np.array(self.factor)}

    def restore(self, state: State) -> None:
        self.factor = float(state["factor"])


class Rollout(NamedTuple):
    """Steps stacked as `(time, envs, ...)`, with what was sampled, before any clipping."""

    steps: Transition
    action: Tensor


class PolicyGradientAgent(Agent):
    largest_step_factor = 1.0

    def __init__(self, stream: EnvStream, settings: Any, seed: int, critic: bool = True) -> None:
        super().__init__(stream, settings, seed)
        actions = ActionLayout.of(stream.env.single_action_space)
        inputs = channels_first(stream.layout.shape)

        def network(outputs: int, layer_norm: bool = False) -> Architecture:
            layers = convolutions_for(inputs)
            return Architecture(
                inputs, settings.hidden, outputs, settings.activation, layer_norm, layers
            )

        # For each action dimension: μ and log σ², or else a logit for each option.
        spec = PolicySpec(
            stream.layout,
            actions,
            kind="categorical" if actions.levels else "gaussian",
            network=network(actions.size * (actions.choices if actions.levels else 2)),
            critic=network(1, layer_norm=True) if critic else None,
            gamma=settings.gamma,
        )
        self.brain = brain = Brain(spec)
        generator = torch.Generator().manual_seed(int(self.random.integers(2**63)))
        brain.network.initialise(generator, head_gain=0.01)
        if not actions.levels:
            brain.network.head.bias.data[actions.size :] = (
                2 * math.log(settings.initial_std) / VARIANCE_GAIN
            )
        if brain.critic:
            brain.critic.initialise(generator, head_gain=0.01)
        brain.to(settings.device)
        self.optimizer = Optimizer(brain.network, settings.max_grad_norm, settings.momentum)
        self.step_size = StepSize(self.largest_step_factor)
        self.weights_seen = Normalizer(1)
        self._optimizers = {"optimizer": self.optimizer}
        if brain.critic:
            self._optimizers["critic_optimizer"] = Optimizer(
                brain.critic, settings.max_grad_norm, settings.momentum
            )

    def parts(self) -> dict[str, Any]:
        scales = {"step_size": self.step_size, "weights_seen": self.weights_seen}
        return super().parts() | self._optimizers | scales

    def scaled(self, weight: np.ndarray, memory: float) -> Tensor:
        """Dividing by a constant keeps the gradient's direction, and suits any size of reward.

        With `memory`, earlier batches count too, so one with no surprises moves the policy little.
        """
        self.weights_seen.update(torch.from_numpy(weight[:, None]), memory)
        return self.brain.tensor((weight / self.weights_seen.root_mean_square()).astype(np.float32))

    def improve_policy(self, loss: Tensor, distribution: Any, progress: float) -> None:
        rate = self.step_size.factor * self.settings.learning_rate * (1 - progress)
        self.optimizer.minimise(loss + self._shaping_loss(distribution, progress), rate)

    @torch.no_grad()
    def adapt_step_size(self, x: Tensor, old: Any, progress: float) -> dict[str, float]:
        """Measure how far the round moved the policy from `old`."""
        # The mean would be ruled by a few states with a tiny σ.
        moved = old.divergence_to(self.brain.distribution(x)).median().item()
        self.step_size.adapt(moved, self.settings.target_kl * (1 - progress))
        return {"entropy": old.entropy().mean().item(), "kl": moved}

    def _shaping_loss(self, distribution: Any, progress: float) -> Tensor:
        """It pays for exploring early on, and for deciding later."""
        first, last = self.settings.entropy_bonus, self.settings.final_entropy_bonus
        loss = distribution.entropy().mean() * -(first + progress * (last - first))
        if isinstance(distribution, Gaussian):
            # Far past a limit, all samples clip to the same action, and nothing more is learned.
            excess = torch.nn.functional.softshrink(distribution.mean, 1.0).view(-1)
            loss = loss.add(excess.dot(excess), alpha=_EXCESS_COST / len(distribution.mean))
        return loss

    def improve_critic(self, x: Tensor, target: Tensor, progress: float) -> None:
        """(V(s) - target)², averaged."""
        assert self.brain.critic is not None
        loss = torch.nn.functional.mse_loss(self.brain.critic(x).view(-1), target)
        self._optimizers["critic_optimizer"].minimise(
            loss, self.settings.critic_learning_rate * (1 - progress)
        )

    @torch.no_grad()
    def collect(self, length: int | None) -> Rollout:
        """Follow the policy for `length` steps or, with None, until no env has more to give."""
        brain, stream = self.brain, self.stream
        steps: list[Transition] = []
        actions = []
        while len(steps) != length if length else not stream.idle.all():
            with torch.inference_mode():  # not around the env, which may use torch itself
                action = brain.distribution(brain.inputs(stream.obs)).sample(self.random)
                command = brain.to_action(action).cpu().numpy()
            steps.append(stream.step(command))
            actions.append(action)
        stacked = Transition.stack(steps)
        # A step that did not happen is no part of what came before it.
        stacked.done[:-1] |= ~stacked.valid[1:]
        return Rollout(stacked, torch.stack(actions))

    def warm_up(self) -> None:
        """Learn the observations' scale before the first update."""
        if not self.stream.steps:
            self.note_observations(self.collect(_WARM_UP_STEPS).steps)

    def note_observations(self, steps: Transition) -> None:
        self.brain.normalizer.update(self.brain.tensor(steps.obs[steps.valid]))

    @torch.inference_mode()
    def values(self, obs: np.ndarray) -> np.ndarray:
        """V(s) for observations `(time, envs, ...)`."""
        x = self.brain.inputs(obs.reshape(-1, *obs.shape[2:]))
        return self.brain.value(x).cpu().numpy().reshape(obs.shape[:2])

    @torch.no_grad()
    def critic_targets(self, returns: np.ndarray) -> Tensor:
        """Returns in the critic's units, which follow the returns' scale (PopArt).

        The critic's last layer is adjusted as the units move, so its estimates stay the same.
        """
        brain = self.brain
        assert brain.critic is not None
        shift, scale = float(brain.value_shift), float(brain.value_scale)
        untrained = (shift, scale) == (0, 1)
        rate = 1 if untrained else 0.1
        new_shift = (1 - rate) * shift + rate * returns.mean()
        new_scale = math.sqrt((1 - rate) * scale**2 + rate * np.mean((returns - new_shift) ** 2))
        new_scale = max(new_scale, 1e-3 * abs(new_shift), 1e-20)
        if not untrained:
            brain.critic.head.weight *= scale / new_scale
            brain.critic.head.bias.mul_(scale).add_(shift - new_shift).div_(new_scale)
        brain.value_shift.fill_(new_shift)
        brain.value_scale.fill_(new_scale)
        return brain.tensor(((returns - new_shift) / new_scale).astype(np.float32))
