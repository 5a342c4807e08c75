"""How hard a controller works its robot."""

from collections import defaultdict

import numpy as np

from robotrl.experience.stream import Episode
from robotrl.scoring.player import Move
from robotrl.sim.simulator import Simulator

_NEAR = 0.01  # within this share of a range from its end, a value is at the limit


class EffortMeter:
    """A watcher. It samples the forces of each step's last substep, which costs no more physics."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, model = simulator, simulator.model
        self._on_joints = simulator.physics.last_substep("qfrc_actuator")
        self._of_actuators = simulator.physics.last_substep("actuator_force")
        self._driven = np.zeros(model.nv, bool)
        self._sums: dict[str, float] = defaultdict(float)
        self._steps = self._changes = 0
        self._peak = 0.0
        # A ball joint's range is a cone, and a free joint has none.
        self._ranged = np.flatnonzero(model.jnt_limited.astype(bool) & (model.jnt_type >= 2))
        self._capped_joints = np.flatnonzero(model.jnt_actfrclimited)
        self._capped_actuators = np.flatnonzero(model.actuator_forcelimited)

    def begin(self, numbers: range) -> None:
        self._first_step = True

    def see(self, move: Move) -> None:
        rows = move.rows[move.transition.valid[move.rows]]  # a diverged step never happened
        task, space = self._simulator.task, self._simulator.action_space
        torque, action = np.abs(self._on_joints[rows]), task.action[rows]
        self._driven |= torque.any(axis=0)
        self._peak = max(self._peak, float(torque.max(initial=0)))
        self._steps += len(rows)
        sums = self._sums
        sums["torque"] += torque.sum()
        sums["power"] += (torque * np.abs(task.sim.qvel[rows])).sum()
        sums["action_at_limit"] += _at_limit(action, np.stack([space.low, space.high], -1)).sum()
        sums["torque_at_limit"] += self._saturated(rows)
        angles = task.sim.qpos[rows][:, self._simulator.model.jnt_qposadr[self._ranged]]
        sums["joint_at_limit"] += _at_limit(
            angles, self._ranges("jnt_range", rows, self._ranged)
        ).sum()
        if not self._first_step:
            change = np.abs(action - task.previous_action[rows]) * 2 / (space.high - space.low)
            sums["action_change"] += change.mean(axis=1).sum()
            self._changes += len(rows)
        self._first_step = False

    def _saturated(self, rows: np.ndarray) -> int:
        """A force can be capped at its joint, or at its actuator."""
        model, joints, actuators = (
            self._simulator.model,
            self._capped_joints,
            self._capped_actuators,
        )
        at_joints = self._on_joints[rows][:, model.jnt_dofadr[joints]]
        at_actuators = self._of_actuators[rows][:, model.actuator_outadr[actuators]]
        return int(
            _at_limit(at_joints, self._ranges("jnt_actfrcrange", rows, joints)).sum()
            + _at_limit(at_actuators, self._ranges("actuator_forcerange", rows, actuators)).sum()
        )

    def _ranges(self, field: str, rows: np.ndarray, which: np.ndarray) -> np.ndarray:
        own = self._simulator.physics.parameters.get(field)
        return getattr(self._simulator.model, field)[which] if own is None else own[rows][:, which]

    def end(self, episodes: list[Episode]) -> None:
        pass

    def figures(self) -> dict[str, float | None]:
        """Means over all steps. A limit that the robot does not have gives None."""
        steps = self._steps
        counts = {
            "torque": steps * max(1, int(self._driven.sum())),
            "power": steps,
            "action_at_limit": steps * self._simulator.task.action.shape[1],
            "torque_at_limit": steps * max(len(self._capped_joints), len(self._capped_actuators)),
            "joint_at_limit": steps * len(self._ranged),
            "action_change": self._changes,
        }
        means = {name: float(self._sums[name] / n) if n else None for name, n in counts.items()}
        return {"torque": means.pop("torque"), "peak_torque": self._peak} | means


def _at_limit(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    low, high = ranges[..., 0], ranges[..., 1]
    return np.abs(values - (low + high) / 2) >= (0.5 - _NEAR) * (high - low)
