"""A trained run, as users hold it."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name, unused
from robotrl.core.keywords import checks_keywords
from robotrl.policy.policy import Policy
from robotrl.runs.export import export
from robotrl.runs.folder import POLICY, RunFolder
from robotrl.runs.metrics import Metrics
from robotrl.runs.onboard import export_onboard
from robotrl.scoring.budget_check import BudgetCheck
from robotrl.scoring.evaluation import Evaluation, evaluate
from robotrl.scoring.lookahead import Lookahead
from robotrl.scoring.trajectories import Trajectory, play_trajectories
from robotrl.scoring.validation import pick_best, validate
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.video.encoding import Recording
from robotrl.video.filming import Panel, record_panels
from robotrl.video.viewer import view


class Run:
    """A run's folder, opened. Nothing here changes it."""

    def __init__(
        self, folder: RunFolder, task: TaskLike | None = None, trust: bool = False
    ) -> None:
        self.folder, self.path, self.algo = folder, folder.path, folder.record.algo
        self.settings: dict[str, Any] = folder.record.settings
        self.seed: int = folder.record.run["seed"]
        self.policy, self.history = folder.read_policy()
        self.steps, self.seconds = self.history.steps, self.history.seconds
        self.snapshot_number: int | None = None  # None for the run's latest policy
        self._task, self._trust, self._last_policy = task, trust, self.policy

    def __repr__(self) -> str:
        task = self.folder.record.task.name
        return f"<Run '{self.path}': {self.algo} on {task}, {self.steps:,} steps>"

    @property
    def metrics(self) -> list[Metrics]:
        """The rows of `metrics.csv`."""
        return self.history.rows

    @property
    def finished(self) -> bool:
        return self.history.progress >= 1

    @property
    def has_failure_budget(self) -> bool:
        return bool(self.folder.record.settings.get("failure_budget"))

    @property
    def budget_check(self) -> BudgetCheck | None:
        """Whether the last policy keeps to `failure_budget`. None for a snapshot."""
        return self.history.budget_check if self.snapshot_number is None else None

    @cached_property
    def source(self) -> TaskSource:
        """The task. Only this may run code that came with the run."""
        if isinstance(self._task, TaskSource):
            return self._task
        stored, bundle = self.folder.record.task, self.folder.read_bundle()
        return (
            stored.replaced_by(self._task, bundle)
            if self._task
            else stored.revive(bundle, self._trust)
        )

    def snapshot(self, number: int | Literal["best"]) -> "Run":
        """The run as it was at an earlier point. Number 0 is untrained, and -1 is the last.

        "best" has the highest mean return on validation starts, which no score uses. With a failure
        budget it is the last, as the earlier ones take more risks for their return.
        """
        if number == "best":
            source, moments = self.source, self.moments()
            if self.has_failure_budget:
                return moments[-1]
            return moments[pick_best(validate([moment.policy for moment in moments], source))]
        count = len(self.history.snapshots)
        if not isinstance(number, Integral) or not -count <= int(number) < count:
            raise RobotrlError(
                f"The run has snapshots 0 to {count - 1} and 'best', and no {number!r}."
            )
        earlier = copy.copy(self)
        earlier.snapshot_number = at = int(number) % count
        earlier.policy = self.folder.read_snapshot(at)
        earlier.steps, earlier.seconds = self.history.snapshots[at]
        return earlier

    def moments(self) -> list["Run"]:
        """Each snapshot, and then the last policy if the run stopped between two."""
        moments = [self.snapshot(number) for number in range(len(self.history.snapshots))]
        if moments[-1].steps < self.history.steps:
            moments.append(last := copy.copy(self))
            last.policy, last.snapshot_number = self._last_policy, None
            last.steps, last.seconds = self.history.steps, self.history.seconds
        return moments

    def evaluate(self, episodes: int = 100, seed: int = 0, **options: Any) -> Evaluation:
        """Options: `deterministic`, `lookahead`, `task_settings` and `save`."""
        result = evaluate(self.policy, self.source, episodes, seed, **options)
        return dataclasses.replace(result, train_steps=self.steps, train_seconds=self.seconds)

    @checks_keywords
    def trajectories(
        self,
        episodes: int = 100,
        seed: int = 0,
        *,
        deterministic: bool = True,
        lookahead: bool | dict[str, int] = False,
        task_settings: Mapping[str, Any] | None = None,
    ) -> list[Trajectory]:
        """Every step of the episodes that `evaluate` scores with the same arguments."""
        source, planning = self.source.with_settings(task_settings or {}), Lookahead.of(lookahead)
        return play_trajectories(self.policy, source, episodes, seed, deterministic, planning)

    def record(self, path: str | Path | None = None, **options: Any) -> Recording:
        """Options: `task_settings`, and those of `record_panels`, such as `episode` and `size`."""
        return record_runs([self], path, **options)

    @checks_keywords
    def view(
        self,
        seed: int = 0,
        seconds: float | None = None,
        *,
        episode: int = 0,
        task_settings: Mapping[str, Any] | None = None,
    ) -> None:
        """While the run trains, this shows its newest policy. A snapshot stays as it is."""
        news = _Follower(self).news if self.snapshot_number is None else lambda: None
        source = self.source.with_settings(task_settings or {})
        view(self.policy, source, seed, seconds, episode, news)

    @checks_keywords
    def export(self, path: str | Path, *, onboard: bool = False) -> Path:
        """Write the policy as one ONNX file, and check that file against the policy.

        With `onboard`, it takes a robot's readings, and keeps its history and gait itself.
        """
        write = export_onboard if onboard else export
        return write(self.policy, Path(path).expanduser(), self.folder.record)


class _Follower:
    """Training writes snapshots and the policy at different times. This reads the newest."""

    def __init__(self, run: Run) -> None:
        self._folder = run.folder
        self._shown = (run.path / POLICY).stat().st_mtime_ns

    def news(self) -> tuple[Policy, str] | None:
        folder = self._folder
        files = [*folder.path.glob(POLICY), *folder.path.glob("snapshots/[0-9]*.safetensors")]
        written, newest = max(((f.stat().st_mtime_ns, f) for f in files), default=(0, Path()))
        if written <= self._shown:
            return None
        self._shown = written
        if newest.name != POLICY:
            return folder.read_snapshot(int(newest.stem)), f"snapshot {newest.stem}"
        policy, history = folder.read_policy()
        return policy, f"the policy after {history.steps:,} steps"


def load(path: str | Path, *, task: TaskLike | None = None, trust: bool = False) -> Run:
    """Open a run. `task` stands in for its own, and `trust` allows the code that it carries."""
    return Run(RunFolder.open(path, trust), task, trust)


def record_runs(
    runs: Sequence[Run | str | Path],
    path: str | Path | None = None,
    *,
    task_settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Recording:
    """Film runs side by side from one start. By default, into a new file in `videos/`."""
    opened = [run if isinstance(run, Run) else load(run) for run in runs]
    panels = [
        Panel(title, run.policy, run.source.with_settings(task_settings or {}))
        for title, run in zip(titles_of(opened), opened, strict=True)
    ]
    return record_panels(panels, path or new_video([run.path for run in opened]), **options)


def titles_of(runs: Sequence[Run]) -> list[str]:
    """The shortest names that tell the runs apart."""
    for titles in [run.algo for run in runs], [run.path.name for run in runs]:
        if len(set(titles)) == len(runs):
            return titles
    return [f"{run.algo}, seed {run.seed}, {run.steps:,} steps" for run in runs]


def new_video(subjects: Sequence[Path]) -> Path:
    name = file_name("_vs_".join(path.name.removesuffix(".zip") for path in subjects))
    return unused(Path("videos", f"{name}.mp4"))
