"""A user's class or function, packed so that a run can keep it and a worker can use it."""

import contextlib
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cloudpickle
import platformdirs
import pydantic

from robotrl.bundles import archive, code
from robotrl.core.errors import RobotrlError


class CodeUnavailableError(RobotrlError):
    """Stored code cannot be used here, or not without the user's word."""


class CodeRecord(pydantic.BaseModel, frozen=True):
    """What a run's record says of a bundle."""

    name: str
    code: str | None = None
    bundle_sha256: str | None = None

    def revive(self, bundle: bytes | None, trust: bool = False) -> Any:
        if not self.code:
            raise CodeUnavailableError(f"The run could not keep {self.name}. Pass it again.")
        if not (trust or self._mark().exists()):
            raise CodeUnavailableError(
                f"{self.name} is Python code from someone else. If you have read it and "
                "trust it, pass --trust (trust=True in Python). The policy loads without it."
            )
        return code.load_object(archive.code_folder(bundle), self.code)

    def summary(self) -> str | None:
        return None

    def mark_as_own(self) -> None:
        with contextlib.suppress(OSError):
            self._mark().parent.mkdir(parents=True, exist_ok=True)
            self._mark().touch()

    def _mark(self) -> Path:
        name = hashlib.sha256(json.dumps([self.code, self.bundle_sha256]).encode()).hexdigest()
        return platformdirs.user_data_path("robotrl") / "own-tasks" / name


@dataclass(frozen=True)
class Bundle:
    record: CodeRecord
    data: bytes | None
    live: bytes | None = None

    @classmethod
    def of(cls, target: Any) -> Self:
        location, files = code.collect_code(target)
        data = archive.pack(files, {}) if files else None
        digest = hashlib.sha256(data).hexdigest() if data else None
        record = CodeRecord(name=target.__name__, code=location, bundle_sha256=digest)
        return cls(record, data, None if location else cloudpickle.dumps(target))

    def open(self) -> Any:
        return cloudpickle.loads(self.live) if self.live else self.record.revive(self.data, True)


def load_object(reference: str) -> Any:
    """What `FILE.py:Name` or `module:Name` names."""
    if reference.endswith(".py") or ".py:" in reference:
        return code.load_object(*code.split_file_reference(reference))
    return code.load_object(None, reference)
