"""`results.csv`: one row for each run."""

from collections.abc import Sequence
from pathlib import Path

from robotrl.core.files import without_folders, write_csv
from robotrl.reports.comparison import Comparison
from robotrl.reports.scores import Seed
from robotrl.reports.table import Row, with_same_keys

_RESULTS = "results.csv"
_OF_TEST = "episodes", "mean_return", "success_rate", "failure_rate", "timeout_rate", "diverged"
_COSTS = "steps", "seconds", "failures"


def run_rows(comparisons: Sequence[Comparison], root: Path) -> list[Row]:
    """The runs' folders are named from `root`."""
    return with_same_keys(
        [
            {"task": without_folders(each.task), "entry": entry.name, "algo": entry.algo}
            | _row(seed, each.target, root)
            for each in comparisons
            for entry in each.entries
            for seed in entry.seeds
        ]
    )


def write_results(comparisons: Sequence[Comparison], root: Path, folder: Path) -> None:
    write_csv(folder / _RESULTS, run_rows(comparisons, root))


def _row(seed: Seed, target: float | None, root: Path) -> Row:
    score = seed.score
    test, end, reached = (
        (score.test, score.curve[-1], score.reaches(target)) if score else ({}, None, None)
    )
    row: Row = {"seed": seed.number}
    row["status"] = "finished" if score else "crashed" if seed.error else "to do"
    row |= {name: test.get(name) for name in _OF_TEST}
    row["snapshot"] = score.snapshot if score else None
    row |= {f"train_{name}": getattr(end, name, None) for name in _COSTS}
    row |= {f"{name}_to_target": getattr(reached, name, None) for name in _COSTS}
    row["run"] = seed.folder.relative_to(root).as_posix() if score else None
    row["error"] = seed.error.splitlines()[-1] if seed.error else None
    row["mean_length"] = test.get("mean_length")
    row |= {name: getattr(score, name, None) for name in ("best_return", "last_return")}
    for prefix, group in ("reward", "reward_terms"), ("measure", "measures"):
        row |= {f"{prefix}_{name}": value for name, value in (test.get(group) or {}).items()}
    return row
