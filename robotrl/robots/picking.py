"""Any arm with a gripper picks a cube off a table, and holds it at a goal."""

from collections.abc import Mapping

import mujoco
import numpy as np
from numpy.linalg import norm
from pydantic import Field

from robotrl.core.errors import RobotrlError
from robotrl.robots.arm import Arm
from robotrl.robots.rewards import near, weighted
from robotrl.robots.scene import name_everything, robot_root, set_home
from robotrl.robots.simplifying import simplify_arm
from robotrl.robots.table import set_table
from robotrl.sim.controls import ControlMap, control_limits, position_servos
from robotrl.sim.model import compile_spec
from robotrl.sim.random import Rows
from robotrl.sim.servos import make_servo, torque_limits
from robotrl.sim.task import Task, View

_TURN_RATE = 1.5  # rad/s of the wrist, at a full action
_LEASH = 0.15  # radians that a target may run ahead of its joint, so that it cannot wind up
_GLIDE_SECONDS = 0.03  # over which a servo's target moves to the new one
_DOWN = np.array([0, 0, -1.0])


class Picking(Task):
    """Pick the cube up, and hold it at the goal. The policy steers the hand, which points down."""

    control_period = 0.05
    max_episode_steps = 60
    action_names = ("x", "y", "z", "turn", "open")
    ends_on_success = False
    failure_label = "dropped"
    defaults = {
        "all": {"gamma": 0.93},
        "ppo": {
            "steps": 800_000,
            "num_envs": 64,
            "rollout_steps": 20,
            "batch_size": 320,
            "epochs": 4,
            "target_kl": 0.05,
            "final_entropy_bonus": -0.01,
        },
    }

    hand_speed = 0.4  # arm's lengths a second, at a full action
    weights: Mapping[str, float] = {
        "reach": 1.0,
        "align": 0.3,
        "grasp": 0.3,
        "carry": 4.0,
        "arrive": 2.0,
        "smooth": 0.2,
    }
    meanings = {
        "reach": "has its fingers around the cube",
        "align": "has its jaws square to the cube",
        "grasp": "touches the cube with both fingers",
        "carry": "holds the cube, nearer and nearer the goal",
        "arrive": "holds it at the goal",
        "smooth": "changes its action gently",
    }

    class Settings(Task.Settings):
        spread: float = Field(0.13, ge=0, le=0.3)  # of cubes and goals, in arm's lengths each way
        tolerance: float = Field(0.03, gt=0)  # metres from the goal that count as at it

    settings: Settings

    def prepare_model(self, spec: mujoco.MjSpec) -> None:
        name_everything(spec)
        model = compile_spec(spec, self.model_path)
        self.arm = arm = Arm.of(model)
        if type(self).contact_parts or self.servos:
            raise RobotrlError("A Picking task finds its own contact_parts and servos.")
        self.subject = self.subject or model.body(arm.hand).name
        self.contact_parts = [model.body(finger).name for finger in arm.fingers]
        for at in arm.actuators[~position_servos(model)[arm.actuators]].tolist():
            limit = torque_limits(model)[at]
            make_servo(spec.actuators[at], 30 * limit, 1.5 * limit, limit)
            spec.actuators[at].ctrlrange = 0, 0
        for at in arm.actuators.tolist():  # a stiff servo's jump would shake the cube loose
            spec.actuators[at].dyntype = mujoco.mjtDyn.mjDYN_FILTEREXACT
            spec.actuators[at].dynprm[0] = _GLIDE_SECONDS
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        if self.in_training:
            simplify_arm(spec, compile_spec(spec, self.model_path), arm, self.control_period)
        self.table = set_table(spec, model, arm, self.settings.tolerance)
        home = arm.point_down_at(model, self.table.middle - 0.17 * arm.length * _DOWN)
        set_home(spec, np.r_[home, spec.body("cube").pos, 1, 0, 0, 0])

    def control_map(self) -> ControlMap:
        """Only the gripper's control is linear in the action. `act` adds the arm's."""
        arm, offset, matrix = self.arm, self.home_ctrl.copy(), np.zeros((5, self.sim.model.nu))
        offset[arm.gripper] = (arm.opened + arm.closed) / 2
        # Most actions open or close it fully, so that exploring does not loosen a grasp.
        matrix[4, arm.gripper] = 2 * (arm.opened - arm.closed)
        return ControlMap(offset, matrix, *control_limits(self.sim.model))

    def setup(self) -> None:
        model, sim = self.sim.model, self.sim
        self._joints = model.actuator_trnid[self.arm.actuators, 0]
        self._angles, self._speeds = model.jnt_qposadr[self._joints], model.jnt_dofadr[self._joints]
        self._slides = model.jnt_type[self._joints] == int(mujoco.mjtJoint.mjJNT_SLIDE)
        self.cube = sim.joint("cube")
        self.goal = sim.data("mocap_pos")[:, model.body("goal").mocapid[0]]
        self.targets = self.variable(len(self._joints))
        self.pinch, self.pinch_velocity = self.variable(3), self.variable(3)
        self.lifted = self.variable(dtype=bool)

    def reset(self, rows: np.ndarray) -> None:
        middle, length, spread = self.table.middle, self.arm.length, self.settings.spread
        self.cube.qpos[rows, :2] += length * self.random.uniform(rows, -spread, spread, 2)
        half_turn = self.random.uniform(rows, 0, np.pi)
        self.cube.qpos[rows, 3], self.cube.qpos[rows, 6] = np.cos(half_turn), np.sin(half_turn)
        corners = (-spread, -spread, 0.07), (spread, spread, 0.26)
        self.goal[rows] = middle + length * self.random.uniform(rows, *corners, 3)
        self.targets[rows] = self.home_qpos[self._angles]

    def act(self, action: np.ndarray) -> None:
        """Damped least squares turns the hand's motion into that of the joints' targets."""
        sim, length = self.sim, self.arm.length
        axes, anchors = (sim.data(field)[:, self._joints] for field in ("xaxis", "xanchor"))
        slides = self._slides[:, None]
        moves = np.where(slides, axes, np.cross(axes, self.pinch[:, None] - anchors))
        slopes = np.concatenate([moves / length, 0.3 * axes * ~slides], axis=2)
        turn = 0.3 * np.cross(self._hand_axes()[..., 2], _DOWN)
        turn[:, 2] = _TURN_RATE * self.dt * action[:, 3]
        wanted = np.concatenate([self.hand_speed * self.dt * action[:, :3], 0.3 * turn], axis=1)
        pull = np.linalg.solve(slopes.mT @ slopes + 4e-4 * np.eye(6), wanted[..., None])
        angles = sim.qpos[:, self._angles]
        targets = (self.targets + (slopes @ pull)[..., 0]).clip(angles - _LEASH, angles + _LEASH)
        low, high = self.controls.low[self.arm.actuators], self.controls.high[self.arm.actuators]
        self.targets = targets.clip(low, high)
        sim.ctrl[:] = self.controls(action)
        sim.ctrl[:, self.arm.actuators] = self.targets

    def _hand_axes(self) -> np.ndarray:
        return self.sim.data("xmat")[:, self.arm.hand].reshape(-1, 3, 3) @ self.arm.axes

    def update(self, rows: Rows) -> None:
        hand, before = self.arm.hand, self.pinch[rows].copy()
        turned = self.sim.data("xmat")[rows, hand].reshape(-1, 3, 3) @ self.arm.pinch
        self.pinch[rows] = self.sim.data("xpos")[rows, hand] + turned
        self.pinch_velocity[rows] = (
            (self.pinch[rows] - before) / self.dt * (self.steps[rows, None] > 0)
        )
        self.lifted[rows] |= (
            self.cube.qpos[rows, 2] > self.table.middle[2] + 1.5 * self.table.cube_size
        )

    def _misalignment(self) -> np.ndarray:
        """Four times the turn from the jaws to the cube, which looks the same each quarter turn."""
        jaws, cube = self._hand_axes()[..., 1], self.sim.rotation("cube")[..., 0]
        return 4 * (np.arctan2(cube[:, 1], cube[:, 0]) - np.arctan2(jaws[:, 1], jaws[:, 0]))

    def observe(self) -> dict[str, np.ndarray]:
        cube, turn = self.cube.qpos[:, :3], self._misalignment()
        fingers = self.sim.data("xipos")[:, self.arm.fingers]
        return {
            "hand_position": self.pinch - self.table.middle,
            "hand_velocity": self.pinch_velocity,
            "finger_gap": norm(fingers[:, 0] - fingers[:, 1], axis=1),
            "to_cube": cube - self.pinch,
            "cube_turn": np.stack([np.cos(turn), np.sin(turn)], axis=1),
            "cube_to_goal": self.goal - cube,
            "last_action": self.action,
        }

    def scores(self) -> dict[str, np.ndarray]:
        """What `weights` weighs. Each is from 0 to 1."""
        cube, size, length = self.cube.qpos[:, :3], self.table.cube_size, self.arm.length
        to_cube, to_goal = cube - self.pinch, self.goal - cube
        held = self.touch.on.all(axis=1) & (norm(to_cube, axis=1) < 0.6 * size)
        return {
            "reach": (near(to_cube, 0.1 * length) + near(to_cube, 0.6 * size)) / 2,
            "align": (1 + np.cos(self._misalignment())) / 2,
            "grasp": 1.0 * held,
            "carry": held * np.maximum(1 - norm(to_goal, axis=1) / (0.35 * length), 0.1),
            "arrive": held * near(to_goal, self.settings.tolerance),
            "smooth": near(self.action - self.previous_action, 1.5),
        }

    def reward(self) -> dict[str, np.ndarray]:
        return weighted(self.scores(), self.weights)

    def failed(self) -> np.ndarray:
        """The cube falls off the table."""
        return self.cube.qpos[:, 2] < self.table.middle[2] - self.table.cube_size

    def succeeded(self) -> np.ndarray:
        return self.measures()["goal_distance"] < self.settings.tolerance

    def measures(self) -> dict[str, np.ndarray]:
        distance = norm(self.goal - self.cube.qpos[:, :3], axis=1)
        return {"goal_distance": distance, "lifted": self.lifted}

    def view(self) -> View:
        middle, length = self.table.middle, self.arm.length
        outward = middle - self.sim.data("xpos")[0, robot_root(self.sim.model)]
        azimuth = np.degrees(np.arctan2(outward[1], outward[0])) + 130
        return View(middle - 0.3 * outward - 0.22 * length * _DOWN, 1.3 * length, azimuth, -20)
