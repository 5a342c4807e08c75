"""How robust a policy is: its scores across one or two settings of the task."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.core.files import write_csv
from robotrl.core.keywords import checks_keywords
from robotrl.core.progress import progress
from robotrl.scoring.evaluation import Evaluation, evaluate
from robotrl.sources.source import TaskLike, TaskSource

_MOST_CASES = 1000
_FIGURES = "mean_return", "success_rate", "failure_rate", "timeout_rate", "mean_length"


@dataclass(frozen=True)
class Sweep:
    task: str
    over: dict[str, list[Any]]
    results: list[Evaluation] = field(repr=False)  # the last setting changes fastest

    @property
    def cases(self) -> list[dict[str, Any]]:
        return _cases(self.over)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each case: its settings, and then its figures."""
        rows = []
        for row, result in zip(self.cases, self.results, strict=True):
            summary = result.summary()
            for name in _FIGURES:
                row[name] = summary[name]
                if f"{name}_interval" in summary:
                    interval = summary[f"{name}_interval"] or (None, None)
                    row[f"{name}_low"], row[f"{name}_high"] = interval
            row["diverged"] = result.diverged
            for prefix, figures in ("reward", result.reward_terms), ("measure", result.measures):
                row |= {f"{prefix}_{name}": value for name, value in figures.items()}
            rows.append(row)
        return rows

    def save(self, path: str | Path) -> Path:
        """The table as .csv, or the plot as .png, .svg or .pdf. A folder gets both."""
        from robotrl.scoring.sweep_plot import plot_sweep  # Matplotlib is slow to import

        path = _checked(path)
        if _is_folder(path):
            self.save(path / "sweep.csv")
            self.save(path / "sweep.png")
        elif path.suffix.lower() == ".csv":
            write_csv(path, self.rows)
        else:
            plot_sweep(self.task, self.over, self.results, path)
        return path


@checks_keywords
def sweep(
    run: Any,
    over: Mapping[str, Iterable[Any]],
    episodes: int = 100,
    seed: int = 0,
    *,
    task: TaskLike | None = None,
    task_settings: Mapping[str, Any] | None = None,
    deterministic: bool = True,
    out: str | Path | None = None,
    quiet: bool = False,
) -> Sweep:
    """Score a `Run` at each combination of values, always from the same starts.

    With `task`, `run` may be any policy that `evaluate` takes. `out` is for `Sweep.save`.
    """
    is_run = hasattr(run, "folder")
    if not is_run and (task is None or isinstance(run, str | Path)):
        raise RobotrlError("sweep takes a Run, as robotrl.load gives, or a policy and task=.")
    source = TaskSource.of(task or run.source, task_settings)
    policy, values = run.policy if is_run else run, _values(over)
    out = _checked(out) if out else None
    variants = [source.with_settings(case) for case in _cases(values)]  # a bad value stops it here
    results: list[Evaluation] = []
    with progress(f"sweep {source.name}", quiet) as show:
        for variant in variants:
            results.append(evaluate(policy, variant, episodes, seed, deterministic=deterministic))
            show(len(results) / len(variants), f"{len(results)} of {len(variants)} cases")
    result = Sweep(source.name, values, results)
    if out:
        result.save(out)
    return result


def _values(over: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(over, Mapping) or len(over) not in (1, 2):
        raise RobotrlError("A sweep is over one or two settings, each with its values.")
    values = {}
    for name, given in over.items():
        if isinstance(given, str) or not isinstance(given, Iterable) or not (each := list(given)):
            raise RobotrlError(f"To sweep {name!r}, give a list of values, not {given!r}.")
        plain = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in each]
        values[name.removeprefix("task.")] = plain
    if (count := math.prod(map(len, values.values()))) > _MOST_CASES:
        raise RobotrlError(f"A sweep has at most {_MOST_CASES:,} cases, not {count:,}.")
    return values


def _cases(over: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(over, case, strict=True)) for case in itertools.product(*over.values())]


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _checked(name: str | Path) -> Path:
    path = Path(name).expanduser()
    if not _is_folder(path) and path.suffix.lower() not in (".csv", ".png", ".svg", ".pdf"):
        raise RobotrlError(f"'{path}' must be a folder, or end in .csv, .png, .svg or .pdf.")
    return path
