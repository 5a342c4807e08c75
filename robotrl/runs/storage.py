"""The two kinds of file that hold a run. Each has a checksum, and neither can run code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from robotrl.core.errors import RobotrlError
from robotrl.core.files import replacing, write_atomically
from robotrl.core.state import State

FORMAT = 2


def damaged(path: Path) -> RobotrlError:
    return RobotrlError(f"'{path}' is truncated or was altered. Restore it from a copy.")


def checksum(content: object, arrays: State | None = None) -> str:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name, array in sorted((arrays or {}).items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_json(path: Path, content: dict[str, Any]) -> None:
    content = {"format": FORMAT} | content
    text = json.dumps(content | {"sha256": checksum(content)}, indent=1, ensure_ascii=False)
    write_atomically(path, text + "\n")


def read_json(path: Path) -> dict[str, Any]:
    return read_versioned(path)[1]


def read_versioned(path: Path) -> tuple[int, dict[str, Any]]:
    """A JSON file's format, and its content."""
    try:
        content = json.loads(path.read_bytes())
        is_newer, stored = content["format"] > FORMAT, content.pop("sha256", None)
    except (ValueError, KeyError, TypeError):
        raise damaged(path) from None
    if is_newer:
        raise RobotrlError(
            f"'{path}' has format {content['format']}, and this robotrl reads up to format "
            f"{FORMAT}. Upgrade robotrl."
        )
    if stored != checksum(content):
        raise damaged(path)
    return content.pop("format"), content


def write_arrays(path: Path, arrays: State, notes: dict[str, Any]) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    # safetensors has no type for a complex double, so it is stored as a pair.
    pairs = {
        name: np.stack([a.real, a.imag], -1) for name, a in arrays.items() if a.dtype.kind == "c"
    }
    arrays |= pairs
    notes = notes | {"format": FORMAT, "complex": sorted(pairs)}
    metadata = {"notes": json.dumps(notes), "sha256": checksum(notes, arrays)}
    with replacing(path) as partial:
        # `save_file` would hide a full disk in an error of its own, and leave a file of its own.
        partial.write_bytes(safetensors.numpy.save(arrays, metadata))


def read_arrays(path: Path) -> tuple[State, dict[str, Any]]:
    if not path.is_file():
        raise RobotrlError(f"'{path}' is missing.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata()
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        notes, stored = json.loads(metadata["notes"]), metadata["sha256"]
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError):
        raise damaged(path) from None
    if stored != checksum(notes, arrays):
        raise damaged(path)
    for name in notes.pop("complex"):
        arrays[name] = arrays[name].view(f"c{2 * arrays[name].itemsize}")[..., 0]
    return arrays, {"format": 1} | notes  # the first format did not name itself
