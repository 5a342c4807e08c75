"""Values as RL Zoo writes them, kept as plain data. No text is ever run."""

import ast
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BeforeValidator, JsonValue
from stable_baselines3 import her
from stable_baselines3.common import buffers, torch_layers
from stable_baselines3.common.sb2_compat import rmsprop_tf_like

from robotrl.core.errors import unknown

_LINEAR = "lin_"


def _subclasses(base: type, *modules: ModuleType) -> dict[str, type]:
    found = (each for module in modules for each in vars(module).values())
    return {
        each.__name__: each for each in found if isinstance(each, type) and issubclass(each, base)
    }


# A run's settings may come from anyone, so a name is looked up here, and never imported.
CLASSES = {
    "activation_fn": _subclasses(torch.nn.Module, torch.nn.modules.activation),
    "optimizer_class": _subclasses(torch.optim.Optimizer, torch.optim, rmsprop_tf_like),
    "features_extractor_class": _subclasses(torch_layers.BaseFeaturesExtractor, torch_layers),
    "replay_buffer_class": _subclasses(buffers.ReplayBuffer, buffers, her),
    "rollout_buffer_class": _subclasses(buffers.RolloutBuffer, buffers),
}


def as_plain(value: object, name: str = "") -> JsonValue:
    """`value` as JSON can hold it. Where `name` stands for a class, that is the class's name."""
    if name in CLASSES and value is not None:
        return _class_name(value, name)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_plain(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise _not_storable(value)


def as_argument(value: Any, name: str = "") -> Any:
    """Undo `as_plain`, into new objects: SB3 changes the dicts that it is given."""
    if name in CLASSES and value is not None:
        return CLASSES[name][value]
    if isinstance(value, Mapping):
        return {key: as_argument(item, key) for key, item in value.items()}
    return [as_argument(item) for item in value] if isinstance(value, list) else value


def _class_name(value: object, name: str) -> str:
    known = CLASSES[name]
    if not isinstance(value, str):
        if value not in known.values():
            raise _not_storable(value)
        return value.__name__  # type: ignore[attr-defined]
    typed = value.strip().rpartition(".")[2]
    if not (found := [each for each in known if each.lower() == typed.lower()]):
        raise ValueError(str(unknown(name, typed, known)).rstrip("."))
    return found[0]


def _not_storable(value: object) -> ValueError:
    return ValueError(
        f"a run stores its settings as plain data, and {getattr(value, '__name__', value)} is "
        "code. Pass it on in the constructor of a subclass, and train that class"
    )


def read_python(text: str) -> object:
    """Literals and `dict(...)`. A name such as `nn.ReLU` is given as text."""
    try:
        return _value_of(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, TypeError) as error:
        raise ValueError(f"it is not like dict(name=1): {getattr(error, 'msg', error)}") from None


def _value_of(node: ast.expr | None) -> object:
    match node:
        case ast.Call(ast.Name("dict"), [], keywords) if all(each.arg for each in keywords):
            return {each.arg: _value_of(each.value) for each in keywords}
        case ast.Dict(keys, values):
            return dict(zip(map(_value_of, keys), map(_value_of, values), strict=True))
        case ast.List(items) | ast.Tuple(items):
            return [_value_of(item) for item in items]
        case ast.Name("true" | "false" as word):  # as text, "false" would count as true
            return word == "true"
        case ast.Name() | ast.Attribute(ast.Name() | ast.Attribute()):
            return ast.unparse(node)
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return ast.literal_eval(node)
    shown = ast.unparse(node) if node else "**"
    raise ValueError(f"it may hold only values, lists, dict(...) and class names, not {shown}")


def as_table(value: object) -> JsonValue:
    return as_plain(read_python(value) if isinstance(value, str) else value)


def _as_schedule(value: object) -> float | str:
    """A positive number, or "lin_" and one."""
    text = str(value).strip()
    try:
        start = float(text.removeprefix(_LINEAR))
    except ValueError:
        start = np.nan
    if not 0 < start < np.inf:
        raise ValueError("it must be a number above 0, or like 'lin_3e-4' to fall from there to 0")
    return text if text.startswith(_LINEAR) else start


def schedule_of(value: float | str, falls: bool = False) -> float | Callable[[float], float]:
    """What SB3 takes: a number, or a function of the share of the run that remains."""
    if not (falls or isinstance(value, str)):
        return value
    start = float(str(value).removeprefix(_LINEAR))
    return lambda remaining: remaining * start


Table = Annotated[dict[str, JsonValue], BeforeValidator(as_table)]
Schedule = Annotated[float | str, BeforeValidator(_as_schedule)]
