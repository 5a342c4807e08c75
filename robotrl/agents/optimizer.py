"""The two optimisers: Adam (Kingma and Ba, 2015), and SOAP (Vyas et al., 2024).

A few directions dominate a layer's gradients. Adam scales each weight apart, and so barely moves
along all the others. SOAP is Adam along the principal axes of each layer's gradients, and on the
benchmarks it needs far fewer steps of experience.
"""

import math

import torch
from torch import Tensor

from robotrl.agents.settings import GradientSettings
from robotrl.agents.weights import FlatWeights, Trainable
from robotrl.core.errors import RobotrlError
from robotrl.core.state import State

_WATCH_EVERY, _TURN_EVERY = 4, 64  # steps between looks at the gradient, and between new axes
_WIDEST = 400  # a side of a layer that is wider keeps its plain axes: turning it costs too much


class Adam:
    """It trains every parameter of the modules and tensors that it is given."""

    square_decay = 0.999

    def __init__(
        self, trained: Trainable, max_grad_norm: float | None = None, momentum: float = 0.9
    ) -> None:
        self.weights = FlatWeights(trained)
        self.count = 0  # of its steps
        self._max_grad_norm, self._momentum = max_grad_norm or math.inf, momentum
        self._work, self._mean, self._square = (
            torch.zeros_like(self.weights.vector) for _ in range(3)
        )
        self._block_work = self.weights.matrices(self._work)

    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`."""
        gradients = torch.autograd.grad(loss, self.weights.parameters, materialize_grads=True)
        self.weights.reclaim()
        with torch.inference_mode():
            self.weights.gather(gradients, self._block_work)
            self._clip()
            self.count += 1
            self._step(learning_rate)

    def _clip(self) -> None:
        norm = float(torch.linalg.vector_norm(self._work))
        if not norm < math.inf:
            raise RobotrlError("The loss's gradient is NaN or infinite. Lower learning_rate.")
        if norm > self._max_grad_norm:
            self._work *= self._max_grad_norm / norm

    def _step(self, learning_rate: float) -> None:
        self._average()
        self.weights.vector.addcdiv_(self._mean, self._square.sqrt() + 1e-8, value=-learning_rate)

    def _average(self) -> None:
        """The running mean of the gradient and of its square, without a bias towards zero."""
        momentum, decay = self._momentum, self.square_decay
        self._mean.lerp_(self._work, (1 - momentum) / (1 - momentum**self.count))
        self._square.lerp_(self._work.square_(), (1 - decay) / (1 - decay**self.count))

    def _tensors(self) -> dict[str, Tensor]:
        return {"mean": self._mean, "square": self._square}

    def state(self) -> State:
        tensors = self._tensors() | {"count": torch.tensor(self.count)}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def restore(self, state: State) -> None:
        self.count = int(state["count"])
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))


class SOAP(Adam):
    """It keeps the mean and the mean square of the gradients along the principal axes."""

    square_decay = 0.99

    def __init__(
        self, trained: Trainable, max_grad_norm: float | None = None, momentum: float = 0.9
    ) -> None:
        super().__init__(trained, max_grad_norm, momentum)
        self._block_weights = self.weights.matrices(self.weights.vector)
        self._block_means = self.weights.matrices(self._mean)
        self._axes = [_Axes(matrix) for matrix in self._block_work]

    def _step(self, learning_rate: float) -> None:
        self._update_axes()
        for axes, gradient in zip(self._axes, self._block_work, strict=True):
            gradient.copy_(axes.enter(gradient))
        self._average()
        # Just after a turn the mean square is out of date, so the step is bounded.
        torch.add(self._square, 1e-16, out=self._work).rsqrt_().mul_(self._mean).clamp_(-1, 1)
        for axes, block, step in zip(
            self._axes, self._block_weights, self._block_work, strict=True
        ):
            block.sub_(axes.leave(step), alpha=learning_rate)

    def _update_axes(self) -> None:
        count = self.count
        young = count < _TURN_EVERY  # the axes are barely known, and turn at each power of two
        if young or count % _WATCH_EVERY == 0:
            for axes, gradient in zip(self._axes, self._block_work, strict=True):
                axes.watch(gradient)
        if count > 1 and (count.bit_count() == 1 or count % _TURN_EVERY == 0):
            for axes, mean in zip(self._axes, self._block_means, strict=True):
                plain = axes.leave(mean)
                axes.turn()
                mean.copy_(axes.enter(plain))

    def restore(self, state: State) -> None:
        super().restore(self.state() | state)  # a side that was stored without axes had plain ones

    def _tensors(self) -> dict[str, Tensor]:
        tensors = super()._tensors()
        for block, axes in enumerate(self._axes):
            for side in axes.axes:
                tensors[f"spread.{block}.{side}"] = axes.spread[side]
                tensors[f"axes.{block}.{side}"] = axes.axes[side]
        return tensors


class _Axes:
    """The principal axes of one layer's gradients, along its rows and along its columns."""

    def __init__(self, matrix: Tensor) -> None:
        sides = {side: size for side, size in enumerate(matrix.shape) if 1 < size <= _WIDEST}
        self.spread = {side: matrix.new_zeros(size, size) for side, size in sides.items()}
        self.axes = {side: torch.eye(size).to(matrix) for side, size in sides.items()}

    def watch(self, gradient: Tensor) -> None:
        for side, spread in self.spread.items():
            vectors = gradient.T if side else gradient
            spread.addmm_(vectors, vectors.T, beta=SOAP.square_decay**_WATCH_EVERY)

    def turn(self) -> None:
        for side, spread in self.spread.items():
            self.axes[side].copy_(torch.linalg.eigh(spread.double()).eigenvectors)

    def enter(self, matrix: Tensor) -> Tensor:
        matrix = self.axes[0].T @ matrix if 0 in self.axes else matrix
        return matrix @ self.axes[1] if 1 in self.axes else matrix

    def leave(self, matrix: Tensor) -> Tensor:
        matrix = self.axes[0] @ matrix if 0 in self.axes else matrix
        return matrix @ self.axes[1].T if 1 in self.axes else matrix


def optimizer_for(trained: Trainable, settings: GradientSettings) -> Adam:
    """The optimiser that the settings name."""
    kind = SOAP if settings.optimizer == "soap" else Adam
    return kind(trained, settings.max_grad_norm, settings.momentum)
