"""Commands that show what a controller does."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import robotrl
from robotrl.cli import options as o
from robotrl.cli.printing import print_evaluation, print_sweep
from robotrl.cli.runs import open_run
from robotrl.core.errors import RobotrlError
from robotrl.core.files import file_name, unused

if TYPE_CHECKING:
    from robotrl.runs.run import Run
    from robotrl.scoring.controllers import PolicyLike
    from robotrl.sources.source import TaskSource


def eval_(
    run: Path,
    /,
    *,
    episodes: int = 100,
    seed: o.Start = 0,
    as_json: o.Json = False,
    save: Path | None = None,
    changes: o.TaskChanges = [],
    lookahead: o.Looking = False,
    stochastic: o.Sampled = False,
    snapshot: o.Snapshot = None,
    task: o.OtherTask = None,
    vec_normalize: o.VecNormalize = None,
    trust: o.Trust = False,
) -> None:
    """Score a run on starts that training never saw.

    Args:
        run: A run's folder, or an SB3 model's .zip.
        episodes: How many to play.
        save: An .npz file for every step of these episodes.
    """
    (subject,) = _open_all((run,), snapshot, task, vec_normalize, trust)
    options: dict[str, Any] = {"deterministic": not stochastic, "lookahead": lookahead}
    options |= {"task_settings": o.task_settings_from(changes), "save": save}
    if isinstance(subject, tuple):
        result = robotrl.evaluate(*subject, episodes, seed, **options)
    else:
        result = subject.evaluate(episodes, seed, **options)
    if as_json:
        print(json.dumps(result.summary(), indent=1))
    else:
        print_evaluation(result)
        if not isinstance(subject, tuple) and subject.budget_check:
            print(f"\nAt the end of training: {subject.budget_check}")


def sweep(
    run: Path,
    /,
    *,
    over: list[str],
    episodes: int = 100,
    seed: o.Start = 0,
    out: Path | None = None,
    as_json: o.Json = False,
    changes: o.TaskChanges = [],
    stochastic: o.Sampled = False,
    snapshot: o.Snapshot = None,
    task: o.OtherTask = None,
    vec_normalize: o.VecNormalize = None,
    trust: o.Trust = False,
    quiet: o.Quiet = False,
) -> None:
    """Score a run across one or two settings of its task, as a table and a plot.

    Args:
        run: A run's folder, or an SB3 model's .zip.
        over: NAME=A,B,C: a setting and its values. Give it once or twice.
        episodes: How many to play in each case.
        out: A .png, .svg, .pdf or .csv file, or a folder for both. By default, one in sweeps/.
    """
    from robotrl.core.progress import say

    values = o.values_from(over)
    (subject,) = _open_all((run,), snapshot, task, vec_normalize, trust)
    policy, source = _policy_and_task(subject)
    out = out or unused(Path("sweeps", file_name(run.resolve().name.removesuffix(".zip"))))
    result = robotrl.sweep(
        policy,
        values,
        episodes,
        seed,
        task=source,
        task_settings=o.task_settings_from(changes),
        deterministic=not stochastic,
        out=out,
        quiet=quiet,
    )
    if as_json:
        print(json.dumps(result.rows, indent=1, default=str))
    else:
        print_sweep(result)
    say(f"Saved in {out}", quiet)


def record(
    *runs: Path,
    out: Path | None = None,
    episode: o.Episode = None,
    failure: Annotated[bool, Parameter(negative=())] = False,
    episodes: int = 100,
    seed: o.Start = 0,
    size: str | None = None,
    camera: str | None = None,
    forces: Annotated[bool, Parameter(negative=())] = False,
    speed: float = 1.0,
    overlay: bool = True,
    changes: o.TaskChanges = [],
    lookahead: o.Looking = False,
    stochastic: o.Sampled = False,
    snapshot: o.Snapshot = None,
    task: o.OtherTask = None,
    vec_normalize: o.VecNormalize = None,
    trust: o.Trust = False,
) -> None:
    """Film a run, or several side by side from one start.

    Args:
        runs: Runs' folders, or SB3 models' .zip files.
        out: An .mp4 or .gif file. By default, a new one in videos/.
        failure: Film the first episode that fails.
        episodes: How many --failure looks through.
        size: WIDTHxHEIGHT of the whole frame.
        camera: One of the model's, or a place such as azimuth=90,elevation=-10,distance=3.
        forces: Draw the contact forces.
        speed: Below 1 for slow motion, such as 0.25.
        overlay: Show speed, return, outcome and the policy's outputs.
    """
    if not runs:
        raise RobotrlError("Name at least one run to film.")
    from robotrl.runs.run import new_video, titles_of
    from robotrl.video.filming import Panel, record_panels

    subjects = _open_all(runs, snapshot, task, vec_normalize, trust)
    titles = iter(titles_of([each for each in subjects if not isinstance(each, tuple)]))
    panels = [
        Panel(
            str(path) if isinstance(subject, tuple) else next(titles),
            policy,
            source.with_settings(o.task_settings_from(changes)),
        )
        for path, subject in zip(runs, subjects, strict=True)
        for policy, source in [_policy_and_task(subject)]
    ]
    video = record_panels(
        panels,
        out or new_video([path.resolve() for path in runs]),
        seed=seed,
        episode=episode,
        failure=failure,
        episodes=episodes,
        size=o.size_from(size),
        camera=o.camera_from(camera),
        forces=forces,
        speed=speed,
        overlay=overlay,
        deterministic=not stochastic,
        lookahead=lookahead,
    )
    print(video)


def view(
    run: Path,
    /,
    *,
    episode: o.Episode = None,
    seed: o.Start = 0,
    seconds: float | None = None,
    changes: o.TaskChanges = [],
    snapshot: o.Snapshot = None,
    task: o.OtherTask = None,
    trust: o.Trust = False,
) -> None:
    """Play a run in MuJoCo's viewer, and follow it while it trains.

    Args:
        run: A run's folder.
        seconds: Close the window after this long.
    """
    open_run(run, snapshot, task, trust).view(
        seed, seconds, episode=episode or 0, task_settings=o.task_settings_from(changes)
    )


def _open_all(
    paths: tuple[Path, ...],
    snapshot: str | None,
    task: str | None,
    vec_normalize: str | None,
    trust: bool,
) -> "list[Run | tuple[PolicyLike, TaskSource]]":
    """Each run, or SB3 model with its task."""
    from robotrl.sources.source import TaskSource

    models = [path for path in paths if _is_sb3_model(path)]
    if vec_normalize and not models:
        raise RobotrlError("--vec-normalize goes with an SB3 model's .zip. A run has its own.")
    if models and not task:
        raise RobotrlError(f"'{models[0]}' does not name its task. Add --task, such as Hopper-v5.")
    if snapshot is not None and len(models) == len(paths):
        raise RobotrlError("--snapshot goes with a run's folder. An SB3 model's .zip has none.")
    return [
        (robotrl.load_sb3(path, vec_normalize, trust), TaskSource.of(task))
        if path in models and task
        else open_run(path, snapshot, task, trust)
        for path in paths
    ]


def _is_sb3_model(path: Path) -> bool:
    """A zipped run is none, and gets the advice to unzip it."""
    import zipfile

    if not zipfile.is_zipfile(path.expanduser()):
        return path.suffix.lower() == ".zip" and path.expanduser().is_file()
    with zipfile.ZipFile(path.expanduser()) as archive:
        return not any(name.endswith("run.json") for name in archive.namelist())


def _policy_and_task(
    subject: "Run | tuple[PolicyLike, TaskSource]",
) -> "tuple[PolicyLike, TaskSource]":
    return subject if isinstance(subject, tuple) else (subject.policy, subject.source)
