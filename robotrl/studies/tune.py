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

from robotrl.catalog import agent_class
from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name, write_atomically
from robotrl.core.progress import Update, progress, say
from robotrl.core.seeds import Purpose
from robotrl.core.settings import Settings
from robotrl.runs.config import RunConfig, as_task_settings
from robotrl.sources.bundled import BundledTask
from robotrl.sources.source import TaskLike
from robotrl.studies.job import Job
from robotrl.studies.local import Workers
from robotrl.studies.scoring import Rules
from robotrl.studies.search_space import suggest
from robotrl.studies.trials import JOURNAL, Trials, TrialState

FIRST_SEED = 1_000_000  # far from the seeds that results are reported on
_BEST = "best.toml"
_TASK_IDENTITY = {"name", "settings", "version", "bundle_sha256"}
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
    search = _Search.parse(
        {"seconds": seconds, "trials": trials, "seeds": seeds, "workers": workers}, "tune"
    )
    if "steps" in fixed:
        raise RobotrlError("The steps of each run are --run-steps (run_steps= in Python).")
    budget = {"steps": run_steps, "seconds": run_seconds}
    run_config = RunConfig.of(task, algo, fixed | budget | as_task_settings(task_settings or {}))
    name = f"tune-{file_name(run_config.source.name)}-{run_config.algo}"
    path = Path(out or Path("runs", name)).expanduser()
    if (path / _BEST).exists() and not (path / JOURNAL).exists():
        raise RobotrlError(f"'{path}' has a {_BEST} that no search wrote. Choose another folder.")

    task_copy, defaults = (
        BundledTask.of(run_config.source),
        run_config.settings.model_dump(mode="json"),
    )
    job = Job(
        task_copy,
        "trial",
        run_config.algo,
        defaults,
        0,
        run_config.budget,
        _RULES,
        Purpose.VALIDATION,
    )
    free = [name for name in defaults if name not in fixed]
    subject = {
        "task": task_copy.record.model_dump(mode="json", include=_TASK_IDENTITY),
        "algorithm": run_config.algo,
        "budget": str(run_config.budget),
        "seeds": search.seeds,
        "settings": [defaults, sorted(fixed)],
    }
    with (
        Trials.open(path, subject) as kept,
        closing(Workers(1, workers)) as processes,
        progress("tune", quiet) as show,
    ):
        _Tuner(job, free, search, kept, processes, path / _BEST, show, quiet).run()
    return path / _BEST


@dataclasses.dataclass
class _Tuner:
    job: Job  # with the default settings
    free: list[str]  # the settings that may change
    search: _Search
    trials: Trials
    workers: Workers
    config: Path
    show: Update
    quiet: bool

    def run(self) -> None:
        self._lock, self._began, self._stopped = threading.Lock(), time.monotonic(), False
        threads = ThreadPoolExecutor(self.workers.count)
        try:
            for future in [threads.submit(self._keep_trying) for _ in range(self.workers.count)]:
                future.result()
        finally:
            self._stopped = True
            threads.shutdown(wait=False)
        if not self.trials.best:
            raise RobotrlError(
                "No trial finished. Give the search more seconds, or each run a smaller budget."
            )

    def _share_used(self) -> float:
        return 1 if self._stopped else (time.monotonic() - self._began) / self.search.seconds

    def _keep_trying(self) -> None:
        algo = self.job.algo
        while self._share_used() < 1:
            with self._lock:
                tried = self.trials.that_are("COMPLETE", "PRUNED", "RUNNING")
                if len(tried) >= (self.search.trials or np.inf):
                    return
                trial = self.trials.begin()
                # The defaults go first, so that the result is never worse than they are.
                changes = suggest(trial, algo, self.free) if tried else {}
            settings = agent_class(algo).Settings.parse(self.job.settings | changes, algo)
            trial.set_user_attr("settings", settings.model_dump(mode="json"))
            state, value = self._judge(trial)
            with self._lock:
                self.trials.end(trial.number, state, value)
                if best := self.trials.best:
                    self._publish(best)

    def _judge(self, trial: Any) -> tuple[TrialState, float | None]:
        """Train seed after seed, and give up on a trial that is below the median so far."""
        returns: list[float] = []
        for index in range(self.search.seeds):
            if index and trial.should_prune():
                return "PRUNED", None
            if index and self._share_used() >= 1 and self.trials.best:
                return "FAIL", None
            settings, seed = trial.user_attrs["settings"], FIRST_SEED + index
            job = dataclasses.replace(self.job, settings=settings, seed=seed)
            outcome = self.workers.execute(job)
            if not outcome.score:
                reason = (outcome.error or "").splitlines()[-1]
                if not trial.params and not self._stopped:
                    raise RobotrlError(f"The default settings crashed: {reason}")
                say(f"Trial {trial.number} crashed: {reason}", self.quiet or self._stopped)
                return "FAIL", None
            returns.append(outcome.score.test["mean_return"])
            trial.report(np.mean(returns), index)
        return "COMPLETE", float(np.mean(returns))

    def _publish(self, best: Any) -> None:
        job = self.job
        config = {"algo": job.algo} | job.budget.model_dump() | best.user_attrs["settings"]
        config = _without_none(config) | {"task": _without_none(job.task_copy.record.settings)}
        heading = f"# A return of {best.value:.6g} on the tuning seeds, which flatter it.\n"
        write_atomically(self.config, heading + tomli_w.dumps(config))
        count = len(self.trials.that_are("COMPLETE", "PRUNED"))
        self.show(self._share_used(), f"{count} trials, best return {best.value:,.4g}")


def _without_none(settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null. None is the default of every setting that takes it."""
    return {name: value for name, value in settings.items() if value is not None}
