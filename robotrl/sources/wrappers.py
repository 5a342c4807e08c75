"""Takes off a foreign env those of Gymnasium's wrappers whose work robotrl does itself.

A running normaliser would start again from nothing whenever the env is made, so a run would be
scored on other numbers than it trained on. Each agent normalises, and stores its statistics.
"""

from typing import Any, TypeVar

import gymnasium
import numpy as np
from gymnasium import spaces, vector, wrappers
from gymnasium.wrappers import vector as vector_wrappers

from robotrl.core.errors import RobotrlError
from robotrl.sources.foreign import layers

Env = TypeVar("Env", gymnasium.Env, vector.VectorEnv)

_OBSERVATION_NORMALISERS = wrappers.NormalizeObservation, vector_wrappers.NormalizeObservation
_REWARD_NORMALISERS = wrappers.NormalizeReward, vector_wrappers.NormalizeReward
_REWARD_WRAPPERS = gymnasium.RewardWrapper, vector.VectorRewardWrapper, *_REWARD_NORMALISERS
_OBSERVATION_WRAPPERS = gymnasium.ObservationWrapper, vector.VectorObservationWrapper
_REARRANGERS = (
    "DelayObservation",
    "DtypeObservation",
    "FilterObservation",
    "FlattenObservation",
    "ReshapeObservation",
    "TimeAwareObservation",
)


def simplified(env: Env) -> tuple[Env, tuple[str, ...]]:
    """The env in its own units and with its own action bounds, and a sentence for each change."""
    *outer, env = layers(env)
    raw_observations = raw_rewards = False
    for layer in reversed(outer):
        if isinstance(layer, _OBSERVATION_NORMALISERS) and layer.update_running_mean:
            raw_observations = True
        elif isinstance(layer, _REWARD_NORMALISERS) and layer.update_running_mean:
            raw_rewards = True
        elif not (
            (raw_rewards and isinstance(layer, _REWARD_WRAPPERS))
            or (raw_observations and _clips_normalised_observations(layer))
        ):
            layer.env, env = env, layer
            _show_action_bounds(layer)
    changes = {
        "NormalizeObservation is left out, as robotrl normalises observations itself. "
        "The policy takes raw ones.": raw_observations,
        "NormalizeReward is left out, as robotrl scales rewards itself. "
        "Returns are in the env's own units.": raw_rewards,
    }
    return env, tuple(sentence for sentence, applies in changes.items() if applies)


def _show_action_bounds(layer: Any) -> None:
    """ClipAction calls its actions unbounded, though nothing past the bounds has any effect."""
    if isinstance(layer, wrappers.ClipAction | vector_wrappers.ClipAction):
        layer.action_space = layer.env.action_space
    if isinstance(layer, vector_wrappers.ClipAction):
        layer.single_action_space = layer.env.single_action_space


def _clips_normalised_observations(layer: Any) -> bool:
    """A clip would ruin raw observations, and so would any other function of normalised ones."""
    name = type(layer).__name__
    if not isinstance(layer, _OBSERVATION_WRAPPERS) or name in _REARRANGERS:
        return False
    if isinstance(space := layer.env.observation_space, spaces.Box):
        usual = np.linspace(-1, 1, np.prod(space.shape), dtype="f4").reshape(space.shape)
        single = isinstance(layer, gymnasium.ObservationWrapper)
        transform = getattr(layer, "observation" if single else "observations")
        if np.array_equal(transform(usual.copy()), usual):
            return True
    raise RobotrlError(
        f"{name} changes what NormalizeObservation gives, whose statistics a run cannot keep. "
        "Remove NormalizeObservation: robotrl normalises observations itself."
    )
