"""Writes down a class that has no module to travel in: one from a script, cell or function."""

import ast
import builtins
import collections
import dataclasses
import enum
import functools
import inspect
import types
from abc import ABC
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic

import pydantic

from robotrl.bundles import definitions, loading, origins
from robotrl.bundles.mentions import Mentions
from robotrl.bundles.recipes import Call

if TYPE_CHECKING:
    from robotrl.bundles.snapshot import Node, Snapshot

_MADE_BY_PYTHON = types.MemberDescriptorType, types.GetSetDescriptorType
_BOOKKEEPING = {"_abc_impl", "_is_protocol", "_fields", "_field_defaults"}
_OPTIONS = "init", "repr", "eq", "order", "unsafe_hash", "frozen"


def is_plain(cls: type, *also: type) -> bool:
    """Whether only the user's own code reads the attributes of this class and its objects."""
    neutral = {ABC, Generic, object, *(base for each in also for base in each.__mro__)}
    return all(base in neutral or not origins.installed_name(base) for base in cls.__mro__)


def is_declared(cls: type, name: str) -> bool:
    """Whether a library made an attribute from the class's declaration."""
    return issubclass(cls, pydantic.BaseModel | enum.Enum) or name in getattr(cls, "_fields", ())


def members(cls: type, mentions: Mentions) -> Iterator[tuple[str, Any]]:
    """The attributes that the user gave a class, and that may be needed."""
    plain = is_plain(cls)
    for name, value in list(vars(cls).items()):
        if functions := origins.functions_in(value):
            if not _is_generated(cls, functions[0]):
                yield name, value
        elif name.startswith("__") or name in _BOOKKEEPING or isinstance(value, _MADE_BY_PYTHON):
            continue
        elif not plain or callable(value) or mentions.needs(name):
            yield name, value


def _is_generated(cls: type, function: types.FunctionType) -> bool:
    """Whether a method is one that dataclass, namedtuple or Enum writes."""
    module = function.__globals__.get("__name__", "")
    by_dataclass = (
        dataclasses.is_dataclass(cls) and "__create_fn__" in function.__code__.co_qualname
    )
    writers = "dataclasses", "collections", "enum", "typing", "namedtuple"
    return by_dataclass or module.partition("_")[0] in writers


def narrowed(value: object, attributes: dict[str, Any], mentions: Mentions) -> dict[str, Any]:
    """The attributes that code may read. A dataclass keeps the names of all its fields."""
    if dataclasses.is_dataclass(value):
        return {name: each if mentions.needs(name) else None for name, each in attributes.items()}
    return {name: each for name, each in attributes.items() if mentions.needs(name)}


def describe(cls: type, snapshot: "Snapshot") -> "Node":
    if issubclass(cls, pydantic.BaseModel):
        return _model(cls, snapshot)
    bases: list[object] = [base for base in cls.__bases__ if base is not Generic]
    own = {n: v for n, v in members(cls, snapshot.mentions) if not is_declared(cls, n)}
    node: Node = {"kind": "class", "name": cls.__name__, "qualname": cls.__qualname__}
    declared: dict[str, object] = {}
    if issubclass(cls, enum.Enum):
        declared = {name: each.value for name, each in cls.__members__.items()}
        own = {n: v for n, v in members(cls, snapshot.mentions) if origins.functions_in(v)}
    elif issubclass(cls, tuple) and "_fields" in vars(cls):
        bases = [_named_tuple(cls)]
    elif "__dataclass_fields__" in vars(cls):
        declared, options = _fields(cls, snapshot.mentions), vars(cls)["__dataclass_params__"]
        node["dataclass"] = {name: getattr(options, name) for name in _OPTIONS}
    return node | {
        "bases": [snapshot.add(base) for base in bases],
        "metaclass": snapshot.add(type(cls)),
        "declared": snapshot.add_all(declared.items()),
        "members": snapshot.add_all(own.items()),
    }


def _named_tuple(cls: Any) -> Call:
    make = functools.partial(collections.namedtuple, defaults=[*cls._field_defaults.values()])
    return Call(make, cls.__name__, cls._fields)


def _fields(cls: Any, mentions: Mentions) -> dict[str, object]:
    fields: dict[str, object] = {}
    for each in dataclasses.fields(cls):
        options = {n: getattr(each, n) for n in ("default", "default_factory", "init", "kw_only")}
        if isinstance(each.default, str) and not mentions.needs(each.name):
            options["default"] = None
        given = {name: value for name, value in options.items() if value is not dataclasses.MISSING}
        fields[each.name] = Call(functools.partial(dataclasses.field, **given))
    return fields


def _model(cls: type[pydantic.BaseModel], snapshot: "Snapshot") -> "Node":
    """A pydantic model, such as a task's `Settings`, is kept as its statement.

    Its bases and defaults are the values that they have, and not the code that gave them.
    """
    functions = [f for each in vars(cls).values() for f in origins.functions_in(each)]
    scopes = [f.__globals__ for f in functions if f.__globals__.get("__name__") == cls.__module__]
    scopes += [vars(module) for module in loading.modules_named(cls.__module__)]
    scopes += [*snapshot.scopes.values(), *definitions.calling_scopes()]
    files = [
        scope["__file__"]
        for scope in scopes
        if scope.get("__name__") == cls.__module__ and "__file__" in scope
    ]
    statement = definitions.class_statement(cls, files)
    given: dict[str, object] = {}

    def named(name: str, value: object) -> ast.expr:
        given[name] = value
        return ast.Name(name)

    statement.bases = [named(f"_base_{at}", base) for at, base in enumerate(cls.__bases__)]
    for line in statement.body:
        match line:
            case ast.AnnAssign(ast.Name(name), _, value) if value and name in cls.model_fields:
                default = cls.model_fields[name].default
                if not (isinstance(value, ast.Call) and ast.unparse(value.func).endswith("Field")):
                    line.value = named(f"_default_{name}", default)
                elif value.args and not cls.model_fields[name].is_required():
                    value.args[0] = named(f"_default_{name}", default)
            case ast.FunctionDef():
                line.returns = None
    source = ast.unparse(statement)
    names = definitions.global_names(compile(source, "", "exec", dont_inherit=True))
    closures = [inspect.getclosurevars(function).nonlocals for function in functions]
    for name in set(names) - given.keys() - vars(builtins).keys():
        holders = [scope for scope in [*closures, *scopes] if name in scope]
        if holders and name != cls.__name__ and not name.startswith("__"):
            given[name] = holders[0][name]
    return {"kind": "model", "name": cls.__name__} | snapshot.definition(source, given, names)
