"""Writes a first task for a robot's model."""

import keyword
import os
import re
from pathlib import Path

import jinja2
import mujoco

from robotrl.core.errors import RobotrlError, existing
from robotrl.sim.controls import position_servos
from robotrl.sim.model import compile_spec, load_spec, names
from robotrl.sources.source import TaskSource


def write_starter(model_file: str | Path, out: str | Path) -> str:
    """A robot with a free base learns to walk, and any other to reach. Returns the task's name."""
    model_file, out = existing(model_file, "model file"), Path(out).expanduser()
    if out.suffix != ".py":
        raise RobotrlError(f"A task's file must end in .py, and '{out}' does not.")
    if out.exists():
        raise RobotrlError(f"'{out}' exists already. Choose another name.")
    model = compile_spec(load_spec(model_file), model_file)
    name = re.sub(r"\W|_", "", out.stem.title())
    name = name if name.isidentifier() and not keyword.iskeyword(name) else f"Task{name}"
    base, tip = _base_and_tip(model)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("robotrl.starter", "."),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["repr"] = repr  # names from the model stay text in the code
    code = templates.get_template("starter.py.jinja").render(
        name=name,
        model_file=_path_from(out, model_file),
        servos=position_servos(model).all(),
        walks=base is not None,
        body=base or tip,
        body_name=names(model, "body")[base or tip],
        qpos=base and model.jnt_qposadr[model.body_jntadr[base]],
        qvel=base and model.jnt_dofadr[model.body_jntadr[base]],
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(code, "utf-8")
    try:
        TaskSource.of(f"{out}:{name}").vector_env(2).close()
    except RobotrlError as error:  # a model that cannot be trained gets no file
        out.unlink()
        raise RobotrlError(str(error)) from None
    return f"{out}:{name}"


def _path_from(script: Path, model_file: Path) -> str:
    """Relative if the model lies in or beside the script's folder, so that both can move."""
    folder, model_file = script.resolve().parent, model_file.resolve()
    near = model_file.is_relative_to(folder.parent)
    return Path(os.path.relpath(model_file, folder) if near else model_file).as_posix()


def _base_and_tip(model: mujoco.MjModel) -> tuple[int | None, int]:
    """The body with the robot's free joint, if it has one, and the body farthest down its tree."""
    on_joints = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    on_sites = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_SITE)
    driven = [
        *model.jnt_bodyid[model.actuator_trnid[on_joints, 0]],
        *model.site_bodyid[model.actuator_trnid[on_sites, 0]],
    ]
    root = int(model.body_rootid[(driven or [*model.jnt_bodyid, 0])[0]])
    is_free = model.body_jntnum[root] and model.jnt_type[model.body_jntadr[root]] == int(
        mujoco.mjtJoint.mjJNT_FREE
    )
    depth = [0] * model.nbody
    for body in range(1, model.nbody):
        depth[body] = (depth[model.body_parentid[body]] + 1) * (model.body_rootid[body] == root)
    return root if is_free else None, depth.index(max(depth))
