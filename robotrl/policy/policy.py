"""A trained controller, as users hold it."""

from typing import Any

import numpy as np
import torch

from robotrl.core.errors import RobotrlError
from robotrl.policy.distributions import Categorical, Deterministic, Gaussian
from robotrl.policy.network import PolicyNetwork
from robotrl.policy.value import ValueNetwork


class Policy:
    """Raw observations in, actions in the env's own space out. Calling it changes nothing."""

    def __init__(
        self,
        network: PolicyNetwork,
        value_network: ValueNetwork | None = None,
        gamma: float = 0.99,
        failure_network: ValueNetwork | None = None,
    ) -> None:
        """Only look-ahead uses `value_network`, and `gamma`, the discount of the learned values.

        `failure_network` gives the chance of failing, which videos show.
        """
        self.network, self.spec = network, network.spec
        self.value_network, self.gamma = value_network, gamma
        self.failure_network = failure_network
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
        state: object = None,
        episode_start: object = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, None]:
        """SB3's signature, so that SB3's own tools take this policy."""
        return self(observation, deterministic), None

    @torch.inference_mode()
    def act(self, flat: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        """Actions for flat observations: sampled with `random`, else the most likely."""
        distribution = self.network.distribution(self.network.inputs(flat))
        choice = distribution.mode() if random is None else distribution.sample(random)
        return self.network.to_action(choice).cpu().numpy()

    @property
    def lean_shape(self) -> tuple[int, ...]:
        actions = self.spec.actions
        return (actions.heads, actions.choices) if actions.levels else (actions.size,)

    @torch.inference_mode()
    def propose(self, flat: np.ndarray, lean: np.ndarray) -> np.ndarray:
        """Actions that stray from the most likely by `lean`, in units of the policy's own doubt."""
        network = self.network
        distribution = network.distribution(network.inputs(flat))
        if isinstance(distribution, Gaussian):
            choice = distribution.mean + distribution.variance.sqrt() * network.tensor(lean)
        else:
            scores = distribution[0]
            best = scores.amax(-1, keepdim=True)
            worst = torch.where(network.padding < 0, best, scores).amin(-1, keepdim=True)
            choice = (scores + (best - worst) / 2 * network.tensor(lean)).argmax(-1)
        return network.to_action(choice).cpu().numpy()

    @property
    def has_value(self) -> bool:
        return self.value_network is not None or self.spec.kind == "q"

    @torch.inference_mode()
    def value(self, flat: np.ndarray, critic_obs: np.ndarray | None = None) -> np.ndarray:
        """The estimated discounted return from each state, in the reward's units."""
        network = self.network
        if self.value_network:
            return self.value_network.estimate(flat, critic_obs)
        if not self.has_value:
            raise RobotrlError("This policy has learned no value of states.")
        return (network.q_scale * network.q_values(network.inputs(flat)).max()).cpu().numpy()

    @torch.inference_mode()
    def outputs(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """What the policy makes of each observation, for each action dimension.

        Either "mean" and "std", `(rows, dimensions)` on the scale of [-1, 1], or one of "q" and
        "probability", `(rows, dimensions, levels)`, with NaN for the levels a dimension lacks.
        """
        network = self.network
        distribution = network.distribution(network.inputs(flat))
        if isinstance(distribution, Gaussian | Deterministic):
            mean = distribution.mode()
            std = distribution.variance.sqrt() if isinstance(distribution, Gaussian) else 0 * mean
            if self.spec.squash:
                mean, std = mean.tanh(), std * (1 - mean.tanh() ** 2)
            return {"mean": mean.cpu().numpy(), "std": std.cpu().numpy()}
        if isinstance(distribution, Categorical):
            name, scores = "probability", distribution.logits.softmax(-1)
        else:
            name, scores = "q", network.q_scale * distribution.values
        return {name: self.spec.actions.by_dimension(scores.cpu().numpy())}
