"""The files of a run's folder."""

import hashlib
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import pydantic

import robotrl
from robotrl.core.errors import RobotrlError, existing
from robotrl.core.files import LOCK, locked, write_atomically, write_csv
from robotrl.core.state import State, prefixed, section
from robotrl.policy.policy import Brain, Policy, PolicySpec
from robotrl.runs import storage
from robotrl.runs.metrics import History
from robotrl.runs.robot_io import RobotIO
from robotrl.sources.record import TaskRecord

RECORD, BUNDLE, METRICS = "run.json", "task.zip", "metrics.csv"
POLICY, CHECKPOINT = "policy.safetensors", "checkpoint.safetensors"
_STARTING = ".starting"  # marks a folder that a launch took, and has not yet made a run of
_SPEC = pydantic.TypeAdapter(PolicySpec)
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
    started_from: str | None = None  # the identity of the run that gave the first weights
    interface: RobotIO | None = None
    versions: dict[str, str] = pydantic.Field(default_factory=_versions)


@contextmanager
def claiming(path: Path) -> Iterator[None]:
    """Trajectory a folder for a new run. It must hold nothing of anyone's."""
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
    def __init__(self, path: Path, content: dict[str, Any]) -> None:
        self.path, self._content = path, content
        self.record = RunRecord.model_validate(content)
        self.identity = storage.checksum(content)  # each other file names the run that it is of

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        path = existing(path, "run")
        if not (path / RECORD).is_file():
            hint = " Unzip it first." if path.suffix == ".zip" else ""
            if inner := [*path.glob(f"*/{RECORD}"), *path.glob(f"runs/*/*/*/{RECORD}")]:
                hint = f" Did you mean '{inner[0].parent}'?"
            raise RobotrlError(f"'{path}' is not a run's folder: it has no {RECORD}.{hint}")
        return cls(path.absolute(), storage.read_json(path / RECORD))

    def commit(self, bundle: bytes | None) -> None:
        """Make the folder a run. The record comes last, so a run always has its other files."""
        if bundle:
            write_atomically(self.path / BUNDLE, bundle)
        storage.write_json(self.path / RECORD, self._content)
        (self.path / _STARTING).unlink()

    def read_bundle(self) -> bytes | None:
        if not self.record.task.bundle_sha256:
            return None
        bundle = existing(self.path / BUNDLE, "copy of the task").read_bytes()
        if hashlib.sha256(bundle).hexdigest() != self.record.task.bundle_sha256:
            raise storage.damaged(self.path / BUNDLE)
        return bundle

    def write_checkpoint(self, state: State, history: History) -> None:
        self._write(CHECKPOINT, state | prefixed("history", history.state()))

    def read_checkpoint(self) -> tuple[State, History]:
        state, _ = self._read(CHECKPOINT)
        return state, History.from_state(section("history", state))

    def write_policy(self, brain: Brain, history: History) -> None:
        self._write_brain(POLICY, brain, prefixed("history", history.state()))
        write_csv(self.path / METRICS, history.rows)

    def read_policy(self) -> tuple[Policy, History]:
        policy, state = self._read_brain(POLICY)
        return policy, History.from_state(section("history", state))

    def write_snapshot(self, number: int, brain: Brain) -> None:
        self._write_brain(f"snapshots/{number}.safetensors", brain, {})

    def read_snapshot(self, number: int) -> Policy:
        return self._read_brain(f"snapshots/{number}.safetensors")[0]

    def _write_brain(self, name: str, brain: Brain, more: State) -> None:
        spec = _SPEC.dump_python(brain.spec, mode="json")
        self._write(name, prefixed("brain", brain.state()) | more, spec=spec)

    def _read_brain(self, name: str) -> tuple[Policy, State]:
        state, notes = self._read(name)
        brain = Brain(_SPEC.validate_python(notes["spec"]))
        brain.restore(section("brain", state))
        return Policy(brain), state

    def _write(self, name: str, state: State, **notes: Any) -> None:
        storage.write_arrays(self.path / name, state, notes | {"run": self.identity, "file": name})

    def _read(self, name: str) -> tuple[State, dict[str, Any]]:
        state, notes = storage.read_arrays(self.path / name)
        if (notes["run"], notes["file"]) != (self.identity, name):
            raise RobotrlError(f"'{self.path / name}' was copied from another run or file.")
        return state, notes
