"""Reads a chain of torch layers as one of our networks, or says what ours lack."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.policy.networks import ACTIVATIONS, Activation, Architecture, weighted_layers

_PASS_THROUGH = (nn.Flatten, nn.Identity, nn.Dropout)


class Uncopyable(RobotrlError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"This SB3 model has {what}, which robotrl lacks, so it cannot become a Policy or a "
            "run. evaluate and record take the model as it is."
        )


class Affine(NamedTuple):
    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, layer: nn.Linear | nn.Conv2d) -> Self:
        weight = layer.weight.detach().cpu()
        bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach().cpu()
        return cls(weight, bias)

    def after(self, scale: Tensor, shift: Tensor) -> "Affine":
        """The one layer that does `x * scale + shift`, and then this."""
        return Affine(self.weight * scale, self.bias + self.weight @ shift)


@dataclass
class Chain:
    """Convolutions, then hidden layers, then the output: the last of `layers`."""

    layers: list[Affine] = field(default_factory=list)
    convolutions: list[tuple[int, int, int]] = field(default_factory=list)
    activations: list[Activation] = field(default_factory=list)  # of each layer but the last

    @classmethod
    def of(cls, *modules: nn.Module) -> Self:
        chain, norm = cls(), None
        for module in _leaves(nn.Sequential(*modules)):
            if isinstance(module, nn.Linear | nn.Conv2d):
                chain._add_layer(module, norm)
                norm = None
            elif not norm and (norm := _batch_norm(module)):
                continue
            elif norm or len(chain.activations) != len(chain.layers) - 1:
                raise Uncopyable(f"the layer {module} in that place")
            else:
                chain.activations.append(_activation(module))
        return chain

    def _add_layer(self, layer: nn.Linear | nn.Conv2d, norm: tuple[Tensor, Tensor] | None) -> None:
        if len(self.activations) != len(self.layers):
            raise Uncopyable("two layers with no activation between them")
        if isinstance(layer, nn.Conv2d):
            shape = layer.out_channels, layer.kernel_size[0], layer.stride[0]
            if str(layer) != str(nn.Conv2d(layer.in_channels, *shape, device="meta")):
                raise Uncopyable(f"the layer {layer}")
            self.convolutions.append(shape)
        self.layers.append(Affine.of(layer).after(*norm) if norm else Affine.of(layer))

    def with_output(self, layer: Affine) -> Self:
        return replace(self, layers=[*self.layers[:-1], layer])

    def architecture(self, inputs: tuple[int, ...]) -> Architecture:
        first = len(self.convolutions)
        if set(self.activations[:first]) - {"relu"}:
            raise Uncopyable("an activation other than ReLU after a convolution")
        if len(inputs) > 1 and not first:
            raise Uncopyable("no convolutions for its images")
        used = tuple(self.activations[first:]) or ("relu",)
        return Architecture(
            inputs,
            hidden=tuple(len(layer.bias) for layer in self.layers[first:-1]),
            outputs=len(self.layers[-1].bias),
            activation=used[0] if len(set(used)) == 1 else used,
            convolutions=tuple(self.convolutions),
        )

    def copy_to(self, network: nn.Module) -> None:
        for ours, theirs in zip(weighted_layers(network), self.layers, strict=True):
            if ours.weight.shape != theirs.weight.shape:
                raise Uncopyable("an encoding of its observations or features")
            ours.weight.copy_(theirs.weight)
            ours.bias.copy_(theirs.bias)


def _leaves(module: nn.Module) -> Iterator[nn.Module]:
    if isinstance(module, nn.Sequential) or any(True for _ in module.children()):
        for child in module._modules.values():  # `children` would skip a layer's second use
            yield from _leaves(child) if child is not None else ()
    elif not isinstance(module, _PASS_THROUGH):
        yield module


def _activation(module: nn.Module) -> Activation:
    for name, kind in ACTIVATIONS.items():
        if type(module) is kind and str(module) == str(kind()):
            return name
    raise Uncopyable(f"the layer {module}")


def _batch_norm(module: nn.Module) -> tuple[Tensor, Tensor] | None:
    """Outside training it only scales and shifts, so the next layer can take it in."""
    if isinstance(module, nn.BatchNorm1d) and module.track_running_stats:
        names = "running_mean", "running_var", "weight"
    elif type(module).__name__ == "BatchRenorm1d":  # CrossQ's
        names = "ra_mean", "ra_var", "scale"
    else:
        return None
    state = {name: tensor.cpu() for name, tensor in module.state_dict().items()}
    scale = state.get(names[2], 1) * (state[names[1]] + module.eps).rsqrt()
    return scale, state.get("bias", 0) - scale * state[names[0]]
