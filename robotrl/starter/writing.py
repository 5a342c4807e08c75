"""Writes a first task for a robot's model."""

import keyword
import os
import re
from pathlib import Path
from typing import TypeVar

import jinja2
import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, existing, unknown
from robotrl.robots.kinematics import at_home
from robotrl.robots.legs import find_legs
from robotrl.robots.picking import Picking
from robotrl.robots.scene import chain, is_free, robot_root, set_free
from robotrl.robots.walking import Walking
from robotrl.sim.controls import position_servos
from robotrl.sim.model import compile_spec, load_spec
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Task
from robotrl.sources.source import TaskSource

T = TypeVar("T", bound=Task)
_RANGES = {"mass_scale": "", "friction_scale": "", "gain_scale": "", "action_latency": "seconds"}


def write_starter(model_file: str | Path, out: str | Path, task: str | None = None) -> str:
    """`task` is "walk", "reach" or "pick". Returns the name to train it by.

    By default, a robot that can travel learns to walk, and any other to reach.
    """
    model_file, out = existing(model_file, "model file"), Path(out).expanduser()
    if out.suffix != ".py":
        raise RobotrlError(f"A task's file must end in .py, and '{out}' does not.")
    if out.exists():
        raise RobotrlError(f"'{out}' exists already. Choose another name.")
    if task not in (None, *_KINDS):
        raise unknown("kind of task", str(task), _KINDS)
    model = compile_spec(load_spec(model_file), model_file)
    if not model.nu:
        raise RobotrlError(f"'{model_file}' has no actuators. Add an <actuator> section.")
    if task is None:
        task = "walk" if _forward_joint(model) is not None or _has_legs(model_file) else "reach"
    template, facts = _KINDS[task](model, model_file.absolute())

    name = re.sub(r"\W|_", "", out.stem.title())
    name = name if name.isidentifier() and not keyword.iskeyword(name) else f"Task{name}"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("robotrl.starter", "."),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["repr"] = repr  # names from the model stay text in the code
    code = templates.get_template(f"{template}.py.jinja").render(
        facts, name=name, model_file=_path_from(out, model_file)
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(code, "utf-8")
    try:
        TaskSource.of(f"{out}:{name}").vector_env(2).close()
    except RobotrlError as error:  # a model that cannot be trained gets no file
        out.unlink()
        raise RobotrlError(str(error)) from None
    return f"{out}:{name}"


def _walk(model: mujoco.MjModel, path: Path) -> tuple[str, dict[str, object]]:
    forward, root = _forward_joint(model), robot_root(model)
    if forward is None or (is_free(model, root) and _has_legs(path)):
        task = _tried(Walking, path)
        held, mass = model.nu - len(task.action[0]), model.body_subtreemass[root]
        feet = tuple(task.contact_parts)
        # More than two legs can take a far harder shove. It scales with size as speeds do.
        push = min(round((2.4 if len(feet) > 2 else 0.45) * task.sizes.leg_length**0.5, 2), 1.3)
        facts = {"task": task, "feet": feet, "held": held, "mass": mass, "push": push}
        return "walk", facts | {"ranges": _RANGES}
    place = {"qpos": model.jnt_qposadr[forward], "qvel": model.jnt_dofadr[forward]}
    return "forward", _body(model, root) | place | {"speed": 0.5 if is_free(model, root) else 1.0}


def _reach(model: mujoco.MjModel, path: Path) -> tuple[str, dict[str, object]]:
    bodies = np.flatnonzero(model.body_rootid == robot_root(model)).tolist()
    return "reach", _body(model, max(bodies, key=lambda body: len(chain(model, body))))


def _pick(model: mujoco.MjModel, path: Path) -> tuple[str, dict[str, object]]:
    return "pick", {"task": _tried(Picking, path)}


_KINDS = {"walk": _walk, "reach": _reach, "pick": _pick}


def _body(model: mujoco.MjModel, body: int) -> dict[str, object]:
    return {
        "body": body,
        "body_name": model.body(body).name,
        "servos": position_servos(model).all(),
    }


def _tried(base: type[T], path: Path) -> T:
    """The task as it is once it has looked at the model."""
    Simulator(task := type(base.__name__, (base,), {"model_file": path})())
    return task


def _forward_joint(model: mujoco.MjModel) -> int | None:
    """What lets the robot travel along x: a free base, or the rail of a planar walker."""
    joints = np.flatnonzero(model.jnt_bodyid == robot_root(model))
    if is_free(model, robot_root(model)):
        return int(joints[0])
    slides = joints[model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_SLIDE)]
    rails = slides[at_home(model).xaxis[slides, 0] > 0.99]
    is_driven = np.isin(rails, model.actuator_trnid[:, 0]).any()
    return int(rails[0]) if rails.size and len(slides) > 1 and not is_driven else None


def _has_legs(path: Path) -> bool:
    """URDF cannot say that a base is free, so there, limbs that reach down stand for that."""
    spec = load_spec(path)
    is_bolted = path.suffix.lower() != ".urdf" and not is_free(m := spec.compile(), robot_root(m))
    if is_bolted:
        return False
    try:
        model, base = set_free(spec, path)
        data = at_home(model)
        return all(leg.place(data)[2] < data.xpos[base, 2] for leg in find_legs(model))
    except RobotrlError:
        return False


def _path_from(script: Path, model_file: Path) -> str:
    """Relative if the model lies in or beside the script's folder, so that both can move."""
    folder, model_file = script.resolve().parent, model_file.resolve()
    near = model_file.is_relative_to(folder.parent)
    return Path(os.path.relpath(model_file, folder) if near else model_file).as_posix()
