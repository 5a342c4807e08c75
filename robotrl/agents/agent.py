"""What the training driver needs from an algorithm."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import BeforeValidator, Field, field_validator

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_BUFFER_BYTES, MAX_ENVS, MAX_LAYER_WIDTH
from robotrl.core.seeds import Purpose, derive_seed
from robotrl.core.settings import Settings, as_sequence
from robotrl.core.state import State, pack, prefixed, section, unpack
from robotrl.experience.stream import EnvStream
from robotrl.policy.networks import Activation
from robotrl.policy.policy import Brain

Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_LAYER_WIDTH)], ...],
    BeforeValidator(as_sequence),
    Field(min_length=1, max_length=16),
]
EnvCount = Annotated[int, Field(ge=1, le=MAX_ENVS)]
BatchSize = Annotated[int, Field(ge=1, le=65_536)]
Share = Annotated[float, Field(ge=0, le=1)]


class AgentSettings(Settings):
    num_envs: EnvCount = 64
    gamma: Share = 0.99
    hidden: Widths = (64, 64)
    activation: Activation = "relu"
    device: str = "cpu"

    @field_validator("device")
    @classmethod
    def _is_device(cls, name: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
            raise ValueError("it must be 'cpu', 'cuda' or 'cuda:N'")
        return name


class Agent(ABC):
    """An algorithm at work on one stream of experience."""

    Settings: ClassVar[type[AgentSettings]]
    default_steps: ClassVar[int]
    weight_parts: ClassVar[tuple[str, ...]] = ("brain",)  # what `start_from` takes over
    brain: Brain
    has_spare_core = False  # the driver says so. Using it must not change any result.

    @classmethod
    def configure(cls, tuned: Mapping[str, Any], given: Mapping[str, Any], owner: str) -> Any:
        """The settings: the user's, over those tuned for the task, over the algorithm's own."""
        return cls.Settings.parse({**tuned, **given}, owner)

    def __init__(self, stream: EnvStream, settings: Any, seed: int) -> None:
        if settings.device != "cpu" and not torch.cuda.is_available():
            raise RobotrlError(f"device={settings.device!r} needs a GPU, and torch finds none.")
        self.stream, self.settings = stream, settings
        self.random = np.random.default_rng(derive_seed(seed, Purpose.AGENT))

    @abstractmethod
    def iterate(self, progress: float) -> dict[str, float]:
        """Gather a little experience and learn from it. `progress` runs from 0 to 1."""

    def parts(self) -> dict[str, Any]:
        """Whatever has `state()` and `restore()`, and belongs in a checkpoint."""
        return {"brain": self.brain}

    def state(self, final: bool = False) -> State:
        """All that training depends on. The `final` one leaves out the bulky replay memory."""
        state = {"random": pack(self.random.bit_generator.state)}
        for name, part in self.parts().items():
            if not (final and name == "replay"):
                state |= prefixed(name, part.state())
        return state

    def restore(self, state: State, episodes_go_on: bool) -> None:
        """Load a checkpoint, after the stream has loaded its part."""
        self.random.bit_generator.state = unpack(state["random"])
        for name, part in self.parts().items():
            if stored := section(name, state):
                part.restore(stored)
        if not (episodes_go_on and section("replay", state)):
            self.episodes_were_cut()

    def start_from(self, state: State) -> None:
        """Begin with the weights in another run's checkpoint."""
        for name in self.weight_parts:
            part, stored = self.parts()[name], section(name, state)
            if _shapes(stored) != _shapes(part.state()):
                raise RobotrlError(
                    "The run to start from has other networks. It needs the same algorithm, "
                    "network settings, observations and actions."
                )
            part.restore(stored)

    def episodes_were_cut(self) -> None:  # noqa: B027
        """Called on resuming, when the next step does not follow the last that the agent stored."""


def _shapes(state: State) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in state.items()}


def bytes_per_step(stream: EnvStream, frames: int = 1) -> int:
    return stream.obs[0].nbytes // frames + 32


def check_buffer(steps: int, stream: EnvStream, setting: str, frames: int = 1) -> None:
    """Refuse a store of this many steps, if it would pass the limit."""
    size = steps * bytes_per_step(stream, frames)
    if size > MAX_BUFFER_BYTES:
        raise RobotrlError(
            f"Storing {steps:,} steps takes {size / 2**30:,.0f} GiB, and the limit is "
            f"{MAX_BUFFER_BYTES // 2**30} GiB. Lower {setting}."
        )
