"""Commands that make a run, and that export one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import robotrl
from robotrl.cli import options as o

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
        algo: One that `robotrl tasks` lists, FILE.py:Class or module:Class. By default, ppo.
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


def resume(
    run: Path,
    /,
    *,
    steps: o.Steps = None,
    seconds: o.Seconds = None,
    algo: str | None = None,
    task: o.OtherTask = None,
    trust: o.Trust = False,
    quiet: o.Quiet = False,
) -> None:
    """Go on with an interrupted run, or give one a larger total budget.

    Args:
        run: A run's folder.
        algo: FILE.py:Class, in place of the agent that the run holds.
    """
    resumed = robotrl.resume(
        run, steps=steps, seconds=seconds, algo=algo, task=task, trust=trust, quiet=quiet
    )
    print(resumed.path)


def export(
    run: Path,
    /,
    *,
    out: Path,
    onboard: bool = False,
    snapshot: o.Snapshot = None,
    task: o.OtherTask = None,
    trust: o.Trust = False,
) -> None:
    """Write a controller that runs without torch.

    Args:
        run: A run's folder.
        out: The .onnx file to write.
        onboard: For a robot's own loop: it takes the readings, and keeps its history itself.
    """
    print(open_run(run, snapshot, task, trust).export(out, onboard=onboard))


def open_run(path: Path, snapshot: str | None, task: str | None, trust: bool) -> "Run":
    from robotrl.core.progress import say

    run = robotrl.load(path, task=task, trust=trust)
    if snapshot is None:
        return run
    chosen = run.snapshot(choice := o.snapshot_from(snapshot))
    if choice == "best":
        number = chosen.snapshot_number
        which = "the last policy" if number is None else f"snapshot {number}"
        say(f"The best of '{path}' is {which}, after {chosen.steps:,} steps.")
    return chosen
