"""The settings that robotrl itself reads. The arguments of an SB3 class are added to them."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from robotrl.agents.settings import AgentSettings, EnvCount, Share, Widths
from robotrl.baselines.zoo import Table, read_python
from robotrl.core.limits import MAX_LAYER_WIDTH
from robotrl.core.settings import Settings
from robotrl.policy.networks import Activation

_WRAP_IT = "make and wrap the env in a function, and train on that"
_IN_METRICS = "robotrl keeps the statistics, in metrics.csv"
REFUSED = {  # what SB3 or RL Zoo takes and robotrl does not, with what to do
    "verbose": "robotrl shows the progress",
    "stats_window_size": _IN_METRICS,
    "monitor_kwargs": _IN_METRICS,
    "tensorboard_log": "use tensorboard=true",
    "action_noise": "use noise_type and noise_std",
    "env_wrapper": _WRAP_IT,
    "vec_env_wrapper": _WRAP_IT,
    "env_kwargs": _WRAP_IT,
    "frame_stack": _WRAP_IT,
    "callback": "robotrl.train takes a callback of its own",
}
_WIDTHS = TypeAdapter(Widths)


class Normalization(Settings):
    """The arguments of `VecNormalize`."""

    norm_obs: bool = True
    norm_reward: bool = True
    clip_obs: PositiveFloat = 10
    clip_reward: PositiveFloat = 10
    gamma: Share | None = None  # by default, the algorithm's
    epsilon: PositiveFloat = 1e-8


class BaselineSettings(AgentSettings):
    """The defaults here change nothing about SB3, and None leaves a choice to it."""

    num_envs: EnvCount = 1
    stock: bool = False  # start from SB3's own defaults, and not from tuned ones
    normalize: bool | Normalization = False
    decay: bool = False  # the learning rate falls linearly to zero
    rescale_actions: bool = False  # SB3 chooses from [-1, 1], as our agents do
    policy: str | None = None
    policy_kwargs: Table | None = None
    hidden: Widths | None = None
    activation: Activation | None = None

    @classmethod
    def names(cls) -> Collection[str]:
        return [*super().names(), "n_envs", "n_timesteps", *REFUSED]

    @field_validator("normalize", mode="before")
    @classmethod
    def _read_normalization(cls, value: object) -> object:
        if isinstance(value, str):
            value = read_python(value)
        return Normalization.parse(value, "VecNormalize") if isinstance(value, dict) else value

    @field_validator("policy_kwargs")
    @classmethod
    def _check_widths(cls, table: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        if not table or (widths := table.get("net_arch")) is None:
            return table
        if isinstance(widths, list) and len(widths) == 1 and isinstance(widths[0], dict):
            widths = widths[0]  # as SB3 wrote it before 1.8
        if isinstance(widths, dict):
            return table | {"net_arch": {name: _as_widths(each) for name, each in widths.items()}}
        return table | {"net_arch": _as_widths(widths)}


def _as_widths(value: JsonValue) -> JsonValue:
    try:
        return list(_WIDTHS.validate_python(value))
    except ValidationError:
        raise ValueError(
            f"net_arch must be a list of up to 16 widths from 1 to {MAX_LAYER_WIDTH}, or a dict "
            "of such lists"
        ) from None


class SpreadSettings(BaselineSettings):
    """Of a class whose policy learns one σ for all states, as PPO's does."""

    log_std_init: Annotated[float, Field(ge=-5, le=2)] | None = None


class EntropySettings(BaselineSettings):
    """Of a class that can learn the weight of its entropy bonus, as SAC can."""

    initial_ent_coef: PositiveFloat | None = None


class NoiseSettings(BaselineSettings):
    """Of a class that takes `action_noise`."""

    noise_type: Literal["normal", "ornstein-uhlenbeck"] = "normal"
    action_noise_std: NonNegativeFloat = 0

    @classmethod
    def names(cls) -> Collection[str]:
        return [*super().names(), "noise_std"]


class GridSettings(BaselineSettings):
    """Of a class that chooses ε-greedily, and so needs a grid over continuous actions."""

    bins: int = Field(3, ge=2)
