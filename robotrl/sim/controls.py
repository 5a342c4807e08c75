"""How an action becomes the actuators' controls."""

from dataclasses import dataclass

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.sim.model import names

_WITH_SETPOINTS = int(mujoco.mjtGain.mjGAIN_PID), int(mujoco.mjtGain.mjGAIN_DCMOTOR)
_FILTERS = int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT)


@dataclass(frozen=True)
class ControlMap:
    """ctrl = clip(offset + action @ matrix, low, high). Exported controllers carry it too."""

    offset: np.ndarray  # (controls,)
    matrix: np.ndarray  # (actions, controls)
    low: np.ndarray
    high: np.ndarray

    def __call__(self, action: np.ndarray) -> np.ndarray:
        # einsum, unlike BLAS, rounds a row the same way at any batch size.
        ctrl = self.offset + np.einsum("na,ac->nc", action, self.matrix)
        return np.minimum(np.maximum(ctrl, self.low), self.high)


def control_names(model: mujoco.MjModel) -> list[str]:
    """One name for each control. An actuator can have several controls, or none."""
    return [
        (name or f"actuator{index}") + (f"[{which}]" if count > 1 else "")
        for index, name in enumerate(names(model, "actuator"))
        for count in [model.actuator_ctrlnum[index]]
        for which in range(count)
    ]


def position_servos(model: mujoco.MjModel) -> np.ndarray:
    """A mask of the actuators whose control is a target length or angle."""
    affine = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE)
    integrates = model.actuator_dyntype == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
    is_spring = affine & ~integrates & (model.actuator_biasprm[:, 1] < 0)
    takes_position = (model.actuator_ctrlspec & int(mujoco.mjtCtrlInput.mjINPUT_POS)) > 0
    return np.where(np.isin(model.actuator_gaintype, _WITH_SETPOINTS), takes_position, is_spring)


def control_limits(model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    """Each control's range. A servo without one takes its joint's; others are unbounded."""
    limits = np.tile([-np.inf, np.inf], (model.nu, 1))
    on_joint = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    for actuator in np.flatnonzero(position_servos(model) & on_joint).tolist():
        joint = model.actuator_trnid[actuator, 0]
        if model.jnt_limited[joint]:
            ends = model.jnt_range[joint] * model.actuator_gear[model.actuator_outadr[actuator], 0]
            limits[model.actuator_ctrladr[actuator]] = np.sort(_holding(model, actuator, ends))
    limits = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, limits)
    return limits[:, 0], limits[:, 1]


def home_controls(model: mujoco.MjModel, keyframe: int) -> np.ndarray:
    """The keyframe's controls. Where it gives none, position servos hold its pose."""
    data = mujoco.MjData(model)
    if keyframe >= 0:
        mujoco.mj_resetDataKeyframe(model, data, keyframe)
    if not data.ctrl.any():
        mujoco.mj_fwdPosition(model, data)
        for actuator in np.flatnonzero(position_servos(model)).tolist():
            length = data.actuator_length[model.actuator_outadr[actuator]]
            data.ctrl[model.actuator_ctrladr[actuator]] = _holding(model, actuator, length)
    return np.clip(data.ctrl, *control_limits(model))


def home_activations(model: mujoco.MjModel, keyframe: int, ctrl: np.ndarray) -> np.ndarray:
    """The keyframe's. Where it gives none, a servo's lagging or integrated target is its pose."""
    data = mujoco.MjData(model)
    if keyframe >= 0:
        mujoco.mj_resetDataKeyframe(model, data, keyframe)
    if model.na and not data.act.any():
        mujoco.mj_fwdPosition(model, data)
        for at in np.flatnonzero(
            model.actuator_actnum * (model.actuator_biasprm[:, 1] < 0)
        ).tolist():
            first, dynamics = model.actuator_actadr[at], model.actuator_dyntype[at]
            is_pid = model.actuator_gaintype[at] == int(mujoco.mjtGain.mjGAIN_PID)
            slews = is_pid and model.actuator_actnum[at] > bool(model.actuator_gainprm[at, 0])
            if slews or dynamics in _FILTERS:
                data.act[first] = ctrl[model.actuator_ctrladr[at]]
            elif dynamics == int(mujoco.mjtDyn.mjDYN_INTEGRATOR):
                length = data.actuator_length[model.actuator_outadr[at]]
                data.act[first] = _holding(model, at, length)
    return data.act.copy()


def _holding(model: mujoco.MjModel, actuator: int, length: np.ndarray) -> np.ndarray:
    """The control at which a servo exerts no force at this length."""
    if model.actuator_gaintype[actuator] in _WITH_SETPOINTS:
        return length
    constant, stiffness = model.actuator_biasprm[actuator, :2]
    return -(constant + stiffness * length) / model.actuator_gainprm[actuator, 0]


def scaled_controls(model: mujoco.MjModel, home: np.ndarray, reach: float | None) -> ControlMap:
    """One action for each control: over its whole range, or `reach` of that around `home`."""
    low, high = control_limits(model)
    unbounded = np.array(control_names(model))[np.isinf(high - low)]
    if unbounded.size:
        raise RobotrlError(
            f"Actuator {', '.join(unbounded)} has no control range, so an action in [-1, 1] "
            'means nothing to it. Add ctrlrange="LOW HIGH" in the XML.'
        )
    if reach is None:
        return ControlMap((high + low) / 2, np.diag((high - low) / 2), low, high)
    return ControlMap(home, np.diag(reach * (high - low) / 2), low, high)
