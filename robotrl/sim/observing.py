"""From a task's named parts to what its policy sees, and what its critic sees."""

from collections.abc import Mapping

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, unknown
from robotrl.experience.capabilities import Mirror, Reflection
from robotrl.sim.model import names
from robotrl.sim.random import Rows
from robotrl.sim.symmetry import joined, joint_reflection, nearest_images, reflection_of
from robotrl.sim.task import Task

_LONGEST = 100  # steps of history, or of delay


class Seen:
    """What a task sees as `self.seen`: each part as the policy last got it, noise and all."""

    obs: np.ndarray
    columns: Mapping[str, slice]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.columns:
            raise unknown("part of the policy's observation", name, self.columns)
        return self.obs[:, self.columns[name]]


class Observer:
    """The policy's parts get their delay, then their noise, and then are stacked in a history."""

    def __init__(self, task: Task, sizes: Mapping[str, int]) -> None:
        self._task, self._rows = task, task.sim.rows
        declared = task.observation_noise, task.observation_delay, task.critic_only
        for name in [name for each in (*declared, task.left_right or ()) for name in each]:
            if name not in (*sizes, "action"):
                raise unknown("part of the observation", name, sizes)
        self.parts = {name: size for name, size in sizes.items() if name not in task.critic_only}
        self.hidden_parts = {name: sizes[name] for name in task.critic_only}
        if not self.parts:
            raise RobotrlError("critic_only names every part, so the policy would see nothing.")
        ends = np.cumsum(list(self.parts.values()))
        columns = {n: slice(e - s, e) for (n, s), e in zip(self.parts.items(), ends, strict=True)}
        self._size = size = int(ends[-1])
        past = (task.observation_history - 1) * size
        self.newest = {name: slice(c.start + past, c.stop + past) for name, c in columns.items()}

        std = np.zeros(size)
        for name in task.observation_noise.keys() & columns:
            std[columns[name]] = task.observation_noise[name]
        has_floats = np.dtype(task.observation_dtype).kind == "f"
        if has_floats or "sensor_noise" not in task.excused:
            std = np.hypot(std, task.settings.sensor_noise)
        self._noisy = np.flatnonzero(std)
        self._std = std[self._noisy]
        self._delays = [
            (columns[name], int(np.min(steps)), int(np.max(steps)))
            for name, steps in task.observation_delay.items()
            if name in columns
        ]
        longest = max((most for _, _, most in self._delays), default=0)
        if not (1 <= task.observation_history <= _LONGEST and 0 <= longest <= _LONGEST):
            raise RobotrlError(f"A history is 1 to {_LONGEST} steps, and a delay 0 to {_LONGEST}.")
        is_plain = not (self._noisy.size or longest or task.observation_history > 1)
        if not (is_plain or has_floats):
            raise RobotrlError("sensor_noise, and a part's noise, delay or history, need floats.")
        if longest:
            self._lag = task.variable(len(self._delays), dtype=int, name="observed.lag")
            self._past = task.variable(longest + 1, size, name="observed.past")
        else:
            self._delays = []
        if task.observation_history > 1:
            shape, dtype = (task.observation_history, size), task.observation_dtype
            self._history = task.variable(*shape, dtype=dtype, name="observed.history")

    def read(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The policy's parts as they truly are, and the critic's observation: those and its own."""
        parts, dtype = self._task.observe(), self._task.observation_dtype
        if isinstance(parts, np.ndarray):
            return parts.astype(dtype), None
        columns = [
            parts[name].reshape(self._rows, -1) for name in (*self.parts, *self.hidden_parts)
        ]
        whole = np.concatenate(columns, axis=1, dtype=dtype)
        return (whole[:, : self._size].copy(), whole) if self.hidden_parts else (whole, None)

    def sense(self, true: np.ndarray, rows: Rows, is_start: bool) -> np.ndarray:
        """What the policy sees in these rows. At a start, the past is as the present."""
        task, seen = self._task, true[rows]
        if self._delays:
            _push(self._past, rows, seen, is_start)
            indices = np.arange(self._rows)[rows]
            for at, (columns, least, most) in enumerate(self._delays):
                if is_start:
                    self._lag[rows, at] = task.random.uniform(rows, least, most + 1)
                seen[:, columns] = self._past[indices, -1 - self._lag[rows, at], columns]
        if self._noisy.size:
            seen[:, self._noisy] += task.random.normal(rows, self._std, len(self._std))
        if task.observation_history == 1:
            return seen
        _push(self._history, rows, seen, is_start)
        return self._history[rows].reshape(len(seen), -1).copy()

    def mirror(self) -> Mirror | None:
        task, model = self._task, self._task.sim.model
        if (declared := task.left_right) is None:
            return None
        moved = np.flatnonzero(task.controls.matrix.any(axis=0))
        kinds = {"joints": joint_reflection(model, moved), "contacts": _contact_reflection(task)}
        actions = {"action": len(task.controls.matrix)}
        seen = reflection_of(declared, self.parts, kinds)
        return Mirror(
            joined([seen] * task.observation_history),
            reflection_of({"action": "joints", **declared}, actions, kinds),
            reflection_of(declared, self.parts | self.hidden_parts, kinds)
            if self.hidden_parts
            else None,
        )


def _push(frames: np.ndarray, rows: Rows, newest: np.ndarray, is_start: bool) -> None:
    """`frames` is `(rows, time, size)`, with the newest last."""
    frames[rows, :-1] = newest[:, None] if is_start else frames[rows, 1:]
    frames[rows, -1] = newest


def _contact_reflection(task: Task) -> Reflection | None:
    if not task.contact_parts:
        return None
    model, bodies = task.sim.model, names(task.sim.model, "body")
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    parts = [data.body(n) if n in bodies else data.geom(n) for n in task.contact_parts]
    places = np.array([part.xpos for part in parts])
    fits = nearest_images(places, 0.1 * np.linalg.norm(np.ptp(places, axis=0)) + 1e-3)
    is_paired = (fits.sum(axis=1) == 1).all()
    return Reflection(fits.argmax(axis=1), np.ones(len(parts), np.float32)) if is_paired else None
