"""Draws stored poses of a task. Simulating never needs any of this."""

import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_FRAME_SIDE
from robotrl.sim.model import compile_spec
from robotrl.sim.opengl import make_context
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task

_MAX_GEOMS = 10_000
_NARROWEST_WITH_SHADOWS = 440  # they double the cost, and add little to a small picture


class Pose(NamedTuple):
    """All that a picture needs. The first axis is rows, or time, or absent for one picture."""

    qpos: np.ndarray
    mocap_pos: np.ndarray
    mocap_quat: np.ndarray
    view: np.ndarray  # look-at x, y, z, distance, azimuth, elevation
    subject: np.ndarray

    def at(self, index: Any) -> "Pose":
        return Pose(*(field[index] for field in self))


class Trail(NamedTuple):
    """A line that is drawn into the scene."""

    points: np.ndarray  # (count, 3)
    rgba: np.ndarray  # a more opaque one is also thicker


def pose_between(model: mujoco.MjModel, before: Pose, after: Pose, share: float) -> Pose:
    """Frames fall between control steps. Rotations turn the short way, and mocap bodies jump."""
    qpos, motion = before.qpos.copy(), np.empty(model.nv)
    mujoco.mj_differentiatePos(model, motion, 1, before.qpos, after.qpos)
    mujoco.mj_integratePos(model, qpos, motion, share)
    change = after.view - before.view
    change[4] = (change[4] + 180) % 360 - 180
    return (before if share < 1 else after)._replace(qpos=qpos, view=before.view + share * change)


def capture(task: Task) -> Pose:
    """A copy of every row's present pose."""
    sim = task.sim
    view = np.empty((sim.rows, 6))
    view[:, :3], view[:, 3], view[:, 4], view[:, 5] = task.view()
    live = sim.qpos, sim.data("mocap_pos"), sim.data("mocap_quat"), view, task.subject_position()
    return Pose(*(field.copy() for field in live))


def display_model(task: Task) -> mujoco.MjModel:
    """The task's model, with the scenery of the episode in row 0."""
    spec = task.load_spec()
    task.decorate(spec)
    model = compile_spec(spec, task.model_path)
    for field, rows in task.sim.parameters.items():  # such as a size or colour drawn at reset
        if getattr(model, field).shape == rows.shape[1:]:
            getattr(model, field)[:] = rows[0]
    return model


def apply_pose(
    pose: Pose, model: mujoco.MjModel, data: mujoco.MjData, camera: mujoco.MjvCamera
) -> None:
    data.qpos[:], data.mocap_pos[:], data.mocap_quat[:] = pose[:3]
    mujoco.mj_fwdKinematics(model, data)
    camera.lookat[:] = pose.view[:3]
    camera.distance, camera.azimuth, camera.elevation = pose.view[3:]


def check_size(size: tuple[int, int]) -> None:
    if not all(16 <= side <= MAX_FRAME_SIDE for side in size):
        raise RobotrlError(
            f"A frame's sides must be from 16 to {MAX_FRAME_SIDE} pixels, not {size[0]}x{size[1]}."
        )


class Renderer:
    """Draws poses of one model, in a context of its own."""

    def __init__(self, model: mujoco.MjModel, size: tuple[int, int]) -> None:
        check_size(size)
        self.model = model
        model.vis.global_.offwidth, model.vis.global_.offheight = self._size = size
        self._gl = make_context(*size)
        self._data, self._camera = mujoco.MjData(model), mujoco.MjvCamera()
        self._options = mujoco.MjvOption()
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        self._fit_quality()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def _fit_quality(self) -> None:
        """Leave out what a CPU cannot draw in real time."""
        quality = self.model.vis.quality
        quality.shadowsize = min(quality.shadowsize, 1024)
        quality.offsamples = min(quality.offsamples, 4)
        quality.numslices, quality.numstacks = (
            min(quality.numslices, 20),
            min(quality.numstacks, 10),
        )
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = self._size[0] >= _NARROWEST_WITH_SHADOWS
        # MuJoCo has no switch for fog in the XML, so a fog colour stands for one.
        self._scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = self.model.vis.rgba.fog[:3].any()

    def render(self, pose: Pose, trails: Sequence[Trail] = ()) -> np.ndarray:
        """An RGB picture."""
        apply_pose(pose, self.model, self._data, self._camera)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self.model, self._data, self._options, None, self._camera, everything, self._scene
        )
        for points, colour in trails:
            self._add_trail(points, colour)
        width, height = self._size
        viewport, picture = mujoco.MjrRect(0, 0, width, height), np.empty((height, width, 3), "u1")
        self._gl.make_current()
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(picture, None, viewport, self._context)
        return picture[::-1].copy()

    def _add_trail(self, points: np.ndarray, colour: np.ndarray) -> None:
        line, zero = mujoco.mjtGeom.mjGEOM_LINE, np.zeros(3)
        for start, end in list(pairwise(points))[: _MAX_GEOMS - self._scene.ngeom]:
            geom = self._scene.geoms[self._scene.ngeom]
            mujoco.mjv_initGeom(geom, line, zero, zero, np.eye(3).ravel(), colour)
            mujoco.mjv_connector(geom, line, 1 + 3 * float(colour[3]), start, end)
            geom.emission = 1
            self._scene.ngeom += 1

    def close(self) -> None:
        # Freeing under another renderer's context would delete that one's buffers.
        if self._gl is not None:
            self._gl.make_current()
            self._context.free()
            self._gl.free()
            self._gl = None

    def __del__(self) -> None:
        if hasattr(self, "_context") and not sys.is_finalizing():
            self.close()


class LiveCamera:
    """Gymnasium's `render()`: a picture of row 0 as it is now."""

    def __init__(self, simulator: Simulator, mode: str | None, size: tuple[int, int]) -> None:
        if mode not in (None, "rgb_array"):
            raise unknown("render_mode", mode, ["rgb_array"])
        self._task, self._mode, self._size = simulator.task, mode, size
        self._renderer: Renderer | None = None

    def render(self) -> np.ndarray | None:
        if self._mode is None:
            return None
        self._renderer = self._renderer or Renderer(display_model(self._task), self._size)
        return self._renderer.render(capture(self._task).at(0))

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None
