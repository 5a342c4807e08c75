"""A task, packed for a worker process that may be on another machine."""

from dataclasses import dataclass
from typing import Self

import cloudpickle

from robotrl.catalog import TASKS
from robotrl.sources import bundle
from robotrl.sources.code import importing_from
from robotrl.sources.source import TaskSource
from robotrl.sources.stored import StoredTask


@dataclass(frozen=True)
class Parcel:
    """It passes only between one user's own processes, and is never stored."""

    stored: StoredTask
    zipped: bytes | None
    live: bytes | None  # what has no file to import: a script's class, a lambda, a registered id

    @classmethod
    def of(cls, source: TaskSource) -> Self:
        stored, zipped = StoredTask.of(source)
        stored.mark_as_own()
        importable = stored.id in TASKS or (stored.code and source.maker.__module__ != "__main__")
        return cls(stored, zipped, None if importable else cloudpickle.dumps(source.maker))

    def open(self) -> TaskSource:
        stored = self.stored
        if self.live is None:
            return stored.revive(self.zipped, trust=True)
        with importing_from(bundle.code_folder(self.zipped)):
            maker = cloudpickle.loads(self.live)
        return TaskSource(
            stored.name, maker, stored.settings, stored.id, stored.model_path(self.zipped)
        )
