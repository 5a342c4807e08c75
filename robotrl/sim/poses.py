"""A task's moment, stored so that it can be drawn later."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from robotrl.sim.task import Task

ARROW = np.dtype([("start", "f8", 3), ("end", "f8", 3), ("rgba", "f4", 4), ("width", "f4")])
_VISIBLE = ("_rgba", "_size", "_pos", "_quat")  # how the names of such model fields end


class Pose(NamedTuple):
    """All that a picture needs. The first axis is rows, or time, or absent for one picture."""

    qpos: np.ndarray
    mocap_pos: np.ndarray
    mocap_quat: np.ndarray
    view: np.ndarray  # look-at x, y, z, distance, azimuth, elevation
    subject: np.ndarray
    arrows: np.ndarray  # the task's markers, each an ARROW
    caption: np.ndarray
    looks: np.ndarray  # a record of the row's own model fields that can be seen
    qvel: np.ndarray  # these three give the contact forces
    ctrl: np.ndarray
    act: np.ndarray

    def at(self, index: Any) -> "Pose":
        return Pose(*(field[index] for field in self))


def capture(task: Task, like: Pose | None = None) -> Pose:
    """A copy of every row's present pose. With `like`, it can be stacked on that one."""
    sim, markers, caption = task.sim, task.markers(), task.caption()
    view = np.empty((sim.rows, 6))
    view[:, :3], view[:, 3], view[:, 4], view[:, 5] = task.view()
    arrows = np.empty((sim.rows, len(markers)), ARROW)
    for at, marker in enumerate(markers):
        for name, values in marker._asdict().items():
            arrows[name][:, at] = values
    looks = np.empty(sim.rows, like.looks.dtype if like else _looks_of(task))
    for field in looks.dtype.names or ():
        looks[field] = sim.parameters[field]
    return Pose(
        qpos=sim.qpos.copy(),
        mocap_pos=sim.data("mocap_pos").copy(),
        mocap_quat=sim.data("mocap_quat").copy(),
        view=view,
        subject=task.subject_position().copy(),
        arrows=arrows,
        caption=np.full(sim.rows, "" if caption is None else caption, object),
        looks=looks,
        qvel=sim.qvel.copy(),
        ctrl=sim.ctrl.copy(),
        act=sim.data("act").copy(),
    )


def _looks_of(task: Task) -> np.dtype:
    own = task.sim.parameters
    return np.dtype([(name, "f4", own[name].shape[1:]) for name in own if name.endswith(_VISIBLE)])


def joined(poses: Sequence[Pose]) -> Pose:
    return Pose(*map(np.concatenate, zip(*poses, strict=True)))


def pose_between(model: mujoco.MjModel, before: Pose, after: Pose, share: float) -> Pose:
    """Frames fall between control steps. Rotations turn the short way."""
    qpos, motion = before.qpos.copy(), np.empty(model.nv)
    mujoco.mj_differentiatePos(model, motion, 1, before.qpos, after.qpos)
    mujoco.mj_integratePos(model, qpos, motion, share)
    change = after.view - before.view
    change[4] = (change[4] + 180) % 360 - 180
    arrows = before.arrows.copy()
    for end in "start", "end":
        arrows[end] += share * (after.arrows[end] - before.arrows[end])
    return (before if share < 1 else after)._replace(
        qpos=qpos,
        **_mocap_between(model, before, after, share),
        view=before.view + share * change,
        subject=before.subject + share * (after.subject - before.subject),
        arrows=arrows,
    )


def _mocap_between(
    model: mujoco.MjModel, before: Pose, after: Pose, share: float
) -> dict[str, Any]:
    """A mocap body glides. One that moves by more than its own size, as a new goal does, jumps."""
    size, of_geom = np.zeros(model.nmocap), model.body_mocapid[model.geom_bodyid]
    np.maximum.at(size, of_geom[of_geom >= 0], 2 * model.geom_rbound[of_geom >= 0])
    move = after.mocap_pos - before.mocap_pos
    shares = np.where(np.linalg.norm(move, axis=1) <= size, share, share >= 1)[:, None]
    is_opposed = (before.mocap_quat * after.mocap_quat).sum(axis=1, keepdims=True) < 0
    turn = np.where(is_opposed, -1, 1) * after.mocap_quat - before.mocap_quat
    return {  # MuJoCo normalises the quaternion
        "mocap_pos": before.mocap_pos + shares * move,
        "mocap_quat": before.mocap_quat + shares * turn,
    }
