"""Writing files so that a crash, a full disk or a second process loses nothing."""

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from robotrl.core.errors import RobotrlError

LOCK = ".lock"
_ROOT = r"(?:[A-Za-z]:)?[/\\]"
_QUOTED_FOLDERS = re.compile(rf"""(?<=["']){_ROOT}[^\s"'][^"'\n]*[/\\](?=[^"'\n]*["'])""")
_BARE_FOLDERS = re.compile(rf"""(?<![^\s(\[=,]){_ROOT}[^\s"',]+[/\\]""")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to. Once that is whole and on disk, it takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    try:
        partial.touch()  # fails early, and plainly, in a folder that cannot be written
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _inert(value) for name, value in row.items()})
    write_atomically(path, text.getvalue())


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[-=+@]", value) else value


@contextmanager
def locked(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Be the only process that writes to a folder. The lock ends with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK, timeout=wait_seconds).acquire()
    except filelock.Timeout:
        raise RobotrlError(f"Another process is writing to '{folder}'.") from None
    with lock:
        yield


def file_name(label: str) -> str:
    """A name that any file system takes. Different labels get different names."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", label).strip("_")[:60]
    return plain if plain == label else f"{plain}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"


def unused(path: Path) -> Path:
    """`path`, or if that is taken, the first free one of `path-2`, `path-3` and so on."""
    candidate, count = path, 1
    while candidate.exists():
        count += 1
        candidate = path.with_stem(f"{path.stem}-{count}")
    return candidate


def without_folders(text: str) -> str:
    """Text that is fit to be shared: each absolute path is cut down to its last name."""
    for folder in Path.cwd(), Path.home():  # outside quotes, a space in these would end the path
        if " " in str(folder):
            text = text.replace(str(folder), "/folder")
    return _BARE_FOLDERS.sub("", _QUOTED_FOLDERS.sub("", text))
