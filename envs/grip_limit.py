"""The quickest run along a road's centre line, for a point with the car's motor and brakes."""

import numpy as np

from robotrl.envs.road import START

_GRAVITY = 9.81
_PULL, _TOP_SPEED, _BRAKING = 5.8, 28.0, 7.3  # m/s², m/s and m/s²: from car.xml


def fastest_times(direction: np.ndarray, grip: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """When it passes each metre, `(rows, LENGTH)`, having left the start at `speed`.

    It knows every wet patch and feels no wind. A car that cuts the bends can beat it.
    """
    most = _GRAVITY * grip[:, START:-1]
    curvature = np.abs(np.diff(direction[:, START:]))
    # In squared speed, steady acceleration is a straight line, so each limit is a running minimum.
    limit = np.minimum(most / np.maximum(curvature, 1e-9), _TOP_SPEED**2)
    braked = 2 * np.cumsum(np.minimum(most, _BRAKING), axis=1)
    limit = np.minimum.accumulate((limit + braked)[:, ::-1], axis=1)[:, ::-1] - braked
    limit[:, 0] = np.minimum(limit[:, 0], speed**2)
    speeds = speed[:, None]
    for _ in range(3):  # the motor weakens with speed, so the two are worked out in turn
        pulled = 2 * np.cumsum(np.minimum(most, _PULL * (1 - speeds / _TOP_SPEED)), axis=1)
        speeds = np.sqrt(np.minimum.accumulate(limit - pulled, axis=1) + pulled)
    times = np.zeros(direction.shape)
    times[:, START + 1 :] = np.cumsum(1 / speeds, axis=1)
    return times
