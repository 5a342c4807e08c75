"""The policy as torch sees it: all that is deployed, and nothing that only trains it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from robotrl.experience.observations import ObservationLayout
from robotrl.policy.actions import ActionLayout, ActionMap
from robotrl.policy.distributions import Categorical, Deterministic, Gaussian, QValues, Stochastic
from robotrl.policy.mirror import Reflect, Symmetry
from robotrl.policy.networks import Architecture, Network, Stateful
from robotrl.policy.normalizer import normalizer_for

_IMPOSSIBLE = -1e9  # the score of an option that a head lacks; finite, so that 0 × it is 0


@dataclass(frozen=True)
class PolicySpec:
    """All of a policy but its numbers."""

    observations: ObservationLayout
    actions: ActionLayout
    kind: Literal["gaussian", "categorical", "q", "point"]
    network: Architecture
    squash: bool = False  # tanh brings the output into [-1, 1], and not clipping
    duelling: bool = False  # the outputs are V(s), and then each action's advantage
    normalized: bool = True  # observations are scaled by their running statistics
    mirror: Symmetry | None = None  # a Gaussian gives the mirrored action in the mirrored state
    mean_limit: float | None = None  # a Gaussian's μ is clipped to this size
    sde: bool = False  # the outputs are μ alone, and σ comes from the last hidden layer (gSDE)


class PolicyNetwork(Stateful):
    """Normaliser, network and action mapping. Methods that take `x` expect it normalised."""

    q_scale: Tensor
    log_variance_shift: Tensor
    sde_variance: Tensor
    padding: Tensor
    options: Tensor

    def __init__(self, spec: PolicySpec, own: type[nn.Module] | None = None) -> None:
        """`own` is the user's module that `spec.network` names, if any."""
        super().__init__()
        self.spec, mirror = spec, spec.mirror
        self.reflect_obs = Reflect(mirror.obs) if mirror else None
        self.reflect_output = Reflect(mirror.action.with_spreads()) if mirror else None
        self.normalizer = normalizer_for(spec.observations.shape, spec.normalized, self.reflect_obs)
        self.module = Network(spec.network, own)
        self.action_map = ActionMap(spec.actions)
        if spec.kind == "q":  # the module's values have size 1. This gives the reward's units.
            self.register_buffer("q_scale", torch.ones(()))
        if spec.kind == "gaussian":
            self.register_buffer("log_variance_shift", torch.zeros(()))
        if spec.sde:
            self.register_buffer("sde_variance", torch.ones_like(self.module.head.weight.T))
        if spec.actions.levels:
            padding = torch.from_numpy(spec.actions.padding()) * _IMPOSSIBLE
            self.register_buffer("padding", padding, persistent=False)
        if spec.network.extra_inputs:
            options = torch.from_numpy(spec.actions.features())
            self.register_buffer("options", options, persistent=False)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.module.head.bias.device)

    def inputs(self, obs: np.ndarray) -> Tensor:
        """Flat raw observations, normalised."""
        return self.normalizer(self.tensor(obs))

    def note(self, obs: np.ndarray) -> None:
        """Learn the observations' scale from these."""
        self.normalizer.update(self.tensor(obs))

    def distribution(self, x: Tensor) -> Gaussian | Categorical | QValues | Deterministic:
        match self.spec.kind:
            case "gaussian":
                return self.gaussian(x)
            case "categorical":
                return self.categorical(x)
            case "q":
                return self.q_values(x)
        return Deterministic(self.module(x))

    def stochastic(self, x: Tensor) -> Stochastic:
        """P(a|s): a Gaussian for continuous actions, and a categorical for discrete ones."""
        if self.spec.actions.levels:
            return self.categorical(x)
        return self.gaussian(x)

    def gaussian(self, x: Tensor) -> Gaussian:
        if self.spec.sde:
            features = self.module.features(x)
            variance = features.square() @ self.sde_variance + 1e-6
            gaussian = Gaussian(self.module.head(features), variance.log())
        else:
            gaussian = Gaussian.from_output(self._symmetric(x), self.log_variance_shift)
        if limit := self.spec.mean_limit:
            return gaussian._replace(mean=gaussian.mean.clamp(-limit, limit))
        return gaussian

    def _symmetric(self, x: Tensor) -> Tensor:
        """With a mirror M, ½·(f(x) + M·f(M·x)), which is symmetric whatever f is."""
        if not (self.reflect_obs and self.reflect_output):
            return self.module(x)
        both = self.module(torch.cat([x, self.reflect_obs(x)]))
        output, image = both.unflatten(0, (2, -1)).unbind()
        return (output + self.reflect_output(image)) / 2

    def categorical(self, x: Tensor) -> Categorical:
        return Categorical(self._by_head(self.module(x)))

    def q_values(self, x: Tensor) -> QValues:
        """Q(s, a) for every action."""
        if self.spec.network.extra_inputs:  # (state, action) → one value, tried for each action
            return QValues(self.module.for_each(x, self.options[None]).mT)
        output = self.module(x)  # state → a value for each action
        if self.spec.duelling:
            output = output[:, :1] + output[:, 1:]
        return QValues(self._by_head(output))

    def q_value(self, x: Tensor, action: Tensor) -> Tensor:
        """Q(s, a) for one action in each state."""
        if self.spec.network.extra_inputs:
            return self.module.for_each(x, self.options[action]).view(-1)
        return self.q_values(x).of(action)

    def _by_head(self, output: Tensor) -> Tensor:
        return output.reshape(-1, *self.padding.shape) + self.padding

    def to_action(self, choice: Tensor) -> Tensor:
        """A distribution's sample or mode, in the env's own action space."""
        return self.action_map(choice.tanh() if self.spec.squash else choice)

    def forward(self, obs: Tensor) -> Tensor:
        """Flat raw observations to the most likely actions. Export traces this."""
        return self.to_action(self.distribution(self.normalizer(obs)).mode())
