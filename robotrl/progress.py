"""Progress on stderr: a bar on a terminal, and plain lines anywhere else."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Update = Callable[[float, str], None]
"""Takes the share that is done, and a line of text."""

_LINE_SECONDS = 5.0


def say(text: str, quiet: bool = False) -> None:
    if not quiet:
        Console(stderr=True, force_jupyter=False).out(text, highlight=False)


@contextmanager
def progress(title: str, quiet: bool = False) -> Iterator[Update]:
    console = Console(stderr=True)
    if quiet or not console.is_interactive:
        yield _plain_lines(title, quiet)
        return
    text = (
        TextColumn("{task.fields[title]}", markup=False),
        TextColumn("{task.description}", markup=False),
    )
    columns = text[0], BarColumn(16), TaskProgressColumn(), TimeElapsedColumn(), text[1]
    with Progress(*columns, console=console, refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1, title=title)
        yield lambda share, line: bar.update(task, completed=min(share, 1), description=line)


def _plain_lines(title: str, quiet: bool) -> Update:
    last = -math.inf

    def update(share: float, line: str) -> None:
        nonlocal last
        if share >= 1 or time.monotonic() - last >= _LINE_SECONDS:
            last = time.monotonic()
            say(f"{title} {min(share, 1):4.0%}  {line}", quiet)

    return update
