"""Pictures of episodes. They use no pyplot, so they touch no window and no global figure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from robotrl.core.files import replacing
from robotrl.core.fonts import families_for, legible
from robotrl.scoring.trajectories import Trajectory
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task
from robotrl.video.filming import COLOURS

TRACE_EDGES = (0.1, 0.98)  # where time starts and ends, as shares of a trace picture's width
_MOST_TRACES = 4
_STYLE: Any = {
    "text.parse_math": False,  # names are users' text
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3af",
    "axes.grid": True,
    "grid.color": "#e9ecf1",
    "legend.frameon": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
}
_LEGEND_IN_TITLE: dict[str, Any] = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 0.98),
    "ncols": 6,
    "fontsize": 7.5,
    "handlelength": 0.8,
    "handletextpad": 0.3,
    "columnspacing": 0.7,
    "borderpad": 0,
}


@contextmanager
def figure(
    path: Path, width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE):
        drawing = Figure((width, height), layout=layout)
        yield drawing
        for text in drawing.findobj(Text):
            if not (words := text.get_text()).isascii():
                text.set(text=legible(words), fontfamily=families_for(words))
        with replacing(path) as partial:
            drawing.savefig(partial, dpi=150)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def plot_traces(trajectory: Trajectory, seconds: float, path: Path) -> None:
    """Actions, the policy's outputs and the reward terms, over the `seconds` of a clip."""
    names, time = (
        trajectory.action_names[:_MOST_TRACES],
        trajectory.dt * np.arange(trajectory.episode.length),
    )
    outputs = trajectory.outputs
    height = 1.05 * (len(names) + 2) + 0.5
    with figure(path, 5.6, height, layout=None) as drawing:
        drawing.subplots_adjust(
            TRACE_EDGES[0], 0.45 / height, TRACE_EDGES[1], 1 - 0.28 / height, hspace=0.5
        )
        actions, *dimensions, rewards = drawing.subplots(len(names) + 2, sharex=True)
        taken = trajectory.tracks["action"].reshape(len(time), -1).T
        _plot_lines(actions, "actions", time, dict(zip(names, taken, strict=False)))
        for at, (axes, name) in enumerate(zip(dimensions, names, strict=True)):
            if "mean" in outputs:
                mean, std = outputs["mean"][:, at], outputs["std"][:, at]
                axes.plot(time, mean, color=colour(at), lw=1.2)
                axes.fill_between(time, mean - std, mean + std, color=colour(at), alpha=0.2, lw=0)
                axes.set_title(f"{name}: μ ± σ")
            else:
                _plot_options(axes, name, time, outputs, at)
        sums = {name: np.cumsum(term) for name, term in trajectory.reward_terms.items()}
        _plot_lines(rewards, "reward so far", time, sums)
        rewards.set(xlim=(0, seconds), xlabel="seconds")


def _plot_options(
    axes: Axes, name: str, time: np.ndarray, outputs: dict[str, np.ndarray], at: int
) -> None:
    ((kind, scores),) = outputs.items()
    scores = scores[:, at][:, ~np.isnan(scores[0, at])]
    if kind == "q":  # the differences are small beside Q itself
        kind, scores = "Q − best Q", scores - scores.max(axis=1, keepdims=True)
    levels = np.unique(np.linspace(0, scores.shape[1] - 1, 5).round().astype(int))
    labels = {0: "low", (scores.shape[1] - 1) / 2: "mid", scores.shape[1] - 1: "high"}
    _plot_lines(
        axes, f"{name}: {kind}", time, {labels.get(n, str(n)): scores[:, n] for n in levels}
    )


def _plot_lines(axes: Axes, title: str, time: np.ndarray, series: dict[str, np.ndarray]) -> None:
    lines = [
        axes.plot(time, line, color=colour(at), lw=1.2)[0]
        for at, line in enumerate(series.values())
    ]
    axes.set_title(title)
    axes.legend(lines[:6], [name[:14] for name in series][:6], **_LEGEND_IN_TITLE)


def has_map(task: type[Task] | None) -> bool:
    return task is not None and task.draw_map is not Task.draw_map


def plot_map(paths: Sequence[tuple[str, str, Sequence[Trajectory]]], path: Path) -> None:
    """Each (name, colour, episodes) from the same starts, over the ground, with failures marked."""
    starts = paths[0][2]
    simulator = Simulator(starts[0].source.task())
    with figure(path, 11, 5.2) as drawing:
        for at, axes in enumerate(drawing.subplots(2, 2).flat[: len(starts)]):
            simulator.reset(np.array([0]), [starts[at].start])
            axes.set_aspect("equal", adjustable="datalim")
            axes.grid(False)
            axes.set_title(f"start {at + 1}")
            simulator.task.draw_map(axes)
            lines = []
            for _, shade, played in paths:
                trajectory = played[at]
                assert trajectory.poses is not None
                x, y, _ = trajectory.poses.subject.T
                lines += axes.plot(x, y, color=shade, lw=1)
                mark = "X" if trajectory.episode.outcome == "failure" else "."
                axes.plot(x[-1], y[-1], mark, color=shade, ms=9)
        drawing.legend(lines, [name for name, *_ in paths], loc="outside lower center", ncols=6)
