"""A comparison's columns: what each means, and its figures as numbers and as text."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robotrl.core.rates import percent
from robotrl.reports.scores import Cost, Entry
from robotrl.stats.differences import chance_of_beating
from robotrl.stats.intervals import Estimate, median_over_seeds

if TYPE_CHECKING:
    from robotrl.reports.comparison import Comparison

Row = dict[str, str | float | None]
_UNKNOWN, _RATE = "–", "%"


class Column(NamedTuple):
    key: str  # in numeric rows
    title: str
    spec: str
    figure: Callable[[Entry], Estimate | float | None]
    meaning: str


def columns(comparison: "Comparison") -> list[Column]:
    """Those that say something here."""
    every = [*_returns(comparison), *_endings(comparison), *_costs(comparison)]
    return [c for c in every if any(c.figure(e) is not None for e in comparison.scored)]


def _returns(comparison: "Comparison") -> Iterator[Column]:
    spec, baseline = comparison.return_format, comparison.baseline
    scored, other = "best snapshot", "last policy"
    if not comparison.scores_best:
        scored, other = other, scored
    meaning = f"The sum of an episode's rewards. A seed's score is its {scored}'s mean over the "
    meaning += "test starts, and this is the median seed's."
    figure = _of_one_run(comparison, "mean_return") or (lambda entry: entry.median)
    yield Column("return", "return", spec, figure, meaning)
    if any(len(entry.scored) > 1 for entry in comparison.scored):
        for name, pick in ("worst", min), ("best", max):
            figure = partial(lambda pick, entry: pick(entry.returns), pick)
            yield Column(f"{name}_seed_return", f"{name} seed", spec, figure, f"The {name} score.")
    key = f"{other.split()[0]}_return"
    yield Column(
        key,
        other,
        spec,
        lambda entry: _median([getattr(score, key) for score in entry.scores]),
        f"The return of the {other}, in place of the {scored}. A gap between the two means that "
        "training lost ground.",
    )
    if baseline and len(baseline.scored) > 1:
        yield Column(
            "p_beats_baseline",
            "P(beats baseline)",
            ".2f",
            lambda e: None if e is baseline else chance_of_beating(e.returns, baseline.returns),
            f"How often a seed scores above one of {baseline.name}'s. A tie counts half. It is "
            "rough with few seeds: the verdict says whether chance explains it.",
        )


def _endings(comparison: "Comparison") -> Iterator[Column]:
    for outcome, title, ending in (
        ("success", "success", "succeeded"),
        ("failure", "failure", "failed"),
        ("timeout", "time-out", "ran into the time limit"),
    ):
        key = f"{outcome}_rate"
        figure = _of_one_run(comparison, key) or partial(Entry.rate, outcome=outcome)
        meaning = f"The share of test episodes that {ending}, over all seeds."
        yield Column(key, title, _RATE, figure, meaning)
    yield Column(
        "mean_length",
        "episode length",
        ",.0f",
        lambda entry: float(np.mean([score.test["mean_length"] for score in entry.scores])),
        "The mean steps of a test episode, over all seeds.",
    )


def _costs(comparison: "Comparison") -> Iterator[Column]:
    def until_target(cost: Cost, entry: Entry) -> Estimate | float | None:
        if cost == "failures" and not comparison.reports_failure:
            return None
        spent = entry.costs(cost, comparison.target)
        return median_over_seeds(spent) if cost == "seconds" else _median(spent)

    if comparison.is_solved:
        for cost, spec, what in (
            ("seconds", ",.1f", "Seconds of training"),
            ("steps", ",.0f", "Env steps"),
            ("failures", ",.0f", "Training episodes that failed"),
        ):
            meaning = f"{what} before a snapshot first had {comparison.goal}: the median over "
            meaning += 'seeds. "Never" means that half of them or more did not get there.'
            figure = partial(until_target, cost)  # type: ignore[arg-type]
            yield Column(f"{cost}_to_target", f"{cost} to target", spec, figure, meaning)
    yield Column(
        "train_failures",
        "failures in training",
        ",.0f",
        lambda entry: _median([score.curve[-1].failures for score in entry.scores]),
        "Training episodes that failed in a whole run: the median over seeds.",
    )


def _of_one_run(comparison: "Comparison", key: str) -> Callable[[Entry], Estimate | None] | None:
    """A lone run has intervals over the starts."""

    def figure(entry: Entry) -> Estimate | None:
        test = entry.scores[0].test
        return None if test[key] is None else Estimate(test[key], *test[f"{key}_interval"] or ())

    return figure if comparison.is_one_run else None


def _median(values: Sequence[float | None]) -> float | None:
    return None if None in values else float(np.median(np.array(values)))


def _figures(
    comparison: "Comparison",
) -> Iterator[tuple[Entry, dict[Column, Estimate | float | None]]]:
    shown = columns(comparison)
    for entry in comparison.ranked + [e for e in comparison.entries if not e.scored]:
        yield entry, {column: column.figure(entry) if entry.scored else None for column in shown}


def numeric_rows(comparison: "Comparison") -> list[Row]:
    """What is unknown is None, and "never" is infinity."""
    rows = []
    for entry, figures in _figures(comparison):
        row: Row = {"task": comparison.task, "entry": entry.name, "algo": entry.algo}
        row |= {"seeds": len(entry.scored), "crashed": entry.crashed}
        for column, figure in figures.items():
            if isinstance(figure, Estimate):
                for end, number in zip(("", "_low", "_high"), figure, strict=True):
                    row[column.key + end] = None if math.isnan(number) else number
            else:
                row[column.key] = figure
        rows.append(row)
    return with_same_keys(rows)


def with_same_keys(rows: Sequence[Row]) -> list[Row]:
    blank = dict.fromkeys(key for row in rows for key in row)
    return [blank | row for row in rows]


def text_rows(comparison: "Comparison") -> list[dict[str, str]]:
    rows = []
    for entry, figures in _figures(comparison):
        missing = (entry.crashed, "crashed"), (entry.pending, "to do")
        seeds = [str(len(entry.scored)), *(f"{count} {why}" for count, why in missing if count)]
        row = {"entry": entry.name, "seeds": ", ".join(seeds)}
        row |= {column.title: _text(figure, column.spec) for column, figure in figures.items()}
        if entry is comparison.baseline and "P(beats baseline)" in row:
            row["P(beats baseline)"] = "baseline"
        rows.append(row)
    return rows


def _text(figure: Estimate | float | None, spec: str) -> str:
    if figure is None:
        return _UNKNOWN
    if not isinstance(figure, Estimate):
        if math.isinf(figure):
            return "never"
        return percent(figure) if spec == _RATE else format(figure, spec)
    value, low, high = (_text(number, spec) for number in figure)
    return f"{value} [{low}, {high}]" if math.isfinite(figure.low) else value
