"""A foreign env, one that is not a `robotrl.Task`, made to keep Gymnasium's interface strictly."""

import inspect
import numbers
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from robotrl.core.errors import RobotrlError, is_installed
from robotrl.core.global_random import GlobalRandom
from robotrl.core.seeds import call_with_seed
from robotrl.experience.episodes import Info

AnyEnv = gymnasium.Env | VectorEnv
_USUAL_FPS = 30
_SEQUENCES = tuple, list
_PLAIN_NUMBERS = float, int, bool, np.floating, np.integer, np.bool_


class ForeignEnv(gymnasium.Wrapper, RecordConstructorArgs):
    """Any seed repeats its episode, no array is shared, and `info` holds only floats and
    `critic_obs`. A slip that has one meaning is mended, and any other is named.
    """

    def __init__(self, env: gymnasium.Env, name: str, changes: tuple[str, ...] = ()) -> None:
        RecordConstructorArgs.__init__(self, name=name, changes=changes)
        super().__init__(env)
        self.name = name
        self.changes = changes  # sentences on what robotrl took off the env
        for space in "observation_space", "action_space":
            if not isinstance(getattr(env, space, None), spaces.Space):
                raise RobotrlError(f"{name} needs an {space} from gymnasium.spaces.")
        self._space = env.observation_space
        self._random = GlobalRandom(int(np.random.SeedSequence().generate_state(1)[0]))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        keywords = {"options": options} if options else {}
        try:
            if seed is None:
                result = self._random.call(self.env.reset, **keywords)
            else:
                self._random = GlobalRandom(seed)
                result = self._random.call(
                    call_with_seed, lambda seed: self._reset_from(seed, keywords), int(seed)
                )
        except Exception as error:
            self._explain(error, "reset")
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and _is_info(result[1])):
            raise RobotrlError(f"{self.name}.reset() must return (observation, info).")
        return self._copied(result[0], self._space, "reset"), _tidied(result[1])

    def _reset_from(self, seed: int, keywords: Info) -> object:
        """Older envs take their seed in `seed()`, or never pass it on to `np_random`."""
        core = self.unwrapped
        gymnasium.Env.reset(core, seed=seed)
        if callable(legacy := getattr(type(core), "seed", None)):
            legacy(core, seed)
        if core is self.env and not takes_keyword(core.reset, "seed"):
            return core.reset(**keywords)
        return self.env.reset(seed=seed, **keywords)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if isinstance(action, np.ndarray):
            action = action.copy()  # some envs clip or scale it in place
        try:
            result = self._random.step(self.env.step, action)
        except Exception as error:
            self._explain(error, "step")
            raise
        if not (isinstance(result, _SEQUENCES) and len(result) == 5 and _is_info(result[4])):
            found = f"{len(result)} values" if isinstance(result, tuple) else repr(result)
            raise RobotrlError(
                f"{self.name}.step() must return (observation, reward, terminated, truncated, "
                f"info), with a dict as info. It gave {found}."
            )
        obs, reward, terminated, truncated, info = result
        if not (isinstance(reward, _PLAIN_NUMBERS) and type(terminated) is type(truncated) is bool):
            reward = self._one_number(reward, "reward")
            terminated = bool(self._one_number(terminated, "terminated"))
            truncated = bool(self._one_number(truncated, "truncated"))
        obs = self._copied(obs, self._space, "step")
        return obs, float(reward), terminated, truncated, _tidied(info) if info else {}

    def _explain(self, error: Exception, method: str) -> None:
        """Raise a clearer error, unless this one's place in the user's code says more."""
        files = (Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__))
        if not isinstance(error, RobotrlError) and all(map(is_installed, files)):
            raise RobotrlError(
                f"{self.name}.{method}() failed with {type(error).__name__}: {error}. Gymnasium "
                "calls reset(seed=, options=) for 2 values, and step(action) for 5."
            ) from error

    def _one_number(self, value: Any, what: str) -> float:
        if (number := _number(value)) is None:
            found = f"an array of shape {value.shape}" if hasattr(value, "shape") else repr(value)
            raise RobotrlError(f"{self.name}.step() gave {found} as {what}. It must be one value.")
        return number

    def _copied(self, value: Any, space: spaces.Space, method: str) -> Any:
        """The observation, in new arrays of the space's shapes and types."""
        try:
            shape = space.shape
            if shape is None and isinstance(space, spaces.Dict):  # isinstance is the slower
                return {key: self._copied(value[key], space[key], method) for key in space}
            if shape is None and isinstance(space, spaces.Tuple):
                return tuple(self._copied(*pair, method) for pair in zip(value, space, strict=True))
            array = np.array(value, space.dtype)
            if array.shape == shape:
                return array
            if array.squeeze().shape == tuple(n for n in space.shape or () if n != 1):
                return array.reshape(space.shape or ())
            found = f"shape {array.shape}"
        except RobotrlError:
            raise
        except (LookupError, TypeError, ValueError):
            found = f"the keys {list(value)}" if isinstance(value, Mapping) else f"{type(value)}"
        raise RobotrlError(
            f"{self.name}.{method}() gave an observation with {found}, which does not fit {space}."
        )


def _is_info(value: object) -> bool:
    return value is None or isinstance(value, (dict, Mapping))  # a dict is quicker to tell


def _number(value: Any) -> float | None:
    """A number, or the only one in an array, a tensor or a list."""
    if isinstance(value, _PLAIN_NUMBERS):
        return float(value)
    if isinstance(value, _SEQUENCES):
        return _number(value[0]) if len(value) == 1 else None
    if hasattr(value, "shape") and all(side == 1 for side in value.shape):
        value = value.item()
    return float(value) if isinstance(value, numbers.Real) else None


def _tidied(info: Mapping[Any, Any] | None, prefix: str = "") -> Info:
    """`{"reward_parts": {"alive": 1}, "note": "text"}` becomes `{"reward_parts_alive": 1.0}`."""
    tidy: Info = {}
    for key, value in (info or {}).items():
        if key == "critic_obs" and not prefix:
            tidy[key] = np.array(value, np.float32).ravel()
        elif (number := _number(value)) is not None:
            tidy[f"{prefix}{key}"] = number
        elif isinstance(value, Mapping):
            tidy |= _tidied(value, f"{prefix}{key}_")
    return tidy


def takes_keyword(function: Callable[..., object], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def layers(env: AnyEnv) -> Iterator[Any]:
    """The env's wrappers from the outside in, and then the env that they wrap."""
    while isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield env
        env = env.env
    yield env


def step_seconds(env: AnyEnv) -> float:
    """How long a step lasts. `dt` comes first: some envs give a `render_fps` that is no rate."""
    dt, repeats = _pace(env)
    return repeats * (dt or 1 / (env.metadata.get("render_fps") or _USUAL_FPS))


def stated_step_seconds(env: AnyEnv) -> float | None:
    """The same, for an env that has a `dt`."""
    dt, repeats = _pace(env)
    return dt and repeats * dt


def _pace(env: AnyEnv) -> tuple[float | None, int]:
    """The env's `dt`, and how often the wrappers around it repeat an action."""
    repeats = 1
    for layer in layers(env):
        if copies := getattr(layer, "envs", None):
            return _pace(copies[0])
        if isinstance(dt := getattr(layer, "dt", None), numbers.Real) and float(dt) > 0:
            return float(dt), repeats
        if isinstance(layer, wrappers.MaxAndSkipObservation):
            repeats *= layer._skip
        elif type(layer).__name__ == "RepeatAction":
            repeats *= layer.num_repeats
    return None, repeats
