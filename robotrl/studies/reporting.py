"""Gathers what the report of a run or a study shows."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from robotrl.errors import RobotrlError, existing
from robotrl.files import file_name, locked
from robotrl.progress import say
from robotrl.review import gallery, plots
from robotrl.review.comparison import Comparison, Entry
from robotrl.review.gallery import Gallery
from robotrl.review.page import Section, write_page
from robotrl.runs import storage
from robotrl.runs.recipe import Budget
from robotrl.runs.run import Run, load
from robotrl.sources.parcel import Parcel
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.studies.scoring import Rules, score_run
from robotrl.studies.study import RECORD, REPORT, Slot, Study

_MOST_FILMED_TASKS, _MOST_FILMED_ENTRIES = 3, 6

Cast = list[tuple[str, Run, int]]
"""Each entry's name, its run, and the snapshot that was scored. The leader comes first."""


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
    shown = _illustrate(run.path, comparison, cast, lambda: run.source, rules, videos, quiet)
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
    sources: Mapping[str, Parcel] = {},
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
        folder, shown, remark = _illustrate(
            study.path,
            comparison,
            cast,
            source,
            rules,
            videos and index < _MOST_FILMED_TASKS,
            quiet,
        )
        if videos and index >= _MOST_FILMED_TASKS:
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


def _illustrate(
    root: Path,
    comparison: Comparison,
    cast: Cast,
    source: Callable[[], TaskSource],
    rules: Rules,
    videos: bool,
    quiet: bool,
) -> tuple[str, Gallery, str]:
    """Draw and film one task. Returns the files' folder, the gallery, and why that lacks clips."""
    name = f"report/{file_name(comparison.task)}"
    folder = root / name
    if not cast:
        return name, Gallery(), ""
    for measure in "steps", "seconds":
        plots.plot_curves(comparison, measure, folder / f"{measure}.png")
    of_runs = [[label, run.folder.identity, run.steps, snapshot] for label, run, snapshot in cast]
    with contextlib.suppress(
        OSError, RobotrlError
    ):  # filming is slow, so clips that still hold stay
        kept = storage.read_json(folder / "gallery.json")
        if kept["of"] == of_runs and all(
            (folder / f"{clip['name']}.mp4").exists() for clip in kept["clips"]
        ):
            return name, Gallery.model_validate(kept), ""

    entries = [(label, _at(run, snapshot).policy) for label, run, snapshot in cast]
    leader, run, scored = cast[0]
    moments = [_at(run, number) for number in sorted({0, min(1, scored), scored})]
    stages = [(f"after {m.steps:,} steps" if m.steps else "untrained", m.policy) for m in moments]
    shown = Gallery()
    try:
        task = source()
        shown.map = gallery.draw_map(
            task, [*entries, (f"{leader}, untrained", stages[0][1])], rules.evaluation_seed, folder
        )
        if not videos:
            return (
                name,
                shown,
                "There are no clips yet. To add them, run robotrl report on this folder.",
            )
        say(f"Filming {comparison.task}…", quiet)
        shown.clips = gallery.film_clips(task, entries, stages, rules.evaluation_seed, folder)
    except RobotrlError as error:  # no OpenGL, or a task that is not at hand
        remark = f"There are no clips yet. {error} Then run robotrl report on this folder."
        say(remark, quiet)
        return name, shown, remark
    storage.write_json(folder / "gallery.json", shown.model_dump() | {"of": of_runs})
    return name, shown, ""


def _at(run: Run, snapshot: int) -> Run:
    """One past the last snapshot is a stopped run's latest policy."""
    return run.snapshot(snapshot) if snapshot < len(run.history.snapshots) else run
