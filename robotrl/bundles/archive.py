"""A user's task code and model files as one zip, so that a run or a job can travel."""

import atexit
import io
import os
import re
import shutil
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import mujoco

CODE, MODEL = "code", "model"  # the zip's two folders
_ROOT_MARK = b"$MODEL_ROOT"  # stands in the XML for the start of an absolute path


def collect_model(path: Path) -> tuple[str, dict[str, bytes]]:
    """A model's name among its files, and those files: includes, meshes, textures and so on."""
    paths = [Path(os.path.normpath(name)) for name in mujoco.mju_getXMLDependencies(str(path))]
    root = Path(os.path.commonpath([each.parent for each in paths]))
    absolute = re.compile(
        b"(?<==[\"'])" + re.escape(root.as_posix().rstrip("/").encode()) + b"(?=/)"
    )
    files = {}
    for each in filter(Path.is_file, paths):
        content = each.read_bytes()
        if each.suffix.lower() == ".xml":
            content = absolute.sub(_ROOT_MARK, content)
        files[each.relative_to(root).as_posix()] = content
    return Path(os.path.normpath(path)).relative_to(root).as_posix(), files


def pack(code: dict[str, bytes], model: dict[str, bytes]) -> bytes:
    """The same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for folder, files in (CODE, code), (MODEL, model):
            for name in sorted(files):
                entry = zipfile.ZipInfo(f"{folder}/{name}")
                archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


@cache
def unpack(bundle: bytes) -> Path:
    """A fresh folder with the bundle's files and no others. It lasts as long as the process."""
    folder = Path(tempfile.mkdtemp(prefix="robotrl-task-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    zipfile.ZipFile(io.BytesIO(bundle)).extractall(folder)
    for path in (folder / MODEL).rglob("*.[xX][mM][lL]"):
        path.write_bytes(
            path.read_bytes().replace(_ROOT_MARK, (folder / MODEL).as_posix().encode())
        )
    return folder


def code_folder(bundle: bytes | None) -> Path | None:
    return unpack(bundle) / CODE if bundle and (unpack(bundle) / CODE).exists() else None
