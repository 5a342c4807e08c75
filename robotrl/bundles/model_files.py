"""Finds the files that a MuJoCo model is made of.

MuJoCo opens them in C, out of sight, and its own list of dependencies misses some. So each name in
a model is looked for wherever MuJoCo might look.
"""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import mujoco

MODEL_SUFFIXES = ".xml", ".mjcf", ".urdf"
# MuJoCo reads XML that a strict parser refuses.
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_ATTRIBUTE = re.compile(r"""\b(file\w*|meshdir|texturedir|assetdir)\s*=\s*(["'])(.*?)\2""")


def files_of_model(path: Path) -> list[Path]:
    if path.suffix.lower() == ".mjb" or not path.is_file():
        return [path]
    return [path, *files_of_text(path.read_text("utf-8", "replace"), path.parent)]


def files_of_text(text: str, folder: Path) -> list[Path]:
    """Each path is as MuJoCo would spell it, with any `..` left in."""
    texts, bases = [text], [folder]
    names, subfolders = set[str](), {""}
    found: dict[Path, Path] = {}
    while texts:
        for kind, _, value in _ATTRIBUTE.findall(_COMMENT.sub("", texts.pop())):
            (subfolders if kind.endswith("dir") else names).add(html.unescape(value))
        for path in _existing(bases, subfolders, names):
            if (
                found.setdefault(path.resolve(), path) is path
                and path.suffix.lower() in MODEL_SUFFIXES
            ):
                texts.append(path.read_text("utf-8", "replace"))
                bases = list(dict.fromkeys([*bases, path.parent]))
    return list(dict.fromkeys(_existing(bases, subfolders, names)))


def files_of_spec(spec: mujoco.MjSpec, other_folders: Iterable[Path]) -> list[Path]:
    """The assets of a model that code has edited. Attached parts come from `other_folders`."""
    assets = [*spec.meshes, *spec.hfields, *spec.textures, *spec.skins]
    names = {asset.file for asset in assets}
    names |= {str(name) for texture in spec.textures for name in texture.cubefiles}
    subfolders = {"", spec.meshdir, spec.texturedir} | {m.compiler.meshdir for m in spec.meshes}
    return list(_existing([Path(spec.modelfiledir), *other_folders], subfolders, names))


def _existing(bases: list[Path], subfolders: set[str], names: set[str]) -> Iterator[Path]:
    spelled = {name.replace("\\", "/") for name in names if name}
    stripped = {name.rpartition("/")[2] for name in spelled}  # as with `strippath`
    for base, subfolder, name in product(bases, sorted(subfolders), sorted(spelled | stripped)):
        if (path := base / subfolder.replace("\\", "/") / name).is_file():
            yield path
