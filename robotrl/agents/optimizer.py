"""SOAP (Vyas et al., 2024): Adam, run along the principal axes of each layer's gradients.

A few directions dominate a layer's gradients. Plain Adam scales each weight apart, and so barely
moves along all the others. On the benchmarks, SOAP needs far fewer steps of experience.
"""

import math

import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.core.state import State
from robotrl.policy.networks import weighted_layers

_SQUARE_DECAY = 0.99
_WATCH_EVERY, _TURN_EVERY = 4, 64  # steps between looks at the gradient, and between new axes
_WIDEST = 320  # a side of a layer that is wider keeps its plain axes: turning it costs too much


def flatten_weights(module: nn.Module) -> Tensor:
    """Make a module's parameters views of one vector, each layer as a matrix [weight | bias]."""
    layers = weighted_layers(module)
    matrices = [_joined(layer.weight.data, layer.bias.data) for layer in layers]
    weights = torch.cat([matrix.reshape(-1) for matrix in matrices])
    for layer, matrix in zip(layers, _matrices(weights, module), strict=True):
        layer.weight.data, layer.bias.data = matrix[:, :-1].view_as(layer.weight), matrix[:, -1]
    return weights


def _joined(weight: Tensor, bias: Tensor, out: Tensor | None = None) -> Tensor:
    return torch.cat([weight.flatten(1), bias[:, None]], dim=1, out=out)


def _matrices(vector: Tensor, module: nn.Module) -> list[Tensor]:
    shapes = [(len(layer.bias), layer.weight[0].numel() + 1) for layer in weighted_layers(module)]
    pieces = vector.split([math.prod(shape) for shape in shapes])
    return [piece.view(shape) for piece, shape in zip(pieces, shapes, strict=True)]


class _Axes:
    """The principal axes of one layer's gradients, along its rows and along its columns."""

    def __init__(self, matrix: Tensor) -> None:
        sides = {side: size for side, size in enumerate(matrix.shape) if 1 < size <= _WIDEST}
        self.spread = {side: matrix.new_zeros(size, size) for side, size in sides.items()}
        self.axes = {side: torch.eye(size, device=matrix.device) for side, size in sides.items()}

    def watch(self, gradient: Tensor) -> None:
        for side, spread in self.spread.items():
            vectors = gradient.T if side else gradient
            spread.addmm_(vectors, vectors.T, beta=_SQUARE_DECAY**_WATCH_EVERY)

    def turn(self) -> None:
        for side, spread in self.spread.items():
            self.axes[side].copy_(torch.linalg.eigh(spread.double()).eigenvectors)

    def enter(self, matrix: Tensor) -> Tensor:
        matrix = self.axes[0].T @ matrix if 0 in self.axes else matrix
        return matrix @ self.axes[1] if 1 in self.axes else matrix

    def leave(self, matrix: Tensor) -> Tensor:
        matrix = self.axes[0] @ matrix if 0 in self.axes else matrix
        return matrix @ self.axes[1].T if 1 in self.axes else matrix


class Optimizer:
    """Works on flat vectors: for small networks, each tensor's overhead outweighs its sums."""

    def __init__(self, module: nn.Module, max_grad_norm: float, momentum: float = 0.9) -> None:
        self.weights = flatten_weights(module)
        self._parameters = [
            p for layer in weighted_layers(module) for p in (layer.weight, layer.bias)
        ]
        self._max_grad_norm, self._momentum = max_grad_norm, momentum
        self._count = 0
        # The mean and the mean square of the gradients are kept along the principal axes.
        self._work, self._mean, self._square = (torch.zeros_like(self.weights) for _ in range(3))
        self._layer_weights, self._layer_work, self._layer_means = (
            _matrices(vector, module) for vector in (self.weights, self._work, self._mean)
        )
        self._axes = [_Axes(matrix) for matrix in self._layer_work]

    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        """Trajectory one step down the gradient of `loss`."""
        gradients = torch.autograd.grad(loss, self._parameters)
        with torch.inference_mode():
            self._gather(gradients)
            self._update_axes()
            for axes, gradient in zip(self._axes, self._layer_work, strict=True):
                gradient.copy_(axes.enter(gradient))
            self._adam()
            for axes, weights, step in zip(
                self._axes, self._layer_weights, self._layer_work, strict=True
            ):
                weights.sub_(axes.leave(step), alpha=learning_rate)

    def _gather(self, gradients: tuple[Tensor, ...]) -> None:
        for weight, bias, matrix in zip(
            gradients[::2], gradients[1::2], self._layer_work, strict=True
        ):
            _joined(weight, bias, out=matrix)
        norm = float(torch.linalg.vector_norm(self._work))
        if not norm < math.inf:
            raise RobotrlError("The loss's gradient is NaN or infinite. Lower learning_rate.")
        if norm > self._max_grad_norm:
            self._work *= self._max_grad_norm / norm

    def _update_axes(self) -> None:
        self._count = count = self._count + 1
        young = count < _TURN_EVERY  # the axes are barely known, and turn at each power of two
        if young or count % _WATCH_EVERY == 0:
            for axes, gradient in zip(self._axes, self._layer_work, strict=True):
                axes.watch(gradient)
        if count > 1 and (count.bit_count() == 1 or count % _TURN_EVERY == 0):
            for axes, mean in zip(self._axes, self._layer_means, strict=True):
                plain = axes.leave(mean)
                axes.turn()
                mean.copy_(axes.enter(plain))

    def _adam(self) -> None:
        """Replace the gradient by its mean over its root mean square."""
        work, count = self._work, self._count
        self._mean.lerp_(work, (1 - self._momentum) / (1 - self._momentum**count))
        self._square.lerp_(work.square_(), (1 - _SQUARE_DECAY) / (1 - _SQUARE_DECAY**count))
        # Just after a turn the mean square is out of date, so the step is bounded.
        torch.add(self._square, 1e-16, out=work).rsqrt_().mul_(self._mean).clamp_(-1, 1)

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {"mean": self._mean, "square": self._square}
        for layer, axes in enumerate(self._axes):
            for side in axes.axes:
                tensors[f"spread.{layer}.{side}"] = axes.spread[side]
                tensors[f"axes.{layer}.{side}"] = axes.axes[side]
        return tensors

    def state(self) -> State:
        tensors = self._tensors() | {"count": torch.tensor(self._count)}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def restore(self, state: State) -> None:
        self._count = int(state["count"])
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))
