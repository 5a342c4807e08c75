"""Gains and a gait that suit a robot, from its weight and the length of its legs."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import mujoco
import numpy as np

from robotrl.robots.legs import Leg
from robotrl.robots.scene import robot_root
from robotrl.sim.servos import Servos, actuated_joints, torque_limits

_SATURATING_ERROR = {True: 0.3, False: 0.1}  # radians, for a joint of a leg and for a held one
_DAMPING_SECONDS = 0.025  # kd over kp


class Sizes(NamedTuple):
    """Each follows from dynamic similarity: robots of any size move alike, in their own units."""

    stiffness: float
    stride_rate: float
    step_height: float
    command_limits: tuple[float, float, float]
    action_scale: float
    leg_length: float

    @classmethod
    def of(cls, model: mujoco.MjModel, standing: mujoco.MjData, legs: Sequence[Leg]) -> Self:
        hips = [standing.xanchor[leg.joints] - leg.place(standing) for leg in legs]
        length = np.mean([np.linalg.norm(each, axis=1).max() for each in hips]) + legs[0].radius
        gravity = np.linalg.norm(model.opt.gravity)
        weight, pace = (
            model.body_subtreemass[robot_root(model)] * gravity,
            (gravity * length) ** 0.5,
        )
        is_biped = len(legs) == 2
        forward = min(round((0.27 if is_biped else 0.62) * pace, 1), 0.6 if is_biped else 1)
        return cls(
            stiffness=_rounded((0.8 if is_biped else 1.2) * weight * length),
            stride_rate=_rounded((0.47 if is_biped else 0.45) * pace / length),
            step_height=_rounded((0.11 if is_biped else 0.27) * length),
            command_limits=(_rounded(forward), _rounded(0.6 * forward), 0.8 if is_biped else 1.0),
            action_scale=0.3 if is_biped else 0.5,
            leg_length=float(length),
        )


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def leg_servos(
    model: mujoco.MjModel, standing: mujoco.MjData, legs: Sequence[Leg], kp: float, scale: float
) -> Servos:
    """Weak motors get less than `kp`. Joints outside the legs hold their pose more stiffly."""
    joints, indices = actuated_joints(model), model.actuator_trnid[:, 0]
    in_leg = np.isin(indices, np.concatenate([leg.joints for leg in legs]))
    error = np.where(in_leg, _SATURATING_ERROR[True], _SATURATING_ERROR[False])
    stiffness = np.minimum(np.where(in_leg, kp, 2 * kp), torque_limits(model) / error)
    # A robot computes torques from the last reading, which is unstable if the gains are too large
    # for the inertia that the joint feels within one step.
    mujoco.mj_forward(model, standing)
    inverse = np.eye(model.nv)[model.jnt_dofadr[indices]]
    mujoco.mj_solveM(model, standing, response := np.empty_like(inverse), inverse)
    inertia, step = 1 / (response * inverse).sum(axis=1), max(model.opt.timestep, 0.002)
    stiffness = np.minimum(stiffness, 0.3 * inertia / step**2)
    damping = np.minimum(_DAMPING_SECONDS * stiffness, 0.7 * inertia / step)
    by_joint = [
        dict(zip(joints, map(_rounded, each), strict=True)) for each in (stiffness, damping)
    ]
    return Servos(by_joint[0], by_joint[1], scale, np.array(joints)[in_leg].tolist())
