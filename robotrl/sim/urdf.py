"""Makes a URDF file a scene to train in. URDF has no actuators, floor or light."""

import os
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError

_READABLE = ".stl", ".obj", ".msh"
_COMPILER = {"discardvisual": "false", "fusestatic": "false", "balanceinertia": "true"}
_NO_LIMIT = 1e5  # exporters write a huge effort where they know none
_FULL_EFFORT_AT = {"hinge": 0.1, "slide": 0.01}  # the error, in radians or metres
_ARMATURE = 0.01  # URDF cannot give a motor's own inertia, and light links need some


def load_urdf(path: Path) -> mujoco.MjSpec:
    try:
        robot = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise RobotrlError(f"'{path}' is not valid XML: {error}.") from None
    if robot.find("mujoco/compiler") is None:
        extension = robot.find("mujoco")
        extension = ElementTree.SubElement(robot, "mujoco") if extension is None else extension
        ElementTree.SubElement(extension, "compiler", _COMPILER, strippath="false")
        _find_meshes(robot, path.parent)
    name = str(path.with_suffix(".urdf"))
    spec = mujoco.MjSpec.from_file(name, {name: ElementTree.tostring(robot)})
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for body in spec.bodies[1:]:
        solid = [geom for geom in body.geoms if geom.contype]
        for geom in solid:
            geom.conaffinity = 0  # links' hulls often overlap, so they touch only other things
            geom.group = 3 if len(solid) < len(body.geoms) else 0
    _add_servos(spec, followers=_add_mimics(spec, robot))
    return spec


def _find_meshes(robot: ElementTree.Element, folder: Path) -> None:
    """Name each mesh from `folder`, and drop looks in formats that MuJoCo cannot read."""
    for link in robot.findall("link"):
        for shape in [*link.findall("visual"), *link.findall("collision")]:
            if (mesh := shape.find("geometry/mesh")) is None:
                continue
            scheme, _, rest = mesh.get("filename", "").rpartition("://")
            parts = Path(rest).parts
            roots = (folder, *folder.parents) if scheme == "package" else (folder,)
            places = [root.joinpath(*parts[skip:]) for root in roots for skip in (0, 1)]
            found = next((place for place in places if place.is_file()), places[0])
            if shape.tag == "visual" and found.suffix.lower() not in _READABLE:
                link.remove(shape)
            mesh.set("filename", Path(os.path.relpath(found, folder)).as_posix())


def _add_mimics(spec: mujoco.MjSpec, robot: ElementTree.Element) -> set[str]:
    followers = set()
    for joint in robot.findall("joint"):
        name, mimic = joint.get("name", ""), joint.find("mimic")
        if mimic is not None and spec.joint(name):
            followers.add(name)
            if not any(each.name1 == name for each in spec.equalities):
                kind = mujoco.mjtEq.mjEQ_JOINT
                tie = spec.add_equality(type=kind, name1=name, name2=mimic.get("joint"))
                tie.data[:2] = float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1))
    return followers


def _add_servos(spec: mujoco.MjSpec, followers: set[str]) -> None:
    """Each joint gets a critically damped position servo, as strong as its limit allows."""
    for joint in spec.joints:
        joint.armature = joint.armature or _ARMATURE
    model = spec.compile()
    home = model.qpos0.copy()
    for joint in spec.joints:
        kind, known = joint.type.name.removeprefix("mjJNT_").lower(), model.joint(joint.name)
        if kind not in _FULL_EFFORT_AT or joint.name in followers:
            continue
        effort = joint.actfrcrange[1]
        if not 0 < effort < _NO_LIMIT:  # enough to hold all that it carries, at arm's length
            reach = model.stat.extent if kind == "hinge" else 1
            effort = 20 * model.body_subtreemass[known.bodyid[0]] * reach
            joint.actfrcrange, joint.actfrclimited = (0, 0), mujoco.mjtLimited.mjLIMITED_FALSE
        ends = known.range if known.limited[0] else (-np.pi, np.pi)
        servo = spec.add_actuator(name=joint.name, target=joint.name, ctrlrange=ends)
        servo.trntype = mujoco.mjtTrn.mjTRN_JOINT
        servo.set_to_position(kp=effort / _FULL_EFFORT_AT[kind], dampratio=1)
        home[known.qposadr] = np.clip(home[known.qposadr], *ends)
    spec.add_key(name="home", qpos=home)
