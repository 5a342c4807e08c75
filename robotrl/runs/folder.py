"""The files of a run's folder."""

import hashlib
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import pydantic

import robotrl
from robotrl.bundles.bundle import CodeRecord
from robotrl.core.errors import RobotrlError, existing
from robotrl.core.files import LOCK, locked, write_atomically, write_csv
from robotrl.core.state import State, prefixed, section
from robotrl.policy.policy import Policy
from robotrl.runs import migrations, storage, stored_policy
from robotrl.runs.metrics import History
from robotrl.runs.robot_io import RobotIO
from robotrl.sources.record import TaskRecord

RECORD, METRICS = "run.json", "metrics.csv"
_TASK = "task"  # a user's files are in task.zip, agent.zip and so on
POLICY, CHECKPOINT = "policy.safetensors", "checkpoint.safetensors"
_STARTING = ".starting"  # marks a folder that a launch took, and has not yet made a run of
_LIBRARIES = ("mujoco", "gymnasium", "torch", "stable-baselines3", "numpy")


def _versions() -> dict[str, str]:
    ours = {"robotrl": robotrl.__version__, "python": platform.python_version()}
    return ours | {name: metadata.version(name) for name in _LIBRARIES}


class RunRecord(pydantic.BaseModel, frozen=True):
    """All that is fixed when a run starts."""

    task: TaskRecord
    algo: str
    settings: dict[str, Any]
    run: dict[str, Any]
    code: dict[str, CodeRecord] = {}  # the user's own "agent", and each module that a setting names
    started_from: str | None = None  # the identity of the run that gave the first weights
    interface: RobotIO | None = None
    versions: dict[str, str] = pydantic.Field(default_factory=_versions)


@contextmanager
def claiming(path: Path) -> Iterator[None]:
    """Take a folder for a new run. It must hold nothing of anyone's."""
    _check_free(path)
    with locked(path):
        _check_free(path)  # another launch may have come and gone
        (path / _STARTING).touch()
        yield


def _check_free(path: Path) -> None:
    if (path / RECORD).exists():
        raise RobotrlError(
            f"'{path}' already holds a run. Choose another folder, or go on with: robotrl resume"
        )
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else set()
    if path.is_file() or (_STARTING not in names and names - {LOCK, ".DS_Store"}):
        raise RobotrlError(f"'{path}' is not an empty folder. A run needs one of its own.")


class RunFolder:
    def __init__(
        self,
        path: Path,
        content: dict[str, Any],
        version: int = storage.FORMAT,
        trust: bool = False,
    ) -> None:
        """`trust` allows the user's agent and modules that it holds."""
        self.path, self._content, self.trust = path, content, trust
        self.identity = storage.checksum(content)  # each other file names the run that it is of
        if version == 1:
            settings = migrations.upgraded_settings(content["algo"], content["settings"])
            content = content | {"settings": settings}
        self.record = RunRecord.model_validate(content)
        self.classes: dict[str, type] = {}  # those of `record.code` that are at hand

    @classmethod
    def open(cls, path: str | Path, trust: bool = False) -> "RunFolder":
        path = existing(path, "run")
        if not (path / RECORD).is_file():
            hint = " Unzip it first." if path.suffix == ".zip" else ""
            if inner := [*path.glob(f"*/{RECORD}"), *path.glob(f"runs/*/*/*/{RECORD}")]:
                hint = f" Did you mean '{inner[0].parent}'?"
            raise RobotrlError(f"'{path}' is not a run's folder: it has no {RECORD}.{hint}")
        version, content = storage.read_versioned(path / RECORD)
        return cls(path.absolute(), content, version, trust)

    def commit(self, bundle: bytes | None, code: Mapping[str, bytes | None]) -> None:
        """Make the folder a run. The record comes last, so a run always has its other files."""
        for name, content in {_TASK: bundle, **code}.items():
            if content:
                write_atomically(self.path / f"{name}.zip", content)
        storage.write_json(self.path / RECORD, self._content)
        (self.path / _STARTING).unlink()

    def read_bundle(self) -> bytes | None:
        return self._read_zip(_TASK, self.record.task.bundle_sha256)

    def read_class(self, name: str) -> type:
        """One of `record.code`. This runs the user's code."""
        if name not in self.classes:
            record = self.record.code[name]
            bundle = self._read_zip(name, record.bundle_sha256)
            self.classes[name] = record.revive(bundle, self.trust)
        return self.classes[name]

    def _read_zip(self, name: str, sha256: str | None) -> bytes | None:
        if not sha256:
            return None
        path = existing(self.path / f"{name}.zip", f"copy of the {name}")
        if hashlib.sha256(bundle := path.read_bytes()).hexdigest() != sha256:
            raise storage.damaged(path)
        return bundle

    def write_checkpoint(self, state: State, history: History) -> None:
        self._write(CHECKPOINT, state | prefixed("history", history.state()))

    def read_checkpoint(self) -> tuple[State, History]:
        state, notes = self._read(CHECKPOINT)
        if notes["format"] == 1:
            kind = self._read(POLICY)[1]["spec"]["kind"]
            state = migrations.upgraded_checkpoint(state, self.record.algo, kind)
        return state, self._history(state, notes["format"])

    def write_policy(self, policy: Policy, history: History) -> None:
        state, notes = stored_policy.taken_apart(policy)
        self._write(POLICY, state | prefixed("history", history.state()), **notes)
        write_csv(self.path / METRICS, history.rows)

    def read_policy(self) -> tuple[Policy, History]:
        state, notes = self._read(POLICY)
        return self._policy(state, notes), self._history(state, notes["format"])

    def write_snapshot(self, number: int, policy: Policy) -> None:
        state, notes = stored_policy.taken_apart(policy)
        self._write(f"snapshots/{number}.safetensors", state, **notes)

    def read_snapshot(self, number: int) -> Policy:
        return self._policy(*self._read(f"snapshots/{number}.safetensors"))

    def _policy(self, state: State, notes: dict[str, Any]) -> Policy:
        if notes["format"] == 1:
            state, notes = migrations.upgraded_policy(state, notes)
        return stored_policy.put_together(state, notes, self.read_class)

    def _history(self, state: State, version: int) -> History:
        history = section("history", state)
        if version == 1:
            history = migrations.upgraded_history(history, self.record.interface is not None)
        return History.from_state(history)

    def _write(self, name: str, state: State, **notes: Any) -> None:
        storage.write_arrays(self.path / name, state, notes | {"run": self.identity, "file": name})

    def _read(self, name: str) -> tuple[State, dict[str, Any]]:
        state, notes = storage.read_arrays(self.path / name)
        if (notes["run"], notes["file"]) != (self.identity, name):
            raise RobotrlError(f"'{self.path / name}' was copied from another run or file.")
        return state, notes
