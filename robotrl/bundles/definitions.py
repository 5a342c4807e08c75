"""Finds the source of one live function or class, and compiles such a source by itself."""

import __future__

import ast
import copy
import dis
import inspect
import linecache
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

from robotrl.core.errors import RobotrlError

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
LAZY_ANNOTATIONS = __future__.annotations.compiler_flag


class UnstorableError(RobotrlError):
    """Something that the code needs cannot go into a bundle."""


def function_source(code: CodeType) -> str:
    """A function as a statement, inside its class if it has one.

    It has no decorators, defaults or annotations: what those gave is stored as values.
    """
    for text in _texts(code.co_filename):
        for node, owner in _definitions(text).get(code.co_name, []):
            if isinstance(node, ast.ClassDef) or _first_line(node) != code.co_firstlineno:
                continue
            source = _as_statement(node, owner)
            statement, flags = ast.parse(source).body[0], code.co_flags & LAZY_ANNOTATIONS
            fresh = compile_function(statement, code.co_freevars, flags, code.co_filename)
            # Test runners and -O compile an assert in their own ways.
            if _fingerprint(fresh) == _fingerprint(code) or "assert " in source:
                return source
    raise UnstorableError(f"the source of {code.co_qualname} is missing, or was edited since")


def class_statement(cls: type, files: Sequence[str]) -> ast.ClassDef:
    """The latest statement in these files, or in a notebook's cells, that declares this class."""
    fields = list(inspect.get_annotations(cls))
    cells = [
        name for name in reversed(linecache.cache) if not name.endswith(".py") or "ipy" in name
    ]
    owner = (["", *cls.__qualname__.split(".")])[-2]
    for text in (text for file in [*files, *cells, "<string>"] for text in _texts(file)):
        for node, around in reversed(_definitions(text).get(cls.__name__, [])):
            if isinstance(node, ast.ClassDef) and (owner in ("", "<locals>") or owner == around):
                declared = [
                    ast.unparse(s.target) for s in node.body if isinstance(s, ast.AnnAssign)
                ]
                if declared == fields:
                    return copy.deepcopy(node)
    raise UnstorableError(f"the source of {cls.__qualname__} is missing, or was edited since")


def compile_function(statement: ast.stmt, free: Sequence[str], flags: int, file: str) -> CodeType:
    """The code of a function from `function_source`, whose closure has the names `free`."""
    is_method = isinstance(statement, ast.ClassDef)
    inner = statement.body[0] if isinstance(statement, ast.ClassDef) else statement
    name = getattr(inner, "name", None)
    outside = f"global {name}" if name and name not in free else "pass"
    owner = statement.name if isinstance(statement, ast.ClassDef) else ""
    # A class mangles private names, and a function's arguments make the closure.
    frame = f"def _({', '.join(free)}): {outside}"
    tree: Any = ast.parse(f"class {owner}:\n {frame}" if is_method else frame)
    (tree.body[0].body[0] if is_method else tree.body[0]).body.append(inner)
    code = compile(tree, file, "exec", flags, dont_inherit=True)
    for _ in range(2 + is_method):
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code


@lru_cache(4096)
def global_names(code: CodeType) -> list[str]:
    loads = "LOAD_GLOBAL", "LOAD_NAME"
    steps = (step for each in _nested(code) for step in dis.get_instructions(each))
    return sorted({step.argval for step in steps if step.opname in loads})


def calling_scopes() -> Iterator[dict[str, Any]]:
    """The variables of the functions that are running, the innermost first."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_globals.get("__name__", "").startswith("robotrl."):
            yield from (dict(frame.f_locals), frame.f_globals)


def _texts(file: str) -> Iterator[str]:
    linecache.checkcache(file)
    if lines := linecache.getlines(file):
        yield "".join(lines)
        return
    # Code that was run from a string has no file, but its caller may still hold that string.
    yield from sys.orig_argv
    for scope in calling_scopes():
        for value in list(scope.values()):
            texts = value if type(value) in (list, tuple) and len(value) < 1000 else [value]
            yield from (text for text in texts if type(text) is str and ":" in text)


@lru_cache(64)
def _definitions(text: str) -> dict[str, list[tuple[Function | ast.ClassDef, str | None]]]:
    """A text's functions and classes by name, each with the name of the class around it."""
    found = defaultdict(list)

    def visit(parent: ast.AST, owner: str | None) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, Function | ast.ClassDef):
                found[getattr(node, "name", "<lambda>")].append((node, owner))
            visit(node, node.name if isinstance(node, ast.ClassDef) else owner)

    with suppress(SyntaxError, ValueError):
        visit(ast.parse(text), None)
    return dict(found)


def _first_line(node: Function) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _as_statement(node: Function, owner: str | None) -> str:
    node = copy.deepcopy(node)
    arguments = node.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    vars(node).update(decorator_list=[], returns=None, type_params=[])
    if not owner:
        return ast.unparse(node)
    frame: Any = ast.parse(f"class {owner}: pass").body[0]
    frame.body = [ast.Expr(node) if isinstance(node, ast.Lambda) else node]
    return ast.unparse(frame)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _fingerprint(code: CodeType) -> list[Any]:
    """The names, numbers and operators of a function, which do not depend on where it stands."""
    telling = "BINARY_OP", "COMPARE_OP", "UNARY_NEGATIVE", "UNARY_INVERT", "IS_OP"
    return [
        (
            each.co_names,
            each.co_varnames,
            [c for c in each.co_consts if isinstance(c, int | float) and c == c],
            [c for c in each.co_consts if isinstance(c, str) and "<locals>" not in c],
            [(s.opname, s.arg) for s in dis.get_instructions(each) if s.opname in telling],
        )
        for each in _nested(code)
    ]
