"""Makes a bundle of a live object, and proves it."""

import contextlib
import hashlib
import importlib.util
import io
import json
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from robotrl.bundles import archive, loading, model_files, origins, watching
from robotrl.bundles.archive import Layout, normal
from robotrl.bundles.definitions import UnstorableError
from robotrl.bundles.mentions import without_unused_secrets
from robotrl.bundles.revival import Revival, revive
from robotrl.bundles.snapshot import Snapshot
from robotrl.core.global_random import seeded_globals

MAX_BYTES = 2**30
_FOLDERS = re.compile(r"""(?<!\w)(\w:)?[/\\][^'":]*[/\\]""")  # of an absolute path in a message
_HEADER = "# The definitions that were used. Their classes and values are in bundle.json.\n\n"

Trial = Callable[[Any, Callable[[Path], Path]], None]
"""Uses a copy of the object, and raises if it is wrong. It is told where each given file now is."""


class Packed(NamedTuple):
    data: bytes
    layout: Layout
    copied: list[str]  # the user's code and files, for people

    def description(self) -> dict[str, Any]:
        return {"bundle_sha256": hashlib.sha256(self.data).hexdigest(), "copied": self.copied}


def pack(
    target: object, make_trial: Callable[[], Trial] | None = None, given: Sequence[Path] = ()
) -> Packed:
    """`make_trial` may use the live object, whose values are taken before that.

    `given` are files that must go too, even if they are an installed package's.
    """
    try:
        snapshot = Snapshot.of(target)
        if variable := snapshot.mentions.variable_read():
            raise UnstorableError(f"it reads the environment variable {variable} as it runs")
        return _Packer(snapshot, make_trial() if make_trial else None, given).pack()
    except UnstorableError:
        raise
    except loading.TopLevelTrains:
        raise UnstorableError("a module that it imports trains at its top level") from None
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        reason = _FOLDERS.sub("", " ".join(str(error).split())).rstrip(".")
        raise UnstorableError(f"its copy fails with {type(error).__name__}: {reason}") from error


def pack_files(given: Sequence[Path]) -> Packed | None:
    """A bundle with no code."""
    files = [file for path in given for file in _with_assets(path)]
    if not files or _size(files) > MAX_BYTES:
        return None
    layout = Layout(folder for file in files for folder in _anchors(file))
    contents = _contents(files, layout)
    return Packed(archive.pack(contents), layout, _listed(contents))


class _Packer:
    def __init__(self, snapshot: Snapshot, trial: Trial | None, given: Sequence[Path]) -> None:
        self.snapshot, self.trial = snapshot, trial
        self.late_imports = [name for name in sorted(snapshot.late_imports) if _is_users(name)]
        self.modules = {name: _place(module) for name, module in snapshot.modules.items()}
        self.files = dict.fromkeys((f for path in given for f in _with_assets(path)), False)
        self.folders = [*snapshot.folders, *(Path(m["root"]) for m in self.modules.values())]

    def pack(self) -> Packed:
        self._rehearse()
        self._add_named_files()
        if uses_working_folder := any(self.files.values()):
            self.folders.append(Path.cwd())
        folders = [*self.folders, *(folder for file in self.files for folder in _anchors(file))]
        try:
            return self._prove(folders, uses_working_folder)
        except Exception:
            # Code may climb from one folder to another, so keep those that are near as they lie.
            shared = {Path(os.path.commonpath([folders[0], each])) for each in folders}
            nearby = [folder for folder in sorted(shared - {*folders}) if not _is_public(folder)]
            if not nearby:
                raise
        return self._prove([*folders, *nearby], uses_working_folder)

    def _rehearse(self) -> None:
        """Revive the object among the user's own files, to see which of them it needs."""
        with tempfile.TemporaryDirectory() as folder, self._apart():
            archive.extract(archive.pack(self._own_files(None)), Path(folder))
            with watching.watching() as reads:
                revival = Revival(Path(folder))
                self._try(revival.build(), lambda path: path)
            imported = loading.users_modules() | revival.surroundings.modules
            self.modules |= {n: _place(m) for n, m in imported.items() if origins.is_copied(m)}
        self.folders += [Path(each["root"]) for each in self.modules.values()]
        for path, is_relative in reads.files(
            self.snapshot.mentions.texts | self.snapshot.texts
        ).items():
            is_ours = path.is_relative_to(folder)
            if not is_ours and (path in reads.models or not watching.is_private(path)):
                self.files[path] = is_relative
        self.written = set(map(normal, reads.written))

    def _add_named_files(self) -> None:
        """Add what the code names, though it did not open it so soon."""
        bases = list(dict.fromkeys([*self.snapshot.folders, Path.cwd()]))
        for text in sorted(self.snapshot.texts | self.snapshot.mentions.texts):
            if not 0 < len(text) < 1000 or re.search(r"[\0\n]", text):
                continue
            path = Path(os.path.expanduser(text))  # noqa: PTH111
            places = [path] if path.is_absolute() else [base / path for base in bases]
            for file in filter(watching.is_data, places if path.suffix else []):
                is_known = file in self.files or normal(file) in self.written
                if not is_known and not watching.is_private(file):
                    self.files |= dict.fromkeys(_with_assets(file), False)
                    self.files[file] = file != path and file == path.absolute()
            if path.is_absolute() and loading.is_users_file(text) and not watching.is_system(path):
                # A folder stands for itself, and the rest of its path stays behind.
                folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112
                if os.path.isdir(folder) and not _is_public(normal(folder)):  # noqa: PTH112
                    self.folders.append(folder)

    def _prove(self, folders: list[Path], uses_working_folder: bool) -> Packed:
        layout = Layout(folders)
        sources = {
            Path(m["file"]): Path(m["file"]).read_bytes()
            for m in self.modules.values()
            if "file" in m
        }
        code, theirs = b"\n".join(sources.values()), _contents(list(self.files), layout)
        for path, source in sources.items():
            pruned = without_unused_secrets(source, code, self.snapshot.mentions)
            # Where a module says to write its output is its author's choice.
            theirs[layout.name(path)] = layout.marked(pruned, kept=self.written)
        own = self._own_files(Path.cwd() if uses_working_folder else None)
        files = own | {name: layout.marked(own[name]) for name in own if "/" not in name}
        files |= {f"{layout.name(folder)}/": b"" for folder in folders}
        data = archive.pack(files | theirs)
        with tempfile.TemporaryDirectory() as folder, self._apart():
            copy = archive.extract(data, Path(folder, "bundle"))
            Path(folder, "empty").mkdir()
            homes = {Path(each["root"]) for each in self.modules.values()} | {
                *self.snapshot.folders
            }
            sys.path = [each for each in sys.path if normal(each) not in homes]
            with contextlib.chdir(Path(folder, "empty")), watching.watching() as reads:
                self._try(revive(copy), lambda path: copy / layout.name(path))
            originals = set(map(normal, self.files))
            for path in map(normal, reads.read):
                if path in originals and loading.is_users_file(str(path)):
                    raise UnstorableError(f"its copy still reads your own '{path.name}'")
        defined = ["its definitions and their values"] if self.snapshot.scopes else []
        return Packed(data, layout, [*defined, *_listed(theirs)])

    def _try(self, copy: object, locate: Callable[[Path], Path]) -> None:
        if self.trial:
            self.trial(copy, locate)

    def _own_files(self, working_folder: Path | None) -> dict[str, bytes]:
        snapshot = self.snapshot
        manifest = {
            "root": snapshot.root,
            "modules": self.modules,
            "late_imports": self.late_imports,
            "working_folder": working_folder and str(working_folder),
            "registered": snapshot.registered,
            "patches": snapshot.patches,
            "nodes": snapshot.nodes,
        }
        text = json.dumps(manifest, ensure_ascii=False).replace('{"kind"', '\n{"kind"')
        files = {archive.MANIFEST: text.encode()} | snapshot.blobs
        if snapshot.sources:
            files[archive.DEFINITIONS] = (_HEADER + "\n\n".join(snapshot.sources) + "\n").encode()
        return files

    @contextlib.contextmanager
    def _apart(self) -> Iterator[None]:
        """Run a copy in silence, away from the live modules, and undo what it does to us."""
        modules, search_path = loading.users_modules(), sys.path
        registry, environment = dict(gymnasium.registry), dict(os.environ)
        writes_no_cache, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        sys.path = search_path[:]
        for name in modules:
            del sys.modules[name]
        try:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
                seeded_globals(),
            ):
                yield
        finally:
            for name in loading.users_modules():
                del sys.modules[name]
            sys.modules.update(modules)
            sys.path, sys.dont_write_bytecode = search_path, writes_no_cache
            gymnasium.registry.update(registry)
            os.environ.update(environment)


def _is_users(name: str) -> bool:
    """Whether a name that a function imports is that of a user's module."""
    with contextlib.suppress(ImportError, AttributeError, ValueError):
        top = importlib.util.find_spec(name.partition(".")[0])
        places = top and (top.submodule_search_locations or [top.origin or ""])
        if places and all(
            Path(each).is_absolute() and loading.is_users_file(each) for each in places
        ):
            return importlib.util.find_spec(name) is not None
    return False


def _place(module: Any) -> dict[str, str]:
    file = {"file": str(normal(module.__file__))} if module.__file__ else {}
    return {"root": str(normal(loading.import_root(module) or "."))} | file


def _with_assets(path: Path) -> list[Path]:
    is_model = path.suffix.lower() in model_files.MODEL_SUFFIXES
    return model_files.files_of_model(path.absolute()) if is_model else [path.absolute()]


def _anchors(file: Path) -> list[Path]:
    """The folders that a path passes through, from the highest that it climbs to."""
    climbs = [parent for parent in file.parents if parent.name == ".."]
    return [*map(normal, [file.parent, *climbs]), *(normal(each.parent) for each in climbs)]


def _is_public(folder: Path) -> bool:
    """Whether the names below a folder would spell most of an absolute path."""
    return len(folder.parts) <= 2 or Path.home().is_relative_to(folder)


def _contents(files: list[Path], layout: Layout) -> dict[str, bytes]:
    named = {layout.name(file): file for file in files}
    if (size := _size(named.values())) > MAX_BYTES:
        raise UnstorableError(f"its files have {size / 2**30:.1f} GiB, and the limit is 1 GiB")
    return {name: layout.marked(file.read_bytes()) for name, file in named.items()}


def _size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def _listed(names: Iterable[str]) -> list[str]:
    """Code first, then models, then the rest."""
    paths = [name.partition("/")[2] for name in names]
    return sorted(
        paths, key=lambda p: (p[-3:] != ".py", not p.endswith(model_files.MODEL_SUFFIXES), p)
    )
