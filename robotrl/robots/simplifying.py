"""A robot's model for training: the same joints and masses, at a fraction of the cost."""

from collections.abc import Sequence

import mujoco
import numpy as np

from robotrl.robots.arm import Arm
from robotrl.robots.kinematics import at_home, outline, to_body
from robotrl.robots.legs import Leg
from robotrl.robots.scene import chain, robot_root
from robotrl.sim.model import colliding_geoms, substeps
from robotrl.sim.servos import torque_limits

_TIMESTEP = 0.01
_TIMESTEP_ON_TWO_LEGS = 0.005  # longer steps hide a tremor that a balancing policy then has
_FOLDED = 0.6  # about a half is exact for slight damping, and over a half is stable for any
_FINGERTIP = 0.25  # its length, over the gripper's opening
_SLIGHT_FRICTION = 0.02  # of a joint's torque limit


def simplify_walker(
    spec: mujoco.MjSpec,
    model: mujoco.MjModel,
    standing: mujoco.MjData,
    legs: Sequence[Leg],
    period: float,
) -> np.ndarray:
    """Only the soles collide, and what is no leg is rigid. Returns the standing pose's qpos."""
    longest = _TIMESTEP_ON_TWO_LEGS if len(legs) == 2 else _TIMESTEP
    _lighten(spec, model, np.concatenate([leg.geoms for leg in legs]), period, longest)
    for joint, limit in zip(model.actuator_trnid[:, 0], torque_limits(model), strict=True):
        if spec.joints[joint].frictionloss < _SLIGHT_FRICTION * limit < np.inf:
            spec.joints[joint].frictionloss = 0
    moving = {body for leg in legs for body in chain(model, leg.foot)}
    held = [j for j in model.actuator_trnid[:, 0].tolist() if model.jnt_bodyid[j] not in moving]
    if model.neq or model.ntendon or spec.frames:  # these would not survive the surgery
        held = []
    held = [joint for joint in held if model.body_jntnum[model.jnt_bodyid[joint]] == 1]
    for joint in held:
        _weld(spec, model, standing, model.joint(joint).name)
    return np.delete(standing.qpos, model.jnt_qposadr[held])


def simplify_arm(spec: mujoco.MjSpec, model: mujoco.MjModel, arm: Arm, period: float) -> None:
    """Only the hand and its fingers collide. Each is one box, and a finger's is as its tip."""
    _lighten(spec, model, np.zeros(0, int), period, _TIMESTEP)
    data, solid = at_home(model), colliding_geoms(model)
    axes = data.xmat[arm.hand].reshape(3, 3) @ arm.axes
    for body in dict.fromkeys((*arm.fingers, model.body_parentid[arm.fingers[0]])):
        if not (geoms := np.flatnonzero(solid & (model.geom_bodyid == body))).size:
            continue
        balls = outline(model, data, geoms)
        points, radii = balls[:, :3] @ axes, balls[:, 3:]
        depth = _FINGERTIP * arm.opening if body in arm.fingers else np.inf
        tip = points[:, 2] > points[:, 2].max() - depth
        low, high = (points - radii)[tip].min(axis=0), (points + radii)[tip].max(axis=0)
        low[2] = (points - radii)[:, 2].min()
        box = spec.body(model.body(body).name).add_geom(type=mujoco.mjtGeom.mjGEOM_BOX)
        box.size, box.pos = (high - low) / 2, to_body(data, body, axes @ (low + high) / 2)
        mujoco.mju_mat2Quat(box.quat, (data.xmat[body].reshape(3, 3).T @ axes).ravel())
        box.contype, box.conaffinity, box.mass = 1, 0, 0
        box.friction = model.geom_friction[geoms].max(axis=0)


def _lighten(
    spec: mujoco.MjSpec, model: mujoco.MjModel, kept: np.ndarray, period: float, longest: float
) -> None:
    """Of the robot's geoms, only those `kept` collide. The physics takes long, cheap steps."""
    root, dropped = robot_root(model), set()
    for geom in spec.geoms:
        if model.body_rootid[model.geom_bodyid[geom.id]] == root and geom.id not in kept:
            geom.contype = geom.conaffinity = 0
            dropped.add(geom.name)
    for pair in [p for p in spec.pairs if {p.geomname1, p.geomname2} & dropped]:
        spec.delete(pair)
    spec.compiler.discardvisual = True
    # The control period must come out as it does in the full model's steps.
    dt = substeps(model, period) * (step := model.opt.timestep)
    spec.option.timestep = max(step, dt / np.ceil(dt / longest - 1e-6))
    _fold_damping(spec, model)
    spec.option.impratio = min(spec.option.impratio, 10)  # more only slows the solver
    spec.option.tolerance, spec.option.ls_iterations = 1e-4, 8
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)


def _fold_damping(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """An implicit step adds timestep × damping to the inertia, but only after contacts are solved.

    With long steps, feet and held things then slip. As armature, the contacts know of it too.
    """
    mujoco.mj_fwdPosition(model, data := at_home(model))
    moments = np.zeros((model.nactuator, model.nv))
    layout = data.moment_rownnz, data.moment_rowadr, data.moment_colind
    mujoco.mju_sparse2dense(moments, data.actuator_moment, *layout)
    moments, kd = np.abs(moments), np.maximum(-model.actuator_biasprm[:, 2], 0)
    damping = (kd * moments.sum(axis=1)) @ moments + model.dof_damping
    for joint, dof in zip(spec.joints, model.jnt_dofadr, strict=True):
        joint.armature += _FOLDED * spec.option.timestep * damping[dof]
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)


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
