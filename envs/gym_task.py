"""What the batched versions of Gymnasium's MuJoCo v5 tasks have in common."""

from pathlib import Path
from typing import ClassVar

import gymnasium
import mujoco
import numpy as np
from pydantic import NonNegativeFloat

from robotrl.sim.task import Task, View

ASSETS = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
_SKY = 0.86, 0.9, 0.95
_FLOOR = (0.5, 0.55, 0.62), (0.44, 0.49, 0.57)


class GymTask(Task):
    """Gymnasium's conventions: doubles, actions in the controls' units, and lagging fields."""

    observation_dtype = np.float64
    fresh_fields = False
    raw_actions = True
    failure_label = "fell"
    camera_distance: ClassVar[float] = 4.0

    def effort(self) -> np.ndarray:
        return np.add.reduce(self.action * self.action, axis=1)

    def tracked_position(self) -> np.ndarray:
        """What `details` measures velocities of, with x first."""
        return self.sim.qpos

    def details(self, before: np.ndarray | None) -> dict[str, np.ndarray]:
        """The rest of Gymnasium's `info`. `before` is the last tracked position, or None."""
        return {}

    def view(self) -> View:
        return View(self.subject_position(), self.camera_distance, 90, -20)

    def decorate(self, spec: mujoco.MjSpec) -> None:
        """A plain sky and floor. A good runner outruns Gymnasium's drawn floor, and its shadow."""
        sky = mujoco.mjtTexture.mjTEXTURE_SKYBOX
        skybox = next((each for each in spec.textures if each.type == sky), None)
        skybox = skybox or spec.add_texture(name="sky", type=sky, width=8, height=48)
        skybox.builtin, skybox.rgb1, skybox.rgb2 = mujoco.mjtBuiltin.mjBUILTIN_FLAT, _SKY, _SKY
        spec.visual.rgba.fog = *_SKY, 1
        spec.visual.map.fogstart, spec.visual.map.fogend = 4, 20
        for light in spec.lights:
            light.castshadow = False
        for geom in spec.worldbody.geoms:
            if geom.type == mujoco.mjtGeom.mjGEOM_PLANE and geom.material:
                floor = spec.material(geom.material)
                floor.texuniform, floor.texrepeat = True, (1, 1)
                geom.size = (0, 0, 1000)
                # Its black and white checks would shimmer in the distance.
                checks = spec.texture(floor.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB])
                checks.rgb1, checks.rgb2, checks.width, checks.height = *_FLOOR, 64, 64
                geom.rgba = (1, 1, 1, 1)


class NoisyStart(GymTask):
    """It starts near the model's own pose, and nearly at rest."""

    normal_start_velocity: ClassVar[bool] = False

    class Settings(Task.Settings):
        reset_noise_scale: NonNegativeFloat = 0.1

    settings: Settings

    def reset(self, rows: np.ndarray) -> None:
        noise, model = self.settings.reset_noise_scale, self.sim.model
        self.sim.qpos[rows] += self.random.uniform(rows, -noise, noise, model.nq)
        if self.normal_start_velocity:
            self.sim.qvel[rows] = self.random.normal(rows, noise, model.nv)
        else:
            self.sim.qvel[rows] = self.random.uniform(rows, -noise, noise, model.nv)
