"""Builds again what a snapshot describes. This runs the user's code, so it needs their trust."""

import ast
import dataclasses
import functools
import json
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from robotrl.bundles import archive, definitions, loading, origins
from robotrl.bundles.surroundings import Surroundings

Node = dict[str, Any]
Fills = list[Callable[[], object]]
Made = tuple[Any, Fills]

_SCRIPT = "robotrl_script"  # the name of the module that revived definitions seem to be in


class _CycleError(Exception):
    """A node needs another that is still being built."""


def revive(folder: Path) -> Any:
    """The object in an unpacked bundle."""
    return Revival(folder).build()


class Revival:
    def __init__(self, folder: Path) -> None:
        self.folder, self.script = folder, folder / archive.DEFINITIONS
        self.manifest = manifest = json.loads((folder / archive.MANIFEST).read_bytes())
        self.statements = ast.parse(self.script.read_bytes()).body if self.script.exists() else []
        self.surroundings = Surroundings(manifest["modules"], manifest.get("working_folder"))
        self._built: dict[int, Any] = {}
        self._building: set[int] = set()
        self._later: Fills = []
        self._scopes: dict[int, dict[str, Any]] = {}

    def build(self) -> Any:
        manifest, surroundings = self.manifest, self.surroundings
        with surroundings, loading.as_import():
            sys.modules.setdefault(_SCRIPT, types.ModuleType(_SCRIPT))  # dataclass looks for it
            for at, node in enumerate(manifest["nodes"]):
                if node.get("kind") == "module":
                    self.get([at])
            for name in manifest["late_imports"]:
                import_module(name)
            patches = [[self.get(part) for part in patch] for patch in manifest["patches"]]
            target = self.get(manifest["root"])
            specs = [self.get(spec) for spec in manifest["registered"]]
            while self._later:
                self._later.pop(0)()
            for owner, name, value in patches:
                setattr(owner, name, value)
        surroundings.registered = {spec.id: spec for spec in specs}
        if not (manifest["late_imports"] or specs or surroundings.working_folder):
            return target
        owners = [*self._built.values()]
        owners += [
            each for module in surroundings.modules.values() for each in vars(module).values()
        ]
        for owner in {each for each in owners if isinstance(each, type)}:
            if owner.__module__ in (_SCRIPT, *surroundings.modules):
                surroundings.enclose_methods(owner)
        return surroundings.enclose(target)

    def get(self, reference: Any) -> Any:
        if not isinstance(reference, list):
            return reference
        if (at := reference[0]) not in self._built:
            if at in self._building:
                raise _CycleError
            self._building.add(at)
            try:
                node = self.manifest["nodes"][at]
                # A value is made first and filled second, so that it may refer to itself.
                self._built[at], fills = getattr(self, f"_{node['kind']}")(node)
            finally:
                self._building.remove(at)
            for fill in fills:
                try:
                    fill()
                except _CycleError:
                    self._later.append(fill)
        return self._built[at]

    def _all(self, references: list[Any]) -> list[Any]:
        return [self.get(each) for each in references]

    def _setters(self, put: Callable[[str, Any], object], values: dict[str, Any]) -> Fills:
        def fill(name: str) -> None:
            put(name, self.get(values[name]))

        return [functools.partial(fill, name) for name in values]

    def _list(self, node: Node) -> Made:
        made: list[Any] = []
        return made, [lambda: made.extend(self._all(node["items"]))]

    def _dict(self, node: Node) -> Made:
        made: dict[Any, Any] = {}
        return made, [lambda: made.update({self.get(k): self.get(v) for k, v in node["items"]})]

    def _tuple(self, node: Node) -> Made:
        return tuple(self._all(node["items"])), []

    def _set(self, node: Node) -> Made:
        return set(self._all(node["items"])), []

    def _frozenset(self, node: Node) -> Made:
        return frozenset(self._all(node["items"])), []

    def _bytes(self, node: Node) -> Made:
        return (self.folder / node["file"]).read_bytes(), []

    def _array(self, node: Node) -> Made:
        return np.load(self.folder / node["file"], allow_pickle=False), []

    def _cell(self, node: Node) -> Made:
        cell = types.CellType()
        return cell, [lambda: setattr(cell, "cell_contents", self.get(node["value"]))]

    def _installed(self, node: Node) -> Made:
        return resolve_name(node["name"]), []

    def _module(self, node: Node) -> Made:
        file = self.manifest["modules"].get(name := node["name"], {}).get("file")
        if file and name not in sys.modules and name == loading.file_module_name(Path(file)):
            return loading.import_file(name, Path(file)), []
        return import_module(name), []

    def _member(self, node: Node) -> Made:
        return origins.member(self.get(node["module"]), node["name"]), []

    def _scope(self, node: Node) -> dict[str, Any]:
        if isinstance(node["scope"], list):
            return vars(self.get(node["scope"]))
        fresh = {"__name__": _SCRIPT, "__builtins__": __builtins__}
        return self._scopes.setdefault(node["scope"], fresh)

    def _function(self, node: Node) -> Made:
        statement, scope = self.statements[node["statement"]], self._scope(node)
        closure = node["closure"]
        code = definitions.compile_function(statement, [*closure], node["flags"], str(self.script))
        cells = tuple(self.get(closure[name]) for name in code.co_freevars)
        made = types.FunctionType(code, scope, closure=cells)
        defaults = {"__defaults__": node["defaults"], "__kwdefaults__": node["keyword_defaults"]}
        fills = self._setters(functools.partial(setattr, made), defaults | node["attributes"])
        return made, fills + self._setters(scope.__setitem__, node["globals"])

    def _model(self, node: Node) -> Made:
        scope = self._scope(node)
        fills = self._setters(scope.__setitem__, node["globals"])
        for fill in fills:
            with suppress(_CycleError):
                fill()
        tree = ast.Module([self.statements[node["statement"]]], [])
        exec(compile(tree, self.script, "exec", dont_inherit=True), scope)
        return scope[node["name"]], fills

    def _class(self, node: Node) -> Made:
        bases, metaclass = tuple(self._all(node["bases"])), self.get(node["metaclass"])
        body = {"__module__": _SCRIPT, "__qualname__": node["qualname"]}
        for fill in self._setters(body.__setitem__, node["members"]):
            with suppress(_CycleError):
                fill()
        body |= {name: self.get(each) for name, each in node["declared"].items()}
        if "dataclass" in node:
            body["__annotations__"] = dict.fromkeys(node["declared"], object)

        def write(namespace: dict[str, Any]) -> None:
            for name, value in body.items():  # an Enum's namespace must see each one
                namespace[name] = value

        made = types.new_class(node["name"], bases, {"metaclass": metaclass}, write)
        if "dataclass" in node:
            made = dataclasses.dataclass(made, **node["dataclass"])
        # `__init_subclass__` may have set some of these anew, and the live values must win.
        members = {
            n: v for n, v in node["members"].items() if n not in ("__new__", "__init_subclass__")
        }
        return made, self._setters(functools.partial(setattr, made), members)

    def _object(self, node: Node) -> Made:
        made = self.get(node["make"])(*self._all(node["arguments"]))

        def fill() -> None:
            state, items = self.get(node["state"]), self._all(node["items"])
            entries = [self._all(pair) for pair in node["entries"]]
            if state is not None:
                _set_state(made, state)
            for item in items:
                made.append(item)
            for key, value in entries:
                made[key] = value

        put = functools.partial(_put, made)
        return made, [fill, *self._setters(put, node["attributes"])]


def _put(target: object, name: str, value: object) -> None:
    vars(target)[name] = value


def _set_state(target: Any, state: Any) -> None:
    if hasattr(target, "__setstate__"):
        target.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    for name, value in ((attributes or {}) | slots).items():
        object.__setattr__(target, name, value)
