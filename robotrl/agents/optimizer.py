"""Adam over one flat vector."""

import torch
from torch import Tensor, nn

from robotrl.errors import RobotrlError
from robotrl.state import State


def flatten_weights(module: nn.Module) -> Tensor:
    """Make a module's parameters views of one vector, and return it."""
    weights = nn.utils.parameters_to_vector(module.parameters()).detach()
    nn.utils.vector_to_parameters(weights, module.parameters())
    return weights


class Optimizer:
    """For small networks, `torch.optim` spends more on each tensor's overhead than on its sums."""

    def __init__(self, module: nn.Module, max_grad_norm: float) -> None:
        self._parameters = list(module.parameters())
        self.weights = flatten_weights(module)
        self._max_grad_norm = max_grad_norm
        self._mean, self._square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self._count = 0

    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`."""
        gradient = torch.cat([g.reshape(-1) for g in torch.autograd.grad(loss, self._parameters)])
        norm = float(torch.linalg.vector_norm(gradient))
        if not norm < float("inf"):
            raise RobotrlError("The loss's gradient is NaN or infinite. Lower learning_rate.")
        gradient *= min(1, self._max_grad_norm / (norm + 1e-12))
        self._count += 1
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient * gradient, 0.001)
        unbiased = (1 - 0.999**self._count) ** 0.5 / (1 - 0.9**self._count)
        self.weights.addcmul_(self._mean, (self._square + 1e-16).rsqrt_(), value=-learning_rate * unbiased)

    def state(self) -> State:
        state = {"mean": self._mean, "square": self._square, "count": torch.tensor(self._count)}
        return {name: value.cpu().numpy() for name, value in state.items()}

    def restore(self, state: State) -> None:
        self._mean.copy_(torch.tensor(state["mean"]))
        self._square.copy_(torch.tensor(state["square"]))
        self._count = int(state["count"])
