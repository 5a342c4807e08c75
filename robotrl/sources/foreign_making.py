"""Makes a foreign env from its registered id, its class or a function."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space

from robotrl.core.errors import RobotrlError, explain
from robotrl.core.global_random import GlobalRandom
from robotrl.sim.opengl import drawing_headless
from robotrl.sources.foreign import AnyEnv, ForeignEnv, takes_keyword
from robotrl.sources.wrappers import simplified

Maker = EnvSpec | Callable[..., Any]
_FRAMES = "rgb_array"


def make_foreign(
    name: str, maker: Maker, settings: Mapping[str, Any], render: bool = False
) -> ForeignEnv | VectorEnv:
    asks = render and (isinstance(maker, EnvSpec) or takes_keyword(maker, "render_mode"))
    try:
        env = _made(name, maker, {**settings, "render_mode": _FRAMES} if asks else settings)
    except (RobotrlError, TypeError):
        if not asks:
            raise
        env = _made(name, maker, settings)  # it passes its keywords on to what takes no such one
    if render:
        _draw_dm_control_headless()
    if isinstance(env, VectorEnv):
        env = _ordinary_vector(env, name)
        if not (render and isinstance(env, SyncVectorEnv)):
            return env
        env, *others = env.envs
        for other in others:
            other.close()
    if render and env.render_mode != _FRAMES and _FRAMES in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = _FRAMES  # nearly all envs read it only when they draw
    return env if isinstance(env, ForeignEnv) else _ordinary(env, name)


def _made(name: str, maker: Maker, settings: Mapping[str, Any]) -> AnyEnv:
    # What an env draws while it is made must be the same in training and in each evaluation.
    random = GlobalRandom(0)
    try:
        if isinstance(maker, EnvSpec):  # `ForeignEnv` checks it, and mends what this would refuse
            env = random.call(gymnasium.make, maker, **{"disable_env_checker": True, **settings})
        else:
            env = random.call(maker, **settings)
    except gymnasium.error.Error as error:
        raise RobotrlError(f"Gymnasium cannot make {name}: {error}") from None
    except TypeError as error:
        if refused := [key for key in settings if f"argument '{key}'" in str(error)]:
            raise RobotrlError(f"{name} has no setting {refused[0]!r}.") from None
        if "required positional argument" in str(error) and not explain(error):
            raise RobotrlError(f"{error}. Give it as a task setting.") from None
        raise
    if not isinstance(env, AnyEnv):
        raise RobotrlError(f"{name}() must return a gymnasium.Env, not {type(env).__name__}.")
    return env


def _draw_dm_control_headless() -> None:
    """It picks GLFW when it is imported, even with no display to open a window on."""
    backends = sys.modules.get("dm_control._render")
    if backends is not None and backends.BACKEND == "glfw":
        with drawing_headless():
            importlib.reload(backends)


def _ordinary(env: gymnasium.Env, name: str) -> ForeignEnv:
    env, changes = simplified(env)
    return ForeignEnv(env, name, changes)


def _ordinary_vector(env: VectorEnv, name: str) -> VectorEnv:
    core = env.unwrapped
    if isinstance(core, SyncVectorEnv):
        core.envs = [_ordinary(each, name) for each in core.envs]
        core.single_action_space = core.envs[0].action_space
        core.action_space = batch_space(core.single_action_space, core.num_envs)
    elif isinstance(core, AsyncVectorEnv) and _normalises(core):
        env.close()
        raise RobotrlError(
            f"{name} has NormalizeObservation or NormalizeReward in its worker processes, where a "
            "run cannot keep their statistics. Remove them: robotrl normalises by itself."
        )
    return simplified(env)[0]


def _normalises(env: AsyncVectorEnv) -> bool:
    flag = "update_running_mean"
    return all(env.call("has_wrapper_attr", flag)) and any(env.get_attr(flag))
