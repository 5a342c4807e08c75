"""Commands about many runs."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import robotrl
from robotrl.cli import options as o
from robotrl.cli.printing import print_study, print_table

_Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def demo(*, out: Path | None = None, seconds: float = 10, quiet: o.Quiet = False) -> int:
    """Learn to race on the cliff road, compare with SB3, and film it.

    Args:
        out: A folder for the study. By default, a new one in runs/.
        seconds: Of training, for each seed of ppo and of sb3-ppo.
    """
    from robotrl.core.files import unused

    out = out or unused(Path("runs", "demo"))
    compare = partial(
        robotrl.compare,
        "CliffRace-v0",
        ["ppo", "sb3-ppo"],
        seconds=seconds,
        snapshots=4,
        episodes=50,
        out=out,
        quiet=quiet,
    )
    first = compare(seeds=1, videos=False)  # so that there is something to watch early
    if not first.has_crashes:
        run = robotrl.load(first.comparisons()[0].entries[0].seeds[0].folder)
        print(f"First video: {run.record(out / 'first.mp4', size=(432, 324))}", flush=True)
    print_study(study := compare(seeds=5))
    made = {
        "Learning curves": "seconds.png",
        "Before and after": "stages.mp4",
        "Side by side": "side_by_side.mp4",
    }
    for what, name in made.items():
        for path in study.path.glob(f"report/*/{name}"):
            print(f"{what}: {path}")
    print(f"Report: {study.report}")
    return int(study.has_crashes)


def compare(
    *tasks: str,
    algos: _Several = None,
    seeds: int | None = None,
    steps: o.Steps = None,
    seconds: o.Seconds = None,
    out: Path = Path("runs", "study"),
    config: Path | None = None,
    episodes: int | None = None,
    target: float | None = None,
    baseline: str | None = None,
    changes: o.TaskChanges = [],
    workers: o.Workers = None,
    threads: int | None = None,
    backend: str = "local",
    address: str | None = None,
    videos: o.Videos = True,
    dry_run: Annotated[bool, Parameter(negative=())] = False,
    quiet: o.Quiet = False,
) -> int:
    """Run tasks × algorithms × seeds, and write results.csv and report.html.

    Args:
        tasks: Tasks, or a study's TOML file.
        algos: Names, FILE.py:Class or MODULE:Class. By default, ppo and sb3-ppo.
        seeds: How many. By default, 5.
        out: The study's folder. Running again does only what is unfinished.
        config: A study's TOML file. Options win over it.
        episodes: That give each run's score. By default, 100.
        target: The return to time. By default, 90% success is timed.
        baseline: The entry that others are held against. By default, the first of SB3's.
        threads: Cores for each run. By default, 1.
        backend: local or ray.
        address: Of a Ray cluster to join.
        dry_run: List the runs, and start none.
    """
    if len(tasks) == 1 and tasks[0].lower().endswith(".toml"):
        config, tasks = Path(tasks[0]), ()
    study = robotrl.compare(
        tasks or None,
        algos and [name for each in algos for name in _names(each)],
        seeds=seeds,
        steps=steps,
        seconds=seconds,
        out=out,
        config=config,
        episodes=episodes,
        target=target,
        baseline=baseline,
        task_settings=o.task_settings_from(changes),
        workers=workers,
        threads=threads,
        backend=backend,
        address=address,
        videos=videos,
        dry_run=dry_run,
        quiet=quiet,
    )
    if dry_run:
        columns = "task", "entry", "seed", "status"
        print_table([{name: row[name] for name in columns} for row in study.results])
        return 0
    print_study(study)
    print(f"Report: {study.report}")
    return int(study.has_crashes)


def _names(typed: str) -> list[str]:
    """Names may come in one word, with commas or spaces. A file's path may hold either."""
    is_file = Path(typed.rpartition(":")[0]).expanduser().is_file()
    return [typed] if is_file else typed.replace(",", " ").split()


def report(
    *folders: Path,
    out: Path | None = None,
    changes: o.TaskChanges = [],
    videos: o.Videos = True,
    task: o.OtherTask = None,
    trust: o.Trust = False,
    quiet: o.Quiet = False,
) -> None:
    """Write the report of a study, of a run, or of several runs together.

    Args:
        folders: Of a study, or of one or more runs.
        out: A folder for the report of runs. By default, a single run's own, or a new one in runs/.
        changes: NAME=VALUE: a setting of the task that all the runs are scored with. Repeatable.
    """
    settings = o.task_settings_from(changes)
    print(
        robotrl.report(
            folders,
            out=out,
            task=task,
            task_settings=settings,
            trust=trust,
            videos=videos,
            quiet=quiet,
        )
    )


def tune(
    task: str,
    /,
    *,
    algo: str = "ppo",
    seconds: float = 600,
    trials: int | None = None,
    seeds: int = 2,
    run_steps: o.Steps = None,
    run_seconds: o.Seconds = None,
    out: Path | None = None,
    changes: o.Changes = [],
    workers: o.Workers = None,
    quiet: o.Quiet = False,
) -> None:
    """Search an algorithm's settings, and write a config that train reads.

    Args:
        task: A built-in task, a Gymnasium id, or FILE.py:Class.
        algo: One that `robotrl tasks` lists, FILE.py:Class or MODULE:Class.
        seconds: For the whole search. Runs that are under way then still finish.
        trials: Stop once the search has this many.
        seeds: Runs in each trial.
        out: The search's folder. Running again goes on from its trials.
        changes: NAME=VALUE: a setting to hold fixed. Repeatable.
    """
    o.refuse_options(fixed := o.settings_from(changes), robotrl.tune)
    config = robotrl.tune(
        task,
        fixed.pop("algo", algo),
        seconds=seconds,
        trials=trials,
        seeds=seeds,
        run_steps=run_steps,
        run_seconds=run_seconds,
        out=out,
        workers=workers,
        quiet=quiet,
        **fixed,
    )
    print(config)
