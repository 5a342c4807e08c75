"""An OpenGL context that needs no display and no set-up."""

import os
import sys
from importlib import import_module
from typing import Any

import mujoco

from robotrl.core.errors import RobotrlError


class NoOpenGLError(RobotrlError):
    """Nothing can be drawn on this machine."""


def headless_backend() -> str:
    """MuJoCo's default needs a display on Linux, and works without one elsewhere."""
    return "egl" if sys.platform == "linux" else ""


def make_context(width: int, height: int) -> Any:
    """The context that `MUJOCO_GL` names. Unset, it is EGL on Linux and the system's elsewhere."""
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    backend = chosen or headless_backend()
    try:
        module = import_module(f"mujoco.{backend}") if backend in ("egl", "osmesa") else mujoco
        context = module.GLContext(width, height)
        context.make_current()
    except Exception as error:  # a missing driver surfaces as many different types
        fix = "On Debian or Ubuntu, run: sudo apt install libegl1 libgl1 libgl1-mesa-dri"
        if chosen:
            fix = f"MUJOCO_GL is {chosen!r}: try it unset. {fix}"
        reason = " ".join(str(error).split())
        raise NoOpenGLError(
            f"Drawing needs OpenGL, which did not start ({reason}). {fix}"
        ) from error
    return context
