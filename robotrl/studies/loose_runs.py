"""The report of runs that were trained one by one, outside any study."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from robotrl.catalog import ALGORITHMS
from robotrl.core.errors import RobotrlError
from robotrl.core.files import unused, write_atomically
from robotrl.core.progress import progress
from robotrl.reports.comparison import Comparison
from robotrl.reports.description import TaskDescription
from robotrl.reports.page import REPORT, Repeat, Section, write_page
from robotrl.reports.results import write_results
from robotrl.reports.scores import Entry, Score, Seed
from robotrl.runs import storage
from robotrl.runs.config import RunConfig
from robotrl.runs.run import Run
from robotrl.sources.source import TaskSource
from robotrl.studies.illustration import Illustrator
from robotrl.studies.record import Values
from robotrl.studies.repeating import changed_settings, differing, set_options, task_reference
from robotrl.studies.scoring import Rules, score_run

_MARK = ".report"  # in a folder that holds a report of runs, and may get a new one
_RULES = Rules()
_METHOD = (
    f"Each run's last policy played the same {_RULES.episodes} test starts, which training never "
    f"saw. {_RULES.validation_episodes} validation starts gave its curve, and picked its best "
    "snapshot. Runs that differ only in their seed make one entry."
)


def report_runs(
    runs: Sequence[Run],
    out: str | Path | None,
    task_settings: Mapping[str, JsonValue],
    on_one_task: bool,
    videos: bool,
    quiet: bool,
) -> Path:
    """`on_one_task` says that the runs were opened with the same task in place of their own."""
    by_path = {run.path.resolve(): run for run in runs}
    if not by_path:
        raise RobotrlError("A report needs at least one run.")
    folder = _folder_for(list(by_path.values()), out)
    sources = {path: run.source.with_settings(task_settings) for path, run in by_path.items()}
    scores: dict[Path, Score] = {}
    with progress("scoring", quiet or len(by_path) == 1) as show:
        for path, run in by_path.items():
            scores[path] = score_run(run, sources[path], _RULES, best=False)
            show(len(scores) / len(by_path), f"{len(scores)} of {len(by_path)} runs")
    root = Path(os.path.commonpath([path.parent for path in by_path]))
    if folder.resolve() not in by_path:
        write_atomically(folder / _MARK, "")
    illustrator, sections = Illustrator(folder, by_path.__getitem__, _RULES, videos, quiet), []
    for title, paths in _by_task(by_path, sources, on_one_task).items():
        source, groups = sources[paths[0]], _by_entry([by_path[path] for path in paths])
        entries = [
            Entry(name, group[0].algo, [_seed(run, scores) for run in group])
            for name, group in groups.items()
        ]
        baseline = next((e for e in entries if e.algo.startswith("sb3")), entries[0])
        comparison = Comparison(title, entries, baseline.name, scores_best=False)
        settings = {f"entry {name}": _identity(group[0]) for name, group in groups.items()}
        settings |= {"the task": dict(source.settings)}
        settings |= {"versions": dict(by_path[paths[0]].folder.record.versions)}
        pictures = illustrator.illustrate(comparison, lambda source=source: source)  # type: ignore[misc]
        repeat = _repeat([by_path[path] for path in paths], root, task_settings)
        sections.append(Section(comparison, TaskDescription.of(source), pictures, repeat, settings))
    write_results([section.comparison for section in sections], root, folder)
    return write_page(folder, _METHOD, sections)


def _seed(run: Run, scores: Mapping[Path, Score]) -> Seed:
    return Seed(run.seed, path := run.path.resolve(), scores[path])


def _folder_for(runs: Sequence[Run], out: str | Path | None) -> Path:
    if not out:
        return runs[0].path if len(runs) == 1 else unused(Path("runs", "report"))
    folder = Path(out).expanduser()
    if len(runs) == 1 and folder.resolve() == runs[0].path.resolve():
        return folder
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    if _MARK not in names and (taken := names & {REPORT, "report", "results.csv"}):
        raise RobotrlError(f"'{folder}' already has a {min(taken)}. Choose another folder.")
    return folder


def _by_task(
    runs: Mapping[Path, Run], sources: Mapping[Path, TaskSource], on_one_task: bool
) -> dict[str, list[Path]]:
    """Scores compare only on one task, with the same settings and the same code."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for path, source in sources.items():
        code = None if on_one_task else runs[path].folder.record.task.bundle_sha256
        groups[storage.checksum([source.name, dict(source.settings), code])].append(path)
    firsts = [sources[paths[0]] for paths in groups.values()]
    titles = _told_apart([(source.name, dict(source.settings)) for source in firsts])
    return dict(zip(titles, groups.values(), strict=True))


def _by_entry(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs that differ only in their seed. A seed counts once: a second run of it stands apart."""
    groups: dict[tuple[str, int], list[Run]] = defaultdict(list)
    seen = Counter[tuple[str, int]]()
    for run in runs:
        kind = storage.checksum(_identity(run))
        groups[kind, seen[kind, run.seed]].append(run)
        seen[kind, run.seed] += 1
    names = _told_apart([(group[0].algo, _identity(group[0])) for group in groups.values()])
    ordered = (sorted(group, key=lambda run: run.seed) for group in groups.values())
    return dict(zip(names, ordered, strict=True))


def _identity(run: Run) -> Values:
    record = run.folder.record
    budget = run.history.budget.model_dump() if run.finished else {"steps": run.steps}
    of_task = {f"task.{name}": value for name, value in run.source.settings.items()}
    of_task |= {f"task.{name}": value for name, value in record.task.settings.items()}
    origin = {"started from": record.started_from}
    origin |= {f"{name} code": code.bundle_sha256 for name, code in record.code.items()}
    return {"algo": run.algo} | budget | run.settings | of_task | origin


def _told_apart(things: Sequence[tuple[str, Values]]) -> list[str]:
    """Each name, with the settings in which it differs from its namesakes, or else a number."""
    names: list[str] = []
    for name, values in things:
        namesakes = [theirs for other, theirs in things if other == name]
        keys = [key for key in values if any(values[key] != each.get(key) for each in namesakes)]
        shown = [f"{key.removeprefix('task.')}={values[key]!s:.16}" for key in keys[:2]]
        title = f"{name} ({', '.join(shown)})" if shown else name
        names.append(f"{title} #{len(names) + 1}" if title in names else title)
    return names


def _repeat(runs: Sequence[Run], root: Path, task_settings: Mapping[str, JsonValue]) -> Repeat:
    folders = [Path("runs/again", run.path.resolve().relative_to(root)).as_posix() for run in runs]
    commands = [
        [*_train_command(run), f"--out={out}"] for run, out in zip(runs, folders, strict=True)
    ]
    commands.append(["robotrl", "report", *folders, *set_options(task_settings)])
    return Repeat([shlex.join(words) for words in commands])


def _train_command(run: Run) -> list[str]:
    record, settings = run.folder.record, run.settings
    if run.algo in ALGORITHMS:
        usual = RunConfig.of(run.source, run.algo, {}).settings.model_dump(mode="json")
        settings = differing(settings, usual)
    of_task = {f"task.{name}": value for name, value in changed_settings(run.source).items()}
    budget = run.history.budget.model_dump(exclude_none=True)
    return [
        *("robotrl", "train", task_reference(record.task), f"--algo={run.algo}"),
        *(f"--{name}={value}" for name, value in ({"seed": run.seed} | budget).items()),
        *set_options(settings | of_task),
    ]
