"""Brings observations of any scale to mean 0 and standard deviation 1."""

import torch
from torch import Tensor, nn

from robotrl.policy.networks import Stateful

CLIP = 10.0


class Normalizer(Stateful):
    """Running statistics, which change only in `update`."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    scale: Tensor
    clip: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(size, dtype=torch.float64))
        self.register_buffer("clip", torch.tensor(CLIP))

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
        # What has only ever varied by rounding is left unscaled. No fixed epsilon suits all units.
        std = self.variance.sqrt()
        self.scale.copy_(torch.where(std > 1e-12 * (1 + self.mean.abs()), 1 / std, 1))

    def root_mean_square(self) -> float:
        """The typical size of a single quantity, or 1 if it has only ever been 0."""
        return float((self.mean**2 + self.variance).sqrt()) or 1

    def forward(self, obs: Tensor) -> Tensor:
        return ((obs - self.mean) * self.scale).float().clamp(-self.clip, self.clip)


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
