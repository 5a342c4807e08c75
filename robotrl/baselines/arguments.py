"""Turns settings into the objects that an SB3 constructor takes."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import noise
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from robotrl.baselines.settings import (
    BaselineSettings,
    EntropySettings,
    NoiseSettings,
    SpreadSettings,
)
from robotrl.baselines.signatures import SCHEDULES, parameters_of, passed_on
from robotrl.baselines.zoo import as_argument, schedule_of
from robotrl.core.errors import RobotrlError, unknown
from robotrl.policy.networks import ACTIVATIONS, convolutions_for, encoder


def constructor_arguments(
    algorithm: type[BaseAlgorithm], settings: BaselineSettings
) -> dict[str, Any]:
    """Those that are settings of the same name."""
    parameters = passed_on(algorithm)
    arguments = {
        name: as_argument(value, name)
        for name in parameters
        if (value := getattr(settings, name)) is not None
    }
    if settings.decay and "learning_rate" not in arguments:
        raise RobotrlError("decay=true needs a learning_rate to fall from.")
    for name in arguments.keys() & SCHEDULES:
        arguments[name] = schedule_of(arguments[name], settings.decay and name == "learning_rate")
    is_learned = arguments.get("ent_coef", "auto") == "auto"
    if is_learned and isinstance(settings, EntropySettings) and settings.initial_ent_coef:
        arguments["ent_coef"] = f"auto_{settings.initial_ent_coef}"
    if "device" in parameters_of(algorithm):
        arguments["device"] = settings.device
    return arguments


def policy_arguments(settings: BaselineSettings) -> dict[str, Any]:
    """`policy_kwargs`, with what our own names for its entries say."""
    ours = {
        "net_arch": None if settings.hidden is None else list(settings.hidden),
        "activation_fn": settings.activation and ACTIVATIONS[settings.activation],
        "log_std_init": settings.log_std_init if isinstance(settings, SpreadSettings) else None,
    }
    ours = {name: value for name, value in ours.items() if value is not None}
    return ours | as_argument(settings.policy_kwargs or {})


def policy_name(algorithm: type[BaseAlgorithm], settings: BaselineSettings, image: bool) -> str:
    name = settings.policy or ("CnnPolicy" if image else "MlpPolicy")
    if name not in algorithm.policy_aliases:
        raise unknown(f"{algorithm.__name__} policy", name, algorithm.policy_aliases)
    # It would join an observation's parts into one vector, and they come so joined.
    return "MlpPolicy" if name == "MultiInputPolicy" else name


def action_noise(settings: NoiseSettings, size: int, envs: int) -> noise.ActionNoise | None:
    if not settings.action_noise_std:
        return None
    is_normal = settings.noise_type == "normal"
    kind = noise.NormalActionNoise if is_normal else noise.OrnsteinUhlenbeckActionNoise
    one = kind(np.zeros(size), np.full(size, settings.action_noise_std))
    return noise.VectorizedActionNoise(one, envs) if envs > 1 else one


class Convolutions(BaseFeaturesExtractor):
    """The convolutions that our agents use. SB3's own need a larger image, and are slower."""

    def __init__(self, space: spaces.Box) -> None:
        layers = encoder(space.shape[0], convolutions_for(space.shape))
        super().__init__(space, layers(torch.zeros(1, *space.shape)).shape[1])
        self.layers = layers

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(images)
