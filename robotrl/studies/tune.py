"""Searches an algorithm's settings with Optuna, and writes a config that `train` reads."""

import dataclasses
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name
from robotrl.core.progress import Update, progress, say
from robotrl.core.seeds import Purpose
from robotrl.core.settings import Settings
from robotrl.runs.algorithm import Algorithm, AlgorithmLike
from robotrl.runs.config import RunConfig, as_task_settings
from robotrl.runs.learner import BundledLearner
from robotrl.sources.source import TaskLike
from robotrl.studies.best_config import BEST, BestConfig
from robotrl.studies.job import Job
from robotrl.studies.local import Workers
from robotrl.studies.plan import checked_and_bundled
from robotrl.studies.repeating import as_typed, changed_settings
from robotrl.studies.scoring import Rules
from robotrl.studies.search_space import Space, space_of, suggest
from robotrl.studies.trials import JOURNAL, Trials, TrialState

if TYPE_CHECKING:
    from optuna.trial import Trial

FIRST_SEED = 1_000_000  # far from the seeds that results are reported on
_TASK_IDENTITY = {"name", "settings", "version", "bundle_sha256"}
_RULES = Rules(episodes=40, validation_episodes=1, snapshots=1)


class _Search(Settings):
    seconds: PositiveFloat
    trials: PositiveInt | None
    seeds: int = Field(ge=1, le=100)
    workers: PositiveInt | None


def tune(
    task: TaskLike,
    algo: AlgorithmLike = "ppo",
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
    algorithm = Algorithm.of(algo)
    if "steps" in (held := algorithm.agent.translate(fixed)):
        raise RobotrlError("The steps of each run are --run-steps (run_steps= in Python).")
    budget = {"steps": run_steps, "seconds": run_seconds}
    config = RunConfig.of(task, algorithm, fixed | budget | as_task_settings(task_settings or {}))
    name = f"tune-{file_name(config.source.name)}-{file_name(config.algo)}"
    path = Path(out or Path("runs", name)).expanduser()
    if (path / BEST).exists() and not (path / JOURNAL).exists():
        raise RobotrlError(f"'{path}' has a {BEST} that no search wrote. Choose another folder.")

    bundled, learner = checked_and_bundled(config.source, quiet), BundledLearner.of(config)
    job = Job(bundled, bundled, "trial", learner, 0, config.budget, _RULES, Purpose.VALIDATION)
    space = space_of(learner, algorithm.agent, {key.removeprefix("agent.") for key in held})
    subject = {
        "task": bundled.record.model_dump(mode="json", include=_TASK_IDENTITY),
        "algorithm": config.algo,
        "code": learner.code_sha256,
        "budget": str(config.budget),
        "seeds": search.seeds,
        "settings": [learner.settings, sorted(fixed)],
    }
    with (
        Trials.open(path, subject) as kept,
        closing(Workers(path, 1, workers)) as processes,
        progress("tune", quiet) as show,
    ):
        file = BestConfig(path, kept, _shared(config, held | {"algo": algo}))
        return _Tuner(job, space, search, kept, processes, file, show, quiet).run()


def _shared(config: RunConfig, given: Mapping[str, object]) -> dict[str, object]:
    """What the config says for any trial. The user's code is named as they named it."""
    code = {name: given.get(name, module) for name, module in config.settings.modules().items()}
    code = {"algo": given["algo"] if config.algorithm.own else config.algo} | code
    named = {name: it if isinstance(it, str) else as_typed(it) for name, it in code.items()}
    settings, changed = config.source.settings, changed_settings(config.source)
    of_task = {name: it for name, it in settings.items() if it is not None or name in changed}
    return named | config.budget.model_dump(exclude_none=True) | {"task": of_task}


@dataclasses.dataclass
class _Tuner:
    job: Job  # with the default settings
    space: Space
    search: _Search
    trials: Trials
    workers: Workers
    config: BestConfig
    show: Update
    quiet: bool

    def run(self) -> Path:
        self._lock, self._began, self._stopped = threading.Lock(), time.monotonic(), False
        threads = ThreadPoolExecutor(self.workers.count)
        try:
            for future in [threads.submit(self._keep_trying) for _ in range(self.workers.count)]:
                future.result()
        finally:
            self._stopped = True
            threads.shutdown(wait=False)
        if not (best := self.trials.best):
            raise RobotrlError(
                "No trial finished. Give the search more seconds, or each run a smaller budget."
            )
        return self.config.write(best)

    def _share_used(self) -> float:
        return 1 if self._stopped else (time.monotonic() - self._began) / self.search.seconds

    def _keep_trying(self) -> None:
        while self._share_used() < 1:
            with self._lock:
                tried = self.trials.that_are("COMPLETE", "PRUNED", "RUNNING")
                if len(tried) >= (self.search.trials or np.inf):
                    return
                trial = self.trials.begin()
                # The defaults go first, so that the result is never worse than they are.
                changes = suggest(trial, self.space) if tried else {}
            state, value = self._judge(trial, changes)
            with self._lock:
                self.trials.end(trial.number, state, value)
                if best := self.trials.best:
                    self.config.write(best)
                    count = len(self.trials.that_are("COMPLETE", "PRUNED"))
                    self.show(self._share_used(), f"{count} trials, best return {best.value:,.4g}")

    def _judge(self, trial: "Trial", changes: dict[str, object]) -> tuple[TrialState, float | None]:
        """Train seed after seed, and give up on a trial that is below the median so far."""
        try:
            learner = self.job.learner.with_settings(changes)
        except RobotrlError:  # each value is allowed, but not together
            return "PRUNED", None
        trial.set_user_attr("settings", learner.settings)
        returns: list[float] = []
        for index in range(self.search.seeds):
            if index and trial.should_prune():
                return "PRUNED", None
            if index and self._share_used() >= 1 and self.trials.best:
                return "FAIL", None
            job = dataclasses.replace(self.job, learner=learner, seed=FIRST_SEED + index)
            with tempfile.TemporaryDirectory(
                dir=self.workers.scratch, ignore_cleanup_errors=True
            ) as folder:
                result = self.workers.execute(job, Path(folder))
            if not result.score:
                reason = (result.error or "").splitlines()[-1]
                if not trial.params and not self._stopped:
                    raise RobotrlError(f"The default settings crashed: {reason}")
                say(f"Trial {trial.number} crashed: {reason}", self.quiet or self._stopped)
                return "FAIL", None
            returns.append(result.score.test["mean_return"])
            trial.report(float(np.mean(returns)), index)
        return "COMPLETE", float(np.mean(returns))
