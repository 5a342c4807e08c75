"""Imports a user's Python file, and finds the code that a task in it needs."""

import ast
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from robotrl.core.errors import RobotrlError, existing, is_installed, unknown

_FILE_MODULE = "robotrl_task_file"  # so that a file named `random.py` hides no other module
_borrowed: set[str] = set()  # the modules that earlier task files brought with them


def load_object(root: Path | None, location: str) -> Any:
    """Import `file.py:Name` or `package.module:Name`. Neighbours are found in `root`."""
    where, _, name = location.rpartition(":")
    with importing_from(root):
        module = (
            _import_file(root / where) if root and where.endswith(".py") else import_module(where)
        )
    if not hasattr(module, name):
        own = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise unknown(f"name in {where}:", name, own)
    return getattr(module, name)


def _import_file(path: Path) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(_FILE_MODULE, path)
    module = sys.modules[_FILE_MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def importing_from(root: Path | None) -> Iterator[None]:
    """Let imports find the modules in a folder, and leave no `__pycache__` there."""
    if root is None:
        yield
        return
    # Two tasks can each have their own `helpers.py`.
    while _borrowed:
        sys.modules.pop(_borrowed.pop(), None)
    before = set(sys.modules)
    sys.path.insert(0, str(root))
    invalidate_caches()
    writes_no_cache, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.path.remove(str(root))
        sys.dont_write_bytecode = writes_no_cache
        for name in sys.modules.keys() - before:
            file = getattr(sys.modules[name], "__file__", None)
            if file and Path(file).is_relative_to(root) and not is_installed(Path(file)):
                _borrowed.add(name)


def collect_code(maker: Any) -> tuple[str | None, dict[str, bytes]]:
    """Where a class or function can be imported from, and the user's files that it needs.

    There is no such place for one from a notebook, a lambda or the inside of a function.
    """
    module, name = inspect.getmodule(maker), getattr(maker, "__qualname__", "")
    file = getattr(module, "__file__", None)
    if not module or not file or getattr(module, name, None) is not maker:
        return None, {}
    path = Path(file).absolute()
    if is_installed(path):
        return f"{module.__name__}:{name}", {}
    if path.suffix != ".py" or not path.is_file():
        return None, {}
    package = module.__package__.split(".") if module.__package__ else []
    root, code = path.parents[len(package)], path.read_bytes()
    if module.__name__ == "__main__":
        code = _definitions_of(name, code)
    relative = path.relative_to(root)
    files = {relative.as_posix(): code}
    _add_imports(root, code, package, files)
    if not package:
        return f"{relative.name}:{name}", files
    dotted = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
    _add_imports(root, f"import {dotted}".encode(), [], files)
    return f"{dotted}:{name}", files


def _definitions_of(name: str, script: bytes) -> bytes:
    """The statements of a script that `name` depends on, without the rest, such as training."""
    statements = ast.parse(script).body
    wanted, kept = {name, "*", "annotations"}, set()
    while more := [s for s in statements if s not in kept and wanted & set(_names_set(s))]:
        kept.update(more)
        wanted |= {n.id for s in more for n in ast.walk(s) if isinstance(n, ast.Name)}
    return "\n\n".join(ast.unparse(s) for s in statements if s in kept).encode()


def _names_set(statement: ast.stmt) -> Iterator[str]:
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            yield statement.name
        case ast.Import() | ast.ImportFrom():
            yield from ((a.asname or a.name).partition(".")[0] for a in statement.names)
        case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
            for target in getattr(statement, "targets", None) or [statement.target]:  # type: ignore[union-attr]
                yield from (n.id for n in ast.walk(target) if isinstance(n, ast.Name))


def _add_imports(root: Path, code: bytes, package: list[str], files: dict[str, bytes]) -> None:
    """Add the files under `root` that `code` imports, and those that they import."""
    for parts in _imported_names(code, package):
        for depth in range(1, len(parts) + 1):
            for ending in ".py", "/__init__.py":
                name = "/".join(parts[:depth]) + ending
                if name not in files and (path := root / name).is_file() and not is_installed(path):
                    files[name] = path.read_bytes()
                    _add_imports(root, files[name], name.split("/")[:-1], files)


def _imported_names(code: bytes, package: list[str]) -> Iterator[list[str]]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def split_file_reference(reference: str) -> tuple[Path, str]:
    """`path/to/file.py:Name` as a folder and a location within it."""
    if reference.endswith(".py"):
        existing(reference, "task file")
        raise RobotrlError(f"Name the class too, as in '{reference}:MyTask'.")
    file, _, name = reference.rpartition(":")
    path = existing(file, "task file").absolute()
    return path.parent, f"{path.name}:{name}"
