"""`robotrl report`, and what the report of a study shows."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from robotrl.core.errors import RobotrlError, existing
from robotrl.core.files import locked
from robotrl.reports.comparison import Comparison
from robotrl.reports.page import Section, write_page
from robotrl.reports.results import write_results
from robotrl.runs.folder import RunFolder
from robotrl.runs.run import Run, load
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.studies.illustration import Illustrator
from robotrl.studies.loose_runs import report_runs
from robotrl.studies.repeating import repeat_study
from robotrl.studies.study import RECORD, Study

RunLike = str | Path | Run


def report(
    path: RunLike | Sequence[RunLike],
    *more: RunLike,
    out: str | Path | None = None,
    task: TaskLike | None = None,
    task_settings: Mapping[str, Any] | None = None,
    trust: bool = False,
    videos: bool = True,
    quiet: bool = False,
) -> Path:
    """Write `report.html` for a study, or for one or more runs, and return its path.

    A study's or a single run's goes into its folder. That of several runs goes into `out`.
    `task` and `task_settings` change what the runs are scored on.
    """
    given = [*([path] if isinstance(path, RunLike) else path), *more]
    places = [each if isinstance(each, Run) else existing(each, "run or study") for each in given]
    studies = [each for each in places if isinstance(each, Path) and (each / RECORD).exists()]
    if not studies:
        runs = [
            each
            if isinstance(each, Run) and not (task or trust)
            else load(each.path if isinstance(each, Run) else each, task=task, trust=trust)
            for each in places
        ]
        return report_runs(runs, out, task_settings or {}, bool(task), videos, quiet)
    if len(places) > 1 or out or task_settings:
        raise RobotrlError(
            f"'{studies[0]}' is a study, which is reported alone, as it was scored, and into its "
            f"own folder. For another report, name its runs: {studies[0] / 'runs/*/*/seed*'}"
        )
    with locked(studies[0]):
        study = Study.open(studies[0])
        return report_study(study, videos, quiet, trust=trust, task=task)


def report_study(
    study: Study,
    videos: bool,
    quiet: bool,
    sources: Mapping[str, TaskSource] = {},
    trust: bool = False,
    task: TaskLike | None = None,
) -> Path:
    """`sources` are the tasks that are at hand. The others come from the runs."""
    write_results(study.comparisons(), study.path, study.path)

    def source_of(comparison: Comparison) -> TaskSource:
        if (name := comparison.task) in sources:
            return sources[name]
        own = task if task and TaskSource.of(task).name == name else None
        planned, entry = study.record.tasks[name], comparison.scored[0]
        trained = load(entry.scored[0].folder, task=own, trust=trust).source
        apart = planned.entries[entry.name].training_task  # these go back to the study's
        kept = {key: value for key, value in trained.settings.items() if key not in apart}
        return dataclasses.replace(trained, settings=planned.task.settings | kept)

    open_run = partial(load, trust=trust)
    illustrator = Illustrator(study.path, open_run, study.record.rules, videos, quiet)
    sections = [
        Section(
            comparison,
            study.record.tasks[comparison.task].description,
            illustrator.illustrate(comparison, partial(source_of, comparison)),
            repeat_study(study.record, comparison.task),
            _settings(study, comparison),
        )
        for comparison in study.comparisons()
    ]
    return write_page(study.path, _method(study), sections)


def _settings(study: Study, comparison: Comparison) -> dict[str, Mapping[str, object]]:
    task = study.record.tasks[comparison.task]
    settings: dict[str, Mapping[str, object]] = {
        "the study": dict(task.budget) | dict(study.record.rules),
        "the task": task.task.settings,
    }
    for label, entry in task.entries.items():
        settings[f"entry {label}"] = {"seeds": entry.seeds} | entry.identity()
    if comparison.scored:
        first = RunFolder.open(comparison.scored[0].scored[0].folder)
        settings["versions"] = first.record.versions
    return settings


def _method(study: Study) -> str:
    rules, tasks = study.record.rules, study.record.tasks.values()
    budgets = dict.fromkeys(str(task.budget) for task in tasks)
    apart = dict.fromkeys(name for t in tasks for name, e in t.entries.items() if e.training_task)
    has_budget = any(e.settings.get("failure_budget") for t in tasks for e in t.entries.values())
    return (
        f"Each run had {' or '.join(budgets)} on {rules.threads} core{'s' * (rules.threads > 1)}. "
        "A snapshot is its policy at one moment of that. "
        f"{rules.validation_episodes} validation starts picked the best snapshot, and "
        f"{rules.episodes} other starts, the test starts, scored it. "
        + "A run with a failure budget is scored by its last policy. " * has_budget
        + f"Trained on other task settings, and scored on the same: {', '.join(apart)}. "
        * bool(apart)
        + "Where no entry differs from the baseline, a task's verdict claims a difference at most "
        "one time in 20."
    )
