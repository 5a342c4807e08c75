"""Starts a run, or goes on with one."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from robotrl.catalog import agent_class
from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name, locked, unused
from robotrl.core.settings import read_toml
from robotrl.core.state import section
from robotrl.runs.config import Budget, RunConfig, RunSettings, as_task_settings, overlaid
from robotrl.runs.folder import RunFolder, RunRecord, claiming
from robotrl.runs.robot_io import RobotIO
from robotrl.runs.run import Run
from robotrl.runs.trainer import Callback, Trainer
from robotrl.sources.record import TaskRecord
from robotrl.sources.source import TaskLike


def train(
    task: TaskLike,
    algo: str | None = None,
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    task_settings: Mapping[str, Any] | None = None,
    start_from: str | Path | Run | None = None,
    callback: Callback | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train a controller, by default with `ppo`, into the new folder `out`.

    `settings` are `seed`, `steps` or `seconds`, and any of the run's, the algorithm's or the
    task's. They win over those in the TOML file `config`.
    """
    values = read_toml(config) if config else {}
    values |= as_task_settings(values.pop("task", {}))
    values = overlaid(values, {"algo": algo} | settings | as_task_settings(task_settings or {}))
    run_config = RunConfig.of(task, values.pop("algo", "ppo"), values)
    name = f"{file_name(run_config.source.name)}-{run_config.algo}-seed{run_config.run.seed}"
    path = Path(out).expanduser() if out else unused(Path("runs", name))
    if isinstance(start_from, Run):
        start_from = start_from.path
    origin = RunFolder.open(start_from) if start_from else None
    return train_config(run_config, path, origin=origin, callback=callback, quiet=quiet)


def train_config(
    run_config: RunConfig,
    path: Path,
    stored: tuple[TaskRecord, bytes | None] | None = None,
    origin: RunFolder | None = None,
    callback: Callback | None = None,
    quiet: bool = True,
) -> Run:
    with ExitStack() as resources:
        # Whatever can be refused is refused before the folder is made.
        trainer = Trainer(run_config, resources)
        if origin:
            trainer.agent.start_from(section("agent", origin.read_checkpoint()[0]))
        task, bundle = stored or TaskRecord.of(run_config.source)
        record = RunRecord(
            task=task,
            algo=run_config.algo,
            settings=run_config.settings.model_dump(),
            run=run_config.run.model_dump() | {"learner_threads": trainer.learner_threads},
            started_from=origin.identity if origin else None,
            interface=RobotIO.of(run_config.source),
        )
        resources.enter_context(claiming(path))
        folder = RunFolder(path.absolute(), record.model_dump(mode="json"))
        trainer.keep_snapshot(folder)
        trainer.save(folder)
        if not stored:
            task.mark_as_own()
        folder.commit(bundle)
        trainer.run(folder, callback, quiet)
    return Run(folder, run_config.source)


def resume(
    run: str | Path | Run,
    *,
    steps: int | None = None,
    seconds: float | None = None,
    task: TaskLike | None = None,
    trust: bool = False,
    callback: Callback | None = None,
    quiet: bool = False,
) -> Run:
    """Go on from a run's last checkpoint. `steps` or `seconds` is a new total budget."""
    if not isinstance(run, Run):
        run = Run(RunFolder.open(run), task, trust)
    folder, record = run.folder, run.folder.record
    source = record.task.replaced_by(task, folder.read_bundle()) if task else run.source
    if task:
        record.task.check_unchanged(source)
    with locked(folder.path), ExitStack() as resources:
        state, history = folder.read_checkpoint()
        if steps is not None or seconds is not None:
            history.budget = Budget.parse({"steps": steps, "seconds": seconds}, "budget")
            if history.progress >= 1:
                raise RobotrlError(
                    f"The run has already had {history.steps:,} steps and {history.seconds:.0f} s. "
                    f"A new budget is a total, so it must be more than that, not {history.budget}."
                )
        settings = agent_class(record.algo).Settings.parse(record.settings, record.algo)
        trainer = Trainer(
            RunConfig(source, record.algo, settings, history.budget, RunSettings(**record.run)),
            resources,
        )
        trainer.restore(state, history)
        del state  # it can hold a copy of the replay memory
        trainer.run(folder, callback, quiet)
    return Run(folder, source)
