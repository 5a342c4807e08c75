"""Follows a walking robot's feet, and sums up how it steps."""

from collections.abc import Sequence

import numpy as np

from robotrl.robots.legs import Leg
from robotrl.sim.random import Rows
from robotrl.sim.task import Task

_SHORTEST_STEP = 0.05  # seconds in the air; anything less is a bounce


class Feet:
    """Arrays are `(rows, feet)`. Heights are above the ground, and speeds are level."""

    def __init__(self, task: Task, legs: Sequence[Leg]) -> None:
        self._sim, self._ground, self._touch, self._dt = task.sim, task.ground, task.touch, task.dt
        self._bodies = [leg.foot for leg in legs]
        self._soles = np.array([leg.sole for leg in legs])
        self._radii = np.array([leg.radius for leg in legs])
        self.places = task.variable(len(legs), 3, name="feet.places")
        self.ground = task.variable(len(legs), name="feet.ground")
        self.heights = task.variable(len(legs), name="feet.heights")
        self.speeds = task.variable(len(legs), name="feet.speeds")
        self._peaks = task.variable(len(legs), name="feet.peaks")
        self._stood = task.variable(len(legs), dtype=bool, name="feet.stood")
        # For each foot, while the robot is told to move: its steps, their lifts and its slip.
        self._totals = task.variable(4, len(legs), name="feet.totals")
        self._seconds = task.variable(name="feet.seconds")

    def update(self, rows: Rows) -> None:
        turns = self._sim.data("xmat")[rows][:, self._bodies].reshape(-1, len(self._bodies), 3, 3)
        places = self._sim.data("xpos")[rows][:, self._bodies]
        places += np.einsum("nfij,fj->nfi", turns, self._soles)
        if isinstance(rows, slice):  # after a step, and not a reset
            moved = places - self.places
            self.speeds[:] = np.hypot(moved[..., 0], moved[..., 1]) / self._dt
        self.places[rows] = places
        self.ground[rows] = ground = self._ground.height(places[..., :2], rows)
        self.heights[rows] = places[..., 2] - self._radii - ground

    def count_steps(self, walks: np.ndarray) -> None:
        on, stepped = self._touch.on, self._touch.landed >= _SHORTEST_STEP
        stands = on & self._stood
        figures = np.stack([stepped, stepped * self._peaks, stands, stands * self.speeds], axis=1)
        self._totals += figures * walks[:, None, None]
        self._seconds += walks * self._dt
        self._peaks[:], self._stood[:] = ~on * np.maximum(self._peaks, self.heights), on

    def measures(self) -> dict[str, np.ndarray]:
        """An episode with no walking in it has none: they are NaN."""
        steps, lifts, stances, slips = self._totals.transpose(1, 0, 2)
        walked = np.where(self._seconds > 0, self._seconds, np.nan)
        return {
            "stride_rate": steps.mean(axis=1) / walked,
            "foot_lift": (lifts / np.maximum(steps, 1)).min(axis=1) + 0 * walked,
            "foot_slip": slips.sum(axis=1) / np.maximum(stances.sum(axis=1), 1) + 0 * walked,
        }
