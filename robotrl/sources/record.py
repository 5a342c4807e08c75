"""A task as plain data, for a run's folder: how to make it again, and whether it has changed."""

import contextlib
import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import platformdirs
import pydantic
from gymnasium.vector import VectorEnv

from robotrl.bundles import archive
from robotrl.bundles.code import collect_code, load_object
from robotrl.core.errors import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.sources.source import PLAIN, TaskLike, TaskSource

_PROBE_STEPS = 8


class TaskUnavailableError(RobotrlError):
    """A stored task cannot be made here, or not without the user's word."""


class TaskRecord(pydantic.BaseModel, frozen=True):
    name: str
    settings: dict[str, Any]
    id: str | None = None  # a built-in or registered task, or else:
    code: str | None = None  # where to import it from, in the bundle if that has code
    model: str | None = None  # the main MJCF file in the bundle
    bundle_sha256: str | None = None
    version: int = 0
    probe: list[float] | None = None  # None for an env that does not repeat from its seed

    @classmethod
    def of(cls, source: TaskSource) -> tuple[Self, bytes | None]:
        """The record, and the bundle of a user's files that goes with it."""
        try:
            settings = json.loads(json.dumps(dict(source.settings)))
        except TypeError as error:
            raise RobotrlError(f"A task's settings must be plain data: {error}.") from None
        probe = _probe(source)
        repeats = source.task_class or _agree(probe, _probe(source))
        location, code = (None, {}) if source.id else collect_code(source.maker)
        model, assets = None, dict[str, bytes]()
        if source.task_class and not source.id:
            model, assets = archive.collect_model(source.task().model_path)
        bundle = archive.pack(code, assets) if code or assets else None
        record = cls(
            name=source.name,
            settings=settings,
            id=source.id,
            code=location,
            model=model,
            bundle_sha256=hashlib.sha256(bundle).hexdigest() if bundle else None,
            version=source.task_class.version if source.task_class else 0,
            probe=probe if repeats else None,
        )
        return record, bundle

    def revive(self, bundle: bytes | None, trust: bool = False) -> TaskSource:
        """Make the task again. It must behave as it did."""
        if self.runs_code and not (trust or self._mark().exists()):
            raise TaskUnavailableError(
                f"The task {self.name} is Python code from someone else. If you have read it and "
                "trust it, pass --trust (trust=True in Python). The policy loads without it."
            )
        if self.id:
            source = TaskSource.of(self.id)
        elif self.code:
            maker = load_object(archive.code_folder(bundle), self.code)
            source = TaskSource(self.name, maker, model_path=self.model_path(bundle))
        else:
            raise TaskUnavailableError(
                f"The task {self.name} was not defined at the top level of a file, so the run "
                "could not keep its code. Pass it again, with task= (or --task FILE.py:Name)."
            )
        self.check_unchanged(source := source.with_settings(self.settings))
        return source

    def summary(self) -> str | None:
        """What was copied, for people."""
        return f"Copied {self.code}." if self.code and self.bundle_sha256 else None

    def check_unchanged(self, source: TaskSource) -> None:
        version = source.task_class.version if source.task_class else 0
        if version != self.version or (self.probe and not _agree(self.probe, _probe(source))):
            today = self.id or "FILE.py:Name"
            raise TaskUnavailableError(
                f"The task {self.name} has changed since this run was trained, so scores would "
                f"not compare. To score it as it is today, pass --task {today} (task= in Python)."
            )

    def behaves_as(self, other: "TaskRecord") -> bool:
        probed = self.probe and other.probe
        same = (self.version, self.bundle_sha256) == (other.version, other.bundle_sha256)
        return same and (not probed or _agree(self.probe, other.probe))  # type: ignore[arg-type]

    def replaced_by(self, task: TaskLike, bundle: bytes | None) -> TaskSource:
        """A task that the user names in this one's place. Its namesake gets the stored settings."""
        source = TaskSource.of(task)
        if source.name != self.name:
            return source
        if source.task_class and not source.task().model_path.exists():
            source = dataclasses.replace(source, model_path=self.model_path(bundle))
        return source.with_settings(self.settings)

    def model_path(self, bundle: bytes | None) -> Path | None:
        return (
            archive.unpack(bundle) / archive.MODEL / self.model if bundle and self.model else None
        )

    @property
    def runs_code(self) -> bool:
        """Whether making the task imports anything that the record names."""
        return ":" in self.id.removeprefix(PLAIN) if self.id else self.code is not None

    def mark_as_own(self) -> None:
        """Remember that this code is the user's, so that their own runs need no flag."""
        if self.runs_code:
            with contextlib.suppress(OSError):  # a read-only home only means that we ask later
                self._mark().parent.mkdir(parents=True, exist_ok=True)
                self._mark().touch()

    def _mark(self) -> Path:
        # Settings reach the code as arguments, so they are part of what is trusted.
        identity = json.dumps(
            [self.id, self.code, self.bundle_sha256, self.settings], sort_keys=True
        )
        name = hashlib.sha256(identity.encode()).hexdigest()
        return platformdirs.user_data_path("robotrl") / "own-tasks" / name


def _probe(source: TaskSource) -> list[float]:
    """A few numbers that change when the task's physics, observation, reward or time limit do."""
    with contextlib.closing(env := source.vector_env(2, threads=1)):
        stream = EnvStream(env)
        stream.reset(seed=0)
        numbers = [_time_limit(env)]
        for at in range(_PROBE_STEPS):
            step = stream.step(_fixed_action(env, at))
            weights = 2 + np.sin(np.arange(step.next_obs[0].size))
            numbers += [np.abs(step.next_obs[0]).ravel() @ weights, np.abs(step.reward[0])]
    return [float(f"{number:.6g}") for number in numbers]


def _time_limit(env: VectorEnv) -> Any:
    return env.simulator.max_steps if hasattr(env, "simulator") else 0


def _fixed_action(env: VectorEnv, at: int) -> np.ndarray:
    space: Any = env.action_space
    if not hasattr(space, "low"):
        return getattr(space, "start", 0) + np.zeros(space.shape or (), np.int64)
    share = 0.5 + 0.4 * np.sin(at + np.arange(space.low.size)).reshape(space.shape)
    return (space.low + share * (space.high - space.low)).astype(space.dtype)


def _agree(stored: list[float], fresh: list[float]) -> bool:
    """Another processor rounds differently, so a small difference is no change."""
    return stored[0] == fresh[0] and np.allclose(stored, fresh, rtol=1e-3, atol=1e-9)
