"""Sets a table, a cube and a goal before an arm."""

from typing import NamedTuple

import mujoco
import numpy as np

from robotrl.robots.arm import Arm
from robotrl.robots.kinematics import at_home, to_world
from robotrl.robots.scene import add_floor, robot_root

_WOOD, _CUBE, _GOAL = (0.45, 0.34, 0.24, 1), (0.9, 0.25, 0.2, 1), (0.1, 0.8, 0.4, 0.35)
_TOUCHES_ALL = {"contype": 2**31 - 1, "conaffinity": 2**31 - 1}
_BOX = mujoco.mjtGeom.mjGEOM_BOX


class Table(NamedTuple):
    middle: np.ndarray  # of the part of its top that the arm works on
    cube_size: float  # metres along an edge


def set_table(spec: mujoco.MjSpec, model: mujoco.MjModel, arm: Arm, tolerance: float) -> Table:
    """Its top is level with the arm's base, so the floor goes down to make room."""
    data, length = at_home(model), arm.length
    base = data.xpos[robot_root(model)].copy()
    outward = (to_world(data, arm.hand, arm.pinch) - base) * (1, 1, 0)
    outward = outward if np.linalg.norm(outward) > 0.15 * length else np.array([1.0, 0, 0])
    outward /= np.linalg.norm(outward)
    middle, height = base + 0.47 * length * outward, 0.4 * length
    add_floor(spec, base[2] - height)
    for geom in spec.worldbody.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            geom.pos[2] = min(geom.pos[2], base[2] - height)

    yaw, thickness = np.arctan2(outward[1], outward[0]), 0.02 * length
    table = spec.worldbody.add_body(name="table", pos=base + 0.32 * length * outward)
    table.quat = np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
    x, y, plain = 0.5 * length, 0.4 * length, {"type": _BOX, "group": 0, "rgba": _WOOD}
    table.add_geom(size=(x, y, thickness), pos=(0, 0, -thickness), **plain, **_TOUCHES_ALL)
    for ahead, left in 0.9 * np.array([(x, y), (x, -y), (-x, y), (-x, -y)]):
        size, place = (thickness, thickness, height / 2), (ahead, left, -height / 2 - thickness)
        table.add_geom(size=size, pos=place, contype=0, conaffinity=0, **plain)

    edge = round(min(0.04, arm.opening / 2), 3)
    cube = spec.worldbody.add_body(name="cube", pos=middle + np.array([0, 0, edge / 2]))
    cube.add_freejoint(name="cube")
    solid = {"density": 500, "condim": 4, "friction": (1, 0.01, 0), **_TOUCHES_ALL}
    cube.add_geom(type=_BOX, size=[edge / 2] * 3, rgba=_CUBE, group=0, **solid)
    goal = spec.worldbody.add_body(name="goal", mocap=True, pos=middle)
    ball = {"type": mujoco.mjtGeom.mjGEOM_SPHERE, "size": (tolerance, 0, 0), "group": 0}
    goal.add_geom(rgba=_GOAL, contype=0, conaffinity=0, **ball)
    return Table(middle, edge)
