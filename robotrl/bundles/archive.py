"""A bundle's files as one zip, in which no path is absolute."""

import atexit
import io
import json
import os
import re
import shutil
import sysconfig
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

MANIFEST, DEFINITIONS = "bundle.json", "definitions.py"
CODE, MODEL = "code", "model"  # format 1 had these two folders, and no manifest
BUNDLE_MARK = "$BUNDLE"  # stands in a text for the folder that the bundle is unpacked into


class Layout:
    """Where a user's folders go in a bundle. The first is `code`, and far-off ones `files-N`."""

    def __init__(self, folders: Iterable[Path]) -> None:
        given = list(dict.fromkeys(map(normal, folders)))
        tops = [min((o for o in given if f.is_relative_to(o)), key=_depth) for f in given]
        self.names: dict[Path, str] = {}
        real: dict[Path, str] = {}  # two spellings of one folder, through a link, share a name
        for top in tops:
            name = real.setdefault(top.resolve(), f"files-{len(real)}" if real else CODE)
            self.names[top] = name
        marks = {folder: f"{BUNDLE_MARK}/{name}" for folder, name in (real | self.names).items()}
        spellings = {}
        for folder, mark in (_machine_folders() | marks).items():
            for text in str(folder), folder.as_posix(), json.dumps(str(folder))[1:-1]:
                spellings[text.encode()] = mark.encode()
            if folder.is_relative_to(Path.home()) and folder != Path.home() and folder in marks:
                spellings[f"~/{folder.relative_to(Path.home()).as_posix()}".encode()] = (
                    mark.encode()
                )
        self._marks = {text: mark for text, mark in spellings.items() if len(text) > 3}
        longest_first = b"|".join(map(re.escape, sorted(self._marks, key=len, reverse=True)))
        self._pattern = re.compile(rb"(?<![\w./}-])(%s)(?=[/\\\"'\r\n]|$)" % longest_first)

    def name(self, path: Path) -> str:
        path = normal(path)
        top = next(top for top in self.names if path.is_relative_to(top))
        return Path(self.names[top], path.relative_to(top)).as_posix()

    def marked(self, content: bytes, kept: Iterable[Path] = ()) -> bytes:
        """A text with a mark for the start of each absolute path, but for those to be `kept`."""
        if not _is_text(content) or not any(text in content for text in self._marks):
            return content
        names = tuple(map(bytes, kept))
        return self._pattern.sub(
            lambda at: at[1] if content.startswith(names, at.start()) else self._marks[at[1]],
            content,
        )


def normal(path: str | Path) -> Path:
    """Absolute and without `..`, but with its links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _depth(path: Path) -> int:
    return len(path.parts)


def _machine_folders() -> dict[Path, str]:
    return {
        Path.home(): "$USER_HOME",
        Path(sysconfig.get_path("purelib")): "$PACKAGES",
        Path(__file__).parent.parent: "$ROBOTRL",
    }


def _is_text(content: bytes) -> bool:
    return b"\0" not in content[:4096] and not content.startswith(b"\x93NUMPY")


def unmarked(content: bytes, folder: Path) -> bytes:
    marks = _machine_folders() | {folder: BUNDLE_MARK, folder / MODEL: "$MODEL_ROOT"}
    for path, mark in marks.items() if _is_text(content) else ():
        content = content.replace(mark.encode(), path.as_posix().encode())
    return content


def pack(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes. A name that ends with `/` is a folder."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def extract(bundle: bytes, folder: Path) -> Path:
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        for entry in archive.infolist():
            path = Path(archive.extract(entry, folder))
            if not entry.is_dir() and b"$" in (content := path.read_bytes()):
                path.write_bytes(unmarked(content, folder))
    return folder


@cache
def unpack(bundle: bytes) -> Path:
    """A fresh folder with the bundle's files and no others. It lasts as long as the process."""
    folder, owner = Path(tempfile.mkdtemp(prefix="robotrl-bundle-")), os.getpid()
    # A forked child must leave the folder to its parent.
    atexit.register(lambda: shutil.rmtree(folder, True) if os.getpid() == owner else None)
    return extract(bundle, folder)
