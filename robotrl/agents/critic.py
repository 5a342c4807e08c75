"""The critic of `reinforce` and `ppo`: it learns V(s), the return to expect from a state."""

import math

import numpy as np
import torch
from torch import Tensor

from robotrl.agents.agent import Agent
from robotrl.agents.networks import architecture
from robotrl.agents.optimizer import optimizer_for
from robotrl.agents.returns import generalized_advantages
from robotrl.agents.settings import PolicyGradientSettings
from robotrl.core.state import State, prefixed, section
from robotrl.experience.stream import Transition
from robotrl.policy.mirror import Reflect, SignedPermutation
from robotrl.policy.normalizer import normalizer_for
from robotrl.policy.value import ValueNetwork, ValueSpec


class Critic:
    """It sees the env's critic observation if there is one, and else what the policy sees."""

    is_chance = False

    def __init__(self, agent: Agent, settings: PolicyGradientSettings) -> None:
        stream, policy, self._settings = agent.stream, agent.policy, settings
        shape, normalizer = stream.layout.shape, policy.normalizer
        self.privileged, self._reflect = False, policy.reflect_obs
        if settings.privileged_critic and stream.critic_obs is not None:
            self.privileged, shape = True, stream.critic_obs.shape[1:]
            reflection = stream.mirror.critic_obs if stream.mirror and settings.mirror else None
            self._reflect = Reflect(SignedPermutation.of(reflection)) if reflection else None
            normalizer = normalizer_for(shape, settings.normalize_observations, self._reflect)
        design = architecture(agent, shape, 1, layer_norm=True, own=settings.critic_module)
        spec = ValueSpec(design, shape, len(shape) > 1, self.privileged, self.is_chance)
        self.network = ValueNetwork(spec, normalizer, settings.critic_module)
        self.network.module.initialise(agent.generator)
        self.optimizer = optimizer_for(self.network.to(settings.device), settings)

    def view(self, steps: Transition) -> tuple[np.ndarray, np.ndarray]:
        """What it sees before each step, and after it."""
        if self.privileged:
            assert steps.critic_obs is not None and steps.next_critic_obs is not None
            return steps.critic_obs, steps.next_critic_obs
        return steps.obs, steps.next_obs

    def inputs(self, steps: Transition, of_policy: Tensor) -> Tensor:
        """Its normalised view of the valid steps, which may be the same as the policy's."""
        if not self.privileged:
            return of_policy
        return self.network.normalizer(self.network.tensor(self.view(steps)[0][steps.valid]))

    def note(self, steps: Transition) -> None:
        """Learn the scale of its own observations, if it has any."""
        if self.privileged:
            self.network.normalizer.update(self.network.tensor(self.view(steps)[0][steps.valid]))

    @torch.inference_mode()
    def values(self, obs: np.ndarray) -> np.ndarray:
        """V(s) for observations with any leading axes, such as `(time, envs)`."""
        shape = self.network.spec.shape
        values = self.network(self.network.tensor(obs.reshape(-1, *shape)))
        return values.cpu().numpy().reshape(obs.shape[: -len(shape)])

    def values_around(self, steps: Transition) -> tuple[np.ndarray, np.ndarray]:
        """V(s) and V(s′) for each step, `(time, envs)`."""
        obs, next_obs = self.view(steps)
        value = self.values(obs)
        next_value = np.concatenate([value[1:], self.values(next_obs[-1:])])
        if steps.done.any():
            next_value[steps.done] = self.values(next_obs[steps.done])
        return value, next_value

    def rewards(self, steps: Transition) -> np.ndarray:
        """What it learns the discounted sum of."""
        return steps.reward

    def advantages(self, steps: Transition, gae_lambda: float) -> tuple[np.ndarray, Tensor]:
        """How much more than expected followed each valid step, and the target to learn for it."""
        value, next_value = self.values_around(steps)
        ends, gamma = (steps.terminated, steps.done), self._settings.gamma
        advantage = generalized_advantages(
            self.rewards(steps), value, next_value, *ends, gamma, gae_lambda
        )[steps.valid]
        return advantage, self.targets(advantage + value[steps.valid])

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """(V(s) - target)², averaged."""
        return torch.nn.functional.mse_loss(output, target)

    def learn(self, x: Tensor, target: Tensor, progress: float) -> None:
        """One step down the loss."""
        if self._reflect:  # a mirrored state has the same value. Rows come in no set order.
            x, half = x.clone(), slice(self.optimizer.count % 2, None, 2)
            x[half] = self._reflect(x[half])
        loss = self.loss(self.network.module(x).view(-1), target)
        settings = self._settings
        self.optimizer.minimise(loss, settings.critic_learning_rate * settings.remaining(progress))

    @torch.no_grad()
    def targets(self, returns: np.ndarray) -> Tensor:
        """Returns in the critic's units, which follow the returns' scale (PopArt).

        The critic's last layer is adjusted as the units move, so its estimates stay the same.
        """
        network, head = self.network, self.network.module.head
        if not self._settings.scale_rewards:
            return (network.tensor(returns.astype(np.float32)) - network.shift) / network.scale
        shift, scale = float(network.shift), float(network.scale)
        untrained = (shift, scale) == (0, 1)
        rate = 1 if untrained else 0.1
        new_shift = (1 - rate) * shift + rate * returns.mean()
        new_scale = math.sqrt((1 - rate) * scale**2 + rate * np.mean((returns - new_shift) ** 2))
        new_scale = max(new_scale, 1e-3 * abs(new_shift), 1e-20)
        if not untrained:
            head.weight *= scale / new_scale
            head.bias.mul_(scale).add_(shift - new_shift).div_(new_scale)
        network.shift.fill_(new_shift)
        network.scale.fill_(new_scale)
        return network.tensor(((returns - new_shift) / new_scale).astype(np.float32))

    def state(self) -> State:
        network, optimizer = self.network.state(), self.optimizer.state()
        return prefixed("network", network) | prefixed("optimizer", optimizer)

    def restore(self, state: State) -> None:
        self.network.restore(section("network", state))
        self.optimizer.restore(section("optimizer", state))
