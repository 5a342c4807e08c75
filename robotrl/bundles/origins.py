"""Where a live object comes from: a library, a user's module, or a script."""

import functools
import sys
import types
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from robotrl.bundles import loading

_SELF_REGISTERING = "robotrl", "dm_control"  # namespaces whose ids robotrl finds by itself


def is_library(module: types.ModuleType) -> bool:
    is_real = module.__name__ in sys.modules and (module.__spec__ or hasattr(module, "__file__"))
    return bool(is_real) and not loading.is_users(module) and not loading.is_script(module)


def is_copied(module: types.ModuleType) -> bool:
    """Whether this is a user's module that goes into a bundle whole."""
    if not loading.is_users(module) or loading.is_script(module):
        return False
    return bool(loading.import_root(module)) and Path(module.__file__ or ".").exists()


def module_of(scope: dict[str, Any]) -> types.ModuleType | None:
    return next((m for m in loading.modules_named(scope.get("__name__")) if vars(m) is scope), None)


def member(owner: object, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), owner)


def installed_name(value: object) -> str | None:
    """`module:name` of a library's object. The shortest is taken, as it is the one that lasts."""
    name, owner = getattr(value, "__qualname__", None), getattr(value, "__module__", None)
    paths = [each.split(".") for each in (owner, type(value).__module__) if isinstance(each, str)]
    places = [".".join(path[: end + 1]) for path in paths for end in range(len(path))]
    for place in dict.fromkeys([*places, "types", "sys", "dataclasses", "robotrl.core.settings"]):
        if (module := sys.modules.get(place)) and is_library(module):
            if isinstance(name, str) and _holds(module, name, value):
                return f"{place}:{name}"
            for alias, each in vars(module).items():
                if each is value and not alias.startswith("__") and alias != "_":
                    return f"{place}:{alias}"
    return None


def home(value: object) -> tuple[types.ModuleType, str] | None:
    """The copied module that defines a function or class, and its name there."""
    if not isinstance(name := getattr(value, "__qualname__", None), str):
        return None
    for module in loading.modules_named(getattr(value, "__module__", None)):
        if is_copied(module) and _holds(module, name, value):
            # A script may have put its own wrapper in a function's place.
            scopes = [function.__globals__ for function in functions_in(value)]
            if all((m := module_of(scope)) and not loading.is_script(m) for scope in scopes):
                return module, name
    return None


def _holds(module: types.ModuleType, name: str, value: object) -> bool:
    with warnings.catch_warnings(action="ignore"), suppress(AttributeError, ImportError):
        return member(module, name) is value
    return False


def functions_in(value: object, seen: frozenset[int] = frozenset()) -> list[types.FunctionType]:
    """The functions behind a method, a property or a decorator's wrapper."""
    if id(value) in seen or isinstance(value, type | types.ModuleType):
        return []
    names = "__wrapped__", "fget", "fset", "func"
    wraps = callable(value) or isinstance(value, property | classmethod | functools.cached_property)
    inner = [getattr(value, name) for name in names if wraps and hasattr(value, name)]
    found = [function for each in inner for function in functions_in(each, seen | {id(value)})]
    return [*found, value] if isinstance(value, types.FunctionType) else found


def is_users_spec(spec: EnvSpec) -> bool:
    """Whether an id is known only because the user's program registered it, or had that done."""
    return spec.namespace not in _SELF_REGISTERING and f'"{spec.id}"' not in _gymnasiums_list()


@functools.cache
def _gymnasiums_list() -> str:
    return Path(gymnasium.envs.__file__).read_text("utf-8")
