"""The quick audit of a foreign env: its actions, its interface, and whether a seed repeats."""

import time
from contextlib import closing
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from robotrl.audit.attributes import Held, attributes, changed, is_users, listed
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.sources.foreign import layers
from robotrl.sources.source import TaskSource

_FEWEST_STEPS, _MOST_STEPS, _SECONDS = 20, 1100, 0.15  # of one play


def audit_foreign(source: TaskSource) -> list[str]:
    """Raises a problem, and returns warnings."""
    with closing(source.vector_env(1)) as env, closing(source.vector_env(1)) as fresh:
        single = getattr(env.unwrapped, "envs", [env])[0]
        own_layers = [layer for layer in layers(single) if is_users(type(layer))]
        _require_actions(source.name, env.single_action_space, single.unwrapped)
        warnings = list(getattr(single, "changes", ()))
        used = EnvStream(env)
        first, before = _play(used, own_layers, steps=None if own_layers else _FEWEST_STEPS)
        second, after = _play(used, own_layers, len(first))
        if _close(first, second):
            return warnings
        # Where new envs agree, chance is not the cause.
        new_envs_agree = _close(first, _play(EnvStream(fresh), [], len(first))[0])
    if new_envs_agree and (suspects := changed(before, after)):
        raise RobotrlError(
            f"One seed gave two different episodes, as {source.name} keeps state across resets, "
            f"in {listed(suspects)}. Set it in reset(), draw from self.np_random, and give a "
            "curriculum a set_progress(share) method."
        )
    return [
        *warnings,
        f"One seed gave two different episodes of {source.name}, so its scores will not repeat, "
        "and it may not be filmed. Draw from self.np_random, and set all state in reset().",
    ]


def _require_actions(name: str, space: spaces.Space, core: Any) -> None:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return
    if not (isinstance(space, spaces.Box) and space.dtype.kind == "f" and space.is_bounded()):
        from robotrl.policy.actions import ActionLayout  # this imports torch

        ActionLayout.of(space)  # refuses in the words that any agent would
        return
    fixed = (space.low == space.high).ravel()
    limited = np.array(getattr(getattr(core, "model", None), "actuator_ctrllimited", ()))
    if limited.shape == fixed.shape and (lacking := np.flatnonzero(fixed & (limited == 0))).size:
        motors = ", ".join(core.model.actuator(at).name or f"number {at}" for at in lacking)
        raise RobotrlError(
            f"{name} cannot move the actuator {motors}: with no control range, its actions go "
            'from 0 to 0. Add ctrlrange="LOW HIGH".'
        )
    if fixed.all():
        raise RobotrlError(
            f"{name}'s actions, {space}, leave nothing to choose. Give them a range."
        )


def _play(
    stream: EnvStream, watched: list[Any], steps: int | None
) -> tuple[list[np.ndarray], dict[str, Held]]:
    """Each step's numbers, and the attributes at the start. With no `steps`, play a moment."""
    env: VectorEnv = stream.env
    env.action_space.seed(0)
    stream.reset(seed=2**61)  # as large as training's seeds
    held: dict[str, Held] = {}
    for layer in watched:
        held |= attributes(layer, type(layer).__name__)
    outputs: list[np.ndarray] = []
    deadline = time.process_time() + _SECONDS
    while len(outputs) < (steps or _MOST_STEPS):
        step = stream.step(env.action_space.sample())
        seen = step.next_obs[0].sum(axis=(0, 1)) if stream.layout.image else step.next_obs[0]
        outputs.append(np.concatenate([seen, step.reward[:1], step.done[:1], step.failed[:1]]))
        if not steps and len(outputs) >= _FEWEST_STEPS and time.process_time() > deadline:
            break
    return outputs, {name: each for name, each in held.items() if "np_random" not in name}


def _close(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    return np.allclose(first, second, rtol=1e-5, atol=1e-6)
