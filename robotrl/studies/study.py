"""A study's folder: what was asked for, and the runs that have come in."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from robotrl.core.errors import RobotrlError, existing
from robotrl.core.files import LOCK, file_name, write_atomically, write_csv
from robotrl.reports.comparison import Comparison, Entry, Score
from robotrl.runs import storage
from robotrl.sources.record import TaskRecord
from robotrl.studies.job import Job, JobResult

RECORD, RESULTS, REPORT, SCORE = "study.json", "results.csv", "report.html", "score.json"
_RATES = "success_rate", "failure_rate", "timeout_rate"
_TEST_COLUMNS = "episodes", "mean_return", *_RATES, "diverged"
_COSTS = "steps", "seconds", "failures"


class _EntryRecord(pydantic.BaseModel):
    algo: str
    settings: dict[str, Any]
    seeds: list[int] = []


class _TaskRecord(pydantic.BaseModel):
    task: TaskRecord
    budget: dict[str, Any]
    target: float | None = None
    entries: dict[str, _EntryRecord] = {}


class StudyRecord(pydantic.BaseModel):
    rules: dict[str, Any] = {}
    baseline: str | None = None
    tasks: dict[str, _TaskRecord] = {}


class Slot(NamedTuple):
    """The place of one run in a study."""

    task: str
    entry: str
    seed: int

    @classmethod
    def of(cls, job: Job) -> "Slot":
        return cls(job.task_copy.record.name, job.entry, job.seed)

    @property
    def folder(self) -> Path:
        return Path("runs", file_name(self.task), file_name(self.entry), f"seed{self.seed}")


class Study:
    """What `compare` returns."""

    def __init__(self, path: Path, record: StudyRecord) -> None:
        self.path, self.record = path, record
        self.report = path / REPORT

    def __repr__(self) -> str:
        return f"<Study '{self.path}': {len(self.slots())} runs>"

    @classmethod
    def open(cls, path: str | Path) -> "Study":
        path = existing(path, "study")
        return cls(
            path, StudyRecord.model_validate(storage.read_json(existing(path / RECORD, "study")))
        )

    @classmethod
    def open_or_start(cls, path: Path) -> "Study":
        if (path / RECORD).exists():
            return cls.open(path)
        litter = {LOCK, ".DS_Store", f".partial-{RECORD}"}
        if path.is_file() or (path.is_dir() and {entry.name for entry in path.iterdir()} - litter):
            raise RobotrlError(f"'{path}' is neither a study nor an empty folder.")
        return cls(path, StudyRecord())

    def add(self, jobs: Sequence[Job]) -> None:
        """Make room for these jobs. Runs that differ in more than their seed are never merged."""
        record = self.record
        record.rules = record.rules or jobs[0].rules.model_dump()
        self._require_same("rules", record.rules, jobs[0].rules.model_dump())
        for job in jobs:
            stored, budget = job.task_copy.record, job.budget.model_dump()
            task = record.tasks.setdefault(stored.name, _TaskRecord(task=stored, budget=budget))
            self._require_same("budget", task.budget, budget)
            self._require_same(f"settings of {stored.name}", task.task.settings, stored.settings)
            if not task.task.behaves_as(stored):
                raise RobotrlError(
                    f"The task {stored.name} has changed since '{self.path}' began. "
                    "Choose another folder."
                )
            entry = task.entries.setdefault(
                job.entry, _EntryRecord(algo=job.algo, settings=job.settings)
            )
            self._require_same(
                f"settings of {job.entry}",
                {"algo": entry.algo} | entry.settings,
                {"algo": job.algo} | job.settings,
            )
            entry.seeds = sorted({*entry.seeds, job.seed})

    def _require_same(self, what: str, old: dict[str, Any], new: dict[str, Any]) -> None:
        for name in old | new:
            if old.get(name) != new.get(name):
                raise RobotrlError(
                    f"'{self.path}' was run with other {what}: {name} was {old.get(name)!r}, and "
                    f"is now {new.get(name)!r}. Choose another folder."
                )

    def save(self) -> None:
        storage.write_json(self.path / RECORD, self.record.model_dump(mode="json"))

    def slots(self) -> list[Slot]:
        return [
            Slot(task_name, entry_name, seed)
            for task_name, task in self.record.tasks.items()
            for entry_name, entry in task.entries.items()
            for seed in entry.seeds
        ]

    def is_done(self, slot: Slot) -> bool:
        return (self.path / slot.folder).exists()

    def store(self, slot: Slot, outcome: JobResult) -> None:
        """A run's folder appears whole, or not at all."""
        vars(self).pop("outcomes", None)
        folder = self.path / slot.folder
        if outcome.score is None:
            return write_atomically(folder.with_suffix(".error.txt"), outcome.error or "")
        partial = folder.with_name(f".partial-{folder.name}")
        shutil.rmtree(partial, ignore_errors=True)
        for name, content in outcome.files.items():
            write_atomically(partial / name, content)
        storage.write_json(partial / SCORE, outcome.score.model_dump())
        partial.rename(folder)
        folder.with_suffix(".error.txt").unlink(missing_ok=True)

    @cached_property
    def outcomes(self) -> dict[Slot, JobResult]:
        """One with neither a score nor an error is still to do."""
        return {slot: self._read(slot) for slot in self.slots()}

    def _read(self, slot: Slot) -> JobResult:
        folder = self.path / slot.folder
        if self.is_done(slot):
            return JobResult(
                Score.model_validate(storage.read_json(existing(folder / SCORE, "score")))
            )
        error = folder.with_suffix(".error.txt")
        return JobResult(error=error.read_text("utf-8") if error.exists() else None)

    @property
    def has_crashes(self) -> bool:
        return any(outcome.error for outcome in self.outcomes.values())

    def comparisons(self) -> list[Comparison]:
        entries: dict[str, dict[str, Entry]] = {name: {} for name in self.record.tasks}
        for slot, outcome in self.outcomes.items():
            entry = entries[slot.task].setdefault(slot.entry, Entry(slot.entry))
            entry.scores += [outcome.score] if outcome.score else []
            entry.crashed += bool(outcome.error)
            entry.pending += not (outcome.score or outcome.error)
        return [
            Comparison(name, list(entries[name].values()), self.record.baseline, task.target)
            for name, task in self.record.tasks.items()
        ]

    def table(self) -> list[dict[str, str]]:
        """One row of text for each task and entry."""
        return [{"task": each.task} | row for each in self.comparisons() for row in each.table()]

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows of `results.csv`: one for each run."""
        return [self._result(slot, outcome) for slot, outcome in self.outcomes.items()]

    def _result(self, slot: Slot, outcome: JobResult) -> dict[str, Any]:
        task, score = self.record.tasks[slot.task], outcome.score
        test, end = (score.test, score.curve[-1]) if score else ({}, None)
        reached = score and score.reaches(task.target)
        row: dict[str, Any] = {"task": slot.task, "entry": slot.entry}
        row |= {"algo": task.entries[slot.entry].algo, "seed": slot.seed}
        row["status"] = "finished" if score else "crashed" if outcome.error else "to do"
        row |= {name: test.get(name) for name in _TEST_COLUMNS}
        row["snapshot"] = score and score.snapshot
        row |= {f"train_{name}": getattr(end, name, None) for name in _COSTS}
        row |= {f"{name}_to_target": getattr(reached, name, None) for name in _COSTS}
        row["run"] = score and slot.folder.as_posix()
        row["error"] = outcome.error and outcome.error.splitlines()[-1]
        return row

    def write_results(self) -> None:
        write_csv(self.path / RESULTS, self.results)


def load_study(path: str | Path) -> Study:
    """Open a study's folder. This trains nothing, and runs no code that came with it."""
    return Study.open(path)
