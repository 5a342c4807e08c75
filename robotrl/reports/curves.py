"""Plots over the course of training. A line is the median over seeds, and a band their range."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from robotrl.core.files import file_name
from robotrl.reports.comparison import Comparison
from robotrl.reports.plots import colour, figure
from robotrl.runs.metrics import Metrics

_OF_FAILURES = {"failures": "failures so far", "failure_rate": "recent episodes that failed"}
_PREFIXES = {"reward_": "reward: ", "measure_": "measure: "}
_MOST_PLOTS = 30


class Picture(NamedTuple):
    file: str
    title: str


class TrainingPlots(NamedTuple):
    failures: Sequence[Picture] = ()
    terms: Sequence[Picture] = ()  # episode length, reward terms and measures


def plot_returns(comparison: Comparison, along: str, path: Path) -> None:
    """The snapshots' returns on the validation starts, along "steps" or "seconds"."""
    with figure(path, 5.6, 4.0) as drawing:
        axes, lines = drawing.subplots(), []
        for index, entry in enumerate(comparison.scored):
            seeds = [[(getattr(p, along), p.mean_return) for p in s.curve] for s in entry.scores]
            lines.append(_plot_seeds(axes, seeds, index, entry.algo))
        axes.set(ylabel="return", title=comparison.task)
        _label_time(axes, along)
        name_entries(drawing, lines, comparison)


def name_entries(drawing: Figure, lines: Sequence[Line2D], comparison: Comparison) -> None:
    names = [entry.name for entry in comparison.scored]
    columns = 4 if max(map(len, names)) < 13 else 2
    drawing.legend(lines, names, loc="outside lower center", ncols=columns)


def plot_training(
    comparison: Comparison, metrics: Mapping[Path, Sequence[Metrics]], folder: Path
) -> TrainingPlots:
    """One small plot for each column of the runs' `metrics` that tells of their episodes."""
    known = dict.fromkeys(
        key for rows in metrics.values() for row in rows for key in row if row[key] is not None
    )
    failed = any(row["failures"] for rows in metrics.values() for row in rows)
    terms = {"mean_length": "episode length"} | {
        key: key.replace(prefix, label, 1)
        for prefix, label in _PREFIXES.items()
        for key in known
        if key.startswith(prefix)
    }

    def plotted(titles: Mapping[str, str]) -> list[Picture]:
        keys = [key for key in titles if key in known][:_MOST_PLOTS]
        return [_plot_metric(comparison, metrics, key, titles[key], folder) for key in keys]

    return TrainingPlots(plotted(_OF_FAILURES) if failed else [], plotted(terms))


def _plot_metric(
    comparison: Comparison,
    metrics: Mapping[Path, Sequence[Metrics]],
    key: str,
    title: str,
    folder: Path,
) -> Picture:
    picture = Picture(f"training-{file_name(key)}.png", title)
    with figure(folder / picture.file, 3.8, 2.6) as drawing:
        axes = drawing.subplots()
        for index, entry in enumerate(comparison.scored):
            seeds = [
                [(row["steps"], row[key]) for row in metrics[s.folder] if row.get(key) is not None]
                for s in entry.scored
            ]
            if any(seeds):
                _plot_seeds(axes, [points for points in seeds if points], index, entry.algo)
        axes.set_title(title)
        _label_time(axes, "steps")
        if key == "failure_rate":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return picture


def _plot_seeds(
    axes: Axes, seeds: Sequence[Sequence[tuple[float, float]]], index: int, algo: str
) -> Line2D:
    curves = [np.array(points, float).T for points in seeds]
    times = min(curves, key=lambda curve: curve[0, -1])[0]  # no seed is carried on past its end
    values = np.array([np.interp(times, *curve) for curve in curves])
    axes.fill_between(times, values.min(0), values.max(0), color=colour(index), alpha=0.13, lw=0)
    dashes, dot = "--" if algo.startswith("sb3") else "-", "o" if len(times) == 1 else ""
    return axes.plot(times, np.median(values, 0), color=colour(index), ls=dashes, marker=dot)[0]


def _label_time(axes: Axes, along: str) -> None:
    axes.set(xlabel=f"{along} of training", xlim=0)
    if along == "steps":
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
