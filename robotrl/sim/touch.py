"""The contacts and air time of the bodies or geoms that a task names."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from robotrl.core.errors import unknown

if TYPE_CHECKING:
    from robotrl.sim.task import Task

_SENSOR = "robotrl_touch_{}"
_FORCE, _NET = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3  # the sensor's data and reduce


def add_touch_sensors(spec: mujoco.MjSpec, parts: Sequence[str]) -> None:
    for at, part in enumerate(parts):
        if not (spec.body(part) or spec.geom(part)):
            known = [each.name for each in (*spec.bodies, *spec.geoms) if each.name]
            raise unknown("body or geom", part, known)
        kind = mujoco.mjtObj.mjOBJ_BODY if spec.body(part) else mujoco.mjtObj.mjOBJ_GEOM
        spec.add_sensor(
            name=_SENSOR.format(at),
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=kind,
            objname=part,
            intprm=(_FORCE, _NET, 1),
        )


class Touch:
    """What a task sees as `self.touch`. Each array is `(rows, contact parts)`."""

    def __init__(self, task: "Task") -> None:
        count, self._dt = len(task.contact_parts), task.dt
        self.force = task.variable(count, name="touch.force")  # newtons
        self.on = task.variable(count, dtype=bool, name="touch.on")
        self.air_time = task.variable(count, name="touch.air_time")  # seconds since it last touched
        self.landed = task.variable(
            count, name="touch.landed"
        )  # the air time that just ended, or 0
        start = task.sim.model.sensor(_SENSOR.format(0)).adr[0]
        # These are the forces that moved the robot, and they cost no further pass of the physics.
        forces = task.sim.last_substep("sensordata")[:, start : start + 3 * count]
        self._forces = forces.reshape(-1, count, 3)

    def update(self) -> None:
        self.force[:] = np.sqrt(np.einsum("npi,npi->np", self._forces, self._forces))
        np.greater(self.force, 0, out=self.on)
        self.landed[:] = self.on * self.air_time
        self.air_time[:] = ~self.on * (self.air_time + self._dt)
