"""Finds a robot's feet and legs, and a pose to stand in, from its model alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, unknown
from robotrl.robots.kinematics import at_home, bottoms, outline, reach, to_body, to_world
from robotrl.robots.scene import chain, robot_root
from robotrl.sim.model import colliding_geoms, names
from robotrl.sim.servos import drives_joints

_STRAIGHT = 0.97  # a leg that is stretched to this share of its length has no knee to push with
_CROUCH = {True: 0.94, False: 0.7}  # the share that it is bent to, with a flat foot and without


@dataclass(frozen=True)
class Leg:
    foot: int  # a body
    joints: np.ndarray  # from the hip down
    geoms: np.ndarray  # those that make the sole
    sole: np.ndarray  # its middle, in the foot's frame
    radius: float  # how far the ground is below `sole`

    @property
    def is_flat(self) -> bool:
        """Whether it has an ankle, to keep a flat foot level with."""
        return len(self.joints) >= 5

    def place(self, data: mujoco.MjData) -> np.ndarray:
        return to_world(data, self.foot, self.sole)

    def move(
        self, model: mujoco.MjModel, data: mujoco.MjData, place: np.ndarray, turned: np.ndarray
    ) -> None:
        lever = 0.2 * np.linalg.norm(data.xanchor[self.joints[0]] - place) * self.is_flat
        reach(model, data, self.joints, self.foot, self.sole, place, turned, float(lever))


def find_legs(model: mujoco.MjModel, feet: Sequence[str] = ()) -> list[Leg]:
    """By default, the feet are the ends of those limbs that reach down to the ground."""
    data, root, bodies = at_home(model), robot_root(model), names(model, "body")
    driven, solid = model.actuator_trnid[drives_joints(model), 0], colliding_geoms(model)
    welds = model.body_weldid[model.geom_bodyid]

    def joints_to(body: int) -> np.ndarray:
        return np.sort(driven[np.isin(model.jnt_bodyid[driven], chain(model, body))])

    def geoms_of(body: int) -> np.ndarray:
        return np.flatnonzero(solid & (welds == model.body_weldid[body]))

    for name in set(feet) - set(bodies):
        raise unknown("foot", name, bodies)
    tips = [bodies.index(name) for name in feet]
    if not tips:
        limbs = [b for b in np.unique(model.geom_bodyid[solid]) if model.body_rootid[b] == root]
        limbs = [b for b in limbs if len(joints_to(b)) >= 2]
        ends = [b for b in limbs if not any(b in chain(model, other)[:-1] for other in limbs)]
        ends = [*{model.body_weldid[b]: int(b) for b in ends}.values()]
        depths = np.array([bottoms(outline(model, data, geoms_of(b))).min() for b in ends])
        margin = 0.1 * abs(data.xpos[root, 2] - depths.min(initial=0 if not ends else np.inf))
        tips = [b for b, depth in zip(ends, depths, strict=True) if depth <= depths.min() + margin]
    chains = [joints_to(tip) for tip in tips]
    uses = np.bincount(np.concatenate([[0], *chains]).astype(int)[1:], minlength=model.njnt)
    chains = [joints[uses[joints] == 1] for joints in chains]  # a waist belongs to no leg
    if len(tips) < 2 or min(map(len, chains)) < 2 or not all(geoms_of(tip).size for tip in tips):
        raise RobotrlError(
            "Walking needs two or more legs, each with two actuated joints and a foot that "
            f"collides. The feet here would be: {', '.join(bodies[tip] for tip in tips) or 'none'}."
        )
    return [_leg(model, data, t, j, geoms_of(t)) for t, j in zip(tips, chains, strict=True)]


def _leg(
    model: mujoco.MjModel, data: mujoco.MjData, foot: int, joints: np.ndarray, geoms: np.ndarray
) -> Leg:
    shapes = [outline(model, data, geoms[[at]]) for at in range(len(geoms))]
    balls, knee = np.concatenate(shapes), data.xanchor[joints[-1]]
    if len(joints) >= 5:
        lowest = bottoms(balls).min()
        slack = 0.025 * (data.xanchor[joints[0], 2] - lowest)
        under = balls[bottoms(balls) < lowest + slack]
        sole, radius = np.r_[(under[:, :2].min(axis=0) + under[:, :2].max(axis=0)) / 2, lowest], 0.0
        is_sole = [bottoms(shape).min() < lowest + slack for shape in shapes]
    else:  # the leg may be folded, so its tip is what lies farthest from the knee
        lengths = [np.linalg.norm(shape[:, :3] - knee, axis=1) + shape[:, 3] for shape in shapes]
        *centre, radius = balls[np.concatenate(lengths).argmax()]
        longest = max(each.max() for each in lengths)
        sole, is_sole = np.array(centre), [each.max() > 0.98 * longest for each in lengths]
    return Leg(foot, joints, geoms[is_sole], to_body(data, foot, sole), float(radius))


def stand(model: mujoco.MjModel, legs: Sequence[Leg]) -> mujoco.MjData:
    """The model's home pose, with bent legs under the hips, and the soles on the floor."""
    data, root = at_home(model), robot_root(model)
    for leg in legs:
        _bend(model, data, leg)
    for _ in range(3 * all(leg.is_flat for leg in legs)):  # the weight goes over the soles
        ahead = data.subtree_com[root, 0] - np.mean([leg.place(data)[0] for leg in legs])
        for leg in legs:
            leg.move(model, data, leg.place(data) + np.r_[ahead, 0, 0], data.xquat[leg.foot].copy())
    lowest = min(bottoms(outline(model, data, leg.geoms)).min() for leg in legs)
    planes = data.geom_xpos[model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE), 2]
    floor = planes.max() if planes.size else lowest
    data.qpos[model.jnt_qposadr[model.body_jntadr[root]] + 2] += floor - lowest
    mujoco.mj_fwdKinematics(model, data)
    return data


def _bend(model: mujoco.MjModel, data: mujoco.MjData, leg: Leg) -> None:
    pitching = leg.joints[np.abs(data.xaxis[leg.joints, 1]) > 0.9]
    if len(pitching) < 2 or len(leg.joints) < 3:
        return
    (hip, knee), joint = data.xanchor[pitching[:2]].copy(), pitching[1]
    end = (
        data.xanchor[pitching[-1]].copy() if leg.is_flat and len(pitching) > 2 else leg.place(data)
    )
    length = np.linalg.norm((knee - hip)[::2]) + np.linalg.norm((end - knee)[::2])
    ahead, down = (hip - end)[::2] / length
    if abs(ahead) < 0.2 and down > 0.45 and np.hypot(ahead, down) < _STRAIGHT:
        return
    place = (
        leg.place(data) + np.r_[(hip - end)[0], 0, (hip - end)[2] - _CROUCH[leg.is_flat] * length]
    )
    turned, angle = data.xquat[leg.foot].copy(), model.jnt_qposadr[joint]
    # The knee bends the way that it has room to. With no limits, a biped's goes forward.
    room = model.jnt_range[joint].mean() - data.qpos[angle] if model.jnt_limited[joint] else 0
    data.qpos[angle] += 0.5 * np.sign(room or data.xaxis[joint, 1] * (1 if leg.is_flat else -1))
    leg.move(model, data, place, turned)
