"""Loading MJCF files, with errors that point to the cause."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError, existing
from robotrl.sim.urdf import load_urdf

# By default, each MuJoCo warning leaves a MUJOCO_LOG.TXT in the working directory.
_log = mujoco.MjLogConfig.get()
_log.logto_file = False
_log.set()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except RobotrlError:
        raise
    except ValueError as error:
        reason = " ".join(str(error).removeprefix("Error: ").split())
        raise RobotrlError(f"MuJoCo cannot load '{path}': {reason}") from None


def load_spec(path: Path) -> mujoco.MjSpec:
    with _explained(path := existing(path, "model file")):
        ending, path = path.suffix.lower(), path.absolute()
        if ending == ".mjb":
            raise RobotrlError(
                f"'{path.name}' is a compiled model, which cannot be edited or stored. "
                "Give the MJCF or URDF file that it was made from."
            )
        if ending == ".urdf":
            return load_urdf(path)
        name = str(path.with_suffix(".xml"))  # MuJoCo knows few endings, and none in capitals
        plain = path.suffix == ".xml"
        spec = mujoco.MjSpec.from_file(
            *(str(path),) if plain else (name, {name: path.read_bytes()})
        )
    return spec


def compile_spec(spec: mujoco.MjSpec, path: Path) -> mujoco.MjModel:
    with _explained(path), warnings.catch_warnings():
        # Gymnasium's half_cheetah.xml uses it, and its users can do nothing about that.
        warnings.filterwarnings("ignore", ".*'settotalmass' is deprecated")
        return spec.compile()


def substeps(model: mujoco.MjModel, period: float) -> int:
    """The number of physics steps that comes nearest to a control period."""
    return max(1, round(period / float(model.opt.timestep)))


def home_keyframe(model: mujoco.MjModel) -> int:
    """The keyframe named "home", else the first one, else -1 for the model's default pose."""
    home = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
    return home if home >= 0 else min(model.nkey, 1) - 1


def names(model: mujoco.MjModel, kind: str) -> list[str]:
    """The names of all bodies, sites, joints, sensors, actuators or keys. Some may be empty."""
    count = getattr(model, "njnt" if kind == "joint" else f"n{kind}")
    return [getattr(model, kind)(index).name for index in range(count)]


def colliding_geoms(model: mujoco.MjModel, rubbing: bool = False) -> np.ndarray:
    """A mask of the geoms that can touch another. With `rubbing`, only with friction."""
    weld = model.body_weldid[model.geom_bodyid]
    parent = model.body_weldid[model.body_parentid[weld]]
    can = (model.geom_contype[:, None] & model.geom_conaffinity) > 0
    adjoins = (parent[:, None] == weld) & (weld > 0)
    can = (can | can.T) & (weld[:, None] != weld) & ~(adjoins | adjoins.T)
    if rubbing:  # the geom with the higher priority decides, and among equals the larger condim
        rubs = (model.geom_condim[:, None] > 1) & (
            model.geom_priority[:, None] >= model.geom_priority
        )
        can &= rubs | rubs.T
    mask, paired = can.any(axis=1), model.pair_dim > rubbing
    mask[model.pair_geom1[paired]] = mask[model.pair_geom2[paired]] = True
    switches = int(mujoco.mjtDisableBit.mjDSBL_CONTACT) | int(
        mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    )
    return mask & (not model.opt.disableflags & switches)
