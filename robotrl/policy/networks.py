"""The networks: a perceptron, with convolutions in front of it for images."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.core.state import State

Activation = Literal["relu", "silu", "elu", "tanh"]
ACTIVATIONS: dict[Activation, type[nn.Module]] = {
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "elu": nn.ELU,
    "tanh": nn.Tanh,
}

Convolution = tuple[int, int, int]  # channels, kernel size, stride
ATARI_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALL_CONVOLUTIONS = ((16, 4, 4), (32, 3, 2))


@dataclass(frozen=True)
class Architecture:
    inputs: tuple[int, ...]  # (features,), or (channels, height, width)
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation = "relu"
    layer_norm: bool = False
    convolutions: tuple[Convolution, ...] = ()
    extra_inputs: int = 0  # joined to the features, for Q(s, a)


def convolutions_for(inputs: tuple[int, ...]) -> tuple[Convolution, ...]:
    """None for a vector, the Atari DQN's for a large image, and fewer for a small one."""
    if len(inputs) == 1:
        return ()
    if min(inputs[1:]) < 12:
        raise RobotrlError(f"An image must be at least 12 pixels each way, not {inputs[1:]}.")
    return ATARI_CONVOLUTIONS if min(inputs[1:]) >= 64 else SMALL_CONVOLUTIONS


class Stateful(nn.Module):
    """A module that can go into a checkpoint."""

    def state(self) -> State:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def restore(self, state: State) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in state.items()})


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        # torch's own initialisation would draw from the user's global generator.
        with torch.random.fork_rng(devices=[]):
            self.encoder = encoder(architecture.inputs[0], architecture.convolutions)
            features = self.encoder(torch.zeros(1, *architecture.inputs)).shape[1]
            widths = (features + architecture.extra_inputs, *architecture.hidden)
            self.body = nn.Sequential()
            for inputs, outputs in pairwise(widths):
                self.body.append(nn.Linear(inputs, outputs))
                if architecture.layer_norm:
                    self.body.append(nn.LayerNorm(outputs, elementwise_affine=False))
                self.body.append(ACTIVATIONS[architecture.activation]())
            self.head = nn.Linear(widths[-1], architecture.outputs)

    def initialise(self, generator: torch.Generator, head_gain: float) -> None:
        """Orthogonal weights. A small `head_gain` starts every output near its bias."""
        for layer in weighted_layers(self):
            nn.init.orthogonal_(
                layer.weight, head_gain if layer is self.head else 2**0.5, generator
            )
            # With no bias, an observation that never varies would switch every unit off.
            spread = 0 if layer is self.head else 0.1
            nn.init.uniform_(layer.bias, -spread, spread, generator)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(self.encoder(x)))

    def for_each(self, x: Tensor, extras: Tensor) -> Tensor:
        """The output for each row with each of `extras`, `(rows or 1, count, extra_inputs)`."""
        features = self.encoder(x)[:, None].expand(-1, extras.shape[1], -1)
        pairs = torch.cat([features, extras.expand(features.shape[0], -1, -1)], dim=-1)
        return self.head(self.body(pairs))


def weighted_layers(module: nn.Module) -> list[Any]:
    """The layers that have parameters. Each has a weight and a bias."""
    return [layer for layer in module.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]


def encoder(channels: int, convolutions: tuple[Convolution, ...]) -> nn.Sequential:
    """Turns an image into a vector. With no convolutions, it passes a vector through."""
    layers = nn.Sequential()
    for outputs, kernel, stride in convolutions:
        layers.extend([nn.Conv2d(channels, outputs, kernel, stride), nn.ReLU()])
        channels = outputs
    return layers.append(nn.Flatten()) if convolutions else layers
