"""Says what about a model or a task matters for training, before any training is spent on it."""

import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import usable_cores
from robotrl.robots.scene import robot_root
from robotrl.sim.controls import (
    control_limits,
    control_names,
    home_activations,
    home_controls,
    position_servos,
)
from robotrl.sim.model import compile_spec, home_keyframe, load_spec, names, substeps
from robotrl.sim.physics import OVERFLOW, Physics
from robotrl.sim.task import Task

_ROWS, _SECONDS = 16, 2.0
_TIPPED = np.radians(35)


@dataclass
class Audit:
    facts: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # training may work, but look at these
    problems: list[str] = field(default_factory=list)  # training will fail, or mislead

    def __str__(self) -> str:
        width = max(map(len, self.facts)) + 2
        lines = [
            name.ljust(width) + text.replace("\n", "\n" + " " * width)
            for name, text in self.facts.items()
        ]
        remarks = [f"Problem: {text}" for text in self.problems] + [
            f"Warning: {text}" for text in self.warnings
        ]
        return "\n".join([*lines, "", *(remarks or ["No problems found."])])


def audit_file(path: Path) -> Audit:
    model = compile_spec(load_spec(path), path)
    audit = describe_model(model)
    if not model.nu:
        audit.problems.append(
            "It has no actuators, so there is nothing to control. Add an <actuator> section."
        )
        return audit
    low, high = control_limits(model)
    if unbounded := np.array(control_names(model))[np.isinf(high - low)].tolist():
        audit.problems.append(
            f'No control range for {", ".join(unbounded)}. Add ctrlrange="LOW HIGH".'
        )
    try:
        _try_controls(model, np.nan_to_num(low, neginf=-1), np.nan_to_num(high, posinf=1), audit)
    except RobotrlError as error:
        audit.problems.append(str(error))
    return audit


def describe_model(model: mujoco.MjModel) -> Audit:
    joints = Counter(
        mujoco.mjtJoint(kind).name.removeprefix("mjJNT_").lower() for kind in model.jnt_type
    )
    low, high = control_limits(model)
    kinds = np.repeat(_actuator_kinds(model), model.actuator_ctrlnum)
    controls = zip(control_names(model), kinds, low, high, strict=True)
    keys, home = names(model, "key"), home_keyframe(model)
    return Audit(
        {
            "model": f"{model.nbody - 1} bodies, {model.body_mass.sum():.3g} kg, "
            f"{model.ntendon} tendons, timestep {model.opt.timestep:g} s",
            "joints": ", ".join(f"{count} {kind}" for kind, count in joints.items()) or "none",
            "actuators": "\n".join(
                f"{name}: {kind}, {a:.3g} to {b:.3g}" for name, kind, a, b in controls
            )
            or "none",
            "keyframes": f"{', '.join(keys)}; episodes start from {keys[home]!r}"
            if keys
            else "none; episodes start from the default pose",
            "sensors": ", ".join(name or "(unnamed)" for name in names(model, "sensor")) or "none",
        }
    )


def _actuator_kinds(model: mujoco.MjModel) -> list[str]:
    kinds = []
    for at, is_servo in enumerate(position_servos(model)):
        gain = mujoco.mjtGain(model.actuator_gaintype[at]).name.removeprefix("mjGAIN_").lower()
        damped = model.actuator_biastype[at] and model.actuator_biasprm[at, 2] < 0
        plain = "position servo" if is_servo else "velocity servo" if damped else "motor"
        target = mujoco.mjtTrn(model.actuator_trntype[at]).name.removeprefix("mjTRN_").lower()
        kinds.append(f"{plain if gain in ('fixed', 'affine') else gain} on a {target}")
    return kinds


def _try_controls(model: mujoco.MjModel, low: np.ndarray, high: np.ndarray, audit: Audit) -> None:
    keyframe, rows, random = home_keyframe(model), np.arange(_ROWS), np.random.default_rng(0)
    physics, home = Physics(model, _ROWS, usable_cores()), home_controls(model, keyframe)
    repeats = substeps(model, Task.control_period)
    steps = max(1, round(_SECONDS / (dt := repeats * model.opt.timestep)))
    robot = model.body_rootid == robot_root(model)
    places, turns = physics.data("xpos")[0], physics.data("xquat")[0]
    for label in "held", "random":
        physics.clear(rows, keyframe)
        physics.ctrl[:], physics.data("act")[:] = home, home_activations(model, keyframe, home)
        physics.start(rows)
        start, upright, lost = places.copy(), turns.copy(), None
        unstable, began = np.zeros(_ROWS, bool), time.perf_counter()
        for step in range(steps):
            if label == "random":
                physics.ctrl[:] = random.uniform(low, high, physics.ctrl.shape)
            if (diverged := physics.step(None, repeats)) is not None:
                unstable |= diverged
            if not lost and np.abs((turns * upright)[robot].sum(axis=1)).min() < np.cos(
                _TIPPED / 2
            ):
                lost = (step + 1) * dt
        rate = steps * _ROWS / (time.perf_counter() - began)
        verdict = (
            f"stable; a body moved {np.linalg.norm(places - start, axis=-1).max():.2g} m at most"
        )
        if unstable.any():
            verdict = f"{unstable.sum()} of {_ROWS} diverged"
            (audit.problems if label == "held" or physics.overflowed else audit.warnings).append(
                OVERFLOW
                if physics.overflowed
                else f"The physics diverges under {label} actions. Try a smaller timestep, "
                'integrator="implicitfast", or armature on the joints.'
            )
        elif label == "held" and lost:
            verdict = f"it left its home pose after {lost:.1f} s"
            audit.warnings.append(
                f"It cannot hold its home pose: after {lost:.1f} s, a body has tipped by "
                f"{np.degrees(_TIPPED):.0f}°. Its motors are too soft or are not servos, or it has "
                "to balance. The tasks for walk and pick choose gains of their own."
            )
        elif label == "random":
            verdict = "the physics stayed finite"
        audit.facts[f"{label} actions"] = f"over {_SECONDS:g} s, {verdict}"
    audit.facts["speed"] = f"{rate:,.0f} steps per second, of {repeats} physics steps each"
