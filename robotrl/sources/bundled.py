"""A task, packed for a worker process that may be on another machine."""

from dataclasses import dataclass
from typing import Self

import cloudpickle

from robotrl.bundles.bundle import pickled
from robotrl.core.errors import RobotrlError
from robotrl.sources.record import TaskRecord
from robotrl.sources.source import TaskSource


@dataclass(frozen=True)
class BundledTask:
    """It passes only between one user's own processes, and is never stored."""

    record: TaskRecord
    bundle: bytes | None
    live: bytes | None  # a pickle of a task that could not be stored

    @classmethod
    def of(cls, source: TaskSource) -> Self:
        record, bundle = TaskRecord.of(source)
        record.mark_as_own()
        live = pickled(source.maker) if record.problem else None
        if record.problem and not live:
            raise RobotrlError(f"{record.name} cannot be sent to a worker: {record.problem}.")
        return cls(record, bundle, live)

    def open(self) -> TaskSource:
        record, bundle = self.record, self.bundle
        if self.live is None:
            return record.revive(bundle, trust=True)
        maker, settings = cloudpickle.loads(self.live), record.settings_here(bundle)
        return TaskSource(record.name, maker, settings, model_path=record.model_path(bundle))
