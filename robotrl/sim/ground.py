"""Rough ground, slopes and steps, in place of a model's floor."""

import weakref
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.sim.random import Rows

if TYPE_CHECKING:
    from robotrl.sim.randomization import Randomization
    from robotrl.sim.task import Task

_BODY = "robotrl_ground"
_HALF, _CELL = 14.0, 0.25  # metres: the floor is flat beyond ±_HALF, and a bump is one cell wide
_TREAD, _FLIGHT = 0.35, 4  # stairs go up this many steps, and down again
_PERIOD = (2 * _FLIGHT + 2) * _TREAD
_BUMPS = np.random.default_rng(0).random((round(2 * _HALF / _CELL) + 1,) * 2)
_CONTACT = "contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp"
_COLOUR = 0.52, 0.56, 0.6, 1


def is_uneven(settings: "Randomization") -> bool:
    return bool(settings.ground_roughness or settings.ground_steps or settings.ground_slope)


def add_ground(spec: mujoco.MjSpec, settings: "Randomization") -> None:
    """Move the floor onto a body that each row can place, and lay bumps and stairs on another."""
    floors = [g for g in spec.worldbody.geoms if g.type == mujoco.mjtGeom.mjGEOM_PLANE]
    if not floors:
        raise RobotrlError("The ground_ settings reshape a floor, and the model has no plane.")
    floor = floors[0]
    contact = {name: np.copy(getattr(floor, name)).tolist() for name in _CONTACT}
    flat, relief = (spec.worldbody.add_body(name=f"{_BODY}{n}", mocap=True) for n in range(2))
    made = [flat.add_geom(type=floor.type, size=(0, 0, 1), material=floor.material, **contact)]
    if height := settings.ground_roughness:
        extent, count = (_HALF, _HALF, height, 0.1), len(_BUMPS)
        spec.add_hfield(name=_BODY, size=extent, nrow=count, ncol=count, userdata=_BUMPS.ravel())
        kind = mujoco.mjtGeom.mjGEOM_HFIELD
        made.append(relief.add_geom(type=kind, hfieldname=_BODY, rgba=_COLOUR, **contact))
    if rise := settings.ground_steps:
        for middle in np.arange(-(_HALF // _PERIOD), _HALF // _PERIOD + 1) * _PERIOD:
            for step in range(1, _FLIGHT + 1):
                size = (_FLIGHT + 1 - step) * _TREAD, _HALF, step * rise / 2
                shade = *(np.array(_COLOUR[:3]) + 0.04 * step), 1
                box = {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": size, "rgba": shade}
                made.append(relief.add_geom(pos=(middle, 0, size[2]), **box, **contact))
    for at, geom in enumerate(made):
        geom.name = f"{_BODY}_part{at}"
    for pair in [p for p in spec.pairs if floor.name in (p.geomname1, p.geomname2)]:
        other = pair.geomname2 if pair.geomname1 == floor.name else pair.geomname1
        for geom in made:
            like = {"condim": pair.condim, "friction": pair.friction, "solref": pair.solref}
            spec.add_pair(geomname1=geom.name, geomname2=other, **like)
        spec.delete(pair)
    name = floor.name
    floor.name, floor.contype, floor.conaffinity, floor.group = "", 0, 0, 5
    if name and not spec.pairs:
        made[0].name = name  # so that sensors of the floor still find one
    else:
        floor.name = name


class Ground:
    """What a task sees as `self.ground`. Each episode meets it at another place and angle."""

    def __init__(self, task: "Task") -> None:
        # The task holds this, and a cycle would keep its physics in memory after it is closed.
        self._task, self._settings = weakref.proxy(task), task.settings
        self._is_uneven = is_uneven(task.settings)
        if self._is_uneven:
            first = task.sim.model.body(f"{_BODY}0").mocapid[0]
            self._places = task.sim.data("mocap_pos")[:, first : first + 2]
            self._turns = task.sim.data("mocap_quat")[:, first : first + 2]
            self._frame = task.variable(3, name="ground.frame")  # yaw, tilt and how far it is sunk

    def place(self, rows: np.ndarray, under: np.ndarray) -> None:
        """Lay it so that its highest point among the places `under`, `(rows, n, 2)`, is at 0."""
        task, settings = self._task, self._settings
        x, y, yaw, tilt = task.random.uniform(rows, (-2, -2, -np.pi, 0), (2, 2, np.pi, 1), 4).T
        difficulty = task.difficulty[rows]
        tilt = tilt * difficulty * np.radians(settings.ground_slope)
        sunk = (1 - difficulty) * max(settings.ground_roughness, _FLIGHT * settings.ground_steps)
        self._frame[rows] = np.stack([yaw, tilt, sunk], axis=1)
        cy, sy, ct, st = np.cos(yaw / 2), np.sin(yaw / 2), np.cos(tilt / 2), np.sin(tilt / 2)
        self._turns[rows] = np.stack([cy * ct, -sy * st, cy * st, sy * ct], axis=1)[:, None]
        self._places[rows] = np.stack([x, y, 0 * x], axis=1)[:, None]
        self._places[rows, :, 2] -= self.height(under, rows).max(axis=1, keepdims=True)
        self._places[rows, 1, 2] -= sunk

    def height(self, xy: np.ndarray, rows: Rows = slice(None)) -> np.ndarray:
        """The ground's height at places `(rows, n, 2)`, as `(rows, n)`."""
        if not self._is_uneven:
            return np.zeros(xy.shape[:-1])
        settings, origin = self._settings, self._places[rows, :1]
        yaw, tilt, sunk = self._frame[rows].T[..., None]
        dx, dy = np.moveaxis(xy - origin[..., :2], -1, 0)
        level, v = dx * np.cos(yaw) + dy * np.sin(yaw), dy * np.cos(yaw) - dx * np.sin(yaw)
        u = level / np.cos(tilt)
        from_top = np.abs((u + _PERIOD / 2) % _PERIOD - _PERIOD / 2)
        stairs = settings.ground_steps * np.maximum(_FLIGHT - from_top // _TREAD, 0)
        relief = np.maximum(stairs, settings.ground_roughness * _bumps(u, v))
        relief *= np.maximum(np.abs(u), np.abs(v)) < _HALF
        return origin[..., 2] - level * np.tan(tilt) + np.maximum(relief / np.cos(tilt) - sunk, 0)


def _bumps(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    from scipy.ndimage import map_coordinates  # slow to import

    return map_coordinates(_BUMPS, (np.stack([v, u]) + _HALF) / _CELL, order=1)
