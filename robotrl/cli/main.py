"""The `robotrl` command. Each command imports what it needs itself, so `--help` is quick."""

import sys
from collections.abc import Callable

from cyclopts import App, CycloptsError, Parameter

import robotrl
from robotrl.cli import review, runs, studies, tasks
from robotrl.core.errors import explain

app = App(
    name="robotrl",
    help=robotrl.__doc__,
    help_format="plaintext",
    version=robotrl.__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
)
_COMMANDS: tuple[Callable[..., object], ...] = (
    studies.demo,
    tasks.tasks,
    runs.train,
    review.eval_,
    review.sweep,
    review.record,
    review.view,
    runs.resume,
    runs.export,
    tasks.check,
    tasks.new,
    studies.compare,
    studies.report,
    studies.tune,
)
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_order)


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    try:
        return app(arguments, exit_on_error=False, print_error=False, help_on_error=False) or 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if not (message := str(error) if isinstance(error, CycloptsError) else explain(error)):
            raise
        print("robotrl:", " ".join(message.split("\n")), file=sys.stderr)
        return 2


def main() -> None:
    sys.exit(run(sys.argv[1:]))
