"""CliffRace: the cliff road against the clock, with wet patches, gusts and bends that tighten."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np
from pydantic import Field

from robotrl.envs import coast
from robotrl.envs.cliff_car import SIGHT, CliffCar
from robotrl.envs.grip_limit import fastest_times
from robotrl.envs.road import FINISH, LENGTH, START, look_up, tightening
from robotrl.experience.capabilities import Reflection
from robotrl.sim.random import Rows
from robotrl.sim.task import Marker

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CLOCK = 30.0  # seconds
_PATCHES, _FIRST_PATCH, _PATCH_SPACING = 4, 24, 44
_WET_SIGHT = np.array([0.0, 4])  # metres ahead at which the car can tell that the road is wet
_EDGES = 4 * len(SIGHT)  # numbers: x and y of each point, on the left and then on the right
_GUST_SECONDS = 1.5  # about how long one lasts


class CliffRace(CliffCar):
    model_file = "cliff_race.xml"
    bend_shape = staticmethod(tightening)
    critic_only = ("grip_ahead", "wind")
    left_right = {
        "velocity": (1, -1),
        "yaw_rate": (-1,),
        "steering_angle": (-1,),
        "edges": Reflection(np.roll(np.arange(_EDGES), _EDGES // 2), np.resize([1, -1], _EDGES)),
        "wind": (1, -1),
        "action": (1, -1),
    }

    class Settings(CliffCar.Settings):
        curviness: float = Field(0.75, ge=0, le=1.5)
        wetness: float = Field(0.6, ge=0, le=0.95)  # the most of its grip that a patch loses
        gusts: float = Field(400.0, ge=0, le=5000)  # their typical force, in N
        fall_penalty: float = Field(1.0, ge=0)

    settings: Settings

    def edit_model(self, spec: mujoco.MjSpec) -> None:
        spec.geom("ground").size[1] = self.settings.width / 2

    def setup(self) -> None:
        super().setup()
        self.grip = self.variable(LENGTH)  # at each metre
        self.wet = self.variable(LENGTH)  # 1 on a patch
        self.wind = self.variable(2)  # in units of `gusts`
        self.reference = self.variable(LENGTH)  # when a car at the grip limit passes each metre
        self._car, self._ground = self.sim.model.body("car").id, self.sim.model.geom("ground").id

    def reset(self, rows: np.ndarray) -> None:
        super().reset(rows)
        draws = self.random.uniform(rows, size=3 * _PATCHES).reshape(-1, 3, _PATCHES, 1)
        begin, length, depth = draws.swapaxes(0, 1)
        along = np.arange(LENGTH) - _FIRST_PATCH - _PATCH_SPACING * np.arange(_PATCHES)[:, None]
        wet = (along >= 24 * begin) & (along < 24 * begin + 8 + 12 * length)
        # Most patches are mild and a few are like ice, and they all look the same.
        lost = self.settings.wetness * (0.25 + 0.75 * depth**3)
        self.set_grip(rows, self.settings.grip)
        dry = self.sim.parameter("geom_friction")[rows, self._ground, :1]
        self.wet[rows], self.grip[rows] = wet.any(axis=1), dry * (1 - (wet * lost).sum(axis=1))
        self.wind[rows] = self.random.normal(rows, size=2)
        speed = np.hypot(*self.sim.joint("car").qvel[rows, :2].T)
        self.reference[rows] = fastest_times(self.direction[rows], self.grip[rows], speed)

    def act(self, action: np.ndarray) -> None:
        super().act(action)
        everyone, kept = slice(None), np.exp(-self.dt / _GUST_SECONDS)
        under = look_up(self.grip, everyone, (self.distance + self.advance / 2)[:, None])
        self.sim.parameter("geom_friction")[:, self._ground, :1] = under
        self.wind = kept * self.wind + self.random.normal(everyone, np.sqrt(1 - kept**2), 2)
        self.sim.data("xfrc_applied")[:, self._car, :2] = self.settings.gusts * self.wind

    def update(self, rows: Rows) -> None:
        super().update(rows)
        if not self.in_training:
            passed = np.count_nonzero(self.reference[rows] <= self._now()[rows, None], axis=1)
            metre = (passed[:, None] - 1).clip(START, LENGTH - 2)
            before, after = (look_up(self.reference, rows, metre + at) for at in (0, 1))
            share = (self._now()[rows, None] - before) / (after - before)
            self.put_on_road("ghost", rows, metre + share.clip(0, 1))

    def observe(self) -> dict[str, np.ndarray]:
        everyone, here = slice(None), self.distance[:, None]
        wind = self.wind.view(complex) * np.exp(-1j * self._heading())[:, None]
        parts = dict(super().observe())
        edges = np.hstack([parts.pop("left_edge"), parts.pop("right_edge")])
        return parts | {
            "edges": edges,
            "wet": look_up(self.wet, everyone, here + _WET_SIGHT),
            "grip_ahead": look_up(self.grip, everyone, here + SIGHT),
            "wind": wind.view(float),
        }

    def reward(self) -> dict[str, np.ndarray]:
        # A lap pays the seconds that are left on the clock, metre by metre. Crawling pays nothing,
        # and costs nothing, or it would be better to jump than to stand.
        share = self._share_before_finish()
        earned = CLOCK * self.advance * share / (FINISH - START)
        return {
            "progress": earned,
            "clock": -np.minimum(self.dt * share, np.maximum(earned, 0)),
            "fall": -self.settings.fall_penalty * self.failed(),
        }

    def measures(self) -> dict[str, np.ndarray]:
        lap = self._now() - self.dt * (1 - self._share_before_finish())
        return {
            "lap_seconds": np.where(self.succeeded() & ~self.failed(), lap, np.nan),
            "grip_limit_seconds": self.reference[:, FINISH],
        }

    def _now(self) -> np.ndarray:
        return self.steps * self.dt

    def _share_before_finish(self) -> np.ndarray:
        """Of the last step."""
        overshoot = np.maximum(self.distance - FINISH, 0) * self.succeeded()
        return np.maximum(1 - overshoot / np.maximum(self.advance, 1e-9), 0)

    def caption(self) -> list[str]:
        behind = self._now() - look_up(self.reference, slice(None), self.distance[:, None])[:, 0]
        return [f"{gap:+.1f} s on the ghost" for gap in behind.round(1) + 0]

    def markers(self) -> list[Marker]:
        start = self.sim.position("car") + np.array([0, 0, 1.6])
        gust = np.pad(self.wind, ((0, 0), (0, 1))) * self.settings.gusts / 500
        return [Marker(start, start + gust, (1, 1, 1, 0.9), 0.06)]

    def decorate(self, spec: mujoco.MjSpec) -> None:
        super().decorate(spec)
        coast.add_wet_patches(spec, self.road(), self.wet[0] > 0)

    def draw_map(self, axes: "Axes") -> None:
        super().draw_map(axes)
        coast.draw_wet_patches(axes, self.road(), self.wet[0] > 0)
