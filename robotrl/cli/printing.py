"""Results, on stdout."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from robotrl.core.rates import percent

if TYPE_CHECKING:
    from robotrl.scoring.evaluation import Evaluation
    from robotrl.scoring.sweep import Sweep
    from robotrl.studies.study import Study

_SCORES = "mean_return", "success_rate", "failure_rate", "timeout_rate", "mean_length"
_MOST_LISTED = 20
_EFFORT_UNITS = {
    "torque": "N·m or N, at the average driven joint",
    "peak_torque": "N·m or N",
    "power": "W",
    "action_at_limit": "of the time, for the average action",
    "torque_at_limit": "of the time, for the average actuator",
    "joint_at_limit": "of the time, for the average joint",
    "action_change": "per step, where an action's range is 2",
}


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
    trained = result.train_steps is not None
    after = (
        f", after {result.train_steps:,} steps and {result.train_seconds:.1f} s of training"
        if trained
        else ""
    )
    print(f"{result.episodes} episodes{after}")
    for name in _SCORES:
        if summary[name] is not None:
            ends = [_score(name, end) for end in summary.get(f"{name}_interval") or ()]
            spread = f"   95% interval {' to '.join(ends)}" if ends else ""
            print(f"{name.replace('_', ' '):<13}{_score(name, summary[name]):>10}{spread}")
    if result.diverged:
        print(f"The physics diverged in {result.diverged} episodes.")
    if failed := result.failed_episodes:
        more = f" and {len(failed) - _MOST_LISTED} more" * (len(failed) > _MOST_LISTED)
        print(f"Failed episodes: {', '.join(map(str, failed[:_MOST_LISTED]))}{more}.")
    print(f"The lowest return is in episode {result.worst_episode}. record --episode films any.")
    _print_figures("Reward terms, summed over an episode", result.reward_terms)
    _print_figures("The task's measures", result.measures)
    _print_figures("Effort", result.effort or {}, _EFFORT_UNITS)


def _score(name: str, value: float) -> str:
    if name.endswith("rate"):
        return percent(value, decimals=1)
    return format(value, ",.1f" if name == "mean_length" else ",.2f")


def _print_figures(
    title: str, figures: Mapping[str, float | None], units: Mapping[str, str] = {}
) -> None:
    known = {name: value for name, value in figures.items() if value is not None}
    if known:
        print(f"\n{title}")
    for name, value in known.items():
        unit = units.get(name, "")
        spec = ".1%" if unit.startswith("of") else ",.1f" if abs(value) >= 100 else ".3g"
        print(f"  {name:<{max(15, *map(len, known))}}{value + 0:>10{spec}}   {unit}".rstrip())


def print_sweep(sweep: "Sweep") -> None:
    shown = [name for name in _SCORES if sweep.rows[0][name] is not None]
    shown += ["diverged"] * any(result.diverged for result in sweep.results)
    print_table(
        [
            case | {name.replace("_", " "): _cell(result, name) for name in shown}
            for case, result in zip(sweep.cases, sweep.results, strict=True)
        ]
    )


def _cell(result: "Evaluation", name: str) -> str:
    if name == "diverged":
        return str(result.diverged)
    interval = result.mean_return_interval if name == "mean_return" else None
    spread = f" ± {(interval[1] - interval[0]) / 2:,.2f}" if interval else ""
    return _score(name, getattr(result, name)) + spread


def print_study(study: "Study") -> None:
    for comparison in study.comparisons():
        target = f", where the target is {comparison.goal}" if comparison.goal else ""
        print(f"\n{comparison.task}{target}")
        print_table(comparison.table())
        print("\n" + "\n".join(comparison.verdict()) + "\n")
