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

from robotrl.bundles import archive, loading, origins, packing, revival
from robotrl.bundles.definitions import UnstorableError
from robotrl.bundles.loading import load_object as load_object
from robotrl.bundles.surroundings import Surroundings
from robotrl.core.errors import RobotrlError

_MOST_LISTED = 8  # files in a summary


class CodeUnavailableError(RobotrlError):
    """Stored code cannot be used here, or not without the user's word."""


class CodeRecord(pydantic.BaseModel, frozen=True):
    """What a run's record says of a bundle."""

    name: str
    code: str | None = None  # `module:Name` if it is installed, and None if it could not be stored
    bundle_sha256: str | None = None
    copied: list[str] = []
    problem: str | None = None  # why it could not be stored

    def revive(self, bundle: bytes | None, trust: bool = False) -> Any:
        if not self.code:
            raise CodeUnavailableError(self._missing())
        self.require_trust(trust)
        try:
            if not bundle:
                return load_object(self.code)
            if ((folder := archive.unpack(bundle)) / archive.MANIFEST).exists():
                return revival.revive(folder)
            return _load_format_1(folder / archive.CODE, self.code)
        except ModuleNotFoundError as error:
            raise CodeUnavailableError(f"{self.name} needs the module {error.name!r}.") from None

    def summary(self) -> str | None:
        """One line for the user, before training."""
        if self.problem:
            return self._missing()
        if not self.copied:
            return None
        more = len(self.copied) - _MOST_LISTED
        listed = ", ".join(self.copied[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
        return f"Copied into the run, for {self.name}: {listed}."

    def require_trust(self, trust: bool) -> None:
        if self.runs_code and not (trust or self._mark().exists()):
            raise CodeUnavailableError(
                f"{self.name} is Python code from someone else. If you have read it and "
                "trust it, pass --trust (trust=True in Python)."
            )

    @property
    def runs_code(self) -> bool:
        """Whether reviving imports anything that the record names."""
        return self.code is not None

    def mark_as_own(self) -> None:
        """Remember that this code is the user's, so that their own runs need no flag."""
        if self.runs_code:
            with contextlib.suppress(OSError):  # a read-only home only means that we ask later
                self._mark().parent.mkdir(parents=True, exist_ok=True)
                self._mark().touch()

    def _missing(self) -> str:
        reason = f" ({self.problem})" if self.problem else ""
        return f"The run cannot keep {self.name}{reason}. {self._remedy()}"

    def _remedy(self) -> str:
        return "To resume, pass it again."

    def _identity(self) -> list[Any]:
        return [self.code, self.bundle_sha256]

    def _mark(self) -> Path:
        name = hashlib.sha256(json.dumps(self._identity(), sort_keys=True).encode()).hexdigest()
        return platformdirs.user_data_path("robotrl") / "own-tasks" / name


@dataclass(frozen=True)
class Bundle:
    """`record` and `data` go into a run. The whole passes only between a user's own processes."""

    record: CodeRecord
    data: bytes | None
    live: bytes | None = None  # a pickle of what could not be stored

    @classmethod
    def of(cls, target: object) -> Self:
        loading.stop_if_importing()
        name = getattr(target, "__name__", type(target).__name__)
        if location := origins.installed_name(target):
            return cls(CodeRecord(name=name, code=location), None)
        try:
            packed = packing.pack(target)
        except UnstorableError as error:
            return cls(CodeRecord(name=name, problem=str(error)), None, pickled(target))
        return cls(CodeRecord(name=name, code=name, **packed.description()), packed.data)

    def open(self) -> Any:
        return cloudpickle.loads(self.live) if self.live else self.record.revive(self.data, True)


def pickled(target: object) -> bytes | None:
    """For a worker, which cannot import the user's modules. None if even this fails."""
    modules = loading.users_modules().values()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(target)
    except Exception:  # each type refuses in its own way
        return None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _load_format_1(root: Path, location: str) -> Any:
    """Such a bundle has whole files only, and `location` is relative to their folder."""
    where, _, name = location.rpartition(":")
    if where.endswith(".py"):
        return load_object(f"{root / where}:{name}")
    modules = [
        ".".join(file.relative_to(root).with_suffix("").parts) for file in root.rglob("*.py")
    ]
    places = {module.removesuffix(".__init__"): {"root": str(root)} for module in modules}
    with Surroundings(places, None), loading.as_import():
        return load_object(location)
