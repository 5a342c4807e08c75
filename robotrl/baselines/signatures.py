"""Makes an SB3 class's settings from the arguments of its constructor."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    create_model,
)
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from robotrl.agents.settings import BatchSize, Share
from robotrl.baselines import settings as typed
from robotrl.baselines.zoo import CLASSES, Schedule, Table, as_plain, read_python
from robotrl.core.errors import RobotrlError

SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf", "delta_std")
_SET_BY_ROBOTRL = {"policy", "env", "seed", "device", "policy_kwargs", *typed.REFUSED}


def _as_frequency(value: object) -> object:
    match value := read_python(value) if isinstance(value, str) else value:
        case int() | float() | [_, "step" | "episode"]:
            return value
    raise ValueError('it must be a number of steps, or like [1, "episode"]')


def _as_learned_weight(value: object) -> object:
    text = str(value).strip()
    try:
        if text == "auto" or (text.startswith("auto_") and float(text[5:]) > 0):
            return text
        return TypeAdapter(NonNegativeFloat).validate_python(value)
    except ValueError:
        raise ValueError("it must be 0 or more, 'auto', or like 'auto_0.1'") from None


_Frequency = PositiveInt | tuple[PositiveInt, Literal["step", "episode"]]
_Rate = Annotated[float, Field(gt=0, le=1)]

# SB3 checks few of its arguments. These names mean the same in all of its classes.
_KNOWN_TYPES: dict[str, object] = {
    **dict.fromkeys(SCHEDULES, Schedule),
    **dict.fromkeys(("gamma", "gae_lambda"), Share),
    **dict.fromkeys(("exploration_initial_eps", "exploration_final_eps"), Share),
    **dict.fromkeys(("tau", "exploration_fraction"), _Rate),
    **dict.fromkeys(("n_steps", "n_epochs", "buffer_size", "policy_delay"), PositiveInt),
    **dict.fromkeys(("target_update_interval", "n_delta", "n_top"), PositiveInt),
    **dict.fromkeys(("max_grad_norm", "target_kl"), PositiveFloat),
    **dict.fromkeys(("vf_coef", "ent_coef"), NonNegativeFloat),
    **dict.fromkeys(("gradient_steps", "sde_sample_freq"), Annotated[int, Field(ge=-1)]),
    **{name: Annotated[str, BeforeValidator(partial(as_plain, name=name))] for name in CLASSES},
    "batch_size": BatchSize,
    "learning_starts": NonNegativeInt,
    "target_entropy": float | Literal["auto"],
    "train_freq": Annotated[_Frequency, BeforeValidator(_as_frequency)],
}
_OFF_POLICY_TYPES: dict[str, object] = {
    "ent_coef": Annotated[float | str, BeforeValidator(_as_learned_weight)],
    "n_steps": Annotated[int, Field(ge=1, le=32)],
}


def parameters_of(kind: type) -> dict[str, inspect.Parameter]:
    """A constructor's named parameters, and those that its `**kwargs` hand on to a parent's."""
    found: dict[str, inspect.Parameter] = {}
    for constructor in (vars(each).get("__init__") for each in kind.__mro__[:-1]):
        if constructor is None:
            continue
        _self, *parameters = inspect.signature(constructor).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        found |= {each.name: each for each in named if each.name not in found}
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            break
    return found


def passed_on(algorithm: type[BaseAlgorithm]) -> dict[str, inspect.Parameter]:
    """The parameters that are settings of the same name."""
    return {
        name: parameter
        for name, parameter in parameters_of(algorithm).items()
        if name not in _SET_BY_ROBOTRL and not name.startswith("_")
    }


def settings_for(
    algorithm: type[BaseAlgorithm], defaults: Mapping[str, object]
) -> type[typed.BaselineSettings]:
    bases, parameters = _typed_settings(algorithm), passed_on(algorithm)
    ours = {name: field for base in bases for name, field in base.model_fields.items()}
    for name in parameters.keys() & ours.keys() - {"gamma"}:
        raise RobotrlError(
            f"{algorithm.__name__} has an argument {name!r}, which is a setting of robotrl's. "
            "Rename it."
        )
    own = inspect.signature(algorithm.__init__).parameters
    fields: dict[str, Any] = {
        name: _field(algorithm, parameter, name in own) for name, parameter in parameters.items()
    }
    for name, default in defaults.items():
        fields[name] = (
            fields[name][0] if name in fields else ours[name].rebuild_annotation(),
            default,
        )
    return create_model(f"{algorithm.__name__}Settings", __base__=bases, **fields)


def _typed_settings(algorithm: type[BaseAlgorithm]) -> tuple[type[typed.BaselineSettings], ...]:
    names = parameters_of(algorithm)
    applies: dict[type[typed.BaselineSettings], bool] = {
        typed.SpreadSettings: issubclass(algorithm, OnPolicyAlgorithm),
        typed.EntropySettings: "target_entropy" in names,
        typed.NoiseSettings: "action_noise" in names,
        typed.GridSettings: "exploration_fraction" in names,
    }
    return (*(kind for kind in applies if applies[kind]), typed.BaselineSettings)


def _field(
    algorithm: type[BaseAlgorithm], parameter: inspect.Parameter, is_own: bool
) -> tuple[Any, object]:
    """A type and a default. None leaves the argument out, so a subclass can choose it itself."""
    known = _KNOWN_TYPES | (_OFF_POLICY_TYPES if issubclass(algorithm, OffPolicyAlgorithm) else {})
    kind: Any = known.get(parameter.name) or _guessed_type(parameter)
    if parameter.default is parameter.empty:
        return (kind, ...) if is_own else (kind | None, None)
    try:
        default = TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python(
            parameter.default
        )
    except ValidationError:
        return kind | None, None
    return (kind, default) if is_own and default is not None else (kind | None, None)


def _guessed_type(parameter: inspect.Parameter) -> object:
    if parameter.name.endswith("_kwargs"):
        return Table
    for simple in bool, int, float, str:
        if parameter.annotation in (simple, simple | None):
            return simple
    if isinstance(parameter.default, bool | float):
        return type(parameter.default)
    return Annotated[JsonValue, BeforeValidator(as_plain)]
