"""ArmPush: a two-joint arm pushes a block to a target, and must keep it on the table."""

import mujoco
import numpy as np
from numpy.linalg import norm
from pydantic import Field

from robotrl.sim.random import Rows
from robotrl.sim.task import Task, View

MIDDLE = np.array([0.47, 0.0])  # of the table
SPREAD = np.array([0.12, 0.18])  # how far from there blocks and targets lie
LINK = 0.4  # metres, of each of the two links


class ArmPush(Task):
    model_file = "arm_push.xml"
    control_period = 0.1
    max_episode_steps = 100
    subject = "block"
    failure_label = "dropped"

    class Settings(Task.Settings):
        tolerance: float = Field(0.04, gt=0, lt=0.1)  # metres from the target that count as on it

    settings: Settings

    def edit_model(self, spec: mujoco.MjSpec) -> None:
        spec.geom("target").size[0] = self.settings.tolerance

    def setup(self) -> None:
        self.finger, self.block = (self.sim.position(name)[:, :2] for name in ("finger", "block"))
        self.target = self.sim.data("mocap_pos")[:, 0, :2]
        self.errors = self.variable(2)  # block to target, and finger to the spot behind the block
        self.gains = self.variable(2)  # how much the last step shrank them

    def reset(self, rows: np.ndarray) -> None:
        block = self.random.uniform(rows, -SPREAD, SPREAD, 2)
        yaw, bearing, finger_bearing = self.random.uniform(rows, 0, 2 * np.pi, 3).T
        push = _unit(bearing) * self.random.uniform(rows, 0.1, SPREAD[0] + 0.06, 1)
        # A push that would leave the area goes the other way.
        push = np.where(np.abs(block + push) > SPREAD, -np.sign(block) * np.abs(push), push)
        self.target[rows] = MIDDLE + block + push
        pose = self.sim.joint("block").qpos
        pose[rows, :2], pose[rows, 3::3] = MIDDLE + block, _unit(yaw / 2)

        finger = MIDDLE + block + 0.12 * _unit(finger_bearing)
        elbow = 2 * np.arccos(norm(finger, axis=1) / (2 * LINK))
        self.sim.joint("elbow").qpos[rows] = elbow
        self.sim.joint("shoulder").qpos[rows] = np.arctan2(finger[:, 1], finger[:, 0]) - elbow / 2

    def update(self, rows: Rows) -> None:
        to_target = self.target[rows] - self.block[rows]
        distance = norm(to_target, axis=1, keepdims=True)
        behind = self.block[rows] - 0.05 * to_target / (distance + 1e-6)
        errors = np.hstack([distance, norm(behind - self.finger[rows], axis=1, keepdims=True)])
        self.gains[rows], self.errors[rows] = self.errors[rows] - errors, errors

    def observe(self) -> dict[str, np.ndarray]:
        # Seen along the forearm, the same action moves the finger in much the same way everywhere.
        forearm = self.sim.rotation("forearm")[:, :2, :2]
        seen = np.einsum(
            "nij,kni->knj",
            forearm,
            [
                self.block - self.finger,
                self.target - self.block,
                self.sim.rotation("block")[:, :2, 0],
            ],
        )
        return {
            "joint_angles": self.sim.qpos[:, :2],
            "joint_speeds": self.sim.qvel[:, :2],
            "finger_to_block": seen[0],
            "block_to_target": seen[1],
            "push_direction": seen[1] / (self.errors[:, :1] + 1e-6),
            "block_yaw": _unit(4 * np.arctan2(seen[2, :, 1], seen[2, :, 0])),  # it is square
        }

    def reward(self) -> dict[str, np.ndarray]:
        dropped = self.failed()
        return {
            "push": 20 * self.gains[:, 0],
            "reach": 10 * self.gains[:, 1],
            "success": 5.0 * (self.succeeded() & ~dropped),
            "drop": -5.0 * dropped,
        }

    def failed(self) -> np.ndarray:
        """The block falls off the table."""
        return self.sim.position("block")[:, 2] < 0.48

    def succeeded(self) -> np.ndarray:
        at_rest = norm(self.sim.joint("block").qvel[:, :2], axis=1) < 0.05
        return at_rest & (self.errors[:, 0] < self.settings.tolerance)

    def view(self) -> View:
        return View((0.38, 0, 0.52), 1.25, 150, -36)


def _unit(angle: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)
