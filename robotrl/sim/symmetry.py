"""Finds how a robot's joints swap between left and right, and mirrors observations by that."""

from collections.abc import Mapping, Sequence
from typing import Literal

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, unknown
from robotrl.experience.capabilities import Reflection
from robotrl.sim.servos import drives_joints

Mirroring = Literal["joints", "contacts", "vector", "spin"] | Sequence[float] | Reflection
"""How one part of an observation looks in a mirror: by its kind, or as a sign for each number."""

FLIP = np.array([1.0, -1, 1])  # the mirror lies in the plane of x (forward) and z (up)


def nearest_images(points: np.ndarray, tolerance: float) -> np.ndarray:
    """A mask `(n, n)` of the points that lie where each point's mirror image does."""
    centred = points - (0, (points[:, 1].min() + points[:, 1].max()) / 2, 0)
    return np.linalg.norm(centred[:, None] * FLIP - centred, axis=-1) < tolerance


def joint_reflection(model: mujoco.MjModel, actuators: np.ndarray) -> Reflection | None:
    """How these actuators' joint angles look in a mirror. None if they are not symmetric."""
    if not drives_joints(model)[actuators].all():
        return None
    data, joints = mujoco.MjData(model), model.actuator_trnid[actuators, 0]
    mujoco.mj_kinematics(model, data)
    anchors, axes = data.xanchor[joints], data.xaxis[joints]
    is_hinge = model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_HINGE)
    agreement = (axes * FLIP * np.where(is_hinge, -1, 1)[:, None]) @ axes.T
    size = np.linalg.norm(np.ptp(anchors, axis=0)) + 1e-3
    fits = nearest_images(anchors, 0.04 * size) & (np.abs(agreement) > 0.95)
    source, own = fits.argmax(axis=1), np.arange(len(joints))
    if not fits.any(axis=1).all() or (source[source] != own).any():
        return None
    return Reflection(source, np.sign(agreement[own, source]).astype(np.float32))


def reflection_of(
    declared: Mapping[str, Mirroring],
    sizes: Mapping[str, int],
    kinds: Mapping[str, Reflection | None],
) -> Reflection:
    """The reflection of parts that are joined in order. One that is not declared stays as it is."""
    kinds = {"vector": _signs(FLIP), "spin": _signs(-FLIP), **kinds}
    parts = []
    for name, size in sizes.items():
        how = declared.get(name, (1,))
        if isinstance(how, str) and how not in kinds:
            raise unknown("kind of mirroring", how, kinds)
        part = kinds[how] if isinstance(how, str) else how
        if part is None:
            raise RobotrlError(f"{name!r} is to be mirrored, but the {how} are not symmetric.")
        part = part if isinstance(part, Reflection) else _signs(part)
        if size % len(part.sign):
            raise RobotrlError(
                f"{name!r} has {size} numbers, and its mirroring is for {len(part.sign)}."
            )
        parts += [part] * (size // len(part.sign))
    return joined(parts)


def joined(parts: Sequence[Reflection]) -> Reflection:
    starts = np.cumsum([0, *(len(part.sign) for part in parts)])
    sources = [part.source + start for part, start in zip(parts, starts, strict=False)]
    return Reflection(np.concatenate(sources), np.concatenate([part.sign for part in parts]))


def _signs(signs: Sequence[float] | np.ndarray) -> Reflection:
    return Reflection(np.arange(len(signs)), np.array(signs, np.float32))
