"""One run of a study. A job carries all that it needs, and its results come back as bytes."""

import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from robotrl.catalog import agent_class
from robotrl.core.errors import explain
from robotrl.core.files import LOCK
from robotrl.core.seeds import Purpose
from robotrl.reports.comparison import Score
from robotrl.runs.config import Budget, RunConfig, RunSettings
from robotrl.runs.launch import train_config
from robotrl.sources.bundled import BundledTask
from robotrl.studies.scoring import Rules, score_run


@dataclass(frozen=True)
class JobResult:
    score: Score | None = None
    files: dict[str, bytes] = field(default_factory=dict)  # the run's folder
    error: str | None = None  # its last line sums it up


@dataclass(frozen=True)
class Job:
    task_copy: BundledTask
    entry: str
    algo: str
    settings: dict[str, Any]
    seed: int
    budget: Budget
    rules: Rules
    starts: Purpose = Purpose.TEST  # the starts that give the score

    def __str__(self) -> str:
        return f"{self.task_copy.record.name} {self.entry} seed {self.seed}"

    def execute(self) -> JobResult:
        """Call this in a worker process. It raises nothing: a crash is an outcome too."""
        try:
            with tempfile.TemporaryDirectory(prefix="robotrl-job-") as folder:
                return self._train_and_score(Path(folder))
        except Exception as error:
            summary = explain(error) or f"{type(error).__name__}: {error}"
            return JobResult(error=traceback.format_exc() + " ".join(summary.split()))

    def _train_and_score(self, folder: Path) -> JobResult:
        task_copy, rules = self.task_copy, self.rules
        torch.set_num_threads(rules.threads)
        settings = agent_class(self.algo).Settings.parse(self.settings, self.algo)
        run_settings = RunSettings(seed=self.seed, snapshots=rules.snapshots, threads=rules.threads)
        config = RunConfig(task_copy.open(), self.algo, settings, self.budget, run_settings)
        run = train_config(config, folder, (task_copy.record, task_copy.bundle))
        score = score_run(run, rules, pick_best=self.starts is Purpose.TEST, starts=self.starts)
        paths = [path for path in folder.rglob("*") if path.is_file() and path.name != LOCK]
        return JobResult(
            score, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        )
