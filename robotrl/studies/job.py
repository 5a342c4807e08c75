"""One run of a study. A job carries all that it needs, and its results come back as bytes."""

import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from robotrl.catalog import agent_class
from robotrl.errors import explain
from robotrl.files import LOCK
from robotrl.review.comparison import Score
from robotrl.runs.recipe import Budget, Recipe, RunSettings
from robotrl.runs.training import train_recipe
from robotrl.seeds import Stream
from robotrl.sources.parcel import Parcel
from robotrl.studies.scoring import Rules, score_run


@dataclass(frozen=True)
class Outcome:
    score: Score | None = None
    files: dict[str, bytes] = field(default_factory=dict)  # the run's folder
    error: str | None = None  # its last line sums it up


@dataclass(frozen=True)
class Job:
    parcel: Parcel
    entry: str
    algo: str
    settings: dict[str, Any]
    seed: int
    budget: Budget
    rules: Rules
    starts: Stream = Stream.TEST  # the starts that give the score

    def __str__(self) -> str:
        return f"{self.parcel.stored.name} {self.entry} seed {self.seed}"

    def execute(self) -> Outcome:
        """Call this in a worker process. It raises nothing: a crash is an outcome too."""
        try:
            with tempfile.TemporaryDirectory(prefix="robotrl-job-") as folder:
                return self._train_and_score(Path(folder))
        except Exception as error:
            summary = explain(error) or f"{type(error).__name__}: {error}"
            return Outcome(error=traceback.format_exc() + " ".join(summary.split()))

    def _train_and_score(self, folder: Path) -> Outcome:
        parcel, rules = self.parcel, self.rules
        torch.set_num_threads(rules.threads)
        settings = agent_class(self.algo).Settings.parse(self.settings, self.algo)
        run_settings = RunSettings(seed=self.seed, snapshots=rules.snapshots, threads=rules.threads)
        recipe = Recipe(parcel.open(), self.algo, settings, self.budget, run_settings)
        run = train_recipe(recipe, folder, (parcel.stored, parcel.zipped))
        score = score_run(run, rules, pick_best=self.starts is Stream.TEST, starts=self.starts)
        paths = [path for path in folder.rglob("*") if path.is_file() and path.name != LOCK]
        return Outcome(
            score, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        )
