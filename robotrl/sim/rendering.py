"""Draws stored poses of a task. Simulating never needs any of this."""

import math
import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_FRAME_SIDE
from robotrl.sim import detail
from robotrl.sim.display import Camera, Display, add_arrows, add_connector
from robotrl.sim.opengl import check_not_forked, make_context
from robotrl.sim.poses import Pose, capture
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task

_MAX_GEOMS = 10_000
_CELL_PIXELS = 1.5  # a mesh's detail below this size is left out
_NARROWEST_WITH_SHADOWS = 440  # they double the cost, and add little to a small picture


class Trail(NamedTuple):
    """A line that is drawn into the scene."""

    points: np.ndarray  # (count, 3)
    rgba: np.ndarray  # a more opaque one is also thicker


def check_size(size: tuple[int, int]) -> None:
    if not all(16 <= side <= MAX_FRAME_SIDE for side in size):
        raise RobotrlError(
            f"A frame's sides must be from 16 to {MAX_FRAME_SIDE} pixels, not {size[0]}x{size[1]}."
        )


class Renderer:
    """Draws poses of the episode in a task's row 0, in a context of its own."""

    def __init__(self, task: Task, size: tuple[int, int], camera: Camera | None = None) -> None:
        check_size(size)
        self.display = Display(task)
        self.model = model = self.display.model
        self._choice, self._camera = camera or Camera(), mujoco.MjvCamera()
        self._choice.aim(self._camera, model)  # it refuses a name that the model lacks
        model.vis.global_.offwidth, model.vis.global_.offheight = self._size = size
        self._gl, self._process = make_context(*size), os.getpid()
        self._options = mujoco.MjvOption()
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        distance = self._choice.distance or capture(task).view[0, 3]
        self._fit_quality(distance)
        pixel = 2 * distance * math.tan(math.radians(model.vis.global_.fovy / 2)) / size[1]
        # A camera of the model may be very close to a mesh.
        with detail.coarse_meshes(model, 0 if self._choice.name else _CELL_PIXELS * pixel):
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def _fit_quality(self, distance: float) -> None:
        """Leave out what a CPU cannot draw in real time."""
        detail.limit_quality(self.model)
        detail.keep_one_shadow(self.model, distance)
        self._suns, self._sun_distance = detail.suns(self.model), 2 * distance
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = self._size[0] >= _NARROWEST_WITH_SHADOWS
        # MuJoCo has no switch for fog in the XML, so a fog colour stands for one.
        self._scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = self.model.vis.rgba.fog[:3].any()

    def render(self, pose: Pose, trails: Sequence[Trail] = ()) -> np.ndarray:
        """An RGB picture."""
        self._set_scene(pose)
        add_arrows(self._scene, pose.arrows)
        line = mujoco.mjtGeom.mjGEOM_LINE
        for points, colour in trails:
            for start, end in pairwise(points):
                add_connector(self._scene, line, 1 + 3 * colour[3], start, end, colour)
        width, height = self._size
        viewport, picture = mujoco.MjrRect(0, 0, width, height), np.empty((height, width, 3), "u1")
        self._gl.make_current()
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(picture, None, viewport, self._context)
        return picture[::-1].copy()

    def sees_subject(self, pose: Pose) -> bool:
        self._set_scene(pose)
        eye = mujoco.mjv_averageCamera(*self._scene.camera)
        sight = pose.subject - eye.pos
        depth, half_height = sight @ eye.forward, eye.frustum_top / eye.frustum_near
        half_width = half_height * self._size[0] / self._size[1]
        return (
            abs(sight @ eye.up) < 0.9 * depth * half_height
            and abs(sight @ np.cross(eye.forward, eye.up)) < 0.9 * depth * half_width
            and not self.display.hides(pose.subject, eye.pos.astype(float))
        )

    def _set_scene(self, pose: Pose) -> None:
        self.display.set_pose(pose, self._camera)
        self._choice.aim(self._camera, self.model)
        data, everything = self.display.data, mujoco.mjtCatBit.mjCAT_ALL
        data.light_xpos[self._suns] = (
            self._camera.lookat - self._sun_distance * data.light_xdir[self._suns]
        )
        mujoco.mjv_updateScene(
            self.model, data, self._options, None, self._camera, everything, self._scene
        )

    def close(self) -> None:
        # Freeing under another renderer's context would delete that one's buffers.
        if self._gl is not None and self._process == os.getpid():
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
        check_not_forked()
        self._renderer = self._renderer or Renderer(self._task, self._size)
        return self._renderer.render(capture(self._task).at(0))

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None
