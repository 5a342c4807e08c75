"""CliffCarPixels: the cliff road, seen only through a small grey camera on the car's roof.

The camera casts one ray for each pixel, in NumPy. So training needs no OpenGL, and a frame costs
a few microseconds and not a few milliseconds.
"""

import numpy as np

from robotrl.envs.cliff_car import CliffCar
from robotrl.envs.road import FINISH, LENGTH
from robotrl.sim.random import Rows

HEIGHT, WIDTH = 24, 32
MOUNT = np.array([0.0, 0, 1.8])  # on a mast, in the car's frame
TILT, FOCAL_LENGTH = 0.5, 20.0  # radians below level, and pixels: the view is 77° wide
SKY, SEA, ROAD, STRIPE, FINISH_LINE = 110, 20, 190, 255, 70
STRIPE_PERIOD = 6.0  # metres. The stripes across the road show speed.
_SPACING, _SAMPLES = 0.25, 4 * LENGTH


def _rays() -> np.ndarray:
    """Each pixel's direction in the car's frame, `(3, pixels)`."""
    up, left = (
        np.mgrid[(HEIGHT - 1) / 2 : -HEIGHT / 2 : -1, (WIDTH - 1) / 2 : -WIDTH / 2 : -1]
        / FOCAL_LENGTH
    )
    cos, sin = np.cos(TILT), np.sin(TILT)
    return np.array([cos + up * sin, left, up * cos - sin], np.float32).reshape(3, -1)


_RAYS = _rays()


class CliffCarPixels(CliffCar):
    observation_dtype = np.uint8
    frame_stack = 4

    def setup(self) -> None:
        super().setup()
        self.frames = self.variable(self.frame_stack, HEIGHT, WIDTH, dtype=np.uint8)
        # A road never doubles back. So at each x, it has one left y, one right y and one metre.
        self.by_x = self.variable(3, _SAMPLES, dtype=np.float32)

    def reset(self, rows: np.ndarray) -> None:
        super().reset(rows)
        x = _SPACING * np.arange(_SAMPLES)
        for row in rows:
            centre, across = self.centre[row], 0.5j * self.settings.width * self.direction[row]
            for at, edge in enumerate((centre + across, centre - across)):
                self.by_x[row, at] = np.interp(x, np.maximum.accumulate(edge.real), edge.imag)
            self.by_x[row, 2] = np.interp(x, centre.real, np.arange(LENGTH))

    def update(self, rows: Rows) -> None:
        super().update(rows)
        frame, frames = self._look(rows), self.frames[rows]
        frames[:, :-1] = frames[:, 1:]
        frames[:, -1] = frame
        starting = self.steps[rows] == 0
        frames[starting] = frame[starting, None]
        self.frames[rows] = frames

    def _look(self, rows: Rows) -> np.ndarray:
        rotation = self.sim.rotation("car")[rows]
        eye = (self.sim.position("car")[rows] + (rotation * MOUNT).sum(axis=2)).astype(np.float32)
        dx, dy, dz = (rotation.astype(np.float32) @ _RAYS).swapaxes(0, 1)
        reach = np.maximum(eye[:, 2:], 0.01) / np.maximum(-dz, 0.02)  # to the road's level
        x, y = eye[:, :1] + reach * dx, eye[:, 1:2] + reach * dy

        sample = np.clip(x / _SPACING + 0.5, 0, _SAMPLES - 1).astype(np.intp)
        sample += 3 * _SAMPLES * np.arange(self.sim.rows)[rows, None]
        left, right, metre = (self.by_x.ravel()[at * _SAMPLES :].take(sample) for at in range(3))
        # An edge fades over one pixel, and the stripes over the distance.
        on_road = np.clip(0.5 + np.minimum(left - y, y - right) * FOCAL_LENGTH / reach, 0, 1)
        stripe = np.maximum(np.cos(metre * (2 * np.pi / STRIPE_PERIOD)), 0) / (
            1 + (reach / 12) ** 2
        )
        paint = np.where(np.abs(metre - FINISH) < 1, FINISH_LINE, ROAD + (STRIPE - ROAD) * stripe)
        picture = np.where(dz < -0.02, SEA + on_road * (paint - SEA), SKY)
        return picture.astype(np.uint8).reshape(-1, HEIGHT, WIDTH)

    def observe(self) -> np.ndarray:
        return self.frames
