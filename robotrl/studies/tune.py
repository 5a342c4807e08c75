"""Searches an algorithm's settings with Optuna, and writes a config that `train` reads."""

import dataclasses
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import Field, PositiveFloat, PositiveInt

from robotrl.errors import RobotrlError, import_extra
from robotrl.files import file_name, locked, write_atomically
from robotrl.progress import Update, progress, say
from robotrl.runs.recipe import Recipe, as_task_settings
from robotrl.seeds import Stream
from robotrl.settings import Settings
from robotrl.sources.parcel import Parcel
from robotrl.sources.source import TaskLike
from robotrl.studies.job import Job
from robotrl.studies.local import Workers
from robotrl.studies.scoring import Rules
from robotrl.studies.search_space import suggest

FIRST_SEED = 1_000_000  # far from the seeds that results are reported on
_JOURNAL = "trials.log"
_RULES = Rules(episodes=40, validation_episodes=1, snapshots=1)


class _Search(Settings):
    seconds: PositiveFloat
    trials: PositiveInt | None
    seeds: int = Field(ge=1, le=100)
    workers: PositiveInt | None


def tune(
    task: TaskLike,
    algo: str = "ppo",
    *,
    seconds: float = 600,
    trials: int | None = None,
    seeds: int = 2,
    run_steps: int | None = None,
    run_seconds: float | None = None,
    out: str | Path | None = None,
    task_settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    quiet: bool = False,
    **fixed: Any,
) -> Path:
    """Search for `seconds`, or until there are `trials`, and return the path of the best config.

    Each trial trains `seeds` runs of `run_steps` or `run_seconds`. Settings in `fixed` are not
    searched. A second call with the same `out` goes on from the trials of the first.
    """
    optuna = import_extra("optuna", "tune")
    search = _Search.parse(
        {"seconds": seconds, "trials": trials, "seeds": seeds, "workers": workers}, "tune"
    )
    budget = {"steps": run_steps, "seconds": run_seconds}
    if "steps" in fixed:
        raise RobotrlError("The steps of each run are --run-steps (run_steps= in Python).")
    recipe = Recipe.of(task, algo, fixed | budget | as_task_settings(task_settings or {}))
    path = Path(
        out or Path("runs", f"tune-{file_name(recipe.source.name)}-{recipe.algo}")
    ).expanduser()
    if (path / "best.toml").exists() and not (path / _JOURNAL).exists():
        raise RobotrlError(
            f"'{path}' has a best.toml that no search there wrote. Choose another folder."
        )
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with (
            locked(path),
            closing(Workers(1, workers)) as processes,
            progress("tune", quiet) as show,
        ):
            return _Tuner(optuna, path, recipe, set(fixed), search, processes, show, quiet).run()
    finally:
        optuna.logging.set_verbosity(verbosity)


class _HeldLock:
    """The folder is locked already. Optuna's own lock would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


class _Tuner:
    def __init__(
        self,
        optuna: Any,
        path: Path,
        recipe: Recipe,
        fixed: set[str],
        search: _Search,
        workers: Workers,
        show: Update,
        quiet: bool,
    ) -> None:
        self._optuna, self._recipe, self._search, self._workers = optuna, recipe, search, workers
        self._config, self._show, self._quiet = path / "best.toml", show, quiet
        self._defaults = recipe.settings.model_dump(mode="json")
        self._free = [name for name in self._defaults if name not in fixed]
        parcel = Parcel.of(recipe.source)
        self._job = Job(
            parcel,
            "trial",
            recipe.algo,
            self._defaults,
            0,
            recipe.budget,
            _RULES,
            Stream.VALIDATION,
        )
        self._study = optuna.create_study(
            storage=optuna.storages.JournalStorage(
                optuna.storages.journal.JournalFileBackend(str(path / _JOURNAL), _HeldLock())
            ),
            study_name="robotrl",
            direction="maximize",
            load_if_exists=True,
            sampler=optuna.samplers.TPESampler(n_startup_trials=6),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        )
        self._check_same_search(path, fixed)
        self._lock, self._began, self._stopped = threading.Lock(), time.monotonic(), False

    def _check_same_search(self, path: Path, fixed: set[str]) -> None:
        stored = self._job.parcel.stored
        subject = {
            "task": stored.model_dump(
                mode="json", include={"name", "settings", "version", "bundle_sha256"}
            ),
            "algorithm": self._recipe.algo,
            "budget": str(self._recipe.budget),
            "seeds": self._search.seeds,
            "settings": [self._defaults, sorted(fixed)],
        }
        for name, value in subject.items():
            if self._study.user_attrs.get(name, value) != value:
                raise RobotrlError(
                    f"'{path}' holds a search with other {name}. Choose another folder."
                )
            self._study.set_user_attr(name, value)
        for trial in self._trials("RUNNING"):  # cut off by a kill
            self._study.tell(trial.number, state=self._optuna.trial.TrialState.FAIL)

    def _trials(self, *states: str) -> list[Any]:
        return self._study.get_trials(
            deepcopy=False, states=[self._optuna.trial.TrialState[name] for name in states]
        )

    def run(self) -> Path:
        threads = ThreadPoolExecutor(self._workers.count)
        try:
            for future in [threads.submit(self._keep_trying) for _ in range(self._workers.count)]:
                future.result()
        finally:
            self._stopped = True
            threads.shutdown(wait=False)
        if not self._trials("COMPLETE"):
            raise RobotrlError(
                "No trial finished. Give the search more seconds, or each run a smaller budget."
            )
        return self._config

    def _share_used(self) -> float:
        return 1 if self._stopped else (time.monotonic() - self._began) / self._search.seconds

    def _keep_trying(self) -> None:
        while self._share_used() < 1:
            with self._lock:
                tried = self._trials("COMPLETE", "PRUNED", "RUNNING")
                if len(tried) >= (self._search.trials or np.inf):
                    return
                trial = self._study.ask()
                # The defaults go first, so that the result is never worse than they are.
                changes = suggest(trial, self._recipe.algo, self._free) if tried else {}
            settings = type(self._recipe.settings).parse(
                self._defaults | changes, self._recipe.algo
            )
            trial.set_user_attr("settings", settings.model_dump(mode="json"))
            value, state = self._judge(trial)
            with self._lock:
                self._study.tell(trial, value, self._optuna.trial.TrialState[state])
                self._write_best()

    def _judge(self, trial: Any) -> tuple[float | None, str]:
        """Train seed after seed, and give up on a trial that is below the median so far."""
        returns: list[float] = []
        for index in range(self._search.seeds):
            if index and trial.should_prune():
                return None, "PRUNED"
            if index and self._share_used() >= 1 and self._trials("COMPLETE"):
                return None, "FAIL"
            job = dataclasses.replace(
                self._job, settings=trial.user_attrs["settings"], seed=FIRST_SEED + index
            )
            outcome = self._workers.execute(job)
            if not outcome.score:
                reason = (outcome.error or "").splitlines()[-1]
                if not trial.params and not self._stopped:
                    raise RobotrlError(f"The default settings crashed: {reason}")
                say(f"Trial {trial.number} crashed: {reason}", self._quiet or self._stopped)
                return None, "FAIL"
            returns.append(outcome.score.test["mean_return"])
            trial.report(np.mean(returns), index)
        return float(np.mean(returns)), "COMPLETE"

    def _write_best(self) -> None:
        if not self._trials("COMPLETE"):
            return
        best, recipe = self._study.best_trial, self._recipe
        config = (
            {"algo": recipe.algo}
            | recipe.budget.model_dump(exclude_none=True)
            | _without_none(best.user_attrs["settings"])
        )
        config["task"] = _without_none(recipe.source.settings)
        heading = f"# A return of {best.value:.6g} on the tuning seeds, which flatter it.\n"
        write_atomically(self._config, heading + tomli_w.dumps(config))
        self._show(
            self._share_used(),
            f"{len(self._trials('COMPLETE', 'PRUNED'))} trials, best return {best.value:,.4g}",
        )


def _without_none(settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null. None is the default of every setting that takes it."""
    return {name: value for name, value in settings.items() if value is not None}
