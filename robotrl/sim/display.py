"""A task's model as it is shown: with its scenery, in a stored pose."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

import mujoco
import numpy as np
from pydantic import Field, PositiveFloat

from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.settings import Settings
from robotrl.sim.model import compile_spec, names
from robotrl.sim.poses import ARROW, Pose
from robotrl.sim.task import Task

_SHIFTED = "body", "geom", "site"  # scenery changes the ids of these
_UNNAMED = "robotrl's unnamed"
_FORCE_COLOUR = (1.0, 0.25, 0.1, 1.0)


class Camera(Settings):
    """One of the model's, by name, or the task's own with some of its values replaced."""

    name: str | None = None
    lookat: tuple[float, float, float] | None = None  # a fixed point, in metres
    distance: PositiveFloat | None = None
    azimuth: float | None = None  # degrees
    elevation: float | None = Field(None, ge=-90, le=90)

    @classmethod
    def of(cls, choice: "CameraLike") -> Self:
        if isinstance(choice, str):
            return cls(name=choice)
        if not isinstance(choice, Mapping | None):
            raise RobotrlError(
                f'A camera is a name, or a dict such as {{"azimuth": 90}}, and not {choice!r}.'
            )
        camera = cls.parse(choice or {}, "camera")
        if camera.name and len(camera.model_fields_set) > 1:
            raise RobotrlError("A camera of the model cannot be placed: give a name or a place.")
        return camera

    def index_in(self, model: mujoco.MjModel) -> int:
        valid = [model.camera(index).name for index in range(model.ncam)]
        if self.name in valid:
            return valid.index(self.name)
        if not any(valid):
            raise RobotrlError(
                f"The model names no camera, so there is no {self.name!r}. Place one, such as "
                "azimuth=90,elevation=-10,distance=3."
            )
        raise unknown("camera", str(self.name), filter(None, valid))

    def aim(self, camera: mujoco.MjvCamera, model: mujoco.MjModel) -> None:
        if self.name is not None:
            camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self.index_in(model)
        for field, value in self.model_dump(exclude={"name"}, exclude_none=True).items():
            setattr(camera, field, value)


CameraLike = str | Mapping[str, Any] | None


class Display:
    """Has the scenery of the episode in the task's row 0, and that row's own parameters."""

    def __init__(self, task: Task) -> None:
        spec = task.load_spec()
        for kind, elements in zip(_SHIFTED, (spec.bodies, spec.geoms, spec.sites), strict=True):
            for at, element in enumerate(elements):
                element.name = element.name or f"{_UNNAMED} {kind} {at}"
        simulated = {geom.name for geom in spec.geoms}
        spec.compiler.discardvisual = False
        task.decorate(spec)
        self.model = model = compile_spec(spec, task.model_path)
        self.data = mujoco.MjData(model)
        self.ids = {kind: _matching_ids(task.sim.model, model, kind) for kind in _SHIFTED}
        scenery = np.array([name not in simulated for name in names(model, "geom")], bool)
        model.geom_contype[scenery] = model.geom_conaffinity[scenery] = 0
        model.geom_sameframe[:] = model.site_sameframe[:] = 0  # else a new offset is ignored
        for field, rows in task.sim.parameters.items():
            self._set(field, rows[0])

    def _set(self, field: str, values: np.ndarray) -> None:
        if field.startswith("opt."):
            setattr(self.model.opt, field.removeprefix("opt."), values.squeeze()[()])
        elif "." not in field:
            same = slice(len(values))
            simulated, shown = self.ids.get(field.partition("_")[0], (same, same))
            getattr(self.model, field)[shown] = values[simulated]

    def set_pose(self, pose: Pose, camera: mujoco.MjvCamera) -> None:
        """This also moves `camera` to where the task wants it."""
        data = self.data
        for field in pose.looks.dtype.names or ():
            self._set(field, pose.looks[field])
        data.qpos, data.mocap_pos, data.mocap_quat = pose.qpos, pose.mocap_pos, pose.mocap_quat
        mujoco.mj_fwdKinematics(self.model, data)
        camera.lookat[:] = pose.view[:3]
        camera.distance, camera.azimuth, camera.elevation = pose.view[3:]

    def contact_forces(self, pose: Pose) -> np.ndarray:
        """An ARROW for each pair of geoms that touch.

        The weight of all that can move is half as long as the task's camera is far.
        """
        model, data = self.model, self.data
        self.set_pose(pose, mujoco.MjvCamera())
        data.qvel, data.ctrl, data.act = pose.qvel, pose.ctrl, pose.act
        mujoco.mj_forward(model, data)
        by_pair, wrench = defaultdict(list), np.empty(6)
        for index, contact in enumerate(data.contact):
            mujoco.mj_contactForce(model, data, index, wrench)
            if wrench[0] > 0:
                force = wrench[:3] @ contact.frame.reshape(3, 3)  # on the second geom
                sign = -1 if self._is_fixed(contact.geom[1]) else 1
                by_pair[tuple(contact.geom)].append((wrench[0], contact.pos, sign * force))
        weight = 9.81 * model.body_mass[model.body_weldid > 0].sum()
        reach, arrows = pose.view[3] / 2, []
        for touches in by_pair.values():
            presses, points, forces = map(np.array, zip(*touches, strict=True))
            start = np.average(points, axis=0, weights=presses)
            end = start + reach * forces.sum(axis=0) / weight
            arrows.append((start, end, _FORCE_COLOUR, reach / 100))
        return np.array(arrows, ARROW)

    def hides(self, point: np.ndarray, eye: np.ndarray) -> bool:
        """Whether the ground or the scenery stands between two points."""
        geom, sight = np.empty(1, np.int32), point - eye
        share = mujoco.mj_ray(self.model, self.data, eye, sight, None, True, -1, geom)
        return 0 <= share < 1 and self._is_fixed(geom[0])

    def _is_fixed(self, geom: int) -> bool:
        return self.model.body_dofnum[self.model.body_weldid[self.model.geom_bodyid[geom]]] == 0


def _matching_ids(
    simulated: mujoco.MjModel, shown: mujoco.MjModel, kind: str
) -> tuple[list[int], list[int]]:
    """The ids of the same elements in both models: by name, or else by their order."""
    ids = {name: at for at, name in enumerate(names(shown, kind))}
    own, unnamed = names(simulated, kind), [name for name in ids if name.startswith(_UNNAMED)]
    if own.count("") == len(unnamed):
        own = [name or unnamed.pop(0) for name in own]
    found = [at for at, name in enumerate(own) if name and name in ids]
    return found, [ids[own[at]] for at in found]


def add_arrows(scene: mujoco.MjvScene, arrows: np.ndarray) -> None:
    for start, end, rgba, width in arrows:
        if np.linalg.norm(end - start) > width:  # a shorter one would be a blot
            # MuJoCo draws an arrow half as long as it is asked to.
            add_connector(scene, mujoco.mjtGeom.mjGEOM_ARROW, width, start, 2 * end - start, rgba)


def add_connector(
    scene: mujoco.MjvScene,
    kind: mujoco.mjtGeom,
    width: float,
    start: np.ndarray,
    end: np.ndarray,
    rgba: np.ndarray,
) -> None:
    if scene.ngeom < scene.maxgeom:
        geom, zero = scene.geoms[scene.ngeom], np.zeros(3)
        mujoco.mjv_initGeom(geom, kind, zero, zero, np.eye(3).ravel(), rgba)
        mujoco.mjv_connector(geom, kind, float(width), start, end)
        geom.emission = 1 if kind == mujoco.mjtGeom.mjGEOM_LINE else 0.4
        geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # so it casts no shadow
        scene.ngeom += 1
