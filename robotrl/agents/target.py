"""A lagging copy of a network, so that what the network is trained towards holds still."""

import copy
from typing import Generic, TypeVar

from torch import nn

from robotrl.agents.checkpointing import restored, state_of
from robotrl.agents.optimizer import Adam
from robotrl.agents.weights import FlatWeights
from robotrl.core.state import State

Module = TypeVar("Module", bound=nn.Module)


class Target(Generic[Module]):
    def __init__(self, network: Module, optimizer: Adam) -> None:
        """`optimizer` trains `network`, and nothing else."""
        self.network = copy.deepcopy(network)
        self._weights, self._followed = FlatWeights(self.network), optimizer.weights

    def follow(self, rate: float = 1) -> None:
        """Move this share of the way to the network. At 1, it is a fresh copy."""
        self._weights.vector.lerp_(self._followed.vector, rate)

    def state(self) -> State:
        return state_of(self.network)

    def restore(self, state: State) -> None:
        restored(self.network, state)
