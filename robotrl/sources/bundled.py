"""A task, packed for a worker process that may be on another machine."""

from dataclasses import dataclass
from typing import Self

import cloudpickle

from robotrl.bundles import archive
from robotrl.bundles.code import importing_from
from robotrl.catalog import TASKS
from robotrl.sources.record import TaskRecord
from robotrl.sources.source import TaskSource


@dataclass(frozen=True)
class BundledTask:
    """It passes only between one user's own processes, and is never stored."""

    record: TaskRecord
    bundle: bytes | None
    live: bytes | None  # what has no file to import: a script's class, a lambda, a registered id

    @classmethod
    def of(cls, source: TaskSource) -> Self:
        record, bundle = TaskRecord.of(source)
        record.mark_as_own()
        importable = record.id in TASKS or (record.code and source.maker.__module__ != "__main__")
        return cls(record, bundle, None if importable else cloudpickle.dumps(source.maker))

    def open(self) -> TaskSource:
        record = self.record
        if self.live is None:
            return record.revive(self.bundle, trust=True)
        with importing_from(archive.code_folder(self.bundle)):
            maker = cloudpickle.loads(self.live)
        return TaskSource(
            record.name, maker, record.settings, record.id, record.model_path(self.bundle)
        )
