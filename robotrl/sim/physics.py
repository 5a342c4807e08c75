"""Many copies of one MuJoCo model as live arrays. The only code that touches `Batch`."""

from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import DATA_FIELDS, MODEL_FIELDS, Batch, SimulationError

from robotrl.core.errors import RobotrlError, unknown
from robotrl.core.limits import MAX_BUFFER_BYTES, check_bytes
from robotrl.core.state import State, prefixed, section
from robotrl.sim.delays import DelayBuffers
from robotrl.sim.model import names
from robotrl.sim.random import Rows

_Stage = mujoco.mjtStage
_GRAVE_WARNINGS = slice(int(mujoco.mjtWarning.mjWARN_CONTACTFULL), None)  # two of memory come first
OVERFLOW = (
    'The contacts overflow MuJoCo\'s memory. Raise it in the XML, as in <size memory="50M"/>.'
)
_DATA_OVERHEAD = 250_000  # bytes of an MjData beside its arrays: its struct, and the arena in use
_ABSURD_SPEED = 1e4  # MuJoCo itself only complains at 1e10, several steps into an explosion
_SETS_CONSTANTS = frozenset(mujoco.MjModel._setconst_inputs)
_KINEMATIC_SUFFIXES = ("xpos", "xipos", "xquat", "xmat", "_com", "cvel", "_length", "_velocity")
_ON_REQUEST = {  # fields that a step leaves out, and what computes each
    "cfrc_ext": (mujoco.mj_rnePostConstraint,),
    "cfrc_int": (mujoco.mj_rnePostConstraint,),
    "cacc": (mujoco.mj_rnePostConstraint,),
    "subtree_linvel": (mujoco.mj_subtreeVel,),
    "subtree_angmom": (mujoco.mj_subtreeVel,),
    "energy": (mujoco.mj_energyPos, mujoco.mj_energyVel),
    "qfrc_inverse": (mujoco.mj_inverse,),
}


class Joint(NamedTuple):
    qpos: np.ndarray
    qvel: np.ndarray


class Physics:
    """What a task sees as `self.sim`. Every array is live, with the rows on its first axis."""

    def __init__(self, model: mujoco.MjModel, rows: int, threads: int, fresh: bool = True) -> None:
        self.model = model
        self.rows = rows
        self._scratch = mujoco.MjData(model)
        size = rows * (self._scratch.nbuffer + _DATA_OVERHEAD)
        check_bytes(
            size, MAX_BUFFER_BYTES, f"Simulating {rows:,} envs of this model", "Lower num_envs"
        )
        self._batch = Batch(model, rows, min(threads, rows), persistent=True)
        self._views: dict[tuple[str, str], np.ndarray] = {}
        self.parameters: dict[str, np.ndarray] = {}
        self._warnings = self._batch.warning[:, _GRAVE_WARNINGS, 1]
        self._stage = _Stage.mjSTAGE_VEL if fresh else _Stage.mjSTAGE_NONE
        self._requested: dict[str, np.ndarray] = {}
        self._row_model: mujoco.MjModel | None = None
        self._delays = DelayBuffers(model) if model.nhistory else None
        self.qpos, self.qvel, self.ctrl = map(self._batch.bind, ("qpos", "qvel", "ctrl"))

    def data(self, field: str) -> np.ndarray:
        """Any MjData field, such as "mocap_pos" or "actuator_force"."""
        if (key := ("data", field)) not in self._views:
            if field not in DATA_FIELDS:
                raise unknown("field of MjData", field, DATA_FIELDS)
            if field == "sensordata":
                needs_forces = (self.model.sensor_needstage == int(_Stage.mjSTAGE_ACC)).any()
            else:
                is_derived = not self._batch.bind(field).flags.writeable
                needs_forces = is_derived and not field.endswith(_KINEMATIC_SUFFIXES)
            if needs_forces:
                self._need_forces()
            self._views[key] = self._bound(field)
            if field in _ON_REQUEST:
                self._views[key] = self._requested[field] = self._views[key].copy()
                self._compute_requested(None)
        return self._views[key]

    def last_substep(self, field: str) -> np.ndarray:
        """An MjData field as the last substep left it. Unlike `data`, asking changes no step."""
        return self._batch.bind(field)

    def _bound(self, field: str) -> np.ndarray:
        if not (view := self._batch.bind(field)).flags.writeable:
            self._batch.forward()  # a newly bound field reads zero until it is computed
        return view

    def _compute_requested(self, rows: np.ndarray | None) -> None:
        if not self._requested:
            return
        functions = dict.fromkeys(each for name in self._requested for each in _ON_REQUEST[name])
        for row in np.arange(self.rows)[slice(None) if rows is None else rows].tolist():
            if self.parameters:
                self._row_model = self._batch.get_model(row, self._row_model)
            data = self._batch.get_data(row, self._scratch)
            for compute in functions:
                compute(self._row_model or self.model, data)
            for field, values in self._requested.items():
                values[row] = getattr(data, field)

    def parameter(self, field: str) -> np.ndarray:
        """An MjModel field, such as "geom_friction", with its own value in each row."""
        if field not in self.parameters:
            if field not in MODEL_FIELDS:
                raise unknown("field of MjModel that can vary:", field, MODEL_FIELDS)
            self.parameters[field] = self._batch.expand(field)
        return self.parameters[field]

    def sensor(self, name: str) -> np.ndarray:
        """A sensor's reading, `(rows, dim)`."""
        if (key := ("sensor", name)) not in self._views:
            sensor = self.model.sensor(self._index("sensor", name))
            if sensor.needstage[0] == int(_Stage.mjSTAGE_ACC):
                self._need_forces()
            start = sensor.adr[0]
            self._views[key] = self._bound("sensordata")[:, start : start + sensor.dim[0]]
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
        try:
            self._batch.step(rows, substeps, self._stage)
        except SimulationError as error:
            raise _explained(error) from None
        self._compute_requested(rows)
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
        try:
            self._batch.forward(rows)
        except SimulationError as error:
            raise _explained(error) from None
        self._compute_requested(rows)

    def start(self, rows: np.ndarray) -> None:
        """As `refresh`, for a new episode: what a delay recalls of the past is the present."""
        if delays := self._delays:
            history = self.data("history")
            history[rows[:, None], delays.control_slots] = self.ctrl[rows[:, None], delays.controls]
            for row in rows.tolist() if delays.sensor_slots.size else ():
                data = self._batch.get_data(row, self._scratch)
                history[row, delays.sensor_slots] = delays.readings(data)
        self.refresh(rows)

    @property
    def overflowed(self) -> bool:
        return bool(self._warnings[:, :2].any())

    def state(self) -> State:
        return {"state": self._batch.state} | prefixed("parameter", self.parameters)

    def restore(self, state: State) -> None:
        self.clear(np.arange(self.rows), -1)  # forgets earlier warnings
        self._batch.state[:] = state["state"]
        for field, values in section("parameter", state).items():
            self.parameter(field)[:] = values
        self.refresh(None)


def _explained(error: SimulationError) -> RobotrlError:
    reason = " ".join(str(error).split())
    return RobotrlError(OVERFLOW if "overflow" in reason or "arena" in reason else reason)
