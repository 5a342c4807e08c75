"""Commands about one run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import robotrl
from robotrl.cli import options as o
from robotrl.cli.printing import print_evaluation
from robotrl.core.errors import RobotrlError

if TYPE_CHECKING:
    from robotrl.runs.run import Run


def train(
    task: str,
    /,
    *,
    algo: str | None = None,
    seed: int | None = None,
    steps: o.Steps = None,
    seconds: o.Seconds = None,
    out: Path | None = None,
    config: Path | None = None,
    changes: o.Changes = [],
    start_from: Path | None = None,
    quiet: o.Quiet = False,
) -> None:
    """Train one controller, and print its run's folder.

    Args:
        task: A built-in task, a Gymnasium id, or FILE.py:Class.
        algo: One of those that `robotrl tasks` lists. By default, ppo.
        seed: By default, 0.
        out: A new folder for the run. By default, one in runs/.
        config: A TOML file of settings. Options win over it.
        start_from: A run whose weights to begin with.
    """
    given: dict[str, Any] = {"algo": algo, "seed": seed, "steps": steps, "seconds": seconds}
    given = {name: value for name, value in given.items() if value is not None}
    o.refuse_options(settings := o.settings_from(changes) | given, robotrl.train)
    run = robotrl.train(
        task, out=out, config=config, start_from=start_from, quiet=quiet, **settings
    )
    print(run.path)


def eval_(
    run: Path,
    /,
    *,
    episodes: int = 100,
    seed: o.Start = 0,
    as_json: Annotated[bool, Parameter(name="--json", negative=())] = False,
    changes: o.TaskChanges = [],
    lookahead: o.Looking = False,
    stochastic: o.Sampled = False,
    snapshot: o.Snapshot = None,
    task: o.OtherTask = None,
    trust: o.Trust = False,
) -> None:
    """Score a run on starts that training never saw.

    Args:
        run: A run's folder.
        episodes: How many to play.
        as_json: Print one JSON object.
    """
    result = _open(run, snapshot, task, trust).evaluate(
        episodes,
        seed,
        deterministic=not stochastic,
        lookahead=lookahead,
        task_settings=o.task_settings_from(changes),
    )
    if as_json:
        print(json.dumps(result.summary(), indent=1))
    else:
        print_evaluation(result)


def record(
    *runs: Path,
    out: Path | None = None,
    size: str | None = None,
    seed: o.Start = 0,
    overlay: bool = True,
    changes: o.TaskChanges = [],
    lookahead: o.Looking = False,
    stochastic: o.Sampled = False,
    snapshot: o.Snapshot = None,
    task: o.OtherTask = None,
    trust: o.Trust = False,
) -> None:
    """Film a run, or several side by side from one start.

    Args:
        runs: Runs' folders.
        out: An .mp4 or .gif file. By default, a new one in videos/.
        size: WIDTHxHEIGHT of the whole frame.
        overlay: Show speed, return, outcome and the policy's outputs.
    """
    if not runs:
        raise RobotrlError("Name at least one run to film.")
    video = robotrl.record_runs(
        [_open(run, snapshot, task, trust) for run in runs],
        out,
        size=o.size_from(size),
        seed=seed,
        overlay=overlay,
        deterministic=not stochastic,
        lookahead=lookahead,
        task_settings=o.task_settings_from(changes),
    )
    print(video)


def view(
    run: Path,
    /,
    *,
    seed: o.Start = 0,
    seconds: float | None = None,
    task: o.OtherTask = None,
    trust: o.Trust = False,
) -> None:
    """Play a run in MuJoCo's viewer.

    Args:
        run: A run's folder.
        seconds: Close the window after this long.
    """
    _open(run, None, task, trust).view(seed, seconds)


def resume(
    run: Path,
    /,
    *,
    steps: o.Steps = None,
    seconds: o.Seconds = None,
    task: o.OtherTask = None,
    trust: o.Trust = False,
    quiet: o.Quiet = False,
) -> None:
    """Go on with an interrupted run, or give one a larger total budget.

    Args:
        run: A run's folder.
    """
    resumed = robotrl.resume(run, steps=steps, seconds=seconds, task=task, trust=trust, quiet=quiet)
    print(resumed.path)


def export(run: Path, /, *, out: Path, snapshot: o.Snapshot = None) -> None:
    """Write a controller that runs without torch.

    Args:
        run: A run's folder.
        out: The .onnx file to write.
    """
    print(_open(run, snapshot).export(out))


def _open(path: Path, snapshot: int | None, task: str | None = None, trust: bool = False) -> "Run":
    run = robotrl.load(path, task=task, trust=trust)
    return run if snapshot is None else run.snapshot(snapshot)
