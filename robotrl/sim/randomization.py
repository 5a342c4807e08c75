"""Domain randomisation: settings that every task has, and the code that applies them."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np
from pydantic import Field, field_validator

from robotrl.core.errors import RobotrlError
from robotrl.core.settings import Range, Settings
from robotrl.sim.model import names
from robotrl.sim.random import Rows

if TYPE_CHECKING:
    from robotrl.sim.task import Task

_UNCHANGED = (1.0, 1.0)
_MAX_DELAY = 100
_MOTOR_FIELDS = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")


class Randomization(Settings):
    """Ranges are drawn anew for each episode. By default nothing is randomised."""

    mass_scale: Range = _UNCHANGED  # of each body, apart
    friction_scale: Range = _UNCHANGED  # of all contacts, together
    motor_scale: Range = _UNCHANGED  # of each actuator, apart
    action_delay: Range = (0, 0)  # in control steps
    sensor_noise: float = Field(0.0, ge=0)  # standard deviation, added to each observed number
    push_speed: float = Field(0.0, ge=0)  # m/s that a horizontal shove adds, at most
    push_interval: float = Field(3.0, gt=0)  # mean seconds between shoves

    @field_validator("mass_scale")
    @classmethod
    def _has_mass(cls, scale: tuple[float, float]) -> tuple[float, float]:
        if scale[0] <= 0:
            raise ValueError("it must be above 0")
        return scale

    @field_validator("action_delay")
    @classmethod
    def _is_whole_steps(cls, delay: tuple[float, float]) -> tuple[float, float]:
        if any(end % 1 or end > _MAX_DELAY for end in delay):
            raise ValueError(f"it counts whole control steps, at most {_MAX_DELAY}")
        return delay


class Randomizer:
    """Applies a task's `Randomization` to its rows."""

    def __init__(self, task: "Task") -> None:
        self._settings: Randomization = task.settings
        self._sim, self._random, self._dt = task.sim, task.random, task.dt
        model = task.sim.model
        self._scaled = [
            (scale, count, fields)
            for scale, count, fields in [
                (self._settings.mass_scale, model.nbody, ("body_mass", "body_inertia")),
                (self._settings.friction_scale, 1, ("geom_friction", "pair_friction")),
                (self._settings.motor_scale, model.nactuator, _MOTOR_FIELDS),
            ]
            if scale != _UNCHANGED
        ]
        plain_motors = model.actuator_gaintype <= int(mujoco.mjtGain.mjGAIN_AFFINE)
        if self._settings.motor_scale != _UNCHANGED and not plain_motors.all():
            raise RobotrlError("motor_scale works on motors and servos, not muscles, PID or DC.")
        if longest := int(self._settings.action_delay[1]):
            self._delay = task.variable(dtype=int)
            self._recent_actions = task.variable(longest + 1, task.action.shape[1])
        self._pushed = 1
        if task.subject in names(model, "body"):
            self._pushed = model.body(task.subject).id
        elif task.subject in names(model, "site"):
            self._pushed = model.site(task.subject).bodyid[0]

    def reset(self, rows: np.ndarray) -> None:
        """Rescale the model. A task's own reset comes after, and may scale it further."""
        for scale, count, fields in self._scaled:
            factor = self._random.uniform(rows, scale[0], scale[1], count)
            for field in fields:
                if (nominal := getattr(self._sim.model, field)).size:
                    spread = factor if nominal.ndim == 1 else factor[..., None]
                    self._sim.parameter(field)[rows] = nominal * spread
        shortest, longest = self._settings.action_delay
        if longest:
            self._delay[rows] = self._random.uniform(rows, shortest, longest + 1)

    def before_step(self, action: np.ndarray) -> np.ndarray:
        """Shove some rows, and return the action that reaches the motors now."""
        if self._settings.push_speed:
            self._push()
        if not self._settings.action_delay[1]:
            return action
        self._recent_actions[:, 1:] = self._recent_actions[:, :-1]
        self._recent_actions[:, 0] = action
        return self._recent_actions[np.arange(len(action)), self._delay]

    def add_noise(self, obs: np.ndarray, rows: Rows) -> None:
        if self._settings.sensor_noise and obs.dtype.kind == "f":
            obs[rows] += self._random.normal(rows, self._settings.sensor_noise, obs.shape[1])

    def _push(self) -> None:
        chance, speed, angle = self._random.uniform(slice(None), size=3).T
        due = chance < self._dt / self._settings.push_interval
        mass = self._sim.model.body_subtreemass[self._pushed]
        force = due * mass * speed * self._settings.push_speed / self._dt
        applied = self._sim.data("xfrc_applied")[:, self._pushed]
        applied[:, 0] = force * np.cos(2 * np.pi * angle)
        applied[:, 1] = force * np.sin(2 * np.pi * angle)
