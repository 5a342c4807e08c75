"""The networks: a perceptron, with convolutions in front of it for images."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_NETWORK_BYTES, check_bytes
from robotrl.core.state import State

Activation = Literal["relu", "silu", "elu", "tanh", "leaky_relu", "gelu", "mish"]
ACTIVATIONS: dict[Activation, type[nn.Module]] = {
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "elu": nn.ELU,
    "tanh": nn.Tanh,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
    "mish": nn.Mish,
}
_BYTES_PER_WEIGHT = 40  # itself, its gradient, the optimiser's moments, and a checkpoint's copies

Convolution = tuple[int, int, int]  # channels, kernel size, stride
ATARI_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALL_CONVOLUTIONS = ((16, 4, 4), (32, 3, 2))


@dataclass(frozen=True)
class Architecture:
    inputs: tuple[int, ...]  # (features,), or (channels, height, width)
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation | tuple[Activation, ...] = "relu"  # for all hidden layers, or for each
    layer_norm: bool = False
    convolutions: tuple[Convolution, ...] = ()
    extra_inputs: int = 0  # joined to the features, for Q(s, a)
    module: str | None = None  # the name of a user's own module, in place of the convolutions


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
    """An encoder, hidden layers and a linear head. A user's own module is the encoder."""

    def __init__(self, architecture: Architecture, own: type[nn.Module] | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        # torch's own initialisation would draw from the user's global generator.
        with torch.random.fork_rng(devices=[]):
            inputs = architecture.inputs
            self.encoder = own(inputs) if own else encoder(inputs[0], architecture.convolutions)
            self.encoder.eval()  # or dropout and batch statistics would change what it computes
            widths = (self._features() + architecture.extra_inputs, *architecture.hidden)
            check_weights((*widths, architecture.outputs))
            self.body = nn.Sequential()
            names = architecture.activation
            names = (names,) * len(architecture.hidden) if isinstance(names, str) else names
            for (before, after), name in zip(pairwise(widths), names, strict=True):
                self.body.append(nn.Linear(before, after))
                if architecture.layer_norm:
                    self.body.append(nn.LayerNorm(after, elementwise_affine=False))
                self.body.append(ACTIVATIONS[name]())
            self.head = nn.Linear(widths[-1], architecture.outputs)

    @torch.no_grad()
    def _features(self) -> int:
        features = self.encoder(torch.zeros(2, *self.architecture.inputs))
        if not (isinstance(features, Tensor) and features.ndim == len(features) == 2):
            got = tuple(features.shape) if isinstance(features, Tensor) else type(features).__name__
            raise RobotrlError(
                f"{self.architecture.module} must return one tensor of shape (rows, features). "
                f"For 2 rows it returned {got}."
            )
        return features.shape[1]

    def initialise(self, generator: torch.Generator, head_gain: float = 0.01) -> Self:
        """Orthogonal weights. A small `head_gain` starts every output near its bias."""
        kept = weighted_layers(self.encoder) if self.architecture.module else []
        for layer in weighted_layers(self)[len(kept) :]:
            nn.init.orthogonal_(
                layer.weight, head_gain if layer is self.head else 2**0.5, generator
            )
            # With no bias, an observation that never varies would switch every unit off.
            spread = 0 if layer is self.head else 0.1
            nn.init.uniform_(layer.bias, -spread, spread, generator)
        return self

    def features(self, x: Tensor) -> Tensor:
        """What the head sees."""
        return self.body(self.encoder(x))

    def forward(self, x: Tensor, extras: Tensor | None = None) -> Tensor:
        """With `extras`, `(rows, extra_inputs)`, it is a function of pairs, such as Q(s, a)."""
        if extras is None:
            return self.head(self.features(x))
        return self.head(self.body(torch.cat([self.encoder(x), extras], dim=-1)))

    def for_each(self, x: Tensor, extras: Tensor) -> Tensor:
        """The output for each row with each of `extras`, `(rows or 1, count, extra_inputs)`."""
        features = self.encoder(x)[:, None].expand(-1, extras.shape[1], -1)
        pairs = torch.cat([features, extras.expand(features.shape[0], -1, -1)], dim=-1)
        return self.head(self.body(pairs))


def check_weights(widths: tuple[int, ...]) -> tuple[int, ...]:
    """Refuse layers of these widths, if training them would pass the limit."""
    weights = sum(before * after for before, after in pairwise(widths))
    what = f"Training a network of {weights:,} weights"
    check_bytes(weights * _BYTES_PER_WEIGHT, MAX_NETWORK_BYTES, what, "Make hidden smaller")
    return widths


def weighted_layers(module: nn.Module) -> list[Any]:
    """The linear and convolutional layers."""
    return [layer for layer in module.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]


def encoder(channels: int, convolutions: tuple[Convolution, ...]) -> nn.Sequential:
    """Turns an image into a vector. With no convolutions, it passes a vector through."""
    layers = nn.Sequential()
    for outputs, kernel, stride in convolutions:
        layers.extend([nn.Conv2d(channels, outputs, kernel, stride), nn.ReLU()])
        channels = outputs
    return layers.append(nn.Flatten()) if convolutions else layers
