"""A trained controller: normaliser, network and action mapping together."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from robotrl.core.errors import RobotrlError
from robotrl.experience.observations import ObservationLayout
from robotrl.policy.actions import ActionLayout, ActionMap
from robotrl.policy.distributions import Categorical, Deterministic, Gaussian, QValues
from robotrl.policy.networks import Architecture, Network, Stateful
from robotrl.policy.normalizer import ImageNormalizer, Normalizer

_IMPOSSIBLE = -1e9  # the score of an option that a head lacks; finite, so that 0 × it is 0


@dataclass(frozen=True)
class PolicySpec:
    """All of a policy but its numbers."""

    observations: ObservationLayout
    actions: ActionLayout
    kind: Literal["gaussian", "categorical", "q", "point"]
    network: Architecture
    critic: Architecture | None = None
    squash: bool = False  # tanh brings the output into [-1, 1], and not clipping
    gamma: float = 0.99  # the discount of the values that it estimates


class Brain(Stateful):
    """The policy as torch sees it. Methods that take `x` expect normalised observations."""

    value_shift: Tensor
    value_scale: Tensor
    log_variance_shift: Tensor
    padding: Tensor
    options: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        self.spec = spec
        shape = spec.observations.shape
        self.normalizer = ImageNormalizer(shape) if spec.observations.image else Normalizer(*shape)
        self.network = Network(spec.network)
        self.critic = Network(spec.critic) if spec.critic else None
        self.action_map = ActionMap(spec.actions)
        # Networks estimate values of size 1. These bring them back to the reward's units.
        self.register_buffer("value_shift", torch.zeros(()))
        self.register_buffer("value_scale", torch.ones(()))
        self.register_buffer("log_variance_shift", torch.zeros(()))  # set by a schedule, if any
        if spec.actions.levels:
            padding = torch.from_numpy(spec.actions.padding()) * _IMPOSSIBLE
            self.register_buffer("padding", padding, persistent=False)
        if spec.network.extra_inputs:
            options = torch.from_numpy(spec.actions.features())
            self.register_buffer("options", options, persistent=False)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.value_scale.device)

    def inputs(self, obs: np.ndarray) -> Tensor:
        """Flat raw observations, normalised."""
        return self.normalizer(self.tensor(obs))

    def distribution(self, x: Tensor) -> Any:
        """A `Gaussian`, `Categorical`, `QValues` or `Deterministic`, by the spec's kind."""
        match self.spec.kind:
            case "gaussian":
                return Gaussian.from_output(self.network(x), self.log_variance_shift)
            case "point":
                return Deterministic(self.network(x))
            case "categorical":
                return Categorical(self._by_head(self.network(x)))
        if self.spec.network.extra_inputs:  # (state, action) → one value, tried for each action
            return QValues(self.network.for_each(x, self.options[None]).mT)
        output = self.network(x)  # state → a value for each action
        if output.shape[1] > self.padding.numel():  # duelling: V(s), then each advantage
            output = output[:, :1] + output[:, 1:]
        return QValues(self._by_head(output))

    def q_value(self, x: Tensor, action: Tensor) -> Tensor:
        """Q(s, a) for one action in each state."""
        if self.spec.network.extra_inputs:
            return self.network.for_each(x, self.options[action]).view(-1)
        return self.distribution(x).of(action)

    def _by_head(self, output: Tensor) -> Tensor:
        return output.reshape(-1, *self.padding.shape) + self.padding

    def value(self, x: Tensor) -> Tensor:
        """The estimated discounted return from each state, in the reward's units."""
        if self.critic is not None:
            estimate = self.critic(x)[:, 0]
        elif self.spec.kind == "q":
            estimate = self.distribution(x).values.amax(-1).mean(-1)
        else:
            raise RobotrlError("This policy has learned no value of states.")
        return self.value_shift + self.value_scale * estimate

    def to_action(self, choice: Tensor) -> Tensor:
        return self.action_map(choice.tanh() if self.spec.squash else choice)

    def forward(self, obs: Tensor) -> Tensor:
        """Flat raw observations to the most likely actions. Export traces this."""
        return self.to_action(self.distribution(self.normalizer(obs)).mode())


class Policy:
    """Raw observations in, actions in the env's own space out. Calling it changes nothing."""

    def __init__(self, brain: Brain) -> None:
        self.brain, self.spec = brain, brain.spec
        self._random = np.random.default_rng()

    def __call__(self, obs: Any, deterministic: bool = True) -> np.ndarray:
        """The action for one observation, or the actions for a batch."""
        layout = self.spec.observations
        flat = layout.flatten(obs)
        if not np.isfinite(flat).all():
            raise RobotrlError("An observation is NaN or infinite.")
        actions = self.act(flat, None if deterministic else self._random)
        return actions if layout.is_batch(obs) else actions[0]

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, None]:
        """SB3's signature, so that SB3's own tools take this policy."""
        return self(observation, deterministic), None

    @torch.inference_mode()
    def act(self, flat: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        """Actions for flat observations: sampled with `random`, else the most likely."""
        distribution = self.brain.distribution(self.brain.inputs(flat))
        choice = distribution.mode() if random is None else distribution.sample(random)
        return self.brain.to_action(choice).cpu().numpy()

    @property
    def lean_shape(self) -> tuple[int, ...]:
        actions = self.spec.actions
        return (actions.heads, actions.choices) if actions.levels else (actions.size,)

    @torch.inference_mode()
    def propose(self, flat: np.ndarray, lean: np.ndarray) -> np.ndarray:
        """Actions that stray from the most likely by `lean`, in units of the policy's own doubt."""
        brain = self.brain
        distribution = brain.distribution(brain.inputs(flat))
        if isinstance(distribution, Gaussian):
            choice = distribution.mean + distribution.variance.sqrt() * brain.tensor(lean)
        else:
            scores = distribution[0]
            best = scores.amax(-1, keepdim=True)
            worst = torch.where(brain.padding < 0, best, scores).amin(-1, keepdim=True)
            choice = (scores + (best - worst) / 2 * brain.tensor(lean)).argmax(-1)
        return brain.to_action(choice).cpu().numpy()

    @torch.inference_mode()
    def value(self, flat: np.ndarray) -> np.ndarray:
        return self.brain.value(self.brain.inputs(flat)).cpu().numpy()

    @torch.inference_mode()
    def outputs(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """What the policy makes of each observation, for each action dimension.

        Either "mean" and "std", `(rows, dimensions)` on the scale of [-1, 1], or one of "q" and
        "probability", `(rows, dimensions, levels)`, with NaN for the levels a dimension lacks.
        """
        brain = self.brain
        distribution = brain.distribution(brain.inputs(flat))
        if isinstance(distribution, Gaussian | Deterministic):
            mean = distribution.mode()
            std = distribution.variance.sqrt() if isinstance(distribution, Gaussian) else 0 * mean
            if self.spec.squash:
                mean, std = mean.tanh(), std * (1 - mean.tanh() ** 2)
            return {"mean": mean.cpu().numpy(), "std": std.cpu().numpy()}
        if isinstance(distribution, Categorical):
            name, scores = "probability", distribution.logits.softmax(-1)
        else:
            name, scores = "q", brain.value_shift + brain.value_scale * distribution.values
        return {name: self.spec.actions.by_dimension(scores.cpu().numpy())}
