"""Plays an SB3 model by its own `predict`, on observations prepared as its training env did."""

import inspect
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from robotrl.baselines.normalization import vec_normalize_of
from robotrl.baselines.randomness import lent_generators
from robotrl.baselines.spaces import flat_space, parts_of
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream

Observations = np.ndarray | dict[str, np.ndarray]


class ModelController:
    """Acts for one batch of episodes, from their first step. It leaves the model unchanged."""

    def __init__(
        self, model: BaseAlgorithm, stream: EnvStream, random: np.random.Generator | None
    ) -> None:
        _check_actions(model, stream.env.single_action_space)
        self._model, self._random = model, random
        self._space, self._frames, self._order = _what_it_saw(model, stream)
        self._is_raw = self._space is stream.env.single_observation_space
        self._stack: StackedObservations[Any] | None = None
        self._memory: tuple[np.ndarray, ...] | None = None  # a recurrent policy's
        self._steps = itertools.count()

        normalize = vec_normalize_of(model)
        self._normalize = normalize if normalize and normalize.norm_obs else None
        self._normalizes_frames = True  # and not the stack of them
        if self._normalize:
            known = self._normalize.observation_space
            self._normalizes_frames = _shapes(known) == _shapes(self._space)
            if not (self._normalizes_frames or _shapes(known) == _shapes(model.observation_space)):
                raise RobotrlError(
                    f"The VecNormalize is for observations of shape {_describe(known)}, and the "
                    f"model takes {_describe(model.observation_space)}. It is another model's."
                )

    def __call__(self, stream: EnvStream) -> np.ndarray:
        obs = stream.raw_obs if self._is_raw else stream.obs
        if self._normalize and self._normalizes_frames:
            obs = self._normalize.normalize_obs(obs)
        if self._frames > 1:
            obs = self._stacked(obs, stream.num_envs)
        if self._normalize and not self._normalizes_frames:
            obs = self._normalize.normalize_obs(obs)
        if self._random is None:
            action, self._memory = self._model.predict(obs, self._memory, deterministic=True)
            return action
        with lent_generators(self._random, self._model.device.type):
            self._model.action_space.seed(int(self._random.integers(2**32)))  # for ε-greedy
            step, every = next(self._steps), self._model.sde_sample_freq
            if self._model.use_sde and (step == 0 or (every > 0 and step % every == 0)):
                self._model.policy.reset_noise(stream.num_envs)  # type: ignore[operator]
            action, self._memory = self._model.predict(obs, self._memory, deterministic=False)
        return action

    def _stacked(self, obs: Observations, rows: int) -> Observations:
        if self._stack is None:
            space = self._space
            if self._normalize and self._normalizes_frames:
                space = self._normalize.observation_space  # of floats, even for an image
            self._stack = StackedObservations(rows, self._frames, space, self._order)  # type: ignore[arg-type]
        return self._stack.update(obs, np.zeros(rows, bool), [{} for _ in range(rows)])[0]


def _what_it_saw(model: BaseAlgorithm, stream: EnvStream) -> tuple[spaces.Space, int, str | None]:
    """The task's space or its flat form, and how many frames of it were stacked, on which end."""
    own, taken = stream.env.single_observation_space, model.observation_space
    flat = flat_space(stream)
    if type(own) is type(taken) and _fits(own, taken):
        return own, 1, None
    if isinstance(taken, spaces.Box) and _fits(flat, taken):
        return flat, 1, None
    for space, order in itertools.product((own, flat), (None, "last", "first")):
        if all(isinstance(part, spaces.Box) for part in parts_of(space) + parts_of(taken)):
            frames = _size(taken) // _size(space)
            stack = frames > 1 and StackedObservations(1, frames, space, order)
            if stack and _fits(stack.stacked_observation_space, taken, with_bounds=True):
                return space, frames, order
    raise RobotrlError(
        f"The SB3 model takes observations of shape {_describe(taken)}, and the task gives "
        f"{_describe(own)}. Give the task that it learned, with the same wrappers."
    )


def _fits(given: spaces.Space, taken: spaces.Space, with_bounds: bool = False) -> bool:
    """Whether SB3's `predict` takes these. It moves an image's channels first by itself."""
    if _shapes(given).keys() != _shapes(taken).keys():
        return False
    for ours, theirs in zip(parts_of(given), parts_of(taken), strict=True):
        shape = ours.shape or ()
        if not isinstance(ours, spaces.Box) or not isinstance(theirs, spaces.Box):
            fits = ours == theirs
        elif is_image_space(ours):
            fits = theirs.shape == shape or (
                is_image_space(theirs) and theirs.shape == (shape[2], *shape[:2])
            )
        else:
            fits = theirs.shape == shape and (not with_bounds or _same_bounds(ours, theirs))
        if not fits:
            return False
    return True


def _check_actions(model: BaseAlgorithm, ours: spaces.Space) -> None:
    if "action_masks" in inspect.signature(model.predict).parameters:
        raise RobotrlError(f"{type(model).__name__} needs action masks, which robotrl lacks.")
    theirs = model.action_space
    if isinstance(ours, spaces.Box) and isinstance(theirs, spaces.Box):
        fits = ours.shape == theirs.shape and _same_bounds(ours, theirs)
    else:
        fits = ours == theirs
    if not fits:
        raise RobotrlError(f"The SB3 model's actions are {theirs}, but the task takes {ours}.")


def _same_bounds(first: spaces.Box, second: spaces.Box) -> bool:
    return np.allclose(first.low, second.low) and np.allclose(first.high, second.high)


def _shapes(space: spaces.Space) -> dict[str, tuple[int, ...] | None]:
    named = space if isinstance(space, Mapping) else {"": space}
    return {key: part.shape for key, part in named.items()}


def _size(space: spaces.Space) -> int:
    return sum(math.prod(part.shape or ()) for part in parts_of(space))


def _describe(space: spaces.Space) -> str:
    if isinstance(space, spaces.Dict):
        return str(_shapes(space))
    return str(space.shape if isinstance(space, spaces.Box) else space)
