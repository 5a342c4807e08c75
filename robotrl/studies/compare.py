"""Tasks × algorithms × seeds, from a plan to a report."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.files import locked
from robotrl.core.progress import progress, say
from robotrl.runs.algorithm import AlgorithmLike
from robotrl.sources.source import TaskLike
from robotrl.studies.cluster import run_on_ray
from robotrl.studies.job import Job, JobResult
from robotrl.studies.local import run_locally
from robotrl.studies.plan import Plan, Prepared
from robotrl.studies.reporting import report_study
from robotrl.studies.study import Slot, Study


def compare(
    tasks: Sequence[TaskLike] | TaskLike | None = None,
    algos: Sequence[AlgorithmLike] | AlgorithmLike | None = None,
    *,
    out: str | Path = "runs/study",
    config: str | Path | None = None,
    task_settings: Mapping[str, Any] | None = None,
    backend: str = "local",
    address: str | None = None,
    workers: int | None = None,
    videos: bool = True,
    dry_run: bool = False,
    quiet: bool = False,
    **plan: Any,
) -> Study:
    """Run what is unfinished of a study in `out`, and write its results and its report.

    `plan` holds `seeds`, `steps` or `seconds`, `variants`, and the other keys of a study's TOML
    file. They win over those in `config`. With `dry_run`, nothing is run or written.
    """
    _check_backend(backend, address, workers)
    asked = Plan.read(config, {"tasks": tasks, "algos": algos, "task": task_settings} | plan)
    prepared, path = asked.prepare(quiet), Path(out).expanduser()
    study = _with_plan(path, asked, prepared)
    if dry_run:
        return study
    with locked(path):
        study = _with_plan(path, asked, prepared)  # as it is now that no one else can change it
        study.save()
        slots = [(job, Slot.of(job)) for job in prepared.jobs]
        to_do = [(job, study.working_folder(s)) for job, s in slots if not study.folder(s).exists()]
        if to_do:
            ended = (
                run_on_ray(to_do, workers, address)
                if backend == "ray"
                else run_locally(to_do, path, workers)
            )
            _collect(study, ended, len(slots) - len(to_do), len(slots), quiet)
        report_study(study, videos, quiet, prepared.sources)
    return study


def _check_backend(backend: str, address: str | None, workers: int | None) -> None:
    if backend not in ("local", "ray"):
        raise unknown("backend", backend, ("local", "ray"))
    if address and backend != "ray":
        raise RobotrlError("An address is for Ray. Add --backend ray.")
    if workers is not None and workers < 1:
        raise RobotrlError(f"workers must be at least 1, not {workers}.")


def _with_plan(path: Path, plan: Plan, prepared: Prepared) -> Study:
    study = Study.open_or_start(path, prepared.record)
    study.record.extend(prepared.record, path)
    if plan.baseline:
        study.record.baseline = prepared.record.baseline
    for name, target in plan.targets(list(study.record.tasks)).items():
        study.record.tasks[name].target = target
    return study


def _collect(
    study: Study, ended: Generator[tuple[Job, JobResult]], done: int, total: int, quiet: bool
) -> None:
    with closing(ended), progress("study", quiet) as show:
        show(done / total, f"{done} of {total} runs")
        for job, result in ended:
            study.store(Slot.of(job), result)
            done += 1
            if result.error:
                say(f"{job} crashed: {result.error.splitlines()[-1]}", quiet)
            show(done / total, f"{done} of {total} runs, the latest {job}")
