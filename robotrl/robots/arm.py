"""Finds an arm's joints, its gripper and where that pinches, from the model alone."""

import copy
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.robots.kinematics import at_home, outline, reach, to_body, to_world
from robotrl.robots.scene import chain, robot_root
from robotrl.sim.controls import control_limits, home_controls
from robotrl.sim.model import colliding_geoms, home_keyframe
from robotrl.sim.servos import drives_joints

_NO_GRIPPER = "Picking needs a fixed arm of four or more joints, with one actuator for its gripper."


@dataclass(frozen=True)
class Arm:
    actuators: np.ndarray  # of the arm's joints, from the base out
    gripper: int  # an actuator
    hand: int  # a body
    fingers: tuple[int, int]  # bodies; one is the hand itself if only one jaw moves
    opened: float  # the gripper's controls
    closed: float
    opening: float  # metres between the open fingertips
    pinch: np.ndarray  # where they meet, in the hand's frame
    axes: np.ndarray  # in the hand's frame, as columns: sideways, from jaw to jaw, and ahead
    length: float  # from the first joint to the pinch, stretched

    @classmethod
    def of(cls, model: mujoco.MjModel) -> Self:
        data, root = at_home(model), robot_root(model)
        moved = _bodies_moved(model, data)
        own = [at for at, bodies in enumerate(moved) if root in model.body_rootid[bodies]]
        depths = [max(len(chain(model, body)) for body in moved[at]) for at in own]
        if len(own) < 5 or model.nu != model.nactuator:
            raise RobotrlError(_NO_GRIPPER)
        gripper = own[np.argmax(depths)]
        actuators = np.array([at for at in own if at != gripper])
        hand = int(model.jnt_bodyid[model.actuator_trnid[actuators, 0]].max())
        in_line = all(moved[at][0] in chain(model, hand) for at in actuators)
        if not (in_line and drives_joints(model)[actuators].all()):
            raise RobotrlError(_NO_GRIPPER)
        actuators = actuators[np.argsort(model.actuator_trnid[actuators, 0])]
        fingers = _fingers(model, hand)

        ends = [float(limit[gripper]) for limit in control_limits(model)]
        tips = [_fingertips(model, gripper, end, hand, fingers) for end in ends]
        gaps = [float(np.linalg.norm(first - second)) for first, second in tips]
        shut, wide = np.argsort(gaps).tolist()
        if not gaps[wide] - gaps[shut] > 0.01:
            raise RobotrlError(f"{_NO_GRIPPER} The last actuator does not open and close one.")
        tip, across = tips[shut].mean(axis=0), np.subtract(*tips[wide])
        anchors = data.xanchor[model.actuator_trnid[actuators, 0]]
        ahead = tip - to_body(data, hand, anchors[-1])
        ahead /= np.linalg.norm(ahead)
        side = np.cross(across, ahead) / np.linalg.norm(np.cross(across, ahead))
        axes, opening = np.column_stack([side, np.cross(ahead, side), ahead]), np.ptp(gaps)
        links = np.diff([*anchors, to_world(data, hand, tip)], axis=0)
        length, pinch = float(np.linalg.norm(links, axis=1).sum()), tip - 0.1 * opening * ahead
        return cls(
            actuators, gripper, hand, fingers, ends[wide], ends[shut], opening, pinch, axes, length
        )

    def point_down_at(self, model: mujoco.MjModel, place: np.ndarray) -> np.ndarray:
        """The qpos with the pinch at `place`, which is farthest from the joints' limits."""
        data, joints = at_home(model), model.actuator_trnid[self.actuators, 0]
        low, high = np.where(model.jnt_limited[joints], model.jnt_range[joints].T, [[-3], [3]])
        angles, outward = model.jnt_qposadr[joints], place - data.xanchor[joints[0]]
        random, found, turned = np.random.default_rng(0), [], np.empty(4)
        guesses = [data.qpos[angles].copy(), *random.uniform(low, high, (8, len(joints))) / 2]
        for guess in guesses:
            for yaw in np.arctan2(outward[1], outward[0]) + np.arange(4) * np.pi / 2:
                cos, sin = np.cos(yaw), np.sin(yaw)
                down = np.array([[cos, sin, 0], [sin, -cos, 0], [0, 0, -1]])
                mujoco.mju_mat2Quat(turned, (down @ self.axes.T).ravel())
                data.qpos[angles] = guess
                if reach(model, data, joints, self.hand, self.pinch, place, turned, 0.2) < 0.01:
                    strain = np.sum(((2 * data.qpos[angles] - low - high) / (high - low)) ** 4)
                    found.append((strain, data.qpos.copy()))
            if found:
                return min(found, key=lambda each: each[0])[1]
        raise RobotrlError("The arm cannot point its gripper down at a table in front of it.")


def _bodies_moved(model: mujoco.MjModel, data: mujoco.MjData) -> list[np.ndarray]:
    """For each actuator, the bodies whose joints it drives."""
    mujoco.mj_fwdPosition(model, data)
    rows = zip(data.moment_rowadr, data.moment_rownnz, strict=True)
    return [model.dof_bodyid[data.moment_colind[start : start + count]] for start, count in rows]


def _fingers(model: mujoco.MjModel, hand: int) -> tuple[int, int]:
    """The two jaws' last bodies that can touch things."""
    solid = np.unique(model.geom_bodyid[colliding_geoms(model)]).tolist()
    below = [body for body in solid if hand in chain(model, body)]
    moving = [body for body in below if model.body_weldid[body] != hand]
    ends = [b for b in moving if not any(b in chain(model, other)[:-1] for other in moving)]
    ends = sorted(ends, key=lambda body: -len(chain(model, body)))
    fixed = [body for body in below if body not in moving]
    if len(jaws := [*ends, *reversed(fixed)]) < 2 or not ends:
        raise RobotrlError(_NO_GRIPPER)
    return jaws[0], jaws[1]


def _fingertips(
    model: mujoco.MjModel, gripper: int, control: float, hand: int, fingers: tuple[int, int]
) -> np.ndarray:
    """Where the jaws' ends come to rest under this control, in the hand's frame."""
    data, weightless = at_home(model), copy.copy(model)
    weightless.opt.gravity[:] = 0
    weightless.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    data.ctrl[:] = home_controls(model, home_keyframe(model))
    data.ctrl[gripper] = control
    mujoco.mj_step(weightless, data, round(1 / model.opt.timestep))
    solid = colliding_geoms(model)
    jaws = [outline(model, data, np.flatnonzero(solid & (model.geom_bodyid == f))) for f in fingers]
    jaws = [to_body(data, hand, jaw[:, :3]) for jaw in jaws]
    ahead = sum(jaw.mean(axis=0) for jaw in jaws)
    depths = [jaw @ ahead / np.linalg.norm(ahead) for jaw in jaws]
    ends = [jaw[depth > depth.max() - 0.005] for jaw, depth in zip(jaws, depths, strict=True)]
    return np.array([(end.min(axis=0) + end.max(axis=0)) / 2 for end in ends])
