"""Winding roads as tables of points a metre apart. Points in the plane are complex numbers."""

from collections.abc import Callable

import numpy as np

from robotrl.sim.random import RowRandom, Rows

START, FINISH, LENGTH = 8, 208, 250  # metres along the road
_BENDS, _BEND_SPACING, _FIRST_BEND = 6, 31, 20


def even(along: np.ndarray) -> np.ndarray:
    """How much of its turn a bend has made, at this share of its length. It is tightest midway."""
    return along * along * (3 - 2 * along)


def tightening(along: np.ndarray) -> np.ndarray:
    """As `even`, for a bend that begins gently, and is tightest two thirds of the way round."""
    return along * along * along * (4 - 3 * along)


def draw_headings(
    random: RowRandom, rows: np.ndarray, curviness: float, shape: Callable[..., np.ndarray]
) -> np.ndarray:
    """Each road's heading at each metre, `(rows, LENGTH)`. It never doubles back on itself."""
    begin, length, swing, side = (
        random.uniform(rows, size=4 * _BENDS).reshape(-1, 4, _BENDS).swapaxes(0, 1)
    )
    begin = _FIRST_BEND + _BEND_SPACING * np.arange(_BENDS) + 8 * begin
    length = 18 + 10 * length
    left_or_right = np.where(side[:, :1] < 0.5, 1, -1) * (-1) ** np.arange(_BENDS)
    after_bend = left_or_right * curviness * (0.2 + 0.75 * swing)
    after_bend[:, 0] = left_or_right[:, 0] * curviness * (0.6 + 0.35 * swing[:, 0])
    turns = np.diff(after_bend, prepend=0)
    done = np.clip((np.arange(LENGTH) - begin[..., None]) / length[..., None], 0, 1)
    return np.einsum("rb,rbs->rs", turns, shape(done))


def centre_line(direction: np.ndarray) -> np.ndarray:
    """The points that unit steps along `direction` pass through, starting at zero."""
    return np.cumsum(direction, axis=-1) - (direction + direction[..., :1]) / 2


def look_up(table: np.ndarray, rows: Rows, metres: np.ndarray) -> np.ndarray:
    """Interpolate a table `(all rows, LENGTH)` at `metres`, shaped `(rows, points)`."""
    metres = np.minimum(np.maximum(metres, 0), LENGTH - 1.001)
    before = metres.astype(np.intp)
    index = before + np.arange(0, table.size, LENGTH)[rows][:, None]
    here = table.take(index)
    return here + (metres - before) * (table.take(index + 1) - here)
