"""Finds what a user's object holds in plain attributes, to name the state that outlives resets."""

import inspect
import numbers
import pickle
import random
import sys
from collections import deque
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robotrl.core.errors import is_installed

_DEPTH, _MOST_ITEMS, _MOST_NAMED = 3, 64, 3
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random


class Held(NamedTuple):
    """A copy of an attribute's value, and where it lives."""

    value: np.ndarray
    owner: Any
    key: str

    def add(self, amount: np.ndarray) -> None:
        in_mapping = isinstance(self.owner, MutableMapping)
        live = self.owner[self.key] if in_mapping else getattr(self.owner, self.key)
        if isinstance(live, np.ndarray):
            live += amount
        elif in_mapping:
            self.owner[self.key] = live + amount.item()
        else:
            setattr(self.owner, self.key, live + amount.item())


def is_users(kind: type) -> bool:
    """Whether a class is from the user's own file, script or notebook."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return not is_installed(Path(file)) if file else kind.__module__ not in sys.builtin_module_names


def attributes(holder: object, name: str = "self") -> dict[str, Held]:
    """By the names that the user's code has for them, such as "self.filter.last"."""
    found: dict[str, Held] = {}
    for kind in filter(is_users, type(holder).__mro__):
        found |= _within(kind, kind.__name__, _DEPTH)
    return found | dict(_within(holder, name, _DEPTH))


def _within(owner: Any, name: str, depth: int) -> Iterator[tuple[str, Held]]:
    in_mapping = isinstance(owner, MutableMapping)
    for key, value in list((owner if in_mapping else getattr(owner, "__dict__", {})).items()):
        label = f"{name}[{key!r}]" if in_mapping else f"{name}.{key}"
        if isinstance(value, np.ndarray | np.generic | numbers.Number):
            yield label, Held(np.array(value), owner, key)
        elif isinstance(value, _GENERATORS):
            yield label, Held(np.array(pickle.dumps(value)), owner, key)
        elif isinstance(value, list | deque | set | tuple | str):
            yield label, Held(np.array(f"{len(value)} {list(value)[-_MOST_ITEMS:]}"), owner, key)
        elif depth and not inspect.isclass(value) and _is_users_data(value):
            yield from _within(value, label, depth - 1)


def _is_users_data(value: object) -> bool:
    return len(value) <= _MOST_ITEMS if isinstance(value, dict) else is_users(type(value))


def changed(before: dict[str, Held], after: dict[str, Held]) -> list[str]:
    """The names whose values differ or, if there are none, those that are new."""
    differing = [
        name
        for name in before
        if name in after and before[name].value.tobytes() != after[name].value.tobytes()
    ]
    return differing or [name for name in after if name not in before]


def listed(names: list[str]) -> str:
    return " or ".join(names[:_MOST_NAMED])
