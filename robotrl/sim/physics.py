"""Many copies of one MuJoCo model as live arrays. The only code that touches `Batch`."""

from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch

from robotrl.core.errors import unknown
from robotrl.core.state import State, prefixed, section
from robotrl.sim.model import names
from robotrl.sim.random import Rows

_Stage = mujoco.mjtStage
_BAD_NUMBERS = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), None)
_ABSURD_SPEED = 1e4  # MuJoCo itself only complains at 1e10, several steps into an explosion
_SETS_CONSTANTS = frozenset(mujoco.MjModel._setconst_inputs)
_KINEMATIC_SUFFIXES = ("xpos", "xipos", "xquat", "xmat", "_com", "cvel", "_length", "_velocity")


class Joint(NamedTuple):
    qpos: np.ndarray
    qvel: np.ndarray


class Physics:
    """What a task sees as `self.sim`. Every array is live, with the rows on its first axis."""

    def __init__(self, model: mujoco.MjModel, rows: int, threads: int, fresh: bool = True) -> None:
        self.model = model
        self.rows = rows
        self._batch = Batch(model, rows, min(threads, rows), persistent=True)
        self._views: dict[tuple[str, str], np.ndarray] = {}
        self.parameters: dict[str, np.ndarray] = {}
        self._warnings = self._batch.warning[:, _BAD_NUMBERS, 1]
        self._stage = _Stage.mjSTAGE_VEL if fresh else _Stage.mjSTAGE_NONE
        self._scratch = mujoco.MjData(model)
        self.qpos, self.qvel, self.ctrl = map(self._batch.bind, ("qpos", "qvel", "ctrl"))

    def data(self, field: str) -> np.ndarray:
        """Any MjData field, such as "mocap_pos" or "actuator_force"."""
        if (key := ("data", field)) not in self._views:
            self._views[key] = view = self._batch.bind(field)
            if not view.flags.writeable:
                if field != "sensordata" and not field.endswith(_KINEMATIC_SUFFIXES):
                    self._need_forces()
                self._batch.forward()  # a newly bound field reads zero until it is computed
        return self._views[key]

    def parameter(self, field: str) -> np.ndarray:
        """An MjModel field, such as "geom_friction", with its own value in each row."""
        if field not in self.parameters:
            self.parameters[field] = self._batch.expand(field)
        return self.parameters[field]

    def sensor(self, name: str) -> np.ndarray:
        """A sensor's reading, `(rows, dim)`."""
        if (key := ("sensor", name)) not in self._views:
            sensor = self.model.sensor(self._index("sensor", name))
            if sensor.needstage[0] == int(_Stage.mjSTAGE_ACC):
                self._need_forces()
            start = sensor.adr[0]
            self._views[key] = self.data("sensordata")[:, start : start + sensor.dim[0]]
        return self._views[key]

    def position(self, name: str) -> np.ndarray:
        """A body's or site's position in the world, `(rows, 3)`."""
        return self._frame("xpos", name)

    def rotation(self, name: str) -> np.ndarray:
        """A body's or site's orientation, `(rows, 3, 3)`. The columns are its axes in the world."""
        return self._frame("xmat", name).reshape(-1, 3, 3)

    def joint(self, name: str) -> Joint:
        """A joint's part of `qpos` and `qvel`: `(rows,)` for a hinge or slide, else `(rows, n)`."""
        if ("qpos", name) not in self._views:
            index = self._index("joint", name)
            joint, sizes = self.model.joint(index), self._scratch.joint(index)
            for field, start in ("qpos", joint.qposadr[0]), ("qvel", joint.dofadr[0]):
                size = len(getattr(sizes, field))
                columns = start if size == 1 else slice(start, start + size)
                self._views[field, name] = getattr(self, field)[:, columns]
        return Joint(self._views["qpos", name], self._views["qvel", name])

    def external_forces(self, rows: Rows) -> np.ndarray:
        """`cfrc_ext` of the last substep, `(rows, bodies, 6)`, which stepping does not compute."""
        indices = np.arange(self.rows)[rows].tolist()
        forces = np.empty((len(indices), self.model.nbody, 6))
        for at, row in enumerate(indices):
            self._batch.get_data(row, self._scratch)
            mujoco.mj_rnePostConstraint(self.model, self._scratch)
            forces[at] = self._scratch.cfrc_ext
        return forces

    def _frame(self, field: str, name: str) -> np.ndarray:
        if (key := (field, name)) not in self._views:
            bodies, sites = names(self.model, "body"), names(self.model, "site")
            if name in bodies:
                self._views[key] = self.data(field)[:, bodies.index(name)]
            elif name in sites:
                self._views[key] = self.data(f"site_{field}")[:, sites.index(name)]
            else:
                raise unknown("body or site", name, filter(None, bodies + sites))
        return self._views[key]

    def _index(self, kind: str, name: str) -> int:
        if name not in (valid := names(self.model, kind)):
            raise unknown(kind, name, filter(None, valid))
        return valid.index(name)

    def _need_forces(self) -> None:
        if self._stage == _Stage.mjSTAGE_VEL:
            self._stage = _Stage.mjSTAGE_ACC

    # The rest is the simulator's. A task never steps or resets the physics.

    def step(self, rows: np.ndarray | None, substeps: int) -> np.ndarray | None:
        """Advance `rows`, or all. Returns a mask of the rows that diverged, or None."""
        self._batch.step(rows, substeps, self._stage)
        sane = np.abs(self.qvel) < _ABSURD_SPEED
        if np.count_nonzero(sane) == sane.size and not np.count_nonzero(self._warnings):
            return None  # counting is several times quicker than any() or all()
        return self._warnings.any(axis=1) | ~sane.all(axis=1)

    def clear(self, rows: np.ndarray, keyframe: int) -> None:
        self._batch.reset(rows, keyframe, _Stage.mjSTAGE_NONE)

    def refresh(self, rows: np.ndarray | None) -> None:
        """Bring all that is derived up to date with a newly written state and parameters."""
        if not _SETS_CONSTANTS.isdisjoint(self.parameters):
            self._batch.set_const(rows)
        self._batch.forward(rows)

    def state(self) -> State:
        return {"state": self._batch.state} | prefixed("parameter", self.parameters)

    def restore(self, state: State) -> None:
        self.clear(np.arange(self.rows), -1)  # forgets earlier warnings
        self._batch.state[:] = state["state"]
        for field, values in section("parameter", state).items():
            self.parameter(field)[:] = values
        self.refresh(None)
