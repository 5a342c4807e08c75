"""Where a model's surfaces are, and which joint angles bring a body to a place."""

import mujoco
import numpy as np

from robotrl.sim.model import home_keyframe

_Geom = mujoco.mjtGeom
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


def at_home(model: mujoco.MjModel) -> mujoco.MjData:
    data = mujoco.MjData(model)
    if (keyframe := home_keyframe(model)) >= 0:
        mujoco.mj_resetDataKeyframe(model, data, keyframe)
    mujoco.mj_fwdKinematics(model, data)
    return data


def outline(model: mujoco.MjModel, data: mujoco.MjData, geoms: np.ndarray) -> np.ndarray:
    """Balls whose hull is that of these geoms, `(n, 4)`: a centre in the world, and a radius."""
    balls = []
    for geom in geoms.tolist():
        size, kind, radius = model.geom_size[geom], _Geom(model.geom_type[geom]), 0.0
        if kind in (_Geom.mjGEOM_SPHERE, _Geom.mjGEOM_CAPSULE):
            half = size[1] * (kind == _Geom.mjGEOM_CAPSULE)
            points, radius = np.array([(0, 0, half), (0, 0, -half)]), size[0]
        elif kind == _Geom.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            points = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        else:
            points = _CORNERS * model.geom_aabb[geom, 3:]
        centres = data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T
        balls.append(np.column_stack([centres, np.full(len(centres), radius)]))
    return np.concatenate(balls)


def bottoms(balls: np.ndarray) -> np.ndarray:
    return balls[:, 2] - balls[:, 3]


def to_world(data: mujoco.MjData, body: int, point: np.ndarray) -> np.ndarray:
    return data.xpos[body] + data.xmat[body].reshape(3, 3) @ point


def to_body(data: mujoco.MjData, body: int, point: np.ndarray) -> np.ndarray:
    return (point - data.xpos[body]) @ data.xmat[body].reshape(3, 3)


def reach(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    joints: np.ndarray,
    body: int,
    point: np.ndarray,
    place: np.ndarray,
    orientation: np.ndarray,
    lever: float,
) -> float:
    """Turn `joints` until the body's `point` is at `place`, and return the distance that is left.

    A radian away from the quaternion `orientation` counts as `lever` metres.
    """
    angles, dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
    low, high = np.where(model.jnt_limited[joints], model.jnt_range[joints].T, [[-9], [9]])
    jacobian, turn, damping = np.zeros((6, model.nv)), np.zeros(3), 0.02 * model.stat.meansize
    for _ in range(60):
        mujoco.mj_fwdKinematics(model, data)
        here = to_world(data, body, point)
        mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], here, body)
        mujoco.mju_subQuat(turn, orientation, data.xquat[body])
        error = np.r_[place - here, lever * data.xmat[body].reshape(3, 3) @ turn]
        slopes = jacobian[:, dofs] * np.repeat([1, lever], 3)[:, None]
        step = np.linalg.solve(slopes.T @ slopes + damping**2 * np.eye(len(dofs)), slopes.T @ error)
        if np.abs(step).max() < 1e-5:
            break
        step *= 0.2 / max(0.2, np.abs(step).max())
        data.qpos[angles] = np.clip(data.qpos[angles] + step, low, high)
    mujoco.mj_fwdKinematics(model, data)
    return float(np.linalg.norm(error))
