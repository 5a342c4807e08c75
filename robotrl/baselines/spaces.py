"""The spaces that SB3 is shown in place of a task's own."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from gymnasium import spaces

from robotrl.experience.stream import EnvStream
from robotrl.policy.actions import ActionLayout

_Part = TypeVar("_Part")


def flat_space(stream: EnvStream) -> spaces.Box:
    """The space of `stream.obs`: a vector of floats, or an image."""
    own, layout = stream.env.single_observation_space, stream.layout
    if layout.image:  # with any other bounds, SB3 would not take it for one
        return spaces.Box(0, 255, layout.shape, np.uint8)
    if isinstance(own, spaces.Box) and own.shape == layout.shape and own.dtype.kind == "f":
        return own
    return spaces.Box(-np.inf, np.inf, layout.shape)


def choice_space(actions: ActionLayout) -> spaces.Space:
    """The same [-1, 1], or the same grid, as our agents choose from."""
    if not actions.levels:
        return spaces.Box(-1, 1, (actions.size,))
    if actions.heads == 1:
        return spaces.Discrete(actions.choices)
    return spaces.MultiDiscrete(list(actions.levels))


def parts_of(whole: Mapping[str, _Part] | _Part) -> list[_Part]:
    """The parts of a Dict space or observation, by key. Anything else is its own one part."""
    return [whole[key] for key in sorted(whole)] if isinstance(whole, Mapping) else [whole]


def middle_and_half(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """What maps [-1, 1] onto each of its dimensions."""
    low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
    return (high + low) / 2, np.where(high > low, high - low, 2) / 2
