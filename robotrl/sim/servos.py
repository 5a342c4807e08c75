"""Turns a model's position or torque motors into servos with the gains that a task declares."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, unknown
from robotrl.sim.controls import ControlMap, control_limits, control_names
from robotrl.sim.model import names

ByJoint = float | Mapping[str, float]
"""One number for all joints, or one for each name or pattern, such as "*_knee". The last wins."""


@dataclass(frozen=True)
class Servos:
    """torque = kp·(target − angle) − kd·speed, where target = home + scale·action."""

    kp: ByJoint
    kd: ByJoint
    scale: ByJoint = 0.3  # radians
    joints: Sequence[str] = ("*",)  # those that the policy moves; the others hold the home pose

    def install(self, spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
        """`model` is `spec`, compiled."""
        joints, limits = actuated_joints(model), torque_limits(model)
        gains = zip(_values(self.kp, joints, "kp"), _values(self.kd, joints, "kd"), strict=True)
        for actuator, joint, limit, (kp, kd) in zip(
            spec.actuators, joints, limits, gains, strict=True
        ):
            make_servo(actuator, kp, kd, limit)
            # A servo must be able to lean on a joint's limit, so its targets reach past that.
            low, high = model.joint(joint).range if model.joint(joint).limited else (-1e3, 1e3)
            actuator.ctrlrange = low - 1, high + 1
        if spec.option.integrator == mujoco.mjtIntegrator.mjINT_EULER:  # it cannot take a large kd
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST

    def only(self, joints: Collection[str]) -> Self:
        """Without the gains that are given by name for any other joint."""
        kp, kd = (
            {name: gains[name] for name in gains if any(_fits(it, name) for it in joints)}
            if isinstance(gains, Mapping)
            else gains
            for gains in (self.kp, self.kd)
        )
        return replace(self, kp=kp, kd=kd)

    def moved(self, model: mujoco.MjModel) -> np.ndarray:
        """The actuators that the policy moves."""
        joints = actuated_joints(model)
        return np.flatnonzero(sum(_matching(pattern, joints) for pattern in self.joints))

    def control_map(self, model: mujoco.MjModel, home_qpos: np.ndarray) -> ControlMap:
        joints, moved = actuated_joints(model), self.moved(model)
        matrix = np.zeros((len(moved), model.nu))
        matrix[np.arange(len(moved)), moved] = _values(self.scale, joints, "scale", moved)
        home = home_qpos[model.jnt_qposadr[model.actuator_trnid[:, 0]]]
        return ControlMap(home, matrix, *control_limits(model))


def make_servo(actuator: mujoco.MjsActuator, kp: float, kd: float, limit: float) -> None:
    actuator.set_to_position(kp=kp, kv=kd)
    actuator.dyntype, actuator.gear[0], actuator.inheritrange = mujoco.mjtDyn.mjDYN_NONE, 1, 0
    actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_AUTO
    actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_AUTO
    actuator.forcerange = (-limit, limit) if np.isfinite(limit) else (0, 0)


def drives_joints(model: mujoco.MjModel) -> np.ndarray:
    """A mask of the actuators that each turn one hinge, or push one slide, with one control."""
    on_joint = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    kind = model.jnt_type[model.actuator_trnid[:, 0] * on_joint]
    return on_joint & (kind >= int(mujoco.mjtJoint.mjJNT_SLIDE)) & (model.actuator_ctrlnum == 1)


def actuated_joints(model: mujoco.MjModel) -> list[str]:
    """The name of each actuator's joint."""
    if not (fits := drives_joints(model)).all():
        raise RobotrlError(
            f"Servos need each actuator to drive one hinge or slide, and "
            f"{names(model, 'actuator')[fits.argmin()] or control_names(model)[0]!r} does not."
        )
    return [model.joint(joint).name for joint in model.actuator_trnid[:, 0]]


def torque_limits(model: mujoco.MjModel) -> np.ndarray:
    """The most that each actuator can exert on its joint. It is infinite where nothing says."""

    def largest(limited: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        return np.where(limited, np.abs(ranges).max(axis=1), np.inf)

    joints, gear = model.actuator_trnid[:, 0], np.abs(model.actuator_gear[:, 0])
    is_motor = model.actuator_ctrllimited & (model.actuator_biastype == 0)
    by_control = largest(is_motor, model.actuator_ctrlrange * model.actuator_gainprm[:, :1])
    by_force = largest(model.actuator_forcelimited, model.actuator_forcerange)
    by_joint = largest(model.jnt_actfrclimited[joints], model.jnt_actfrcrange[joints])
    return np.minimum(gear * np.minimum(by_control, by_force), by_joint)


def _fits(joint: str, pattern: str) -> bool:
    return joint == pattern or fnmatchcase(joint, pattern)


def _matching(pattern: str, joints: list[str]) -> np.ndarray:
    mask = np.array([_fits(joint, pattern) for joint in joints])
    if not mask.any():
        raise unknown("actuated joint", pattern, joints)
    return mask


def _values(
    given: ByJoint, joints: list[str], what: str, needed: np.ndarray | slice = slice(None)
) -> np.ndarray:
    values = np.full(len(joints), np.nan)
    for pattern, value in (given if isinstance(given, Mapping) else {"*": given}).items():
        values[_matching(pattern, joints)] = value
    if (lacking := ~(values[needed] >= 0)).any():
        joint = np.array(joints)[needed][lacking][0]
        raise RobotrlError(f"The servos need a {what} of 0 or more for the joint '{joint}'.")
    return values[needed]
