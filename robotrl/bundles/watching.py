"""Notes which files code reads, through Python or through MuJoCo."""

import glob
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import mujoco

from robotrl.bundles import model_files
from robotrl.bundles.loading import is_users_file
from robotrl.bundles.mentions import looks_secret

_SYSTEM = "/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib", "/usr/share/", "/lib", "/System/"
_CODE = ".py", ".pyc", ".ipynb"
_FROM_FILE = (
    (mujoco.MjModel, "from_xml_path"),
    (mujoco.MjModel, "from_binary_path"),
    (mujoco.MjSpec, "from_file"),
)
_FROM_TEXT = (mujoco.MjModel, "from_xml_string"), (mujoco.MjSpec, "from_string")
_watches: list["Reads"] = []


class Reads:
    """Paths as the code spelled them, each with the working folder of the moment."""

    def __init__(self) -> None:
        self.read: dict[Path, bool] = {}  # each absolute, and whether it was given as relative
        self.models: set[Path] = set()  # those that MuJoCo read
        self.written: set[Path] = set()
        self.listed: set[Path] = set()
        self.thread = threading.get_ident()

    def note(self, path: Path) -> None:
        self.read[path.absolute()] = self.read.get(path.absolute()) or not path.is_absolute()

    def note_model(self, paths: list[Path]) -> None:
        for path in paths:
            self.note(path)
            self.models.add(path.absolute())

    def files(self, texts: set[str]) -> dict[Path, bool]:
        """Those that are the user's data, and others that the code may pick in their place.

        These lie in a folder that it listed, or differ by a number that is in none of its `texts`.
        """
        files = {path: relative for path, relative in self.read.items() if path not in self.written}
        for path, relative in list(files.items()):
            if not is_data(path) or not is_users_file(str(path)) or path in self.models:
                continue
            if path.parent in self.listed:
                files |= dict.fromkeys(path.parent.glob(f"*{path.suffix}"), relative)
            elif not any(text.endswith(path.name) for text in texts):
                pattern = re.sub(r"\d+", "[0-9]*", glob.escape(path.stem)) + path.suffix
                files |= dict.fromkeys(path.parent.glob(pattern), relative)
        return {
            p: relative for p, relative in files.items() if is_data(p) and is_users_file(str(p))
        }


def is_system(path: Path) -> bool:
    return path.as_posix().startswith(_SYSTEM)


def is_data(path: Path) -> bool:
    return os.path.isfile(path) and path.suffix.lower() not in _CODE and not is_system(path)  # noqa: PTH113


def is_private(path: Path) -> bool:
    """Whether a file is of a kind that holds passwords, or a program's settings and caches."""
    home = Path.home()
    in_home = path.relative_to(home).parts[:2] if path.is_relative_to(home) else ()
    hidden = path.name.startswith(".") or any(part.startswith(".") for part in in_home)
    return hidden or path.suffix in (".pem", ".env") or looks_secret(path.name)


@contextmanager
def watching() -> Iterator[Reads]:
    _listen()
    reads = Reads()

    def from_spec(spec: mujoco.MjSpec) -> list[Path]:
        models = [p for p in reads.models if p.suffix.lower() in model_files.MODEL_SUFFIXES]
        return model_files.files_of_spec(spec, {path.parent for path in models})

    with ExitStack() as patches:
        for owner, name in _FROM_FILE:
            _spy(patches, reads, owner, name, lambda path: model_files.files_of_model(Path(path)))
        for owner, name in _FROM_TEXT:
            _spy(patches, reads, owner, name, lambda text: model_files.files_of_text(text, Path()))
        _spy(patches, reads, mujoco.MjSpec, "compile", from_spec)
        _watches.append(reads)
        patches.callback(_watches.remove, reads)
        yield reads


def _spy(
    patches: ExitStack, reads: Reads, owner: type, name: str, find: Callable[[Any], list[Path]]
) -> None:
    original, function = vars(owner)[name], getattr(owner, name)

    def spy(*arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        reads.note_model(find([*arguments, *keywords.values()][0]))
        return result

    setattr(owner, name, staticmethod(spy) if isinstance(original, staticmethod) else spy)
    patches.callback(setattr, owner, name, original)


@cache
def _listen() -> None:
    """Python cannot remove such a hook, so there is one, and it idles between watches."""
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or event not in ("open", "os.listdir", "os.scandir"):
        return
    reads, name = _watches[-1], arguments[0]
    if reads.thread != threading.get_ident() or not isinstance(name, str | bytes | os.PathLike):
        return
    path = Path(os.fsdecode(name))
    if event != "open":
        if "importlib" not in sys._getframe(1).f_code.co_filename:
            reads.listed.add(path.absolute())
    elif arguments[2] & (os.O_WRONLY | os.O_CREAT):
        reads.written.add(path.absolute())
    else:
        reads.note(path)
