"""Progress on stderr: a bar on a terminal, and plain lines anywhere else."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

Update = Callable[[float, str], None]
"""Takes the share that is done, and a line of text."""

_LINE_SECONDS = 5.0


def say(text: str, quiet: bool = False) -> None:
    if not quiet:
        Console(stderr=True, force_jupyter=False).out(text, highlight=False)


class _TwoLines(Progress):
    """The text goes below the bar, so that both fit 80 columns."""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        yield from (Text(task.description) for task in self.tasks)


@contextmanager
def progress(title: str, quiet: bool = False) -> Iterator[Update]:
    console = Console(stderr=True)
    if quiet or not console.is_interactive:
        yield _plain_lines(title, quiet)
        return
    heading = TextColumn("{task.fields[title]}", markup=False)
    columns = heading, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with _TwoLines(*columns, console=console, refresh_per_second=4, redirect_stdout=False) as bar:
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
