"""A study's folder: what was asked for, and the runs that have come in."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from robotrl.catalog import TASKS
from robotrl.core.errors import RobotrlError, existing
from robotrl.core.files import LOCK, file_name, without_folders, write_atomically
from robotrl.reports.comparison import Comparison
from robotrl.reports.description import TaskDescription
from robotrl.reports.page import REPORT
from robotrl.reports.results import run_rows
from robotrl.reports.scores import Entry, Score, Seed
from robotrl.reports.table import Row, with_same_keys
from robotrl.runs import migrations, storage
from robotrl.runs.learner import opened
from robotrl.sources.source import TaskSource
from robotrl.studies.job import Job, JobResult
from robotrl.studies.record import StudyRecord
from robotrl.studies.repeating import changed_settings, task_reference

RECORD, _SCORE = "study.json", "score.json"


class Slot(NamedTuple):
    """The place of one run in a study."""

    task: str
    entry: str
    seed: int

    @classmethod
    def of(cls, job: Job) -> "Slot":
        return cls(job.task.record.name, job.entry, job.seed)


class Study:
    """What `compare` and `load_study` return."""

    def __init__(self, path: Path, record: StudyRecord) -> None:
        self.path, self.record = path, record
        self.report = path / REPORT

    def __repr__(self) -> str:
        runs = sum(len(e.seeds) for t in self.record.tasks.values() for e in t.entries.values())
        return f"<Study '{self.path}': {runs} runs>"

    @classmethod
    def open(cls, path: str | Path) -> "Study":
        path = existing(path, "study")
        if not (path / RECORD).is_file():
            raise RobotrlError(f"'{path}' is not a study's folder: it has no {RECORD}.")
        version, content = storage.read_versioned(path / RECORD)
        record = StudyRecord.model_validate(content)
        if version == 1:
            _upgrade_record(record)
        return cls(path, record)

    @classmethod
    def open_or_start(cls, path: Path, record: StudyRecord) -> "Study":
        if (path / RECORD).exists():
            return cls.open(path)
        litter = {LOCK, ".DS_Store", f".partial-{RECORD}"}
        if path.is_file() or (path.is_dir() and {entry.name for entry in path.iterdir()} - litter):
            raise RobotrlError(f"'{path}' is neither a study nor an empty folder.")
        return cls(path, record)

    def save(self) -> None:
        storage.write_json(self.path / RECORD, self.record.model_dump(mode="json"))

    def folder(self, slot: Slot) -> Path:
        """It appears once the run is trained and scored."""
        return (
            self.path / "runs" / file_name(slot.task) / file_name(slot.entry) / f"seed{slot.seed}"
        )

    def working_folder(self, slot: Slot) -> Path:
        """Where the run is until then."""
        return self.folder(slot).with_suffix(".unfinished")

    def store(self, slot: Slot, result: JobResult) -> None:
        vars(self).pop("_comparisons", None)
        error_file = self.folder(slot).with_suffix(".error.txt")
        if result.score is None:
            return write_atomically(error_file, result.error or "")
        storage.write_json(self.working_folder(slot) / _SCORE, result.score.model_dump())
        self.working_folder(slot).rename(self.folder(slot))
        error_file.unlink(missing_ok=True)

    def _read(self, slot: Slot) -> Seed:
        folder = self.folder(slot)
        if folder.exists():
            version, content = storage.read_versioned(existing(folder / _SCORE, "score"))
            score = Score.model_validate(content)
            if version == 1:
                _upgrade_score(score, folder)
            return Seed(slot.seed, folder, score)
        if (error_file := folder.with_suffix(".error.txt")).exists():
            return Seed(slot.seed, folder, error=without_folders(error_file.read_text("utf-8")))
        return Seed(slot.seed, folder)

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        comparisons = []
        for name, task in self.record.tasks.items():
            entries = [
                Entry(label, entry.algo, [self._read(Slot(name, label, s)) for s in entry.seeds])
                for label, entry in task.entries.items()
            ]
            comparisons.append(Comparison(name, entries, self.record.baseline, task.target))
        return comparisons

    def comparisons(self) -> list[Comparison]:
        """One for each task."""
        return self._comparisons

    @property
    def has_crashes(self) -> bool:
        return any(entry.crashed for each in self.comparisons() for entry in each.entries)

    def table(self) -> list[dict[str, str]]:
        """One row of text for each task and entry."""
        return [{"task": each.task} | row for each in self.comparisons() for row in each.table()]

    @property
    def summary(self) -> list[Row]:
        """The same as numbers, for a DataFrame."""
        return with_same_keys([row for each in self.comparisons() for row in each.rows()])

    @property
    def results(self) -> list[Row]:
        """The rows of `results.csv`, as numbers: one for each run."""
        return run_rows(self.comparisons(), self.path)

    @property
    def curves(self) -> list[Row]:
        """The learning curves, as numbers: one row for each snapshot of each run."""
        return [
            dict(task=each.task, entry=entry.name, seed=seed.number, snapshot=number, **dict(point))
            for each in self.comparisons()
            for entry in each.entries
            for seed in entry.scored
            for number, point in enumerate(seed.score.curve)
        ]


def load_study(path: str | Path) -> Study:
    """Open a study's folder. This trains nothing, and runs no code that came with it."""
    return Study.open(path)


def _upgrade_record(record: StudyRecord) -> None:
    """Format 1 kept no description, and not what the user had typed."""
    for task in record.tasks.values():
        task.typed_name, task.typed_settings = task_reference(task.task), task.task.settings
        if task.task.id in TASKS:
            source = TaskSource.of(task.task.id, task.task.settings)
            task.description = TaskDescription.of(source)
            task.typed_settings = changed_settings(source)
        for entry in task.entries.values():
            upgraded = migrations.upgraded_entry(entry.algo, entry.settings)
            entry.settings = opened(entry.algo, upgraded, {})[1].model_dump(mode="json")
            entry.typed = {"algo": entry.algo} | entry.settings


def _upgrade_score(score: Score, folder: Path) -> None:
    """Format 1 scored only the best snapshot, and counted 0 failures where none are reported."""
    score.best_return = score.test["mean_return"]
    score.last_return = score.best_return if score.snapshot == len(score.curve) - 1 else None
    is_foreign = storage.read_json(folder / "run.json").get("interface") is None
    if is_foreign and not (score.test["failure_rate"] or score.curve[-1].failures):
        score.test |= {"failure_rate": None, "failure_rate_interval": None}
        for point in score.curve:
            point.failures = None
