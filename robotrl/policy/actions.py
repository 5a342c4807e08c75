"""How a network's choice becomes an action in the env's own space."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_GRID_ACTIONS


@dataclass(frozen=True)
class ActionLayout:
    """An action space, and the grid that is laid over it, if any."""

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    levels: tuple[int, ...] = ()  # how many values each dimension can take; none if continuous
    joint: bool = False  # one choice among all combinations, and not one for each dimension
    spacing: float = 1  # even levels, on the scale of [-1, 1], are raised to this power

    @classmethod
    def of(
        cls, space: spaces.Space, bins: int | None = None, joint: bool = False, spacing: float = 1
    ) -> Self:
        """With `bins`, a Box gets a grid. Discrete spaces are taken as they are."""
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            levels = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            low = np.ravel(space.start)
            high, spacing = low + levels - 1, 1
        elif isinstance(space, spaces.Box) and space.dtype.kind == "f" and space.is_bounded():
            low, high = space.low.ravel(), space.high.ravel()
            levels = np.full(low.size if bins else 0, bins or 0)
        else:
            raise RobotrlError(
                f"Unsupported action space {space}. Use a Box of floats with finite bounds, "
                "Discrete or MultiDiscrete."
            )
        lows, highs, counts = (tuple(values.tolist()) for values in (low, high, levels))
        return cls(space.shape or (), str(space.dtype), lows, highs, counts, joint, spacing)

    def __post_init__(self) -> None:
        if self.levels and self.choices > MAX_GRID_ACTIONS:
            fix = "Use fewer bins, or dqn with grid='per-dimension'."
            raise RobotrlError(
                f"The action grid has {self.choices:,} choices, and the limit is "
                f"{MAX_GRID_ACTIONS:,}. {fix}"
            )

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def heads(self) -> int:
        """How many choices make up one action."""
        return 1 if self.joint else self.size

    @property
    def choices(self) -> int:
        """How many options the largest head has."""
        return math.prod(self.levels) if self.joint else max(self.levels)

    def table(self) -> np.ndarray:
        """The values that each option stands for, `(heads, choices, dimensions per head)`."""
        axes = [np.linspace(*axis) for axis in zip(self.low, self.high, self.levels, strict=True)]
        if self.spacing != 1:
            axes = [_crowded(axis, self.spacing) for axis in axes]
        if self.joint:
            return np.array([list(itertools.product(*axes))])
        return np.array([np.pad(axis, (0, self.choices - len(axis)), "edge") for axis in axes])[
            ..., None
        ]

    def padding(self) -> np.ndarray:
        """`(heads, choices)`: True for the options that a head with fewer levels lacks."""
        counts = [self.choices] if self.joint else self.levels
        return np.arange(self.choices) >= np.array(counts)[:, None]

    def features(self) -> np.ndarray:
        """A joint grid's options as a network's inputs: scaled to [-1, 1], or else one-hot."""
        values = self.table()[0]
        if np.dtype(self.dtype).kind == "f":
            span = np.maximum(np.subtract(self.high, self.low), np.finfo(float).tiny)
            return (2 * (values - self.low) / span - 1).astype(np.float32)
        levels = (values - self.low).astype(int).T
        one_hots = [np.eye(count)[level] for count, level in zip(self.levels, levels, strict=True)]
        return np.hstack(one_hots, dtype=np.float32)

    def by_dimension(self, scores: np.ndarray) -> np.ndarray:
        """Scores `(rows, heads, choices)` as the best one at each level of each dimension."""
        if not self.joint:
            return np.where(self.padding(), np.nan, scores)
        grid = scores.reshape(-1, *self.levels)
        best = np.full((len(grid), self.size, max(self.levels)), np.nan, np.float32)
        for axis, count in enumerate(self.levels):
            best[:, axis, :count] = (
                np.moveaxis(grid, axis + 1, 1).reshape(len(grid), count, -1).max(-1)
            )
        return best


def _crowded(axis: np.ndarray, power: float) -> np.ndarray:
    even = np.linspace(-1, 1, len(axis))
    return np.interp(np.sign(even) * np.abs(even) ** power, (-1, 1), axis[[0, -1]])


class ActionMap(nn.Module):
    """Maps -1, 0 and +1 to the low end, middle and high end, or option numbers to their values."""

    low: Tensor
    high: Tensor
    table: Tensor
    first_option: Tensor

    def __init__(self, layout: ActionLayout) -> None:
        super().__init__()
        self.layout = layout
        if layout.levels:
            table = layout.table().astype(layout.dtype)
            self._constant("table", table.reshape(layout.heads * layout.choices, -1))
            self._constant("first_option", np.arange(layout.heads) * layout.choices)
        else:
            self._constant("low", np.array(layout.low, layout.dtype))
            self._constant("high", np.array(layout.high, layout.dtype))

    def _constant(self, name: str, values: np.ndarray) -> None:
        self.register_buffer(name, torch.from_numpy(values), persistent=False)

    def forward(self, choice: Tensor) -> Tensor:
        if self.layout.levels:
            action = self.table[choice + self.first_option]
        else:
            share = (choice.to(self.low.dtype) + 1) / 2
            action = torch.lerp(self.low, self.high, share).clamp(self.low, self.high)
        return action.reshape(-1, *self.layout.shape)
