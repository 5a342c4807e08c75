"""What a robot's own file may lack: a floor, light, a free base, and names."""

from pathlib import Path

import mujoco
import numpy as np

from robotrl.robots.kinematics import at_home
from robotrl.sim.model import compile_spec
from robotrl.sim.servos import drives_joints

_SKY, _CHECKS = (0.86, 0.9, 0.95), ((0.5, 0.55, 0.62), (0.44, 0.49, 0.57))


def robot_root(model: mujoco.MjModel) -> int:
    """The top body of the tree that the first actuator drives."""
    on_sites = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_SITE)
    driven = [
        *model.jnt_bodyid[model.actuator_trnid[drives_joints(model), 0]],
        *model.site_bodyid[model.actuator_trnid[on_sites, 0]],
    ]
    return int(model.body_rootid[(driven or [*model.jnt_bodyid, 0])[0]])


def is_free(model: mujoco.MjModel, body: int) -> bool:
    kinds = model.jnt_type[model.jnt_bodyid == body]
    return bool((kinds == int(mujoco.mjtJoint.mjJNT_FREE)).any())


def chain(model: mujoco.MjModel, body: int) -> list[int]:
    """The bodies from the top of its tree down to this one."""
    return [*chain(model, model.body_parentid[body]), int(body)] if body else []


def name_everything(spec: mujoco.MjSpec) -> None:
    for kind, elements in ("body", spec.bodies), ("joint", spec.joints), ("geom", spec.geoms):
        for at, element in enumerate(elements):
            element.name = element.name or f"unnamed_{kind}{at}"


def add_floor(spec: mujoco.MjSpec, height: float = 0) -> None:
    """With a sky and a light, where the model has no floor of its own."""
    if any(geom.type == mujoco.mjtGeom.mjGEOM_PLANE for geom in spec.worldbody.geoms):
        return
    if any(geom.type == mujoco.mjtGeom.mjGEOM_HFIELD for geom in spec.geoms):
        return
    textures, built_in = mujoco.mjtTexture, mujoco.mjtBuiltin
    if not any(texture.type == textures.mjTEXTURE_SKYBOX for texture in spec.textures):
        sky = spec.add_texture(
            name="robotrl_sky", type=textures.mjTEXTURE_SKYBOX, width=8, height=48
        )
        sky.builtin, sky.rgb1, sky.rgb2 = built_in.mjBUILTIN_FLAT, _SKY, _SKY
    checks = spec.add_texture(name="robotrl_floor", type=textures.mjTEXTURE_2D, width=64, height=64)
    checks.builtin, checks.rgb1, checks.rgb2 = built_in.mjBUILTIN_CHECKER, *_CHECKS
    floor = spec.add_material(name="robotrl_floor", texuniform=True, texrepeat=(2, 2))
    floor.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = checks.name
    plane = spec.worldbody.add_geom(name="robotrl_floor", type=mujoco.mjtGeom.mjGEOM_PLANE)
    plane.size, plane.pos, plane.material = (0, 0, 1), (0, 0, height), floor.name
    plane.contype = plane.conaffinity = plane.group = 1
    light = spec.worldbody.add_light(pos=(0, 0, 3), dir=(-0.3, 0.2, -1))
    light.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL


def set_free(spec: mujoco.MjSpec, path: Path) -> tuple[mujoco.MjModel, int]:
    """Put the robot on a floor, with a base that can move. Returns the model, and that base."""
    name_everything(spec)
    add_floor(spec)
    model = compile_spec(spec, path)
    if not is_free(model, root := robot_root(model)):
        home = at_home(model).qpos
        spec.bodies[root].add_freejoint(name="robotrl_base")
        set_home(spec, np.r_[model.body_pos[root], model.body_quat[root], home])
        model = compile_spec(spec, path)
    return model, root


def set_home(spec: mujoco.MjSpec, qpos: np.ndarray) -> None:
    """Make this the model's only keyframe."""
    for key in list(spec.keys):
        spec.delete(key)
    spec.add_key(name="home", qpos=qpos)
