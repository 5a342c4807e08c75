"""Loading MJCF files, with errors that point to the cause."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco

from robotrl.core.errors import RobotrlError, existing

# By default, each MuJoCo warning leaves a MUJOCO_LOG.TXT in the working directory.
_log = mujoco.MjLogConfig.get()
_log.logto_file = False
_log.set()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        reason = " ".join(str(error).removeprefix("Error: ").split())
        raise RobotrlError(f"MuJoCo cannot load '{path}': {reason}") from None


def load_spec(path: Path) -> mujoco.MjSpec:
    with _explained(path := existing(path, "model file")):
        if path.suffix.lower() == ".xml" != path.suffix:  # MuJoCo knows the ending only as ".xml"
            name = str(path.absolute().with_suffix(".xml"))
            return mujoco.MjSpec.from_file(name, {name: path.read_bytes()})
        return mujoco.MjSpec.from_file(str(path.absolute()))


def compile_spec(spec: mujoco.MjSpec, path: Path) -> mujoco.MjModel:
    with _explained(path), warnings.catch_warnings():
        # Gymnasium's half_cheetah.xml uses it, and its users can do nothing about that.
        warnings.filterwarnings("ignore", ".*'settotalmass' is deprecated")
        return spec.compile()


def home_keyframe(model: mujoco.MjModel) -> int:
    """The keyframe named "home", else the first one, else -1 for the model's default pose."""
    home = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
    return home if home >= 0 else min(model.nkey, 1) - 1


def names(model: mujoco.MjModel, kind: str) -> list[str]:
    """The names of all bodies, sites, joints, sensors, actuators or keys. Some may be empty."""
    count = getattr(model, "njnt" if kind == "joint" else f"n{kind}")
    return [getattr(model, kind)(index).name for index in range(count)]
