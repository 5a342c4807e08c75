"""Starts a run, or goes on with one."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrl.audit.tasks import require_sound
from robotrl.bundles.bundle import CodeRecord
from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name, locked, unused
from robotrl.core.progress import say
from robotrl.core.settings import read_toml
from robotrl.core.state import section
from robotrl.runs.algorithm import Algorithm, AlgorithmLike
from robotrl.runs.config import (
    AGENT,
    OWNERS,
    Budget,
    RunConfig,
    RunSettings,
    as_task_settings,
    owned_by,
    updated,
)
from robotrl.runs.decline import warn_of_decline
from robotrl.runs.folder import RunFolder, RunRecord, claiming
from robotrl.runs.learner import opened
from robotrl.runs.robot_io import RobotIO
from robotrl.runs.run import Run
from robotrl.runs.trainer import Callback, Trainer
from robotrl.sources.record import TaskRecord
from robotrl.sources.source import TaskLike


def train(
    task: TaskLike,
    algo: AlgorithmLike | None = None,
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
    for owner in OWNERS:
        values |= owned_by(owner, values.pop(owner, {}))
    values = updated(values, {"algo": algo} | settings | as_task_settings(task_settings or {}))
    run_config = RunConfig.of(task, values.pop("algo", "ppo"), values)
    name = f"{file_name(run_config.source.name)}-{run_config.algo}-seed{run_config.run.seed}"
    path = Path(out).expanduser() if out else unused(Path("runs", name))
    if isinstance(start_from, Run):
        start_from = start_from.path
    origin = RunFolder.open(start_from) if start_from else None
    for warning in require_sound(run_config.source):
        say(warning, quiet)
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
        if interface := RobotIO.of(run_config.source):
            interface.require_fit(trainer.stream)
        task, bundle = stored or TaskRecord.of(run_config.source)
        code = run_config.bundled_code()
        record = RunRecord(
            task=task,
            algo=run_config.algo,
            settings=run_config.settings.model_dump(mode="json"),
            code={name: each.record for name, each in code.items()},
            run=run_config.run.model_dump() | {"learner_threads": trainer.learner_threads},
            started_from=origin.identity if origin else None,
            interface=interface,
        )
        resources.enter_context(claiming(path))
        folder = RunFolder(path.absolute(), record.model_dump(mode="json"))
        folder.classes |= run_config.own_code
        trainer.keep_snapshot(folder)
        trainer.save(folder)
        kept: list[TaskRecord | CodeRecord] = []
        if not stored:  # a study has done this already
            kept = [task, *(each.record for each in code.values())]
        for each in kept:
            each.mark_as_own()
        folder.commit(bundle, {name: each.data for name, each in code.items()})
        for each in kept:
            if summary := each.summary():
                is_lost = not (each.code or getattr(each, "id", None))
                say(summary, quiet and not is_lost)
        trainer.run(folder, callback, quiet)
    return _ended(folder, run_config, quiet)


def resume(
    run: str | Path | Run,
    *,
    steps: int | None = None,
    seconds: float | None = None,
    task: TaskLike | None = None,
    algo: AlgorithmLike | None = None,
    trust: bool = False,
    callback: Callback | None = None,
    quiet: bool = False,
) -> Run:
    """Go on from a run's last checkpoint. `steps` or `seconds` is a new total budget.

    `task` and `algo` stand in for the user's own code that the run holds.
    """
    if not isinstance(run, Run):
        run = Run(RunFolder.open(run, trust), task, trust)
    folder, record = run.folder, run.folder.record
    folder.trust |= trust
    if algo:
        _replace_agent(folder, Algorithm.of(algo))
    code = {name: folder.read_class(name) for name in record.code}
    algorithm, settings = opened(record.algo, record.settings, code)
    source = record.task.replaced_by(task, folder.read_bundle()) if task else run.source
    if task and not record.task.is_unchanged(source):
        raise RobotrlError(
            f"{source.name} is not the task that this run trained on. To begin a new run from its "
            "weights, use train's --start-from."
        )
    budget = None
    if steps is not None or seconds is not None:
        budget = Budget.parse({"steps": steps, "seconds": seconds}, "budget")
    config = RunConfig(source, algorithm, settings, run.history.budget, RunSettings(**record.run))
    return resume_config(config, folder, callback, quiet, budget)


def resume_config(
    run_config: RunConfig,
    folder: RunFolder,
    callback: Callback | None = None,
    quiet: bool = True,
    new_budget: Budget | None = None,
) -> Run:
    """Go on with the run that `run_config` began in `folder`."""
    folder.classes |= run_config.own_code
    with locked(folder.path), ExitStack() as resources:
        state, history = folder.read_checkpoint()
        if new_budget:
            history.budget = new_budget
            if history.progress >= 1:
                raise RobotrlError(
                    f"The run has already had {history.steps:,} steps and {history.seconds:.0f} s. "
                    f"A new budget is a total, so it must be more than that, not {history.budget}."
                )
        trainer = Trainer(replace(run_config, run=RunSettings(**folder.record.run)), resources)
        trainer.restore(state, history)
        del state  # it can hold a copy of the replay memory
        trainer.run(folder, callback, quiet)
    return _ended(folder, run_config, quiet)


def _ended(folder: RunFolder, run_config: RunConfig, quiet: bool) -> Run:
    run = Run(folder, run_config.source)
    if not quiet:
        warn_of_decline(run)
    return run


def _replace_agent(folder: RunFolder, algorithm: Algorithm) -> None:
    if algorithm.name != folder.record.algo:
        raise RobotrlError(
            f"The run was trained with {folder.record.algo}, so {algorithm.name} cannot go on "
            "with it. To begin a new run from its weights, use train's --start-from."
        )
    if algorithm.own:
        folder.classes[AGENT] = algorithm.own
