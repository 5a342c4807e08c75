"""Any robot with legs follows commands, from an IMU and its joint encoders alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import mujoco
import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from robotrl.core.errors import RobotrlError
from robotrl.core.settings import Range
from robotrl.robots.commands import STEERING_HELP, Commands
from robotrl.robots.gait import COMMAND, FELT_SPEED, STATE_SIZE, VIGOUR
from robotrl.robots.kinematics import at_home
from robotrl.robots.legs import find_legs, stand
from robotrl.robots.planning import leg_phases, plan_gait
from robotrl.robots.rewards import near, weighted
from robotrl.robots.scene import set_free, set_home
from robotrl.robots.simplifying import simplify_walker
from robotrl.robots.sizing import Sizes, leg_servos
from robotrl.robots.strides import Feet
from robotrl.sim.curriculum import Ramp
from robotrl.sim.random import Rows
from robotrl.sim.symmetry import Mirroring, joint_reflection
from robotrl.sim.task import Marker, Task, View

_SMOOTHING_SECONDS = 0.1  # a body sways within each stride, and that is no error of speed
_LEFT_RIGHT: dict[str, Mirroring] = {
    "gyro": "spin",
    "gravity": "vector",
    "joint_angles": "joints",
    "joint_speeds": "joints",
    "last_action": "joints",
    "command": (1, -1, -1),
    "clock": (-1, -1),  # half a stride later
    "felt_speed": (1, -1),
    "velocity": "vector",
    "motion": (1, -1, -1),
    "foot_heights": "contacts",
    "foot_forces": "contacts",
}


class Walking(Task):
    """Follow commands to go forward, go sideways and turn, and stand still when they are zero."""

    max_episode_steps = 500
    ends_on_success = False
    failure_label = "fell"
    steering_help = STEERING_HELP
    curriculum = Ramp(0.3)
    observation_history = 1
    observation_noise = {"gyro": 0.1, "gravity": 0.03, "joint_angles": 0.01, "joint_speeds": 0.5}
    critic_only = ("velocity", "motion", "height", "foot_heights", "foot_forces")
    defaults = {
        "all": {"gamma": 0.97},
        "ppo": {
            "steps": 1_600_000,
            "hidden": (128, 128),
            "num_envs": 96,
            "rollout_steps": 32,
            "epochs": 4,
            "batch_size": 768,
            "gae_lambda": 0.9,
            "initial_std": 0.2,
            "entropy_bonus": 0,
            "final_entropy_bonus": 0,
            "target_kl": 0.05,
        },
        "sb3-ppo": {
            "steps": 3_000_000,
            "num_envs": 96,
            "hidden": (128, 128),
            "activation": "elu",
            "gamma": 0.93,
            "clip_range": 0.2,
            "log_std_init": -1.0,
            "ent_coef": 0,
        },
    }

    # Each of these is found from the model, unless a subclass gives it.
    feet: Sequence[str] = ()  # bodies
    stiffness: float | None = None  # the legs' kp, in N·m/rad
    stride_rate: float | None = None  # strides a second
    step_height: float | None = None  # metres
    command_limits: tuple[float, float, float] | None = None
    action_scale: float | None = None  # radians that the policy can add to a joint's target

    weights: Mapping[str, float] = {
        "speed": 1.5,
        "turn": 1.0,
        "steps": 0.5,
        "contact": 0.3,
        "level": 0.3,
        "height": 0.2,
        "posture": 0.2,
        "grip": 0.2,
        "smooth": 0.2,
        "still": 0.3,
    }
    meanings = {
        "speed": "goes as fast as told, forward and sideways",
        "turn": "turns as fast as told",
        "steps": "lifts each foot on the beat",
        "contact": "has the other feet on the ground",
        "level": "keeps its body level and steady",
        "height": "keeps its standing height",
        "posture": "departs little from a plain step",
        "grip": "does not slide its feet",
        "smooth": "changes its action gently",
        "still": "keeps its feet still at rest",
    }

    class Settings(Task.Settings):
        mass_scale: Range = (0.85, 1.25)
        mass_offset: NonNegativeFloat = 0.02
        friction_scale: Range = (0.45, 1.4)
        gain_scale: Range = (0.85, 1.15)
        action_latency: Range = (0, 0.025)
        push_speed: NonNegativeFloat = 0.4
        push_interval: PositiveFloat = 2.0

    settings: Settings

    def prepare_model(self, spec: mujoco.MjSpec) -> None:
        model, base = set_free(spec, self.model_path)
        legs = find_legs(model, self.feet)
        standing = stand(model, legs)
        found = Sizes.of(model, standing, legs)._asdict()
        self.sizes = Sizes(**{name: getattr(self, name, None) or found[name] for name in found})
        if type(self).contact_parts:
            raise RobotrlError("A Walking task's contact_parts are its feet. Name those in `feet`.")
        self.base, self.contact_parts = (
            model.body(base).name,
            [model.body(leg.foot).name for leg in legs],
        )
        self.subject = self.subject or self.base
        servos = leg_servos(model, standing, legs, self.sizes.stiffness, self.sizes.action_scale)
        self.servos = replace(type(self).servos or servos, joints=servos.joints)
        if joint_reflection(model, self.servos.moved(model)):
            self.left_right = {**_LEFT_RIGHT, **(type(self).left_right or {})}
        home = standing.qpos
        if self.in_training:
            home = simplify_walker(spec, model, standing, legs, self.control_period)
        set_home(spec, home)
        self.servos = self.servos.only({joint.name for joint in spec.joints})

    def setup(self) -> None:
        sim, model, sizes = self.sim, self.sim.model, self.sizes
        standing, legs = at_home(model), find_legs(model, self.contact_parts)
        self.gait = plan_gait(model, standing, legs, sizes, self.dt)
        self.footing, self.commands = Feet(self, legs), Commands(self, sizes.command_limits)
        self._phases = leg_phases(standing, legs) - self.dt * sizes.stride_rate
        self._moved = self.controls.matrix.argmax(axis=1)
        joints, base = model.actuator_trnid[self._moved, 0], model.body(self.base)
        self._angles, self._speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._free = sim.joint(model.joint(base.jntadr[0]).name)
        self._weight = base.subtreemass[0] * np.linalg.norm(model.opt.gravity)
        floor = np.mean([leg.place(standing)[2] - leg.radius for leg in legs])
        self.home_height = float(standing.xpos[base.id, 2] - floor)
        top = standing.geom_xpos[model.body_rootid[model.geom_bodyid] == base.id, 2].max()
        self._overhead = top - standing.xpos[base.id, 2] + 0.2 * self.home_height + 0.07
        self.gait_state = self.variable(STATE_SIZE)
        self.velocity = self.variable(3)  # forward, left and up
        self.motion = self.variable(3)  # forward, left and turn, smoothed
        self.height = self.variable()
        self._last_arrived = self.variable(len(self._moved))  # the action, after any delay

    def reset(self, rows: np.ndarray) -> None:
        slack = self.random.uniform(rows, -0.03, 0.03, len(self._angles))
        self.sim.qpos[rows[:, None], self._angles] += slack
        self._free.qvel[rows] = self.random.normal(rows, 0.05, 6)
        self.commands.draw(rows)

    def act(self, action: np.ndarray) -> None:
        seen, speeds = self.seen, np.zeros_like(self.sim.ctrl)
        speeds[:, self._moved] = seen["joint_speeds"]
        steps, self.gait_state = self.gait.step(
            self.gait_state, seen["gyro"], seen["gravity"], speeds
        )
        # A policy could otherwise shake a joint at every step, and come to rely on that.
        self.sim.ctrl[:] = self.controls((action + self._last_arrived) / 2) + steps
        self._last_arrived = action

    def update(self, rows: Rows) -> None:
        self.footing.update(rows)
        self.height[rows] = self._free.qpos[rows, 2] - self.footing.ground[rows].mean(axis=1)
        if isinstance(rows, slice):  # after a step, and not a reset
            qvel = self._free.qvel
            level = (qvel[:, 0] + 1j * qvel[:, 1]) / self._heading()
            turn = np.einsum("ni,ni->n", self.sim.rotation(self.base)[:, 2], qvel[:, 3:])
            self.velocity = np.stack([level.real, level.imag, qvel[:, 2]], axis=1)
            motion = np.stack([level.real, level.imag, turn], axis=1)
            self.motion += self.dt / _SMOOTHING_SECONDS * (motion - self.motion)
            self.commands.judge(motion)
            self.footing.count_steps(walks=self.gait_state[:, VIGOUR.start] > 0.9)
        self.gait_state[rows] = self.gait.advance(self.gait_state[rows], self.commands.now[rows])

    def _heading(self) -> np.ndarray:
        forward = self.sim.rotation(self.base)[:, :, 0]
        return np.exp(1j * np.arctan2(forward[:, 1], forward[:, 0]))

    def joint_angles(self) -> np.ndarray:
        """Of the legs' joints, from the home pose."""
        return self.sim.qpos[:, self._angles] - self.home_qpos[self._angles]

    def observe(self) -> dict[str, np.ndarray]:
        return {
            "gyro": self._free.qvel[:, 3:],
            "gravity": -self.sim.rotation(self.base)[:, 2],
            "joint_angles": self.joint_angles(),
            "joint_speeds": self.sim.qvel[:, self._speeds],
            "last_action": self.action,
            "command": self.gait_state[:, COMMAND],
            "clock": self.gait.clock(self.gait_state),
            "felt_speed": self.gait_state[:, FELT_SPEED],
            "velocity": self.velocity,
            "motion": self.motion,
            "height": self.height,
            "foot_heights": self.footing.heights,
            "foot_forces": self.touch.force / self._weight,
        }

    def scores(self) -> dict[str, np.ndarray]:
        """What `weights` weighs. Each is from 0 to 1, so that falling early never pays."""
        sizes, state, feet, on = self.sizes, self.gait_state, self.footing, self.touch.on
        error, joints = self.motion - state[:, COMMAND], len(self._moved) ** 0.5
        lift = state[:, VIGOUR] * np.sin(np.pi * self.gait.timing(state, self._phases)[0])
        tilt, sway = self.sim.rotation(self.base)[:, 2, :2], self._free.qvel[:, 3:5]
        return {
            "speed": near(error[:, :2], 0.2 * sizes.command_limits[0] + 0.05),
            "turn": near(error[:, 2:], 0.4),
            "steps": near(feet.heights / sizes.step_height - lift, 0.3 * on.shape[1] ** 0.5),
            "contact": np.mean(on == (lift < 0.15), axis=1),
            "level": (near(tilt, 0.1) + near(sway, 1.0)) / 2,
            "height": near(self.height[:, None] / self.home_height - 1, 0.08),
            "posture": near(self.action, 0.6 * joints),
            "grip": near(feet.speeds * on, 0.4),
            "smooth": near(self.action - self.previous_action, 0.45 * joints),
            "still": (1 - state[:, VIGOUR.start]) * near(feet.speeds, 0.1),
        }

    def reward(self) -> dict[str, np.ndarray]:
        return weighted(self.scores(), self.weights)

    def failed(self) -> np.ndarray:
        """The body tips past 53°, or sinks to half its standing height."""
        tipped = self.sim.rotation(self.base)[:, 2, 2] < 0.6
        return tipped | (self.height < 0.5 * self.home_height)

    def succeeded(self) -> np.ndarray:
        return self.commands.followed()

    def measures(self) -> dict[str, np.ndarray]:
        speed_error, turn_error = self.commands.errors().T
        return {"speed_error": speed_error, "turn_error": turn_error} | self.footing.measures()

    def view(self) -> View:
        lookat = self.subject_position().copy()
        lookat[:, 2] = self.footing.ground.mean(axis=1) + 0.85 * self.home_height
        return View(lookat, 3.6 * self.home_height + 0.3, 125, -14)

    def markers(self) -> list[Marker]:
        above = self.subject_position() + np.array([0, 0, self._overhead])
        return self.commands.markers(above, self._heading(), 0.3 + 0.4 * self.home_height)

    def caption(self) -> list[str]:
        return self.commands.captions()

    def steer(self, key: str) -> None:
        self.commands.steer(key)
