"""A left-right symmetry, as a policy stores it and as torch applies it."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from robotrl.experience.capabilities import Reflection


@dataclass(frozen=True)
class SignedPermutation:
    """The mirror image of a vector x is `x[source] * sign`."""

    source: tuple[int, ...]
    sign: tuple[float, ...]

    @classmethod
    def of(cls, reflection: Reflection) -> Self:
        return cls(tuple(map(int, reflection.source)), tuple(map(float, reflection.sign)))

    def with_spreads(self) -> Self:
        """For means followed by their spreads, which change places too but have no sign."""
        size = len(self.source)
        spreads = tuple(size + index for index in self.source)
        return type(self)(self.source + spreads, self.sign + (1.0,) * size)


@dataclass(frozen=True)
class Symmetry:
    obs: SignedPermutation
    action: SignedPermutation


class Reflect(nn.Module):
    source: Tensor
    sign: Tensor

    def __init__(self, permutation: SignedPermutation) -> None:
        super().__init__()
        self.register_buffer("source", torch.tensor(permutation.source), persistent=False)
        self.register_buffer("sign", torch.tensor(permutation.sign), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x.index_select(-1, self.source) * self.sign
