"""What revived code expects around it: its own modules, working folder and Gymnasium ids."""

import dataclasses
import functools
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
from gymnasium.envs.registration import EnvSpec


class Surroundings:
    """They are in place only while that code runs, so two bundles can each have a `helpers.py`."""

    def __init__(self, modules: dict[str, dict[str, str]], working_folder: str | None) -> None:
        self.working_folder = working_folder
        self.modules: dict[str, types.ModuleType] = {}
        self.registered: dict[str, EnvSpec] = {}
        self._names = list(modules)
        self._folders = list(dict.fromkeys(each["root"] for each in modules.values()))
        self._depth = 0

    def __enter__(self) -> None:
        self._depth += 1
        if self._depth > 1:
            return
        self._others = _swap(sys.modules, self._names, self.modules)
        self._other_specs = _swap(gymnasium.registry, [*self.registered], self.registered)
        self._search_path, sys.path = sys.path, [*self._folders, *sys.path]
        if self.working_folder:
            self._other_folder = Path.cwd()
            os.chdir(self.working_folder)
            self._from_file = vars(mujoco.MjSpec)["from_file"]
            mujoco.MjSpec.from_file = functools.partial(_absolutely, mujoco.MjSpec.from_file)

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth:
            return
        self.modules = _swap(sys.modules, self._names, self._others)
        _swap(gymnasium.registry, [*self.registered], self._other_specs)
        sys.path = self._search_path
        if self.working_folder:
            os.chdir(self._other_folder)
            mujoco.MjSpec.from_file = self._from_file

    def enclose(self, target: Any) -> Any:
        """The same function or env spec, but called within these surroundings."""
        if isinstance(target, EnvSpec):
            return dataclasses.replace(target, entry_point=self.enclose(target.entry_point))
        if isinstance(target, type) or not callable(target):
            return target
        return _enclosed(target, self)

    def enclose_methods(self, cls: type) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, types.FunctionType) and (name[:2] != "__" or name == "__init__"):
                setattr(cls, name, self.enclose(member))

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {name: {"root": folder} for name in self._names for folder in self._folders[:1]}
        return Surroundings, (modules, self.working_folder)


def _enclosed(function: Callable[..., Any], surroundings: Surroundings) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with surroundings:
            return function(*arguments, **keywords)

    return call


def _absolutely(load: Callable[..., Any], filename: str, *more: Any, **options: Any) -> Any:
    """A spec opens its assets only when it is compiled, and by then the folder is another."""
    is_file = Path(filename).is_file()
    return load(str(Path(filename).absolute()) if is_file else filename, *more, **options)


def _swap(table: dict[str, Any], names: list[str], entries: dict[str, Any]) -> dict[str, Any]:
    """Put `entries` in the place of those with these names, and return those."""
    removed = {name: table.pop(name) for name in names if name in table}
    table.update(entries)
    return removed
