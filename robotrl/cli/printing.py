"""Results, on stdout."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from robotrl.scoring.evaluation import Evaluation
    from robotrl.studies.study import Study


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(
        *rows[0], box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(str, row.values()))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 240
    console.print(table)


def print_evaluation(result: "Evaluation") -> None:
    summary = result.summary()
    if result.lookahead:
        print("With look-ahead, which uses the simulator. Do not compare this with plain scores.")
    print(
        f"{result.episodes} episodes, after {result.train_steps:,} steps "
        f"and {result.train_seconds:.1f} s of training"
    )
    for name in "mean_return", "success_rate", "failure_rate", "timeout_rate":
        if summary[name] is not None:
            spec, interval = ".1%" if name.endswith("rate") else ",.2f", summary[f"{name}_interval"]
            spread = (
                f"   95% interval {interval[0]:{spec}} to {interval[1]:{spec}}" if interval else ""
            )
            print(f"{name.replace('_', ' '):<13}{summary[name]:>10{spec}}{spread}")
    if result.diverged:
        print(f"The physics diverged in {result.diverged} episodes.")


def print_study(study: "Study") -> None:
    for comparison in study.comparisons():
        target = f", where the target is {comparison.goal}" if comparison.goal else ""
        print(f"\n{comparison.task}{target}")
        print_table(comparison.table())
        print("\n" + "\n".join(comparison.verdict()) + "\n")
