"""Draws a sweep: curves over one setting, or grids over two."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robotrl.core.files import replacing
from robotrl.core.fonts import families_for, legible
from robotrl.core.rates import percent
from robotrl.scoring.evaluation import Evaluation

_LOOKS = {  # each figure's title, colour and colour map
    "mean_return": ("mean return", "#1f6fd0", "Blues"),
    "success_rate": ("success", "#2b9348", "Greens"),
    "failure_rate": ("failure", "#c92a2a", "Reds"),
}
_MOST_LABELS = 12  # along a side of a grid


def plot_sweep(
    task: str, over: dict[str, list[Any]], results: Sequence[Evaluation], path: Path
) -> None:
    figures = [name for name in _LOOKS if getattr(results[0], name) is not None]
    style: Any = {
        "font.family": families_for(f"{task}{over}"),
        "text.parse_math": False,  # names are users' text
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
    }
    with matplotlib.rc_context(style):
        drawing = Figure((max(5.6, 4.2 * len(figures)), 3.7), layout="constrained")
        draw, note = (_curve, ", with 95% intervals") if len(over) == 1 else (_grid, "")
        for axes, name in zip(
            drawing.subplots(1, len(figures), squeeze=False)[0], figures, strict=True
        ):
            draw(axes, name, over, results)
            axes.set(title=_LOOKS[name][0], xlabel=legible(next(iter(over))))
        drawing.suptitle(f"{legible(task)}: {results[0].episodes} episodes each{note}")
        with replacing(path) as partial:
            drawing.savefig(partial, dpi=150)


def _curve(
    axes: Axes, name: str, over: dict[str, list[Any]], results: Sequence[Evaluation]
) -> None:
    (values,), colour = over.values(), _LOOKS[name][1]
    numeric = all(type(value) in (int, float) for value in values)
    along = np.array(values if numeric else range(len(values)))
    order = along.argsort()
    means = np.array([getattr(result, name) for result in results])
    ends = np.array([getattr(r, f"{name}_interval") or (np.nan, np.nan) for r in results])
    spread = np.abs(ends.T - means)[:, order]
    axes.errorbar(
        along[order], means[order], spread, fmt="o-" if numeric else "o", color=colour, capsize=3
    )
    if not numeric:
        axes.set_xticks(along, map(_label, values))
    elif along.min() > 0 and along.max() >= 100 * along.min():
        axes.set_xscale("log")
    elif along.dtype.kind == "i":
        axes.locator_params("x", integer=True)
    if name.endswith("rate"):
        axes.set_ylim(-0.04, 1.04)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="#e9ecf1")


def _grid(axes: Axes, name: str, over: dict[str, list[Any]], results: Sequence[Evaluation]) -> None:
    (_, across), (second, up) = over.items()
    cells = np.reshape([getattr(result, name) for result in results], (len(across), len(up))).T
    is_rate = name.endswith("rate")
    image = axes.imshow(cells, _LOOKS[name][2], aspect="auto", origin="lower")
    if is_rate:
        image.set_clim(0, 1)
    for axis, values in (axes.xaxis, across), (axes.yaxis, up):
        every = -(-len(values) // _MOST_LABELS)
        axis.set_ticks(range(0, len(values), every), [_label(value) for value in values[::every]])
    axes.set_ylabel(legible(second))
    if max(cells.shape) > _MOST_LABELS:
        axes.figure.colorbar(image, ax=axes)
        return
    for (row, column), value in np.ndenumerate(cells):
        text = (
            percent(value) if is_rate else f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
        )
        colour = "white" if np.greater(image.norm(value), 0.6) else "black"
        size = min(10, 70 / len(across))
        axes.text(column, row, text, ha="center", va="center", color=colour, size=size)


def _label(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else legible(str(value))
