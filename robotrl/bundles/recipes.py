"""How to make an object again from its parts."""

import copyreg
import dataclasses
import functools
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import Any, NamedTuple

from gymnasium.envs.registration import EnvSpec

from robotrl.bundles.definitions import UnstorableError

_UNPICKLERS = {"loads", "load", "_load_from_bytes"}


class Recipe(NamedTuple):
    """The parts that `copy.deepcopy` works from, as `__reduce__` gives them."""

    make: Callable[..., Any]
    arguments: tuple[Any, ...]
    state: Any = None
    items: Iterable[Any] | None = None
    entries: Iterable[tuple[Any, Any]] | None = None


def recipe_of(value: Any) -> Recipe:
    if call := value if isinstance(value, Call) else _as_call(value):
        return Recipe(call.function, call.arguments)
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        parts: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # each type refuses in its own way
        parts = None
    if not isinstance(parts, tuple) or getattr(parts[0], "__name__", "") in _UNPICKLERS:
        raise UnstorableError(f"a {type(value).__name__} cannot be stored")
    return Recipe(*parts[:5])


class Call:
    """Stands for what a function will return."""

    def __init__(self, function: Callable[..., Any], *arguments: object) -> None:
        self.function, self.arguments = function, arguments


def _as_call(value: Any) -> Call | None:
    """How to make a value that cannot say so itself, or not in a way that lasts."""
    kind, torch = type(value), sys.modules.get("torch")
    if isinstance(value, PurePath):
        return Call(Path, str(value))
    if kind in (staticmethod, classmethod):
        return Call(kind, value.__func__)
    if kind is property:
        return Call(kind, value.fget, value.fset, value.fdel)
    if kind is functools.cached_property:
        return Call(kind, value.func)
    if kind is functools._lru_cache_wrapper:
        return Call(functools.cache, value.__wrapped__)
    if kind is types.MappingProxyType:
        return Call(kind, dict(value))
    if kind is types.MethodType:
        return Call(kind, value.__func__, value.__self__)
    if kind.__name__ == "TypeAliasType":
        return Call(next, iter([value.__value__]))
    if torch and kind is torch.nn.Parameter:
        return Call(kind, value.data, value.requires_grad)
    if torch and kind is torch.Tensor:
        return Call(torch.from_numpy, value.detach().cpu().numpy())
    if kind is EnvSpec:
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        if isinstance(entry := value.entry_point, str):
            fields["entry_point"] = resolve_name(entry)
        return Call(functools.partial(EnvSpec, **fields))
    return None
