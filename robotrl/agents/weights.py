"""Parameters as one vector. For small networks, each tensor's overhead outweighs its sums."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.policy.networks import weighted_layers

Trainable = nn.Module | Tensor | Iterable[nn.Module | Tensor]


class FlatWeights:
    """Makes every parameter a view of `vector`, in blocks that are matrices.

    A layer's weight and bias share the block [weight | bias]. Any other parameter has its own.
    """

    def __init__(self, trained: Trainable) -> None:
        self._blocks = _blocks([trained] if isinstance(trained, nn.Module | Tensor) else [*trained])
        self.parameters = [parameter for block in self._blocks for parameter in block]
        if len({(parameter.dtype, parameter.device) for parameter in self.parameters}) != 1:
            raise RobotrlError("An optimiser needs parameters, all of one dtype and on one device.")
        self._shapes = [_joined(block).shape for block in self._blocks]
        self.vector = self.parameters[0].new_empty(sum(shape.numel() for shape in self._shapes))
        self._adopt()

    def _adopt(self) -> None:
        for block, matrix in zip(self._blocks, self.matrices(self.vector), strict=True):
            matrix.copy_(_joined([parameter.data for parameter in block]))
            views = [matrix] if len(block) == 1 else [matrix[:, :-1], matrix[:, -1]]
            for parameter, view in zip(block, views, strict=True):
                parameter.data = view.view_as(parameter)
        self._addresses = [parameter.data_ptr() for parameter in self.parameters]

    def reclaim(self) -> None:
        """Take back parameters that have moved, such as those that another optimiser shares."""
        if [parameter.data_ptr() for parameter in self.parameters] != self._addresses:
            self._adopt()

    def matrices(self, vector: Tensor) -> list[Tensor]:
        """Views of a vector like `self.vector`, one for each block."""
        pieces = vector.split([shape.numel() for shape in self._shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]

    def gather(self, tensors: Sequence[Tensor], matrices: Sequence[Tensor]) -> None:
        """Copy a tensor for each parameter, such as its gradient, into the blocks' `matrices`."""
        each = iter(tensors)
        for block, matrix in zip(self._blocks, matrices, strict=True):
            _joined([next(each) for _ in block], out=matrix)


def _blocks(trained: list[nn.Module | Tensor]) -> list[list[Tensor]]:
    given = [p for it in trained for p in (it.parameters() if isinstance(it, nn.Module) else [it])]
    free = {id(parameter): parameter for parameter in given if parameter.requires_grad}
    layers = {each for it in trained if isinstance(it, nn.Module) for each in weighted_layers(it)}
    uses = Counter(id(tensor) for layer in layers for tensor in layer.parameters())
    bias_of = {
        id(layer.weight): layer.bias
        for layer in layers
        if all(id(it) in free and uses[id(it)] == 1 for it in (layer.weight, layer.bias))
    }
    joined = {id(bias) for bias in bias_of.values()}
    return [
        [parameter, bias_of[key]] if key in bias_of else [parameter]
        for key, parameter in free.items()
        if key not in joined
    ]


def _joined(block: Sequence[Tensor], out: Tensor | None = None) -> Tensor:
    rows = len(block[0]) if block[0].ndim else 1
    return torch.cat([tensor.reshape(rows, -1) for tensor in block], dim=1, out=out)
