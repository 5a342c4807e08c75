"""The plot of return against failure rate."""

from pathlib import Path

from matplotlib.ticker import FuncFormatter

from robotrl.core.rates import percent
from robotrl.reports.comparison import Comparison
from robotrl.reports.curves import name_entries
from robotrl.reports.plots import colour, figure

_FILE = "tradeoff.png"


def plot_tradeoff(comparison: Comparison, folder: Path) -> str | None:
    """A dot for each run. There is no plot of one run, or where nothing failed."""
    tests = [score.test for entry in comparison.scored for score in entry.scores]
    if len(tests) < 2 or not comparison.reports_failure:
        return None
    if not (worst := max(test["failure_rate"] for test in tests)):
        return None
    with figure(folder / _FILE, 5.6, 4.0) as drawing:
        axes, dots = drawing.subplots(), []
        for index, entry in enumerate(comparison.scored):
            rates = [score.test["failure_rate"] for score in entry.scores]
            mark = "s" if entry.algo.startswith("sb3") else "o"
            dots += axes.plot(rates, entry.returns, mark, color=colour(index), alpha=0.8)
        # The scale is linear up to one failure, so that a run with none has a place.
        least = 1 / tests[0]["episodes"]
        axes.set_xscale("symlog", linthresh=least, linscale=0.4)
        ticks = [10.0**-power * step for power in range(6) for step in (1, 3)]
        axes.set_xticks([0, *(tick for tick in ticks if least <= tick <= 1)])
        axes.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: percent(rate)))
        axes.set_xlim(-0.4 * least, min(2 * worst, 1.2))
        axes.set(xlabel="test episodes that failed", ylabel="return", title=comparison.task)
        name_entries(drawing, dots, comparison)
    return _FILE
