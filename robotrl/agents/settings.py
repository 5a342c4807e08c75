"""The settings that agents share."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
    field_validator,
)
from torch import nn

from robotrl.core.limits import MAX_ENVS, MAX_LAYER_WIDTH
from robotrl.core.settings import Settings, as_sequence
from robotrl.policy.networks import Activation, check_weights

Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_LAYER_WIDTH)], ...],
    BeforeValidator(as_sequence),
    Field(max_length=16),
    AfterValidator(check_weights),
]
EnvCount = Annotated[int, Field(ge=1, le=MAX_ENVS)]
BatchSize = Annotated[int, Field(ge=1, le=65_536)]
Share = Annotated[float, Field(ge=0, le=1)]
OwnModule = Annotated[type[nn.Module], PlainSerializer(lambda module: module.__name__)]
"""A user's torch module. It is made with an input's shape, and gives `(rows, features)`."""
MODULE_SUFFIX = "_module"  # ends the name of every setting that holds one


class AgentSettings(Settings):
    num_envs: EnvCount = 64
    gamma: Share = 0.99
    device: str = "cpu"
    follow_the_task: ClassVar[tuple[str, ...]] = ("gamma",)  # each class names only its own

    @field_validator("device")
    @classmethod
    def _is_device(cls, name: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
            raise ValueError("it must be 'cpu', 'cuda' or 'cuda:N'")
        return name

    @classmethod
    def merged(cls, tuned: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
        """The user's values, over those tuned for the task."""
        return {**tuned, **given}

    def modules(self) -> dict[str, type[nn.Module]]:
        """The user's modules, by the names of their settings."""
        return {name: value for name, value in self if name.endswith(MODULE_SUFFIX) and value}


class NetworkSettings(AgentSettings):
    hidden: Widths = (64, 64)  # with none, the network is linear
    activation: Activation = "relu"
    policy_module: OwnModule | None = None  # in place of the convolutions and hidden layers
    normalize_observations: bool = True


class GradientSettings(NetworkSettings):
    optimizer: Literal["soap", "adam"] = "soap"
    learning_rate: PositiveFloat = 1e-3
    decay: bool = True  # learning rates fall linearly to zero
    max_grad_norm: PositiveFloat | None = 1.0
    momentum: float = Field(0.9, ge=0, lt=1)
    scale_rewards: bool = True  # so that one learning rate suits any size of reward

    def remaining(self, progress: float) -> float:
        """The factor on learning rates."""
        return 1 - progress if self.decay else 1


class ExplorationSettings(AgentSettings):
    noise_hold: float = Field(1, ge=1, le=1000)  # steps for which exploration keeps its course
    search_steps: NonNegativeInt = 100_000  # with a sparse reward, it is 10 or more for this long


class PolicyGradientSettings(GradientSettings):
    critic_module: OwnModule | None = None
    critic_learning_rate: PositiveFloat = 3e-3
    privileged_critic: bool = True  # it sees the env's critic observation, if there is one
    mirror: bool = True  # use the env's left-right symmetry, if it has one
    initial_std: float = Field(0.5, ge=0.01, le=5)  # σ at the start, where actions span [-1, 1]
    entropy_bonus: float = 0.01
    final_entropy_bonus: float = 0.0  # below zero, it brings samples close to the mean
    bound_penalty: NonNegativeFloat = 0.1  # on a μ that is past the actions' limits
    target_kl: PositiveFloat | None = 0.03  # how far a round may move the policy
    follow_the_task: ClassVar[tuple[str, ...]] = "initial_std", "target_kl"

    def entropy_weight(self, progress: float) -> float:
        """It pays for exploring early on, and for deciding later."""
        return self.entropy_bonus + progress * (self.final_entropy_bonus - self.entropy_bonus)


class ClassicSettings(GradientSettings):
    """`classic` turns off every trick that the user does not set."""

    classic: bool = False
    without_tricks: ClassVar[dict[str, object]] = {
        "optimizer": "adam",
        "decay": False,
        "max_grad_norm": None,
        "momentum": 0.9,
        "normalize_observations": False,
        "scale_rewards": False,
    }

    @classmethod
    def merged(cls, tuned: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
        if not cls.is_classic({**tuned, **given}):
            return {**tuned, **given}
        if "classic" in given:
            return {**tuned, **cls.without_tricks, **given}
        return {**cls.without_tricks, **tuned, **given}

    @staticmethod
    def is_classic(values: Mapping[str, object]) -> bool:
        try:
            return TypeAdapter(bool).validate_python(values.get("classic"))
        except ValidationError:  # the settings refuse it by name
            return False
