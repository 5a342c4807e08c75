"""Writes down a live object: the source of its definitions, and the values that they use.

The result is a list of nodes in JSON, which `revival.py` builds again. A plain number, text, bool
or null stands for itself, and `[n]` for node n.
"""

import ast
import importlib.util
import io
import os
import sys
import types
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from robotrl.bundles import classes, definitions, origins
from robotrl.bundles.definitions import UnstorableError
from robotrl.bundles.mentions import Mentions, secret_variables
from robotrl.bundles.recipes import Call, recipe_of

Node = dict[str, Any]


class Snapshot:
    """One pass over an object. What it finds depends on `mentions`, to which it also adds."""

    def __init__(
        self, target: object, mentions: Mentions, source_of: Callable[[types.CodeType], str]
    ) -> None:
        self.mentions, self._source_of, self._secrets = mentions, source_of, secret_variables()
        self.nodes: list[Node] = []
        self.sources: list[str] = []
        self.blobs: dict[str, bytes] = {}
        self.modules: dict[str, types.ModuleType] = {}  # the user's, to be copied whole
        self.late_imports: set[str] = set()  # those that a function imports when it is called
        self.folders: list[Path] = []  # where the user's code lies
        self.texts: set[str] = set()  # any of which may be a path
        self.patches: list[list[Any]] = []  # what to set in those modules and their classes
        self._seen: dict[int, tuple[object, list[int]]] = {}
        self._patched: set[tuple[int, str]] = set()
        self.scopes: dict[int, dict[str, Any]] = {}  # the globals of scripts, by id
        self.root = self.add(target)
        named = sorted(mentions.texts & gymnasium.registry.keys())
        specs = [gymnasium.registry[name] for name in named]
        self.registered = [self.add(spec) for spec in specs if origins.is_users_spec(spec)]

    @classmethod
    def of(cls, target: object) -> "Snapshot":
        """Code that one pass finds can name more values, so passes go on until none does."""
        mentions, source_of = Mentions(), cache(definitions.function_source)
        while True:
            known, snapshot = len(mentions), cls(target, mentions, source_of)
            if len(mentions) == known:
                return snapshot

    def add(self, value: Any, label: str | None = None) -> Any:
        """`label` is what the code calls the value."""
        if type(value) is str:
            for name, secret in self._secrets.items():
                if secret in value:
                    return self.add(Call(str.join, Call(os.getenv, name, ""), value.split(secret)))
            self.texts.add(value)
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is dict:
            self.mentions.needs_entry(value, label, None, None)
        if id(value) not in self._seen:
            node: Node = {}
            self._seen[id(value)] = value, [len(self.nodes)]
            self.nodes.append(node)
            try:
                node.update(self._describe(value, label))
            except UnstorableError:
                del self._seen[id(value)]
                raise
        return self._seen[id(value)][1]

    def add_all(self, members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        return {name: self.add(value, name) for name, value in members}

    def _describe(self, value: Any, label: str | None) -> Node:
        kind = type(value)
        if kind in (list, tuple, set, frozenset):
            items = sorted(value, key=repr) if kind in (set, frozenset) else value
            return {"kind": kind.__name__, "items": [self.add(item) for item in items]}
        if kind is dict:
            needs = self.mentions.needs_entry
            entries = [entry for entry in value.items() if needs(value, label, *entry)]
            return {
                "kind": "dict",
                "items": [[self.add(k), self.add(v, _text(k))] for k, v in entries],
            }
        if kind is bytes:
            return {"kind": "bytes", "file": self._blob(value, "bin")}
        if kind is np.ndarray and not value.dtype.hasobject:
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            return {"kind": "array", "file": self._blob(buffer.getvalue(), "npy")}
        if kind is types.CellType:
            is_empty = value == types.CellType()
            return {
                "kind": "cell",
                "value": self.add(None if is_empty else value.cell_contents, label),
            }
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if name := origins.installed_name(value):
            return {"kind": "installed", "name": name}
        if home := origins.home(value):
            self._follow(value, home[0])
            return {"kind": "member", "module": self.add(home[0]), "name": home[1]}
        if kind is types.FunctionType:
            return self._function(value)
        if isinstance(value, type):
            return classes.describe(value, self)
        return self._object(value)

    def _blob(self, content: bytes, suffix: str) -> str:
        self.blobs[name := f"values/{len(self.blobs)}.{suffix}"] = content
        return name

    def _module(self, module: types.ModuleType) -> Node:
        members = [(n, v) for n, v in sorted(vars(module).items()) if self.mentions.has(n)]
        if origins.is_copied(module):
            self.modules[module.__name__] = module
            self._note_folder(vars(module))
            for name, value in sorted(vars(module).items()):
                if self.mentions.needs(name):
                    self._patch(module, name, value)
            return {"kind": "module", "name": module.__name__}
        if not origins.is_library(module):
            return self._describe(types.SimpleNamespace(**dict(members)), None)
        for name, value in members:  # `import scipy.spatial` binds only `scipy`
            if (
                isinstance(value, types.ModuleType)
                and value.__name__ == f"{module.__name__}.{name}"
            ):
                self.add(value)
        return {"kind": "module", "name": module.__name__}

    def _patch(self, owner: object, name: str, value: Any) -> None:
        """Keep what a module or its class holds now: a script may have changed it since import."""
        if (id(owner), name) in self._patched or name.startswith("__"):
            return
        self._patched.add((id(owner), name))
        # What cannot be stored is left to the module, which makes it again.
        with suppress(UnstorableError):
            self.patches.append([self.add(owner), name, self.add(value, name)])

    def _follow(self, value: Any, module: types.ModuleType) -> None:
        """Find what a function or class uses, though its source travels in its module."""
        if isinstance(value, type):
            for base in value.__bases__:
                self.add(base)
            for name, member in classes.members(value, self.mentions):
                own = [f for f in origins.functions_in(member) if f.__globals__ is vars(module)]
                if own and own[0].__code__.co_qualname == f"{value.__qualname__}.{name}":
                    self._follow(member, module)
                elif not classes.is_declared(value, name):
                    self._patch(value, name, member)
            return
        for function in origins.functions_in(value):
            if function.__code__.co_filename == module.__file__:
                self._read(self._source_of(function.__code__), vars(module))
                for name in definitions.global_names(function.__code__):
                    if name in vars(module):
                        self._patch(module, name, vars(module)[name])

    def _function(self, function: types.FunctionType) -> Node:
        code, scope = function.__code__, function.__globals__
        source = self._source_of(code)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        attributes = {n: v for n, v in vars(function).items() if n != "__signature__"}
        attributes |= {"__name__": function.__name__, "__qualname__": function.__qualname__}
        return {
            "kind": "function",
            "flags": code.co_flags & definitions.LAZY_ANNOTATIONS,
            **self.definition(source, scope, definitions.global_names(code)),
            "closure": self.add_all(cells),
            "defaults": self.add(function.__defaults__),
            "keyword_defaults": self.add(function.__kwdefaults__),
            "attributes": self.add_all(attributes.items()),
        }

    def definition(self, source: str, scope: dict[str, Any], names: Iterable[str]) -> Node:
        """Keep a statement, with the values that these of its global names have."""
        self.sources.append(source)
        node: Node = {"statement": len(self.sources) - 1, "globals": {}}
        module = origins.module_of(scope)
        if module and origins.is_library(module):  # as in the wrapper that a decorator returns
            return node | {"scope": self.add(module)}
        self._read(source, scope)
        if "globals" in names:
            names = [*names, *sorted(self.mentions.texts)]
        used = [(name, scope[name]) for name in names if name in scope]
        if module and origins.is_copied(module):
            for name, value in used:
                self._patch(module, name, value)
            return node | {"scope": self.add(module)}
        self._note_folder(scope)
        self.scopes[id(scope)] = scope
        number = list(self.scopes).index(id(scope))
        for name, value in used:
            try:
                node["globals"][name] = self.add(value, name)
            except UnstorableError as error:
                raise UnstorableError(f"{name}: {error}") from None
        return node | {"scope": number}

    def _note_folder(self, scope: dict[str, Any]) -> None:
        if file := scope.get("__file__"):
            self.folders.append(Path(os.path.abspath(file)).parent)  # noqa: PTH100

    def _read(self, source: str, scope: dict[str, Any]) -> None:
        self.mentions.read(tree := ast.parse(source))
        for node in ast.walk(tree):
            for name in _imported(node, scope.get("__package__")):
                self.late_imports.add(name)
                if (module := sys.modules.get(name)) and origins.is_copied(module):
                    self.add(module)

    def _object(self, value: Any) -> Node:
        make, arguments, state, items, entries = recipe_of(value)
        attributes = {}
        if type(state) is dict and classes.is_plain(type(value), Namespace, types.SimpleNamespace):
            attributes, state = classes.narrowed(value, state, self.mentions), None
        return {
            "kind": "object",
            "make": self.add(make),
            "arguments": [self.add(each) for each in arguments],
            "state": self.add(state),
            "attributes": self.add_all(attributes.items()),
            "items": [self.add(each) for each in items or ()],
            "entries": [[self.add(key), self.add(each)] for key, each in entries or ()],
        }


def _imported(node: ast.AST, package: str | None) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        return [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return []


def _text(key: object) -> str | None:
    return key if isinstance(key, str) else None
