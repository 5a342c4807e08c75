"""Gathers what the report of a run or a study shows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrl.core.errors import existing
from robotrl.core.files import locked
from robotrl.reports.comparison import Comparison, Entry
from robotrl.reports.page import Section, write_page
from robotrl.runs.config import Budget
from robotrl.runs.run import Run, load
from robotrl.sources.bundled import BundledTask
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.studies.illustration import Cast, illustrate
from robotrl.studies.scoring import Rules, score_run
from robotrl.studies.study import RECORD, REPORT, Slot, Study

_MOST_FILMED_TASKS, _MOST_FILMED_ENTRIES = 3, 6


def report(
    path: str | Path,
    *,
    task: TaskLike | None = None,
    trust: bool = False,
    videos: bool = True,
    quiet: bool = False,
) -> Path:
    """Write `report.html` into the folder of a run or a study, and return its path."""
    path = existing(path, "run or study")
    if not (path / RECORD).exists():
        return _report_run(load(path, task=task, trust=trust), videos, quiet)
    with locked(path):
        study = Study.open(path)
        study.write_results()
        return report_study(study, videos, quiet, trust=trust, task=task)


def _report_run(run: Run, videos: bool, quiet: bool) -> Path:
    rules, record = Rules(), run.folder.record
    score = score_run(run, rules, pick_best=False)
    comparison = Comparison(run.source.name, [Entry(run.algo, [score])])
    settings = {
        run.algo: {"algo": run.algo}
        | run.history.budget.model_dump()
        | record.settings
        | record.run,
        "task": dict(run.source.settings),
        "versions": record.versions,
    }
    cast = [(run.algo, run, score.snapshot)]
    shown = illustrate(run.path, comparison, cast, lambda: run.source, rules, videos, quiet)
    method = (
        f"One training seed, after {run.steps:,} steps and {run.seconds:,.0f} s, on "
        f"{rules.episodes} starts that training never saw. Brackets hold 95% intervals over them."
    )
    write_page(
        run.path / REPORT, run.path.name, method, [Section(comparison, *shown, [], settings)]
    )
    return run.path / REPORT


def report_study(
    study: Study,
    videos: bool,
    quiet: bool,
    sources: Mapping[str, BundledTask] = {},
    trust: bool = False,
    task: TaskLike | None = None,
) -> Path:
    rules, sections = Rules(**study.record.rules), []
    for index, comparison in enumerate(study.comparisons()):
        name = comparison.task
        own_task = task if task and TaskSource.of(task).name == name else None
        cast = [
            (entry.name, load(study.path / slot.folder, task=own_task, trust=trust), snapshot)
            for entry in comparison.ranked[:_MOST_FILMED_ENTRIES]
            for slot, snapshot in [_median_seed(study, name, entry.name)]
        ]
        source = sources[name].open if name in sources else lambda cast=cast: cast[0][1].source
        filmed = videos and index < _MOST_FILMED_TASKS
        folder, shown, remark = illustrate(
            study.path, comparison, cast, source, rules, filmed, quiet
        )
        if videos and not filmed:
            remark = "To film this task too, run robotrl report on one of its runs."
        errors = [
            (f"{slot.entry} seed {slot.seed}", outcome.error)
            for slot, outcome in study.outcomes.items()
            if slot.task == name and outcome.error
        ]
        sections.append(
            Section(comparison, folder, shown, remark, errors, _settings(study, name, cast))
        )
    write_page(study.report, study.path.resolve().name, _method(study, rules), sections)
    return study.report


def _median_seed(study: Study, task: str, entry: str) -> tuple[Slot, int]:
    scored = [
        (outcome.score.test["mean_return"], slot, outcome.score.snapshot)
        for slot, outcome in study.outcomes.items()
        if slot[:2] == (task, entry) and outcome.score
    ]
    return sorted(scored)[(len(scored) - 1) // 2][1:]


def _settings(study: Study, name: str, cast: Cast) -> dict[str, dict[str, Any]]:
    task = study.record.tasks[name]
    settings = {"the study": task.budget | study.record.rules, "the task": task.task.settings}
    for label, entry in task.entries.items():
        settings[f"entry {label}"] = {"algo": entry.algo, "seeds": entry.seeds} | entry.settings
    return settings | ({"versions": cast[0][1].folder.record.versions} if cast else {})


def _method(study: Study, rules: Rules) -> str:
    budgets = dict.fromkeys(str(Budget(**task.budget)) for task in study.record.tasks.values())
    return (
        f"Each run had {' or '.join(budgets)} on {rules.threads} core{'s' * (rules.threads > 1)}. "
        f"{rules.validation_episodes} validation starts picked its best snapshot, and "
        f"{rules.episodes} other starts scored that. The return is the interquartile mean over "
        "seeds, rates are means, and times, steps and failures are medians. "
        "Brackets hold 95% intervals."
    )
