"""Commands about tasks and models."""

import shlex
from pathlib import Path

import robotrl
from robotrl.catalog import ALGORITHMS, TASKS
from robotrl.cli.options import TaskChanges, task_settings_from
from robotrl.cli.printing import print_table


def tasks() -> None:
    """List the tasks and algorithms."""
    print_table([{"task": name, "what it is": entry.summary} for name, entry in TASKS.items()])
    print("\nAny Gymnasium id is a task too, and so is FILE.py:Class.\n")
    print_table(
        [{"algorithm": name, "what it is": entry.summary} for name, entry in ALGORITHMS.items()]
    )


def check(task: str, /, *, changes: TaskChanges = []) -> int:
    """Audit a task or a robot's model.

    Args:
        task: A task, or an MJCF or URDF file. The exit status is 2 if it has a problem.
    """
    audit = robotrl.check(task, task_settings_from(changes))
    print(audit)
    return 2 if audit.problems else 0


def new(model: Path, /, *, out: Path, task: str | None = None) -> None:
    """Write a starter task for a robot.

    Args:
        model: The robot's MJCF or URDF file.
        out: The Python file to write.
        task: walk, reach or pick. By default, walk if the robot can travel, and else reach.
    """
    from robotrl.starter.writing import write_starter

    name = write_starter(model, out, task and task.strip().lower())
    print(f"Wrote {out}. Train it with: robotrl train {shlex.quote(name)}")
