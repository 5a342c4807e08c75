"""The trials of a search for settings, as Optuna keeps them in the search's folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from robotrl.core.errors import RobotrlError, import_extra
from robotrl.core.files import locked

JOURNAL = "trials.log"
TrialState = Literal["RUNNING", "COMPLETE", "PRUNED", "FAIL"]


class _HeldLock:
    """The folder is locked already. Optuna's own lock would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


class Trials:
    def __init__(self, optuna: Any, path: Path) -> None:
        journal = optuna.storages.journal.JournalFileBackend(str(path / JOURNAL), _HeldLock())
        self._states = optuna.trial.TrialState
        self._study = optuna.create_study(
            storage=optuna.storages.JournalStorage(journal),
            study_name="robotrl",
            direction="maximize",
            load_if_exists=True,
            sampler=optuna.samplers.TPESampler(n_startup_trials=6),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        )

    @classmethod
    @contextmanager
    def open(cls, path: Path, subject: Mapping[str, Any]) -> Iterator["Trials"]:
        """Start a search, or go on with one. `subject` names all that its trials must share."""
        optuna = import_extra("optuna", "tune")
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            with locked(path):
                trials = cls(optuna, path)
                trials._require_subject(subject, path)
                for trial in trials.that_are("RUNNING"):  # cut off by a kill
                    trials.end(trial.number, "FAIL")
                yield trials
        finally:
            optuna.logging.set_verbosity(verbosity)

    def _require_subject(self, subject: Mapping[str, Any], path: Path) -> None:
        for name, value in subject.items():
            if self._study.user_attrs.get(name, value) != value:
                raise RobotrlError(
                    f"'{path}' holds a search with other {name}. Choose another folder."
                )
            self._study.set_user_attr(name, value)

    def that_are(self, *states: TrialState) -> list[Any]:
        return self._study.get_trials(False, [self._states[state] for state in states])

    def begin(self) -> Any:
        return self._study.ask()

    def end(self, number: int, state: TrialState, value: float | None = None) -> None:
        self._study.tell(number, value, self._states[state])

    @property
    def best(self) -> Any:
        return self._study.best_trial if self.that_are("COMPLETE") else None
