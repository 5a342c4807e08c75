"""QuadrupedWalk: twelve position servos trot at a commanded velocity."""

import numpy as np

from robotrl.sim.random import Rows
from robotrl.sim.task import Task, View

FEET = ("front_left", "front_right", "rear_left", "rear_right")
TROT = np.array([0, np.pi, np.pi, 0])  # diagonal feet move together
STRIDES_PER_SECOND, STEP_HEIGHT, FOOT_RADIUS = 2.0, 0.07, 0.022
SLOWEST, FASTEST = (-0.3, -0.3, -0.7), (1.0, 0.3, 0.7)  # forward and left in m/s, turn in rad/s


class QuadrupedWalk(Task):
    model_file = "quadruped_walk.xml"
    control_period = 0.04
    max_episode_steps = 250
    action_reach = 0.5
    ends_on_success = False
    subject = "trunk"
    failure_label = "fell"

    def setup(self) -> None:
        self.command = self.variable(3)
        self.error = self.variable(3)
        self.total_error = self.variable(2)  # of speed and of turn, summed over the episode

    def reset(self, rows: np.ndarray) -> None:
        self.command[rows] = self.random.uniform(rows, SLOWEST, FASTEST, 3)
        self.sim.qpos[rows, 7:] += self.random.uniform(rows, -0.05, 0.05, 12)

    def update(self, rows: Rows) -> None:
        motion = np.hstack(
            [self.sim.sensor("velocity")[rows, :2], self.sim.sensor("spin")[rows, 2:]]
        )
        self.error[rows] = error = motion - self.command[rows]
        self.total_error[rows] += np.stack([np.hypot(*error[:, :2].T), np.abs(error[:, 2])], axis=1)

    def _phase(self) -> np.ndarray:
        return 2 * np.pi * STRIDES_PER_SECOND * self.dt * self.steps

    def observe(self) -> dict[str, np.ndarray]:
        return {
            "command": self.command,
            "velocity": self.sim.sensor("velocity"),
            "spin": self.sim.sensor("spin"),
            "up": self.sim.rotation("trunk")[:, 2],
            "joint_angles": self.sim.qpos[:, 7:] - self.home_qpos[7:],
            "joint_speeds": self.sim.qvel[:, 6:],
            "last_action": self.action,
            "gait_clock": np.stack([np.cos(self._phase()), np.sin(self._phase())], axis=1),
        }

    def reward(self) -> dict[str, np.ndarray]:
        """Each term is positive, so falling early never pays."""
        feet = np.stack([self.sim.position(foot)[:, 2] for foot in FEET], axis=1) - FOOT_RADIUS
        lift = STEP_HEIGHT * np.maximum(np.sin(self._phase()[:, None] + TROT), 0)
        return {
            "speed": 0.35 * _closeness(self.error[:, :2], 0.4),
            "turn": 0.15 * _closeness(self.error[:, 2:], 0.5),
            "gait": 0.25 * _closeness(feet - lift, 0.06),
            "level": 0.1 * _closeness(self.sim.rotation("trunk")[:, 2, :2], 0.12),
            "posture": 0.1 * _closeness(self.sim.qpos[:, 7:] - self.home_qpos[7:], 1.0),
            "smooth": 0.05 * _closeness(self.action - self.previous_action, 1.5),
        }

    def failed(self) -> np.ndarray:
        """The trunk tips over, or sinks to the ground."""
        tipped = self.sim.rotation("trunk")[:, 2, 2] < 0.6
        return tipped | (self.sim.position("trunk")[:, 2] < 0.17)

    def succeeded(self) -> np.ndarray:
        """On average within 0.15 m/s and 0.25 rad/s of the command."""
        return np.all(self.total_error < np.outer(self.steps, (0.15, 0.25)), axis=1)

    def view(self) -> View:
        return View(self.sim.position("trunk") * (1, 1, 0) + (0, 0, 0.2), 1.35, 125, -15)


def _closeness(error: np.ndarray, scale: float) -> np.ndarray:
    """1 at no error, and 1/e where the error's length is `scale`."""
    return np.exp(-np.sum(error**2, axis=1) / scale**2)
