"""How an observation of any supported space becomes one array."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from robotrl.core.errors import RobotrlError

_SMALLEST_IMAGE = 12  # pixels each way; convolutions do not fit a smaller grid


@dataclass(frozen=True)
class Part:
    """One leaf of the observation space."""

    path: tuple[str | int, ...]  # the Dict keys and Tuple positions that lead to it
    shape: tuple[int, ...]
    choices: int = 0  # for a Discrete leaf, which becomes one-hot
    first: int = 0

    @property
    def size(self) -> int:
        return self.choices or math.prod(self.shape)

    def pick(self, observation: Any) -> np.ndarray:
        for key in self.path:
            if isinstance(key, str) and not (
                isinstance(observation, Mapping) and key in observation
            ):
                raise RobotrlError(f"The observation lacks the key {key!r}.")
            observation = observation[key]
        return np.asarray(observation)


@dataclass(frozen=True)
class ObservationLayout:
    """The order of an observation's parts. It is stored with a policy, so key order is moot."""

    parts: tuple[Part, ...]
    image: bool = False  # bytes with the channels first or last, or a stack of such frames

    @classmethod
    def of(cls, space: spaces.Space) -> Self:
        shape = space.shape if isinstance(space, spaces.Box) and space.dtype == np.uint8 else ()
        image = len(shape) in (3, 4) and sorted(shape[-3:])[1] >= _SMALLEST_IMAGE
        return cls(tuple(_leaves(space, ())), image)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one flattened observation. An image keeps its own.

        A stack of frames becomes one image, with all their channels first.
        """
        if not self.image:
            return (sum(part.size for part in self.parts),)
        if len(shape := self.parts[0].shape) == 3:
            return shape
        frames, channels, height, width = (shape[axis] for axis in self._stack_axes)
        return frames * channels, height, width

    @property
    def _stack_axes(self) -> tuple[int, ...]:
        """Where a stack has its frames, channels, height and width."""
        shape = self.parts[0].shape
        return (0, 3, 1, 2) if shape[3] < shape[1] else (0, 1, 2, 3)

    def is_batch(self, observation: Any) -> bool:
        first = self.parts[0]
        return first.pick(observation).ndim > len(first.shape)

    def flatten(self, observation: Any) -> np.ndarray:
        """One observation, or a batch of them, as a new array of shape `(rows, *self.shape)`."""
        columns = []
        for part in self.parts:
            values = part.pick(observation)
            if part.shape not in (values.shape, values.shape[1:]):
                raise RobotrlError(
                    f"Expected an observation of shape {part.shape}, or a batch of them, "
                    f"but got shape {values.shape}."
                )
            if part.choices:
                values = values[..., None] == part.first + np.arange(part.choices)
            columns.append(values.reshape(-1, part.size))
        if self.image:
            images = columns[0].reshape(-1, *self.parts[0].shape)
            if images.ndim == 5:
                images = images.transpose(0, *(1 + axis for axis in self._stack_axes))
            return images.astype(np.uint8, order="C").reshape(-1, *self.shape)
        return np.concatenate(columns, axis=1, dtype=np.result_type(np.float32, *columns))


def _leaves(space: spaces.Space, path: tuple[str | int, ...]) -> list[Part]:
    if isinstance(space, spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete):
        return [Part(path, space.shape)]
    if isinstance(space, spaces.Discrete):
        return [Part(path, (), int(space.n), int(space.start))]
    if isinstance(space, spaces.Dict):
        return [part for key in sorted(space) for part in _leaves(space[key], (*path, key))]
    if isinstance(space, spaces.Tuple):
        return [part for at, inner in enumerate(space) for part in _leaves(inner, (*path, at))]
    raise RobotrlError(
        f"Unsupported observation space {space}. Use Box or Discrete, or a Dict or Tuple of them."
    )
