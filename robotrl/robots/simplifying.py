"""A legged robot's model for training: the same legs and masses, at a fraction of the cost."""

from collections.abc import Sequence

import mujoco
import numpy as np

from robotrl.robots.legs import Leg
from robotrl.robots.scene import chain, robot_root

TIMESTEP = 0.005


def simplify(
    spec: mujoco.MjSpec, model: mujoco.MjModel, standing: mujoco.MjData, legs: Sequence[Leg]
) -> np.ndarray:
    """Only the soles collide, and what is no leg is rigid. Returns the standing pose's qpos."""
    root, soles = robot_root(model), np.concatenate([leg.geoms for leg in legs])
    dropped = set()
    for geom in spec.geoms:
        if model.body_rootid[model.geom_bodyid[geom.id]] == root and geom.id not in soles:
            geom.contype = geom.conaffinity = 0
            dropped.add(geom.name)
        geom.condim = min(geom.condim, 3)
    for pair in [p for p in spec.pairs if {p.geomname1, p.geomname2} & dropped]:
        spec.delete(pair)
    spec.compiler.discardvisual = True
    spec.option.timestep = max(TIMESTEP, spec.option.timestep)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_PYRAMIDAL, 1
    spec.option.tolerance, spec.option.ls_iterations = 1e-4, 8

    moving = {body for leg in legs for body in chain(model, leg.foot)}
    held = [j for j in model.actuator_trnid[:, 0].tolist() if model.jnt_bodyid[j] not in moving]
    if model.neq or model.ntendon or spec.frames:  # these would not survive the surgery
        held = []
    held = [joint for joint in held if model.body_jntnum[model.jnt_bodyid[joint]] == 1]
    for joint in held:
        _weld(spec, model, standing, model.joint(joint).name)
    return np.delete(standing.qpos, model.jnt_qposadr[held])


def _weld(spec: mujoco.MjSpec, model: mujoco.MjModel, pose: mujoco.MjData, joint: str) -> None:
    index = model.joint(joint).bodyid[0]
    body, parent = spec.body(model.body(index).name), model.body_parentid[index]
    body.pos = (pose.xpos[index] - pose.xpos[parent]) @ pose.xmat[parent].reshape(3, 3)
    mujoco.mju_mulQuat(body.quat, pose.xquat[parent] * (1, -1, -1, -1), pose.xquat[index])
    body.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    actuators = [each for each in spec.actuators if each.target == joint]
    read = {joint, *(each.name for each in actuators)}
    for element in *[s for s in spec.sensors if s.objname in read], *actuators, spec.joint(joint):
        spec.delete(element)
