"""What a network's output means. Each class holds a batch, one state to a row."""

import math
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

# σ stays between 0.0025 and 7.4, so no log-probability is infinite.
_LOG_VARIANCE_RANGE = (-12.0, 4.0)
# The network's second output moves log σ² only this much, so σ shrinks more slowly than μ learns.
VARIANCE_GAIN = 0.2


class Stochastic(Protocol):
    """What a policy gradient needs of a distribution."""

    def mode(self) -> Tensor: ...

    def sample(self, random: np.random.Generator) -> Tensor: ...

    def log_prob(self, action: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...

    def divergence_to(self, other: Self) -> Tensor: ...


class Gaussian(NamedTuple):
    """N(μ, σ²) for each action dimension. Both fields are `(rows, dimensions)`."""

    mean: Tensor
    log_variance: Tensor

    @classmethod
    def from_output(cls, output: Tensor, shift: Tensor | float = 0) -> "Gaussian":
        mean, log_variance = output.chunk(2, dim=-1)
        return cls(mean, (VARIANCE_GAIN * log_variance + shift).clamp(*_LOG_VARIANCE_RANGE))

    @property
    def variance(self) -> Tensor:
        return self.log_variance.exp()

    def mode(self) -> Tensor:
        return self.mean

    def sample(self, random: np.random.Generator) -> Tensor:
        return self.at(random.standard_normal(self.mean.shape, np.float32))

    def at(self, noise: np.ndarray) -> Tensor:
        """μ + σ·noise"""
        return torch.addcmul(self.mean, self.variance.sqrt(), torch.from_numpy(noise).to(self.mean))

    def squashed_sample(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """tanh of a sample, and the log of its density. Gradients flow through both."""
        sample = self.sample(random)
        # log(1 - tanh²), in a form that stays finite
        log_slope = 2 * (math.log(2) - sample - torch.nn.functional.softplus(-2 * sample))
        return sample.tanh(), self.log_prob(sample) - log_slope.sum(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        """log P(a|s) = -½ Σ [(a - μ)² / σ² + log σ² + log 2π]"""
        squared = (action - self.mean).square() / self.variance
        return -0.5 * (
            (squared + self.log_variance).sum(-1) + action.shape[-1] * math.log(math.tau)
        )

    def entropy(self) -> Tensor:
        return 0.5 * (self.log_variance + math.log(math.tau * math.e)).sum(-1)

    def divergence_to(self, other: "Gaussian") -> Tensor:
        """KL(self ‖ other)"""
        spread = (self.variance + (self.mean - other.mean).square()) / other.variance
        return 0.5 * (spread - 1 + other.log_variance - self.log_variance).sum(-1)


class Categorical(NamedTuple):
    """One independent choice for each head. `logits` is `(rows, heads, choices)`."""

    logits: Tensor

    def mode(self) -> Tensor:
        return self.logits.argmax(-1)

    def sample(self, random: np.random.Generator) -> Tensor:
        # The largest of the logits plus Gumbel noise is a draw from their softmax.
        noise = torch.from_numpy(random.gumbel(size=self.logits.shape).astype(np.float32))
        return (self.logits + noise.to(self.logits.device)).argmax(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        return self.logits.log_softmax(-1).gather(-1, action[..., None]).sum((-2, -1))

    def entropy(self) -> Tensor:
        log_probs = self.logits.log_softmax(-1)
        return -(log_probs.exp() * log_probs).sum((-2, -1))

    def divergence_to(self, other: "Categorical") -> Tensor:
        ours, theirs = self.logits.log_softmax(-1), other.logits.log_softmax(-1)
        return (ours.exp() * (ours - theirs)).sum((-2, -1))


class QValues(NamedTuple):
    """`values` is `(rows, heads, choices)`. Q(s, a) is the mean of what `a` picks in each head.

    So the best action is each head's best, and the cost is linear in the number of heads.
    """

    values: Tensor

    def mode(self) -> Tensor:
        return self.values.argmax(-1)

    def sample(self, random: np.random.Generator) -> Tensor:
        return self.mode()

    def of(self, action: Tensor) -> Tensor:
        return self.values.gather(-1, action[..., None]).mean((-2, -1))

    def max(self) -> Tensor:
        return self.values.amax(-1).mean(-1)


class Deterministic(NamedTuple):
    """A continuous action with no spread."""

    action: Tensor

    def mode(self) -> Tensor:
        return self.action

    def sample(self, random: np.random.Generator) -> Tensor:
        return self.action
