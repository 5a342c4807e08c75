"""A trained run, as users hold it."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name, unused
from robotrl.runs.export import export
from robotrl.runs.folder import RunFolder
from robotrl.runs.metrics import Metrics
from robotrl.scoring.evaluation import Evaluation, evaluate
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.video.encoding import Recording
from robotrl.video.filming import record_cast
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
        self._task, self._trust = task, trust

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

    def snapshot(self, number: int) -> "Run":
        """The run as it was at an earlier point. Number 0 is untrained, and -1 is the last."""
        moments = self.history.snapshots
        if not -len(moments) <= number < len(moments):
            raise RobotrlError(f"The run has snapshots 0 to {len(moments) - 1}, and no {number}.")
        earlier = copy.copy(self)
        earlier.policy = self.folder.read_snapshot(number % len(moments))
        earlier.steps, earlier.seconds = moments[number]
        return earlier

    def evaluate(self, episodes: int = 100, seed: int = 0, **options: Any) -> Evaluation:
        """Options: `deterministic`, `lookahead` and `task_settings`."""
        result = evaluate(self.policy, self.source, episodes, seed, **options)
        return dataclasses.replace(result, train_steps=self.steps, train_seconds=self.seconds)

    def record(self, path: str | Path | None = None, **options: Any) -> Recording:
        """Options: `seed`, `size`, `overlay`, `deterministic`, `lookahead` and `task_settings`."""
        return record_runs([self], path, **options)

    def view(self, seed: int = 0, seconds: float | None = None) -> None:
        view(self.policy, self.source, seed, seconds)

    def export(self, path: str | Path) -> Path:
        """Write the policy as one ONNX file, and check that file against the policy."""
        return export(self.policy, Path(path).expanduser(), self.folder.record)


def load(path: str | Path, *, task: TaskLike | None = None, trust: bool = False) -> Run:
    """Open a run. `task` stands in for its own, and `trust` allows the code that it carries."""
    return Run(RunFolder.open(path), task, trust)


def record_runs(
    runs: Sequence[Run | str | Path],
    path: str | Path | None = None,
    *,
    task_settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Recording:
    """Film runs side by side from one start. By default, into a new file in `videos/`."""
    opened = [run if isinstance(run, Run) else load(run) for run in runs]
    titles = [run.algo for run in opened]
    if len(set(titles)) < len(opened):
        titles = [run.path.name for run in opened]
    if len(set(titles)) < len(opened):
        titles = [f"{run.algo}, seed {run.seed}, {run.steps:,} steps" for run in opened]
    cast = [
        (title, run.policy, run.source.with_settings(task_settings or {}))
        for title, run in zip(titles, opened, strict=True)
    ]
    name = file_name("_vs_".join(run.path.name for run in opened))
    return record_cast(cast, path or unused(Path("videos", f"{name}.mp4")), **options)
