"""The trials of a search for settings, as Optuna keeps them in the search's folder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from robotrl.core.errors import RobotrlError, import_extra
from robotrl.core.files import locked, write_atomically

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial, Trial

JOURNAL = "trials.log"
_NAME = "robotrl"
_STARTING = b'{"op_code":0,'  # Optuna writes such a line each time that a search is opened
TrialState = Literal["RUNNING", "COMPLETE", "PRUNED", "FAIL"]


class _HeldLock:
    """The folder is locked already. Optuna's own lock would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


class Trials:
    def __init__(self, optuna: ModuleType, path: Path) -> None:
        journal = optuna.storages.journal.JournalFileBackend(str(path / JOURNAL), _HeldLock())
        self._states = optuna.trial.TrialState
        self._study = optuna.create_study(
            storage=optuna.storages.JournalStorage(journal),
            study_name=_NAME,
            direction="maximize",
            load_if_exists=True,
            sampler=optuna.samplers.TPESampler(n_startup_trials=6),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        )

    @classmethod
    @contextmanager
    def open(cls, path: Path, subject: Mapping[str, object]) -> Iterator["Trials"]:
        """Start a search, or go on with one. `subject` names all that its trials must share."""
        optuna = import_extra("optuna", "tune")
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            with locked(path):
                _mend(path / JOURNAL)
                trials = cls(optuna, path)
                trials._require_subject(subject, path)
                for trial in trials.that_are("RUNNING"):  # cut off by a kill
                    trials.end(trial.number, "FAIL")
                yield trials
        finally:
            optuna.logging.set_verbosity(verbosity)

    def _require_subject(self, subject: Mapping[str, object], path: Path) -> None:
        for name, value in subject.items():
            if self._study.user_attrs.get(name, value) != value:
                raise RobotrlError(
                    f"'{path}' holds a search with other {name}. Choose another folder."
                )
            self._study.set_user_attr(name, value)

    def that_are(self, *states: TrialState) -> list["FrozenTrial"]:
        return self._study.get_trials(False, [self._states[state] for state in states])

    def begin(self) -> "Trial":
        return self._study.ask()

    def end(self, number: int, state: TrialState, value: float | None = None) -> None:
        self._study.tell(number, value, self._states[state])

    @property
    def best(self) -> "FrozenTrial | None":
        return self._study.best_trial if self.that_are("COMPLETE") else None


def _mend(journal: Path) -> None:
    """Drop a line that a kill cut short. A file that is not a search's journal is left alone."""
    content = journal.read_bytes() if journal.exists() else b""
    *lines, torn = content.split(b"\n")
    if lines:
        is_ours = (_parsed(lines[0]) or {}).get("study_name") == _NAME
    else:
        is_ours = _STARTING.startswith(torn[: len(_STARTING)])
    if not is_ours:
        raise RobotrlError(
            f"'{journal.parent}' has a {JOURNAL} that no search wrote. Choose another folder."
        )
    whole = next((at for at, line in enumerate(lines) if not _parsed(line)), len(lines))
    # Openings after the cut hold no trials. Anything else there is damage that no kill does.
    if not all(line.startswith(_STARTING) for line in lines[whole + 1 :]):
        raise RobotrlError(f"'{journal}' is damaged at line {whole + 1}. Restore it from a copy.")
    if torn or whole < len(lines):
        write_atomically(journal, b"".join(line + b"\n" for line in lines[:whole]))


def _parsed(line: bytes) -> dict[str, object] | None:
    try:
        operation = json.loads(line)
    except ValueError:
        return None
    return operation if isinstance(operation, dict) and "op_code" in operation else None
