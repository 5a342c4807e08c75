"""A task as plain data, for a run's folder: how to make it again, and whether it has changed."""

import dataclasses
import inspect
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from gymnasium.envs.registration import EnvSpec

from robotrl.bundles import archive, loading, origins, packing
from robotrl.bundles.bundle import CodeRecord, CodeUnavailableError
from robotrl.bundles.definitions import UnstorableError
from robotrl.core.errors import RobotrlError
from robotrl.sources.pool import POOLED
from robotrl.sources.probe import agree, probe
from robotrl.sources.source import PLAIN, TaskLike, TaskSource

_PROOF_STEPS = 128


class TaskRecord(CodeRecord, frozen=True):
    settings: dict[str, Any]
    chosen: list[str] | None = None  # the settings that are not the task's defaults
    id: str | None = None  # a built-in or installed task, which needs no `code`
    model: str | None = None  # the main model file in the bundle
    file: str | None = None  # the name of the user's file that defined it
    version: int = 0
    probe: list[float] | None = None  # None for an env that does not repeat from its seed

    @classmethod
    def of(cls, source: TaskSource) -> tuple[Self, bytes | None]:
        """The record, and the bundle of a user's files that goes with it."""
        loading.stop_if_importing()
        try:
            settings = json.loads(json.dumps(dict(source.settings)))
        except TypeError as error:
            raise RobotrlError(f"A task's settings must be plain data: {error}.") from None
        numbers = probe(source)
        repeats = (source.id and source.task_class) or agree(numbers, probe(source))
        defaults = (
            TaskSource(source.name, source.maker).with_settings({}).settings
            if _has_defaults(source)
            else {}
        )
        fields, bundle = _stored(source)
        record = cls(
            name=source.name,
            settings=settings | fields.pop("settings", {}),
            chosen=[
                n for n, value in settings.items() if n not in defaults or defaults[n] != value
            ],
            version=source.task_class.version if source.task_class else 0,
            probe=numbers if repeats else None,
            **fields,
        )
        return record, bundle

    def revive(self, bundle: bytes | None, trust: bool = False) -> TaskSource:
        """Make the task again. It must behave as it did."""
        self.check_unchanged(source := self.make(bundle, trust))
        return source

    def make(self, bundle: bytes | None, trust: bool) -> TaskSource:
        self.require_trust(trust)
        if self.id:
            source = TaskSource.of(self.id)
        else:
            maker = super().revive(bundle, trust)
            source = TaskSource(self.name, maker, model_path=self.model_path(bundle))
        source = source.with_settings(self.settings_here(bundle))
        is_format_1 = self.chosen is None  # it took settings that could do nothing
        return dataclasses.replace(source, excused=frozenset(self.settings if is_format_1 else ()))

    def is_unchanged(self, source: TaskSource) -> bool:
        version = source.task_class.version if source.task_class else 0
        return version == self.version and (not self.probe or agree(self.probe, probe(source)))

    def check_unchanged(self, source: TaskSource) -> None:
        if not self.is_unchanged(source):
            today = self.id or "FILE.py:Name"
            raise CodeUnavailableError(
                f"The task {self.name} has changed since this run was trained, so scores would "
                f"not compare. To score it as it is today, pass --task {today} (task= in Python)."
            )

    def behaves_as(self, other: "TaskRecord") -> bool:
        # Format 1 packed the same files into other bytes.
        is_old = self.chosen is None or other.chosen is None
        same = self.version == other.version and (
            is_old or self.bundle_sha256 == other.bundle_sha256
        )
        return same and (not self.probe or not other.probe or agree(self.probe, other.probe))

    def replaced_by(self, task: TaskLike, bundle: bytes | None) -> TaskSource:
        """A task that the user names in this one's place.

        Its namesake gets all the stored settings, and any other those that the user had chosen.
        """
        source, settings = TaskSource.of(task), self.settings_here(bundle)
        if source.name != self.name:
            names = _setting_names(source) & set(settings if self.chosen is None else self.chosen)
            settings = {name: settings[name] for name in names}
        source = source.with_settings(settings)
        if source.task_class and not source.task().model_path.exists():
            source = dataclasses.replace(source, model_path=self.model_path(bundle))
        return source

    def settings_here(self, bundle: bytes | None) -> dict[str, Any]:
        """The settings, with those that name a file pointing at its copy."""
        if not bundle:
            return self.settings
        text = archive.unmarked(json.dumps(self.settings).encode(), archive.unpack(bundle))
        return json.loads(text)

    def model_path(self, bundle: bytes | None) -> Path | None:
        if not bundle or not self.model:
            return None
        folder = archive.unpack(bundle)
        return (folder / archive.MODEL if self.chosen is None else folder) / self.model

    @property
    def runs_code(self) -> bool:
        if self.id:  # `module:id` imports a module
            return ":" in self.id.removeprefix(PLAIN) and not self.id.startswith(POOLED)
        return self.code is not None

    def _remedy(self) -> str:
        return "To score or resume it, pass the task again, with task= (or --task FILE.py:Name)."

    def _identity(self) -> list[Any]:
        # Settings reach the code as arguments, so they are part of what is trusted.
        return [self.id, self.code, self.bundle_sha256, self.settings]


def _has_defaults(source: TaskSource) -> bool:
    fields = source.task_class.Settings.model_fields.values() if source.task_class else []
    return not any(field.is_required() for field in fields)


def _setting_names(source: TaskSource) -> set[str]:
    if source.task_class:
        return set(source.task_class.Settings.model_fields)
    return set(inspect.signature(source.maker).parameters) if callable(source.maker) else set()


def _stored(source: TaskSource) -> tuple[dict[str, Any], bytes | None]:
    """A task's bundle, and the fields of its record that tell of it."""
    task_id, code = _lasting_id(source), origins.installed_name(source.maker)
    model = source.task().model_path if source.task_class and not task_id else None
    files = {
        name: Path(value).expanduser()
        for name, value in source.settings.items()
        if isinstance(value, str) and os.path.isfile(os.path.expanduser(value))  # noqa: PTH111, PTH113
        if task_id or code or os.path.isabs(value)  # noqa: PTH117
    }
    given = [*files.values(), *([model] if model and model.is_file() else [])]
    fields: dict[str, Any] = {"id": task_id, "code": code}
    packed = None
    try:
        if not task_id and not code:
            packed = packing.pack(source.maker, lambda: _trial(source, model, files), given)
            file = getattr(inspect.getmodule(source.maker), "__file__", None)
            fields |= {"code": source.name, "file": file and Path(file).name}
    except UnstorableError as error:
        fields["problem"] = str(error)
    if not (packed := packed or packing.pack_files(given)):
        return fields, None
    name = packed.layout.name
    fields["model"] = name(model) if model and model in given else None
    fields["settings"] = {key: f"{archive.BUNDLE_MARK}/{name(file)}" for key, file in files.items()}
    return fields | packed.description(), packed.data


def _lasting_id(source: TaskSource) -> str | None:
    """The task's id, if another process can find it by that."""
    if not source.id or not isinstance(source.maker, EnvSpec):
        return source.id
    if module := source.id.removeprefix(PLAIN).rpartition(":")[0]:
        return None if module in loading.users_modules() else source.id
    return None if origins.is_users_spec(source.maker) else source.id


def _trial(source: TaskSource, model: Path | None, files: dict[str, Path]) -> packing.Trial:
    live = probe(source, _PROOF_STEPS)
    repeats = probe(source, _PROOF_STEPS) == live

    def compare(maker: Any, locate: Callable[[Path], Path]) -> None:
        settings = {**source.settings, **{name: str(locate(file)) for name, file in files.items()}}
        model_path = locate(model) if model and model.is_file() else None
        copy = probe(TaskSource(source.name, maker, settings, None, model_path), _PROOF_STEPS)
        if repeats and not agree(live, copy):
            raise UnstorableError("its copy behaves differently")

    return compare
