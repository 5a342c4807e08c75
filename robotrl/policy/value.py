"""A learned V(s). Critics train one, and look-ahead plans with it. Acting never needs it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.policy.networks import Architecture, Network, Stateful
from robotrl.policy.normalizer import ImageNormalizer, Normalizer, normalizer_for


@dataclass(frozen=True)
class ValueSpec:
    network: Architecture
    shape: tuple[int, ...]  # of one flat observation
    image: bool = False
    privileged: bool = False  # it sees the env's `critic_obs`, and not the policy's observation
    is_chance: bool = False  # the module gives the log-odds of an event, and not a return


class ValueNetwork(Stateful):
    shift: Tensor
    scale: Tensor

    def __init__(
        self,
        spec: ValueSpec,
        normalizer: Normalizer | ImageNormalizer | None = None,
        own: type[nn.Module] | None = None,
    ) -> None:
        """It can share a policy's `normalizer`. `own` is the module that the spec names, if any."""
        super().__init__()
        self.spec = spec
        self.normalizer = normalizer or normalizer_for(spec.shape)
        self.module = Network(spec.network, own)
        # The module's values have size 1. These bring them back to the reward's units.
        self.register_buffer("shift", torch.zeros(()))
        self.register_buffer("scale", torch.ones(()))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.scale.device)

    @torch.inference_mode()
    def estimate(self, flat: np.ndarray, critic_obs: np.ndarray | None) -> np.ndarray:
        """From whichever of the two observations it learned on."""
        if (seen := critic_obs if self.spec.privileged else flat) is None:
            raise RobotrlError("This policy's value needs the task's critic observation.")
        return self(self.tensor(seen)).cpu().numpy()

    def forward(self, obs: Tensor) -> Tensor:
        """The estimated discounted return, or chance, from each flat raw observation."""
        output = self.module(self.normalizer(obs))[:, 0]
        return output.sigmoid() if self.spec.is_chance else self.shift + self.scale * output
