"""Brings observations of any scale to mean 0 and standard deviation 1."""

import torch
from torch import Tensor, nn

from robotrl.policy.mirror import Reflect
from robotrl.policy.networks import Stateful

CLIP = 10.0
_ROUNDING = 1e-6  # a few float32 steps, as a share of the value
_FLOAT32_GRID = 2.0**30  # differences of float32 numbers near 1 are whole multiples of 1 / this


class Moments(Stateful):
    """A running mean and variance, which change only in `update`."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))

    def update(self, batch: Tensor, memory: float = 1) -> None:
        """Merge in a batch (Chan's parallel algorithm). What came before counts `memory` times."""
        if not len(batch):
            return
        batch = batch.double()
        mean = batch.mean(0)
        variance = (batch - mean).square().mean(0)
        self.count.mul_(memory).add_(len(batch))
        share, shift = len(batch) / self.count, mean - self.mean
        self.mean += share * shift
        self.variance.copy_((1 - share) * (self.variance + share * shift**2) + share * variance)


class Normalizer(Moments):
    """With `reflect`, each batch counts with its mirror image, so the two operations commute."""

    scale: Tensor
    clip: Tensor

    def __init__(self, size: int, enabled: bool = True, reflect: Reflect | None = None) -> None:
        super().__init__(size)
        self.enabled, self.reflect = enabled, reflect
        self.register_buffer("scale", torch.ones(size, dtype=torch.float64))
        self.register_buffer("clip", torch.tensor(CLIP if enabled else torch.finfo().max))

    def update(self, batch: Tensor, memory: float = 1) -> None:
        if self.enabled and len(batch):
            super().update(_without_residues(batch), memory)
            self.refresh()

    def refresh(self) -> None:
        """Work out the scale from the statistics."""
        if self.reflect:
            image = self.reflect(self.mean)
            both = (self.variance + self.variance[self.reflect.source]) / 2
            self.variance.copy_(both + ((self.mean - image) / 2) ** 2)
            self.mean.copy_((self.mean + image) / 2)
        # What has only ever varied by rounding is not enlarged. No fixed epsilon suits all units.
        std = self.variance.sqrt()
        varies = std > 1e-12 + _ROUNDING * self.mean.abs()
        self.scale.copy_(1 / torch.where(varies, std, std.clamp(min=1)))

    def forward(self, obs: Tensor) -> Tensor:
        return ((obs - self.mean) * self.scale).float().clamp(-self.clip, self.clip)


def _without_residues(batch: Tensor) -> Tensor:
    """Zeroes what is left when float32 numbers cancel. A real signal that small has more digits."""
    tiny = batch.abs().amax(0) < _ROUNDING
    if not tiny.any():
        return batch
    return batch * ~(tiny & ((batch * _FLOAT32_GRID).frac() == 0).all(0))


class ImageNormalizer(nn.Module):
    """Bytes to [0, 1], with the channels first."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self._channels_last = channels_first(shape) != shape

    def update(self, batch: Tensor) -> None:
        """Bytes have a known scale."""

    def forward(self, obs: Tensor) -> Tensor:
        return (obs.permute(0, 3, 1, 2) if self._channels_last else obs) / 255


def channels_first(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that a network sees. An image's channels are on its shorter end."""
    return (shape[2], *shape[:2]) if len(shape) == 3 and shape[2] < shape[0] else shape


def normalizer_for(
    shape: tuple[int, ...], enabled: bool = True, reflect: Reflect | None = None
) -> Normalizer | ImageNormalizer:
    """For flat observations of this shape. Any but a vector is an image."""
    return Normalizer(shape[0], enabled, reflect) if len(shape) == 1 else ImageNormalizer(shape)
