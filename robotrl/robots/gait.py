"""The gait clock, and the open-loop steps that a walking policy corrects.

The task runs this on NumPy's arrays, and the on-board controller on torch's: `xp` is the module.
"""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple, Self

import mujoco
import numpy as np

from robotrl.robots.legs import Leg

Array = Any  # of NumPy or of torch
STATE_SIZE = 5  # the eased command (3), the vigour, and the phase
_EASING_SECONDS = 0.2  # a new command takes effect over about this long
_AT_REST = 0.05  # a smaller command, in m/s and rad/s, means standing


class Gait(NamedTuple):
    """The arrays have one column for each actuated joint."""

    dt: float
    stride_rate: float
    swing_share: float  # of a stride, that a foot spends in the air
    phases: Array  # where in its stride each joint is when the clock shows 0
    lift: Array  # radians that raise the foot by a step's height
    stride: Array  # (3, joints): radians from a step's start to its end, for each unit of command

    @classmethod
    def of(
        cls,
        model: mujoco.MjModel,
        standing: mujoco.MjData,
        legs: Sequence[Leg],
        dt: float,
        stride_rate: float,
        step_height: float,
    ) -> Self:
        joints = model.actuator_trnid[:, 0]
        swing_share = 0.4 if len(legs) == 2 else 0.45
        centre, data = np.mean([leg.place(standing) for leg in legs], axis=0), mujoco.MjData(model)

        def angles(offset: Sequence[float] | np.ndarray, yaw: float = 0) -> np.ndarray:
            data.qpos[:] = standing.qpos
            mujoco.mj_fwdKinematics(model, data)
            for leg in legs:
                x, y, _ = (place := leg.place(standing)) - centre
                turned = np.empty(4)
                mujoco.mju_mulQuat(turned, np.r_[1, 0, 0, yaw / 2], standing.xquat[leg.foot])
                leg.move(model, data, place + offset + yaw * np.r_[-y, x, 0], turned)
            return (data.qpos - standing.qpos)[model.jnt_qposadr[joints]]

        nudge, on_ground = step_height / 4, (1 - swing_share) / stride_rate
        moves = [((nudge, 0, 0), 0), ((0, nudge, 0), 0), ((0, 0, 0), nudge)]
        stride = [angles(move, yaw) - angles(np.negative(move), -yaw) for move, yaw in moves]
        phases = np.zeros(model.nu)
        for leg, phase in zip(legs, leg_phases(standing, legs), strict=True):
            phases[np.isin(joints, leg.joints)] = phase
        # A servo trails its target by its damping over its stiffness, so the target leads by that.
        damping = model.dof_damping[model.jnt_dofadr[joints]] - model.actuator_biasprm[:, 2]
        lead = np.minimum(damping / model.actuator_gainprm[:, 0] + dt, 0.1) * stride_rate
        per_command = np.array(stride) / (2 * nudge) * on_ground
        lift = angles((0, 0, step_height))
        return cls(dt, stride_rate, swing_share, phases + lead, lift, per_command)

    def advance(self, state: Array, command: Array, xp: ModuleType = np) -> Array:
        """The state `(rows, STATE_SIZE)` one control step later. It starts from zeros."""
        walks = xp.clip(xp.amax(xp.abs(command), 1)[:, None] / _AT_REST * 2 - 1, 0, 1)
        wanted, eased = xp.concatenate([command * walks, walks], 1), state[:, :4]
        eased = eased + min(1, self.dt / _EASING_SECONDS) * (wanted - eased)
        phase = state[:, 4:] + self.dt * self.stride_rate
        return xp.concatenate([eased, phase - xp.floor(phase)], 1)

    def clock(self, state: Array, xp: ModuleType = np) -> Array:
        """It fades at rest, so that a standing robot has no beat to follow."""
        angle = math.tau * state[:, 4:]
        return state[:, 3:4] * xp.concatenate([xp.cos(angle), xp.sin(angle)], 1)

    def swing(self, state: Array, phases: Array, xp: ModuleType = np) -> tuple[Array, Array]:
        """How high each foot should be, from 0 to 1, and how far forward, from -½ to ½."""
        phase = state[:, 4:] + phases
        phase = phase - xp.floor(phase)
        in_air = math.pi * xp.clip(phase / self.swing_share, 0, 1)
        on_ground = xp.clip((phase - self.swing_share) / (1 - self.swing_share), 0, 1)
        return state[:, 3:4] * xp.sin(in_air), -xp.cos(in_air) / 2 - on_ground

    def offsets(self, state: Array, xp: ModuleType = np) -> Array:
        """Radians from the home pose, `(rows, joints)`."""
        height, forward = self.swing(state, self.phases, xp)
        stride = sum(state[:, at : at + 1] * self.stride[at] for at in range(3))
        return height * self.lift + forward * stride


def leg_phases(standing: mujoco.MjData, legs: Sequence[Leg]) -> np.ndarray:
    """Neighbours step in turn: two legs walk, four trot, and six move in tripods."""
    x, y, _ = np.array([leg.place(standing) for leg in legs]).T
    is_left = y > y.mean()
    ahead = ((x[:, None] < x) & (is_left[:, None] == is_left)).sum(axis=1)
    return (ahead + is_left) % 2 / 2
