"""Gets pictures out of an env that draws itself."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from PIL import Image, ImageOps

from robotrl.core.errors import RobotrlError
from robotrl.sim.display import Camera
from robotrl.sim.opengl import check_not_forked, drawing_headless
from robotrl.sources.source import TaskSource


class ForeignCamera:
    """Makes `env`, and resets it with the seed `start`."""

    def __init__(
        self, source: TaskSource, start: int, size: tuple[int, int], camera: Camera, forces: bool
    ) -> None:
        self._name, self._size = source.name, size
        if forces or camera != Camera(name=camera.name):
            raise RobotrlError(f"{self._name} draws itself, so it has no forces or placed camera.")
        check_not_forked()
        self.env: Any = source.foreign_env(render=True)
        if isinstance(self.env, VectorEnv) or self.env.render_mode != "rgb_array":
            raise RobotrlError(
                f"To be filmed, {self._name}() must return one env with render_mode='rgb_array'."
            )
        self.env.reset(seed=start)
        core = self.env.unwrapped
        self._renderer: Any = getattr(core, "mujoco_renderer", None)
        if self._renderer:
            self._start_gymnasium(camera)
        elif hasattr(core, "physics") and hasattr(core, "render_kwargs"):
            self._start_dm_control(core, camera)
        elif camera.name:
            raise RobotrlError(f"{self._name} has no MuJoCo model, and so no camera to choose.")

    def _start_gymnasium(self, camera: Camera) -> None:
        if camera.name:
            self._renderer.camera_id = camera.index_in(self._renderer.model)
        with drawing_headless():
            self.env.render()

    def _start_dm_control(self, core: Any, camera: Camera) -> None:
        """Left to itself, it draws a small picture from a camera that does not follow the robot."""
        model = core.physics.model.ptr
        largest = model.vis.global_.offwidth, model.vis.global_.offheight
        width, height = (int(side * min(1, *np.divide(largest, self._size))) for side in self._size)
        usual = {"width": width, "height": height, "camera_id": min(model.ncam - 1, 0)}
        chosen = {"camera_id": camera.index_in(model)} if camera.name else {}
        core.render_kwargs = usual | core.render_kwargs | chosen

    def picture(self) -> Image.Image:
        if viewer := getattr(self._renderer, "viewer", None):
            viewer.make_context_current()  # another panel may have drawn since
        drawn = self.env.render()
        pixels = np.asarray(drawn)
        if pixels.ndim == 2:
            pixels = pixels[..., None]
        if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.dtype.kind not in "fiub":
            what = f"an array of shape {np.shape(drawn)}" if pixels.ndim else repr(drawn)
            raise RobotrlError(
                f"{self._name}.render() must return pixels of shape (height, width, 3), not {what}."
            )
        if pixels.dtype.kind in "fb" and pixels.max() <= 1.001:
            pixels = 255 * pixels
        rgb = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
        return ImageOps.pad(Image.fromarray(rgb.clip(0, 255).astype(np.uint8)), self._size)
