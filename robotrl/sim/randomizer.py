"""Applies a task's `Randomization` to its rows, and refuses a setting that could do nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.sim.controls import position_servos
from robotrl.sim.ground import is_uneven
from robotrl.sim.model import colliding_geoms, names
from robotrl.sim.randomization import UNCHANGED
from robotrl.sim.task import Task

_SUMMED_LIMITS = {  # on the sum of the actuators' forces, by what the actuators drive
    "jnt_actfrcrange": mujoco.mjtTrn.mjTRN_JOINT,
    "tendon_actfrcrange": mujoco.mjtTrn.mjTRN_TENDON,
}


class Randomizer:
    def __init__(self, task: Task) -> None:
        self._task, self._settings = task, task.settings
        self._sim, self._random, self._model = task.sim, task.random, task.sim.model
        model = self._model
        if task.subject in names(model, "site") and task.subject not in names(model, "body"):
            self._subject = model.site(task.subject).bodyid[0]
        else:
            self._subject = (
                model.body(task.subject).id if task.subject in names(model, "body") else 1
            )
        self._robot = np.flatnonzero(model.body_rootid == model.body_rootid[self._subject])
        self._refuse_idle_settings()
        if longest := int(self._settings.action_delay[1]):
            self._delay = task.variable(dtype=int, name="delay.steps")
            shape = longest + 1, task.action.shape[1]
            self._recent_actions = task.variable(*shape, name="delay.actions")
        if is_uneven(self._settings):
            geoms = np.isin(model.geom_bodyid, self._robot)
            self._footprint = self._sim.data("geom_xpos")[0, geoms, :2].copy()

    def _refuse_idle_settings(self) -> None:
        settings, model = self._settings, self._model
        plain_motors = model.actuator_gaintype <= int(mujoco.mjtGain.mjGAIN_AFFINE)
        if settings.motor_scale != UNCHANGED and not plain_motors.all():
            raise RobotrlError("motor_scale works on motors and servos, not muscles, PID or DC.")
        if settings.gain_scale != UNCHANGED and not (position_servos(model) & plain_motors).any():
            raise RobotrlError("gain_scale could do nothing: the model has no position servo.")
        checked = {"friction_scale", "push_speed"} - self._task.excused
        rubs = "friction_scale" in checked and settings.friction_scale != UNCHANGED
        if rubs and not colliding_geoms(model, rubbing=True).any():
            raise RobotrlError("friction_scale could do nothing: no contact has friction.")
        if "push_speed" in checked and settings.push_speed and not self._can_be_shoved():
            raise RobotrlError("push_speed could do nothing: the subject cannot move sideways.")
        is_loaded = any(settings.payload_mass) or settings.mass_offset
        if is_loaded and not model.body_weldid[self._subject]:
            raise RobotrlError("payload_mass and mass_offset need a subject that can move.")
        if model.body_mass[self._subject] * settings.mass_scale[0] < -settings.payload_mass[0]:
            raise RobotrlError("payload_mass takes away more than the subject weighs.")

    def _can_be_shoved(self) -> bool:
        """Tried in a bent pose too, as a level pendulum cannot be shoved until it swings."""
        model, data = self._model, mujoco.MjData(self._model)
        motion = np.zeros((3, model.nv))
        mujoco.mj_integratePos(model, data.qpos, np.ones(model.nv), 0.3)
        mujoco.mj_fwdKinematics(model, data)
        mujoco.mj_jacSubtreeCom(model, data, motion, self._robot[0])
        return bool(np.abs(motion[:2]).max() > 1e-9)

    def reset(self, rows: np.ndarray) -> None:
        """Rescale the model. A task's own reset comes after, and may scale it further."""
        settings, model, draw = self._settings, self._model, self._random.uniform
        if settings.mass_scale != UNCHANGED:
            factor = draw(rows, *settings.mass_scale, model.nbody)
            self._scale(rows, factor, "body_mass", "body_inertia")
        if settings.friction_scale != UNCHANGED:
            factor = draw(rows, *settings.friction_scale, 1)
            self._scale(rows, factor, "geom_friction", "pair_friction")
        if settings.motor_scale != UNCHANGED or settings.gain_scale != UNCHANGED:
            self._scale_motors(rows)
        if settings.action_delay[1]:
            self._delay[rows] = draw(rows, settings.action_delay[0], settings.action_delay[1] + 1)
        if any(settings.payload_mass):
            masses = self._sim.parameter("body_mass")[:, self._subject]
            own = (
                masses[rows] if settings.mass_scale != UNCHANGED else model.body_mass[self._subject]
            )
            masses[rows] = own + draw(rows, *settings.payload_mass)
        if reach := settings.mass_offset:
            moved = model.body_ipos[self._subject] + draw(rows, -reach, reach, 3)
            self._sim.parameter("body_ipos")[rows, self._subject] = moved
        if settings.action_latency[1]:
            latency = draw(rows, *settings.action_latency, 1)
            self._sim.parameter("actuator_delay")[rows] = model.actuator_delay + latency
        if is_uneven(settings):
            self._task.ground.place(rows, np.tile(self._footprint, (len(rows), 1, 1)))

    def _scale(self, rows: np.ndarray, factor: np.ndarray, *fields: str) -> None:
        for field in fields:
            if (nominal := getattr(self._model, field)).size:
                spread = factor if nominal.ndim == 1 else factor[..., None]
                self._sim.parameter(field)[rows] = nominal * spread

    def _scale_motors(self, rows: np.ndarray) -> None:
        settings, model, count = self._settings, self._model, self._model.nactuator
        strength = np.ones((len(rows), count))
        if settings.motor_scale != UNCHANGED:
            strength = self._random.uniform(rows, *settings.motor_scale, count)
            self._scale(rows, strength, "actuator_forcerange")
            for field, kind in _SUMMED_LIMITS.items():
                drives = model.actuator_trntype == int(kind)
                factor = np.ones((len(rows), len(getattr(model, field))))
                factor[:, model.actuator_trnid[drives, 0]] = strength[:, drives]
                self._scale(rows, factor, field)
        self._scale(rows, strength, "actuator_gainprm", "actuator_biasprm")
        if settings.gain_scale != UNCHANGED:
            servos = position_servos(model) & (model.actuator_gaintype == 0)
            kp, kd = (
                np.where(servos, self._random.uniform(rows, *settings.gain_scale, count), 1)
                for _ in range(2)
            )
            self._sim.parameter("actuator_gainprm")[rows, :, 0] *= kp
            self._sim.parameter("actuator_biasprm")[rows, :, :3] *= np.stack([kp, kp, kd], axis=-1)

    def delayed(self, action: np.ndarray) -> np.ndarray:
        """The action that reaches the motors now."""
        if not self._settings.action_delay[1]:
            return action
        self._recent_actions[:, 1:] = self._recent_actions[:, :-1]
        self._recent_actions[:, 0] = action
        return self._recent_actions[np.arange(len(action)), self._delay]

    def draw_shoves(self) -> np.ndarray | None:
        """The level acceleration of each row's robot through this step, `(rows, 2)`, if any."""
        settings, task = self._settings, self._task
        if not settings.push_speed:
            return None
        chance, speed, turn = self._random.uniform(slice(None), size=3).T
        due = chance < task.dt / settings.push_interval
        size = due * speed * task.difficulty * settings.push_speed / task.dt
        return (size * np.exp(2j * np.pi * turn))[:, None].view(float) if due.any() else None

    @contextmanager
    def shoving(self, acceleration: np.ndarray) -> Iterator[None]:
        """Each body is pushed by its mass, on top of the task's own forces."""
        applied = self._sim.data("xfrc_applied")
        masses = self._sim.parameters.get("body_mass", self._model.body_mass[None])
        own = applied.copy()
        applied[:, self._robot, :2] += masses[:, self._robot, None] * acceleration[:, None]
        yield
        applied[:] = own
