"""Makes the plots, the map and the clips of one task in a report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name
from robotrl.core.progress import say
from robotrl.reports import gallery, plots
from robotrl.reports.comparison import Comparison
from robotrl.reports.gallery import Gallery
from robotrl.runs import storage
from robotrl.runs.run import Run
from robotrl.sources.source import TaskSource
from robotrl.studies.scoring import Rules

_INDEX = "gallery.json"
_NOT_FILMED = "There are no clips yet. To add them, run robotrl report on this folder."

Cast = list[tuple[str, Run, int]]
"""Each entry's name, its run, and the snapshot that was scored. The leader comes first."""


def illustrate(
    root: Path,
    comparison: Comparison,
    cast: Cast,
    source: Callable[[], TaskSource],
    rules: Rules,
    videos: bool,
    quiet: bool,
) -> tuple[str, Gallery, str]:
    """Returns the files' folder within `root`, the gallery, and why that lacks clips."""
    name = f"report/{file_name(comparison.task)}"
    folder, seed = root / name, rules.evaluation_seed
    if not cast:
        return name, Gallery(), ""
    for measure in "steps", "seconds":
        plots.plot_curves(comparison, measure, folder / f"{measure}.png")
    of_runs = [[label, run.folder.identity, run.steps, snapshot] for label, run, snapshot in cast]
    if kept := _filmed_before(folder, of_runs):
        return name, kept, ""

    entries = [(label, _at(run, snapshot).policy) for label, run, snapshot in cast]
    leader, run, scored = cast[0]
    moments = [_at(run, number) for number in sorted({0, min(1, scored), scored})]
    stages = [(f"after {m.steps:,} steps" if m.steps else "untrained", m.policy) for m in moments]
    untrained = f"{leader}, untrained", moments[0].policy
    names = [entry.name for entry in comparison.entries]
    as_in_curves = sorted(entries, key=lambda entry: names.index(entry[0]))  # for the same colours
    shown = Gallery()
    try:
        task = source()
        shown.map = gallery.draw_map(task, [*as_in_curves, untrained], seed, folder)
        if not videos:
            return name, shown, _NOT_FILMED
        say(f"Filming {comparison.task}…", quiet)
        shown.clips = gallery.film_clips(task, entries, stages, seed, folder)
    except RobotrlError as error:  # no OpenGL, or a task that is not at hand
        remark = f"There are no clips yet. {error} Then run robotrl report on this folder."
        say(remark, quiet)
        return name, shown, remark
    storage.write_json(folder / _INDEX, shown.model_dump() | {"of": of_runs})
    return name, shown, ""


def _filmed_before(folder: Path, of_runs: list[list[Any]]) -> Gallery | None:
    """Filming is slow, so clips stay for as long as they show the same runs."""
    try:
        kept = storage.read_json(folder / _INDEX)
    except (OSError, RobotrlError):
        return None
    whole = all((folder / f"{clip['name']}.mp4").exists() for clip in kept["clips"])
    return Gallery.model_validate(kept) if whole and kept["of"] == of_runs else None


def _at(run: Run, snapshot: int) -> Run:
    """One past the last snapshot is a stopped run's latest policy."""
    return run.snapshot(snapshot) if snapshot < len(run.history.snapshots) else run
