"""What a vector env can do beyond Gymnasium's interface. A wrapper hides all of it."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from robotrl.core.state import State


@runtime_checkable
class Restorable(Protocol):
    """Its state can go into a checkpoint, so a resumed run goes on in mid-episode."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


@runtime_checkable
class Resting(Protocol):
    """It can play one episode in each row, and spend no time on a row that has finished."""

    def rest_when_finished(self) -> None:
        """Until the next reset. A resting row's outputs mean nothing."""


@runtime_checkable
class FrameStacking(Protocol):
    """Its observation stacks this many frames, the newest last."""

    frame_stack: int


@runtime_checkable
class Scheduled(Protocol):
    """It has a curriculum. Only training calls this, so any other use gets the full task."""

    def set_progress(self, progress: float) -> None:
        """The share of the budget that is used, from 0 to 1."""


@runtime_checkable
class Rehearsing(Protocol):
    """It can play an episode again, with the same start and the same luck."""

    def rehearse(self, rows: np.ndarray) -> None:
        """From now on, the rows in this mask replay episodes that lately failed in the others."""


class Reflection(NamedTuple):
    """The mirror image of a vector x is `x[..., source] * sign`."""

    source: np.ndarray
    sign: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values[..., self.source] * self.sign


class Mirror(NamedTuple):
    """Swaps left and right. The mirrored action is as good in the mirrored state."""

    obs: Reflection
    action: Reflection  # on the scale of [-1, 1]
    critic_obs: Reflection | None


@runtime_checkable
class Mirrored(Protocol):
    """It may have a left-right symmetry."""

    mirror: Mirror | None
