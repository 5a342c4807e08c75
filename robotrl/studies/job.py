"""One run of a study. A job carries all that it needs, so it can go to another machine."""

import shutil
import traceback
from dataclasses import dataclass
from pathlib import Path

import torch

from robotrl.core.errors import explain
from robotrl.core.files import locked, without_folders
from robotrl.core.seeds import Purpose
from robotrl.reports.scores import Score
from robotrl.runs.config import Budget, RunSettings
from robotrl.runs.folder import RECORD, RunFolder
from robotrl.runs.launch import resume_config, train_config
from robotrl.runs.learner import BundledLearner
from robotrl.runs.run import Run
from robotrl.runs.trainer import Callback
from robotrl.sources.bundled import BundledTask
from robotrl.studies.scoring import Rules, score_run

SAVING_SECONDS = 60  # what a worker that is told to stop gets for its checkpoint


@dataclass(frozen=True)
class JobResult:
    score: Score | None = None
    error: str | None = None  # its last line sums it up


@dataclass(frozen=True)
class Job:
    task: BundledTask  # as it is scored
    training_task: BundledTask  # the same, unless a variant trains on other settings
    entry: str
    learner: BundledLearner
    seed: int
    budget: Budget
    rules: Rules
    starts: Purpose = Purpose.TEST  # the starts that give the score

    def __str__(self) -> str:
        return f"{self.task.record.name} {self.entry} seed {self.seed}"

    def execute(self, folder: Path, callback: Callback | None = None) -> JobResult:
        """Train in `folder`, from its checkpoint if it has one, and score the run.

        Call this in a worker process. It raises nothing: a crash is a result too.
        """
        try:
            run, is_test = self._train(folder, callback), self.starts is Purpose.TEST
            source = run.source if self.task is self.training_task else self.task.open()
            return JobResult(score_run(run, source, self.rules, self.starts, best=is_test))
        except Exception as error:
            return JobResult(error=_described(error))

    def _train(self, folder: Path, callback: Callback | None) -> Run:
        task, rules = self.training_task, self.rules
        torch.set_num_threads(rules.threads)
        settings = RunSettings(seed=self.seed, snapshots=rules.snapshots, threads=rules.threads)
        config = self.learner.config(task.open(), self.budget, settings)
        if not (folder / RECORD).exists():
            shutil.rmtree(folder, ignore_errors=True)  # a kill came before it was a run
            return train_config(config, folder, (task.record, task.bundle), callback=callback)
        with locked(folder, SAVING_SECONDS):  # a killed study's worker may still be saving
            started = RunFolder.open(folder)
        return resume_config(config, started, callback)


def _described(error: Exception) -> str:
    """The traceback, and then one line."""
    summary = explain(error) or f"{type(error).__name__}: {error}"
    for frame in traceback.extract_tb(error.__traceback__):  # unquoted there, spaces and all
        summary = summary.replace(frame.filename, Path(frame.filename).name)
    return without_folders("".join(traceback.format_exception(error)) + " ".join(summary.split()))
