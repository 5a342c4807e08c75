"""What a walking robot is told to do, and whether it does so."""

import numpy as np

from robotrl.sim.task import Marker, Task

_HELD_SECONDS, _SETTLING_SECONDS = 5.0, 1.0
_SPEED_TOLERANCE, _TURN_TOLERANCE = 0.15, 0.25  # m/s and rad/s
_ZERO_CHANCES = np.array([0.15, 0.35, 0.35, 0.08])  # of each of the three, and of all together
_KEYS = {
    "up": (1, 0, 0),
    "down": (-1, 0, 0),
    "page_up": (0, 1, 0),
    "page_down": (0, -1, 0),
    "left": (0, 0, 1),
    "right": (0, 0, -1),
}
STEERING_HELP = "↑ ↓ change the speed, ← → turn, Page Up and Page Down go sideways, and End stops."


class Commands:
    """A command is forward and left in m/s, and turn in rad/s. A new one comes every 5 seconds."""

    def __init__(self, task: Task, limits: tuple[float, float, float]) -> None:
        self._random, self._steps, self._limits = task.random, task.steps, np.array(limits)
        self._held, self._settling = (
            round(s / task.dt) for s in (_HELD_SECONDS, _SETTLING_SECONDS)
        )
        self._steered: np.ndarray | None = None
        self.now = task.variable(3, name="commands.now")
        self._drift = task.variable(3, name="commands.drift")  # summed errors, since it settled
        self._worst = task.variable(2, name="commands.worst")  # of earlier commands

    def draw(self, rows: np.ndarray) -> None:
        command = self._random.uniform(rows, -self._limits, self._limits, 3)
        kept = self._random.uniform(rows, size=4) > _ZERO_CHANCES
        command *= kept[:, :3] & kept[:, 3:]
        self.now[rows] = command if self._steered is None else self._steered

    def judge(self, motion: np.ndarray) -> None:
        """Call this after each step, with what the robots did."""
        age = (self._steps - 1) % self._held + 1
        self._drift += (motion - self.now) * (age > self._settling)[:, None]
        if (due := np.flatnonzero(age == self._held)).size:
            self._worst[due], self._drift[due] = self.errors()[due], 0
            self.draw(due)

    def errors(self) -> np.ndarray:
        """The errors of mean speed and mean turn under the worst command, `(rows, 2)`."""
        settled = np.maximum((self._steps - 1) % self._held + 1 - self._settling, 1)
        forward, left, turn = self._drift.T / settled
        return np.maximum(self._worst, np.stack([np.hypot(forward, left), np.abs(turn)], axis=1))

    def followed(self) -> np.ndarray:
        speed, turn = self.errors().T
        return (speed < _SPEED_TOLERANCE) & (turn < _TURN_TOLERANCE)

    def steer(self, key: str) -> None:
        command = np.zeros(3) if self._steered is None or key == "end" else self._steered
        command = command + np.multiply(_KEYS.get(key, 0), self._limits / 4)
        self.now[:] = self._steered = command.clip(-self._limits, self._limits)

    def captions(self) -> list[str]:
        return [_in_words(*command) for command in self.now]

    def markers(self, above: np.ndarray, heading: np.ndarray, size: float) -> list[Marker]:
        """A green arrow for the way to go, and an orange one that swings the nose round."""

        def moved(start: np.ndarray, by: np.ndarray) -> np.ndarray:
            return start + size * (by * heading)[:, None].view(float) @ np.eye(2, 3)

        forward, left, turn = self.now.T
        nose = moved(above, np.full(len(above), 0.5 + 0j))
        return [
            Marker(above, moved(above, (forward + 1j * left) / self._limits[0]), width=size / 25),
            Marker(nose, moved(nose, 0.5j * turn / self._limits[2]), (1, 0.6, 0.1, 1), size / 25),
        ]


def _in_words(forward: float, left: float, turn: float) -> str:
    parts = [
        f"{words[value < 0]} {abs(value):.1f} {unit}"
        for value, words, unit in (
            (float(forward), ("forward", "back"), "m/s"),
            (float(left), ("left", "right"), "m/s"),
            (float(turn), ("turn left", "turn right"), "rad/s"),
        )
        if abs(value) >= 0.05
    ]
    return ", ".join(parts) or "stand still"
