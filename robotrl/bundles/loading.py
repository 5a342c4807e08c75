"""Imports a user's Python files, and tells their modules from installed ones."""

import ast
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from robotrl.core.errors import RobotrlError, existing, is_installed, unknown

_FILE_PREFIX = "robotrl_file_"  # so that a file named `random.py` hides no other module
# A file whose top level uses one of these is a program, and not only a module.
_PROGRAM_WORDS = {"__name__", "argv", "environ", "parse_args", "parse_known_args", "learn", "train"}

_importing = ContextVar("importing", default=False)
_loaded: list[ModuleType] = []  # also those whose name a later file has taken
_scripts: set[ModuleType] = set()
_lent_modules: set[str] = set()
_lent_folders: list[str] = []


class TopLevelTrains(BaseException):
    """Stops a file that robotrl is importing, where it would start to train."""


def stop_if_importing() -> None:
    if _importing.get():
        raise TopLevelTrains


@contextmanager
def as_import() -> Iterator[None]:
    """Run a user's top level without our arguments, and leave no `__pycache__` beside it."""
    before, token = (sys.argv, sys.dont_write_bytecode), _importing.set(True)
    sys.argv, sys.dont_write_bytecode = sys.argv[:1], True
    invalidate_caches()
    try:
        yield
    finally:
        sys.argv, sys.dont_write_bytecode = before
        _importing.reset(token)


def load_object(reference: str) -> Any:
    """What `path/to/file.py:Name` or `package.module:Name` names."""
    if reference.lower().endswith(".py"):
        existing(reference, "file")
        raise RobotrlError(f"Name the class too, as in '{reference}:MyTask'.")
    where, _, name = reference.rpartition(":")
    if where.lower().endswith(".py"):
        module = _load_file(existing(where, "file").absolute())
    elif not where:
        raise RobotrlError(f"{reference!r} is neither FILE.py:Name nor module:Name.")
    else:
        try:
            module = import_module(where)
        except ModuleNotFoundError as error:
            raise RobotrlError(f"{reference!r} needs the module {error.name!r}.") from None
    if not hasattr(module, name):
        own = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise unknown(f"name in {where}:", name, own)
    return getattr(module, name)


def _load_file(path: Path) -> ModuleType:
    package: list[str] = []
    while (path.parents[len(package)] / "__init__.py").is_file():
        package.append(path.parents[len(package)].name)
    name = ".".join([*reversed(package), path.stem]) if package else file_module_name(path)
    # Two files can each have their own `helpers.py`, so the last one's neighbours make way.
    while _lent_modules:
        sys.modules.pop(_lent_modules.pop(), None)
    sys.path[:] = [folder for folder in sys.path if folder not in _lent_folders]
    folders = [str(path.parents[len(package)]), str(path.parent)]
    before, search_path = set(sys.modules), sys.path[:]
    _lent_folders[:] = [folder for folder in folders if folder not in search_path]
    sys.path[:0] = folders
    try:
        with as_import(), suppress(TopLevelTrains):
            if package:
                import_module(name.rpartition(".")[0])
            import_file(name, path)
    finally:
        # They stay in reach, though last, for an import inside a function.
        added = [folder for folder in sys.path if folder not in (*search_path, *folders)]
        sys.path[:] = [*added, *search_path, *_lent_folders]
        _lent_modules.update(users_modules().keys() - before)
        _loaded.extend(sys.modules[each] for each in _lent_modules | {name} if each in sys.modules)
    if _is_program(ast.parse(path.read_bytes())):
        _scripts.add(sys.modules[name])
    return sys.modules[name]


def file_module_name(path: Path) -> str:
    return _FILE_PREFIX + re.sub(r"\W", "_", path.stem)


def import_file(name: str, path: Path) -> ModuleType:
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # A cached copy would miss an edit of the same size in the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _is_program(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda):
        return False
    word = getattr(node, "id", None) or getattr(node, "attr", None)
    is_study = word in ("compare", "tune", "resume")
    return is_study or word in _PROGRAM_WORDS or any(map(_is_program, ast.iter_child_nodes(node)))


def is_users(module: object) -> bool:
    if not isinstance(module, ModuleType):
        return False
    members = object.__getattribute__(module, "__dict__")  # a lazy module must stay asleep
    if not isinstance(file := members.get("__file__"), str):
        folders = getattr(members.get("__path__"), "_path", None)  # a package with no __init__.py
        return isinstance(folders, list) and all(map(is_users_file, folders))
    return file.lower().endswith(".py") and Path(file).is_absolute() and is_users_file(file)


@cache
def is_users_file(file: str) -> bool:
    return "site-packages" not in file and not is_installed(Path(file))


def users_modules() -> dict[str, ModuleType]:
    tops = {name for name, module in [*sys.modules.items()] if "." not in name and is_users(module)}
    tops -= {"__main__", "__mp_main__"}
    return {name: each for name, each in [*sys.modules.items()] if name.partition(".")[0] in tops}


def modules_named(name: str | None) -> list[ModuleType]:
    """Every module that has gone by this name, the latest first."""
    present = [sys.modules[name]] if name in sys.modules else []
    return [*present, *(module for module in reversed(_loaded) if module.__name__ == name)]


def is_script(module: ModuleType) -> bool:
    """Whether a module's top level must not run again."""
    return module.__name__ in ("__main__", "__mp_main__") or module in _scripts


def import_root(module: ModuleType) -> Path | None:
    """The folder from which a user's module is imported by its name, if there is one."""
    if not module.__file__:
        path = Path(next(iter(module.__path__)))
    elif (path := Path(module.__file__).with_suffix("")).name == "__init__":
        path = path.parent
    elif module.__name__ == file_module_name(Path(module.__file__)):
        return path.parent
    parts = tuple(module.__name__.split("."))
    return path.parents[len(parts) - 1] if path.parts[-len(parts) :] == parts else None
