"""MuJoCo's own delays. They read from buffers, which its reset fills with zeros."""

import copy
import math

import mujoco
import numpy as np


class DelayBuffers:
    """Where in `MjData.history` each control and each sensor reading is kept."""

    def __init__(self, model: mujoco.MjModel) -> None:
        data = mujoco.MjData(model)
        # MuJoCo does not promise a layout, so each value is marked and then looked for.
        mark = 1e6
        for at in np.flatnonzero(model.actuator_history[:, 0]).tolist():
            columns = model.actuator_ctrladr[at] + np.arange(model.actuator_ctrlnum[at])
            values = np.tile(mark + columns, (model.actuator_history[at, 0], 1))
            mujoco.mj_initCtrlHistory(model, data, at, None, values)
        for at in np.flatnonzero(model.sensor_history[:, 0]).tolist():
            columns = model.sensor_adr[at] + np.arange(model.sensor_dim[at])
            values = np.tile(-mark - columns, (model.sensor_history[at, 0], 1))
            mujoco.mj_initSensorHistory(model, data, at, None, values, 0)
        self.control_slots = np.flatnonzero(data.history >= mark)
        self.controls = (data.history[self.control_slots] - mark).astype(int)
        self.sensor_slots = np.flatnonzero(data.history <= -mark)
        self.sensors = (-data.history[self.sensor_slots] - mark).astype(int)
        if self.sensor_slots.size:
            self._instant = copy.copy(model)
            self._instant.sensor_delay[:] = self._instant.sensor_interval[:] = 0

    def readings(self, data: mujoco.MjData) -> np.ndarray:
        """What belongs in `sensor_slots`, had the state in `data` always held."""
        mujoco.mj_forward(self._instant, data)
        return data.sensordata[self.sensors]


def add_latency_buffers(spec: mujoco.MjSpec, longest: float) -> None:
    """MuJoCo then delays each control, and interpolates between physics steps."""
    for actuator in spec.actuators:
        needed = math.ceil((actuator.delay + longest) / spec.option.timestep) + 1
        actuator.nsample, actuator.interp = max(actuator.nsample, needed), 1
