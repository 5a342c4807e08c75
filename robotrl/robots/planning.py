"""Works out a gait for a robot's legs, from how they stand."""

from collections.abc import Sequence

import mujoco
import numpy as np

from robotrl.robots.gait import Gait
from robotrl.robots.legs import Leg
from robotrl.robots.scene import robot_root
from robotrl.robots.sizing import Sizes

# These have no units. One search found them for four bipeds at once, walking with no policy.
_BORNE = 0.75  # of its load, that a servo leans against
_TRUSTED = 0.8  # of the speed that the legs on the ground report: they also give and slip
_HANG, _LEVEL = 0.75, 1.0  # of the body's tilt, that a leg in the air and its foot undo
_TIP_TO_ANKLE, _TIP_TO_HIP, _SPEED_TO_ANKLE = 1.3, 0.5, 0.4  # how a leg on the ground resists

# For two legs, and for more.
_CATCH = {True: 0.5, False: 0.3}  # of the step that would stop a falling pendulum
_STARTLE = {True: 0.15, False: 0.08}  # of the speed √(g·height)


def plan_gait(
    model: mujoco.MjModel, standing: mujoco.MjData, legs: Sequence[Leg], sizes: Sizes, dt: float
) -> Gait:
    joints, root = model.actuator_trnid[:, 0], robot_root(model)
    soles, data = np.array([leg.place(standing) for leg in legs]), mujoco.MjData(model)

    def angles(move: np.ndarray) -> np.ndarray:
        """With each foot shifted by `move[:3]` and turned by `move[3:]`, its yaw about them all."""
        data.qpos[:] = standing.qpos
        mujoco.mj_fwdKinematics(model, data)
        for leg, sole in zip(legs, soles, strict=True):
            (x, y, _), turned = sole - soles.mean(axis=0), np.empty(4)
            mujoco.mju_mulQuat(turned, np.r_[1, move[3:] / 2], standing.xquat[leg.foot])
            leg.move(model, data, sole + move[:3] + move[5] * np.r_[-y, x, 0], turned)
        return (data.qpos - standing.qpos)[model.jnt_qposadr[joints]]

    nudge = sizes.step_height / 4
    rates = np.array([angles(move) - angles(-move) for move in nudge * np.eye(6)]) / (2 * nudge)
    shift, toes_down = rates[:2], rates[[4, 3]] * [[1], [-1]]

    gravity, beats = np.linalg.norm(model.opt.gravity), leg_phases(standing, legs)
    phases, odometry, torques = np.zeros(model.nv), np.zeros((2, model.nv)), np.zeros((2, model.nv))
    share, slopes = model.body_subtreemass[root] * gravity / len(legs), np.zeros((3, model.nv))
    for leg, sole, beat in zip(legs, soles, beats, strict=True):
        dofs = model.jnt_dofadr[leg.joints]
        mujoco.mj_jac(model, standing, slopes, None, sole, leg.foot)
        # Afoot, the legs that stand together push towards the centre of mass.
        lean = standing.subtree_com[root] - soles[beats == beat].mean(axis=0)
        torques[:, dofs] = -share * np.array([(0, 0, 1), lean / lean[2]]) @ slopes[:, dofs]
        phases[dofs], odometry[:, dofs] = beat, -_TRUSTED * slopes[:2, dofs] / len(legs)

    # A servo trails its target by its damping over its stiffness, so the target leads by that.
    dofs, kp = model.jnt_dofadr[joints], model.actuator_gainprm[:, 0]
    lag = (model.dof_damping[dofs] - model.actuator_biasprm[:, 2]) / kp + dt
    height = float(standing.xpos[root, 2] - soles[:, 2].mean())
    falling, is_biped = np.sqrt(height / gravity), len(legs) == 2  # seconds
    to_tilt = _TIP_TO_ANKLE * toes_down - _TIP_TO_HIP * height * shift
    to_speed = _SPEED_TO_ANKLE * falling / height * toes_down
    return Gait(
        dt=dt,
        stride_rate=sizes.stride_rate,
        swing_share=0.4 if is_biped else 0.45,
        height=height,
        startle=_STARTLE[is_biped] * height / falling,
        phases=phases[dofs] + np.minimum(lag, 0.1) * sizes.stride_rate,
        lift=angles(sizes.step_height * np.eye(6)[2]),
        shift=rates[[0, 1, 5]],
        odometry=odometry[:, dofs],
        bearing=_BORNE * torques[:, dofs] / kp,
        hanging=_HANG * height * shift - _LEVEL * toes_down,
        catching=_CATCH[is_biped] * falling * shift,
        bracing=np.r_[to_tilt, to_speed] * all(leg.is_flat for leg in legs),
    )


def leg_phases(standing: mujoco.MjData, legs: Sequence[Leg]) -> np.ndarray:
    """Neighbours step in turn: two legs walk, four trot, and six move in tripods."""
    x, y, _ = np.array([leg.place(standing) for leg in legs]).T
    is_left = y > y.mean()
    ahead = ((x[:, None] < x) & (is_left[:, None] == is_left)).sum(axis=1)
    return (ahead + is_left) % 2 / 2
