"""Whatever users bring to be judged or filmed, as one kind of function."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from gymnasium.vector.utils import iterate

from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.policy.actions import ActionLayout
from robotrl.policy.policy import Policy

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm


class Predicting(Protocol):
    """An SB3 model. To name its class would import SB3."""

    def predict(self, observation: Any) -> object: ...


PolicyLike = Policy | Predicting | Callable[..., object]
Controller = Callable[[EnvStream], np.ndarray]
"""Gives every env of a stream its next action."""


def controller_for(
    policy: PolicyLike, stream: EnvStream, random: np.random.Generator | None
) -> Controller:
    """`policy` is a `Policy`, a live SB3 model, or a function from one observation to an action.

    With `random`, actions are sampled. Otherwise they are the most likely ones.
    """
    if isinstance(policy, Policy):
        check_fit(policy, stream)
        return lambda stream: policy.act(stream.obs, random)
    if hasattr(policy, "get_vec_normalize_env"):
        from robotrl.baselines.playing import ModelController  # only now is SB3 imported

        return ModelController(cast("BaseAlgorithm", policy), stream, random)
    if not callable(policy):
        raise RobotrlError(
            "A policy is a robotrl.Policy, an SB3 model or a function of an observation, and not "
            f"a {type(policy).__name__}."
        )
    space = stream.env.observation_space
    return lambda stream: np.array([policy(obs) for obs in iterate(space, stream.raw_obs)])


def check_fit(policy: Policy, stream: EnvStream) -> None:
    ours, theirs = policy.spec.actions, ActionLayout.of(stream.env.single_action_space)
    if policy.spec.observations != stream.layout:
        raise RobotrlError(
            f"The policy takes observations of shape {policy.spec.observations.shape}, in another "
            f"layout than the task's {stream.env.single_observation_space}."
        )
    if (ours.shape, ours.low, ours.high) != (theirs.shape, theirs.low, theirs.high):
        raise RobotrlError(
            f"The policy gives actions of shape {ours.shape} from {ours.low} to {ours.high}, but "
            f"the task takes {stream.env.single_action_space}."
        )
