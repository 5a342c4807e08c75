"""Makes the plots, the map and the clips of one task in a report."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name
from robotrl.core.progress import say
from robotrl.reports import curves, gallery, plots
from robotrl.reports.comparison import Comparison
from robotrl.reports.curves import TrainingPlots
from robotrl.reports.gallery import Gallery, Lineup, Shown
from robotrl.reports.page import Pictures
from robotrl.reports.scores import Entry, ScoredSeed
from robotrl.reports.tradeoff import plot_tradeoff
from robotrl.runs import storage
from robotrl.runs.run import Run
from robotrl.scoring.evaluation import evaluate
from robotrl.sources.source import TaskSource
from robotrl.studies.scoring import Rules

_INDEX = "gallery.json"
_MOST_FILMED_TASKS, _MOST_FILMED_ENTRIES = 3, 6
_UNTRAINED_COLOUR = "#9aa3af"

_Chosen = tuple[Entry, ScoredSeed]


@dataclass
class Illustrator:
    root: Path  # the report's folder
    open_run: Callable[[Path], Run]
    rules: Rules
    videos: bool
    quiet: bool
    _tasks: int = 0

    def illustrate(self, comparison: Comparison, source: Callable[[], TaskSource]) -> Pictures:
        """`source` makes the task. Where it cannot, there are only the plots."""
        name = f"report/{file_name(comparison.task)}"
        if not comparison.scored:
            return Pictures(name, TrainingPlots(), Gallery())
        folder = self.root / name
        for along in "steps", "seconds":
            curves.plot_returns(comparison, along, folder / f"{along}.png")
        runs = [seed.folder for entry in comparison.scored for seed in entry.scored]
        metrics = {path: self.open_run(path).metrics for path in runs}
        training = curves.plot_training(comparison, metrics, folder)
        self._tasks += 1
        filmed = self._gallery(comparison, source, folder)
        return Pictures(name, training, filmed, plot_tradeoff(comparison, folder))

    def _gallery(
        self, comparison: Comparison, source: Callable[[], TaskSource], folder: Path
    ) -> Gallery:
        medians = [(e, e.median_seed) for e in comparison.ranked[:_MOST_FILMED_ENTRIES]]
        failing = _a_run_that_fails(comparison)
        chosen = medians + ([failing] if failing else [])
        # Filming is slow, so clips stay for as long as they show the same runs and episodes.
        subject = storage.checksum(
            [(e.name, self.open_run(s.folder).folder.identity, s.score.test) for e, s in chosen]
        )
        if kept := _filmed_before(folder, subject):
            return kept
        entries = [self._shown(comparison, each) for each in medians]
        stages = self._stages(medians[0][1], entries[0].colour)
        untrained = Shown(f"{medians[0][0].name}, untrained", _UNTRAINED_COLOUR, stages[0].policy)
        made, rules = Gallery(), self.rules
        try:
            task = source()
            made.map = gallery.draw_map(task, [*entries, untrained], rules.evaluation_seed, folder)
            if not self.videos:
                made.remark = "There are no clips yet. To add them, run robotrl report again."
            elif self._tasks > _MOST_FILMED_TASKS:
                made.remark = "To film this task too, run robotrl report on one of its runs."
            if made.remark:
                return made
            say(f"Filming {comparison.task}…", self.quiet)
            lineup = Lineup(entries, stages, failing and self._failure(comparison, failing, task))
            made.clips = gallery.film_clips(
                task, lineup, rules.episodes, rules.evaluation_seed, folder
            )
        except RobotrlError as error:  # no OpenGL, or a task that is not at hand
            made.remark = f"There are no clips yet. {error} Then run robotrl report again."
            say(made.remark, self.quiet)
            return made
        made.filmed = [(entry.name, seed.number) for entry, seed in chosen]
        storage.write_json(folder / _INDEX, made.model_dump() | {"subject": subject})
        return made

    def _shown(self, comparison: Comparison, chosen: _Chosen) -> Shown:
        entry, seed = chosen
        policy = self.open_run(seed.folder).moments()[seed.score.snapshot].policy
        colour = plots.colour(comparison.scored.index(entry))
        return Shown(f"{entry.name}, seed {seed.number}", colour, policy)

    def _stages(self, seed: ScoredSeed, colour: str) -> list[Shown]:
        moments, scored = self.open_run(seed.folder).moments(), seed.score.snapshot
        return [
            Shown(f"after {run.steps:,} steps" if run.steps else "untrained", colour, run.policy)
            for run in (moments[number] for number in sorted({0, min(1, scored), scored}))
        ]

    def _failure(
        self, comparison: Comparison, chosen: _Chosen, task: TaskSource
    ) -> tuple[Shown, int] | None:
        shown, rules = self._shown(comparison, chosen), self.rules
        failed = (
            chosen[1].score.test.get("failed_episodes")  # format 1 lacks these
            or evaluate(shown.policy, task, rules.episodes, rules.evaluation_seed).failed_episodes
        )
        return (shown, failed[0]) if failed else None


def _a_run_that_fails(comparison: Comparison) -> _Chosen | None:
    """Of the best entry that ever fails: its median seed, if that does."""
    runs = ((e, seed) for e in comparison.ranked for seed in (e.median_seed, *e.scored))
    return next(((entry, seed) for entry, seed in runs if seed.score.test["failure_rate"]), None)


def _filmed_before(folder: Path, subject: str) -> Gallery | None:
    try:
        kept = storage.read_json(folder / _INDEX)
    except (OSError, RobotrlError):
        return None
    whole = all((folder / f"{clip['name']}.mp4").exists() for clip in kept["clips"])
    return Gallery.model_validate(kept) if whole and kept.get("subject") == subject else None
