"""The steps and the balance reflex that a walking policy corrects.

The task runs this on NumPy's arrays, and the on-board controller on torch's: `xp` is the module.
"""

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # of NumPy or of torch

# The columns of a gait's state, which starts from zeros.
COMMAND, VIGOUR, PHASE, FELT_SPEED = slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 7)
STATE_SIZE = 7

_EASING_SECONDS = 0.2  # a new command takes effect over about this long
_FEELING_SECONDS = 0.07  # the readings of speed are averaged over about this long
_AT_REST = 0.05  # a smaller command, in m/s and rad/s, means standing


class Gait(NamedTuple):
    """The arrays have one column for each actuated joint."""

    dt: float
    stride_rate: float
    swing_share: float  # of a stride, that a foot spends in the air
    height: float  # of the base, in metres
    startle: float  # m/s: a robot at rest that feels more speed than this begins to step
    phases: Array  # where in its stride each joint's target is when the clock shows 0
    lift: Array  # radians that raise the foot by a step's height
    shift: Array  # (3, joints): radians that move it a metre forward, a metre left, a radian round
    odometry: Array  # (2, joints): the base's speed for each rad/s, when all feet stand
    bearing: Array  # (2, joints): radians by which a servo gives under its load, at rest and afoot
    hanging: Array  # (2, joints): how a leg in the air answers the body's tilt
    catching: Array  # (2, joints): how it answers too much speed
    bracing: Array  # (4, joints): how a leg on the ground answers both

    def advance(self, state: Array, command: Array, xp: ModuleType = np) -> Array:
        """The state one control step later. Its vigour is 1 while walking, and 0 at rest."""
        walks = xp.clip(xp.amax(xp.abs(command), 1)[:, None] / _AT_REST * 2 - 1, 0, 1)
        wanted, eased = xp.concatenate([command * walks, walks], 1), state[:, : VIGOUR.stop]
        eased = eased + min(1, self.dt / _EASING_SECONDS) * (wanted - eased)
        # A shove starts the steps at once, as standing feet could not catch it.
        felt, phase = state[:, FELT_SPEED], state[:, PHASE] + self.dt * self.stride_rate
        shoved = xp.clip(xp.amax(xp.abs(felt), 1)[:, None] / self.startle * 2 - 2, 0, 1)
        vigour = xp.maximum(eased[:, VIGOUR], shoved)
        return xp.concatenate([eased[:, COMMAND], vigour, phase - xp.floor(phase), felt], 1)

    def clock(self, state: Array, xp: ModuleType = np) -> Array:
        """It fades at rest, so that a standing robot has no beat to follow."""
        angle = math.tau * state[:, PHASE]
        return state[:, VIGOUR] * xp.concatenate([xp.cos(angle), xp.sin(angle)], 1)

    def timing(self, state: Array, phases: Array, xp: ModuleType = np) -> tuple[Array, Array]:
        """How much of its time in the air, and then on the ground, each foot has had."""
        phase = state[:, PHASE] + phases
        phase = phase - xp.floor(phase)
        on_ground = (phase - self.swing_share) / (1 - self.swing_share)
        return xp.clip(phase / self.swing_share, 0, 1), xp.clip(on_ground, 0, 1)

    def step(
        self, state: Array, gyro: Array, gravity: Array, speeds: Array, xp: ModuleType = np
    ) -> tuple[Array, Array]:
        """From the readings: the servos' targets in radians from home, and the updated state."""
        vigour, command = state[:, VIGOUR], state[:, COMMAND]
        in_air, on_ground = self.timing(state, self.phases, xp)
        aloft = xp.cos(math.tau * (state[:, PHASE] + self.phases - self.swing_share / 2))
        aloft = vigour * xp.clip(aloft / math.cos(math.pi * self.swing_share), -1, 1)

        # The feet that stand do not move, so their joints tell how fast the base does.
        rocking = self.height * xp.concatenate([gyro[:, 1:2], -gyro[:, :1]], 1)
        speed, felt = ((1 - aloft) * speeds) @ self.odometry.T + rocking, state[:, FELT_SPEED]
        felt = felt + min(1, self.dt / _FEELING_SECONDS) * (speed - felt)

        # Lift each foot, swing it a stride on, and lean on the legs that bear the weight.
        stride = command @ self.shift * ((1 - self.swing_share) / self.stride_rate)
        targets = vigour * xp.sin(math.pi * in_air) * self.lift
        targets = targets - (xp.cos(math.pi * in_air) / 2 + on_ground) * stride
        targets = targets + (1 - vigour) * self.bearing[0] + (vigour - aloft) * self.bearing[1]

        # A leg in the air hangs down and steps into a fall, and one on the ground resists it.
        tilt, excess = gravity[:, :2], felt - command[:, :2]
        swings = xp.clip(aloft + vigour, 0, 1)
        ahead = vigour * xp.sin(math.pi / 2 * in_air) * (1 - on_ground)
        targets = targets + swings * (tilt @ self.hanging) + ahead * (excess @ self.catching)
        targets = targets + (1 - swings) * (xp.concatenate([tilt, excess], 1) @ self.bracing)
        return targets, xp.concatenate([state[:, : PHASE.stop], felt], 1)
