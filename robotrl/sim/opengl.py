"""An OpenGL context that needs no display and no set-up."""

import os
import sys
from importlib import import_module
from typing import Any

import mujoco

from robotrl.errors import RobotrlError


class NoOpenGLError(RobotrlError):
    """Nothing can be drawn on this machine."""


def make_context(width: int, height: int) -> Any:
    """The context that `MUJOCO_GL` names. Unset, it is EGL on Linux and the system's elsewhere."""
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    # MuJoCo chose at its import, and on Linux its default needs a display.
    backend = chosen or ("egl" if sys.platform == "linux" else "")
    try:
        module = import_module(f"mujoco.{backend}") if backend in ("egl", "osmesa") else mujoco
        context = module.GLContext(width, height)
        context.make_current()
    except Exception as error:  # a missing driver surfaces as many different types
        fix = "On Debian or Ubuntu, run: sudo apt install libegl1 libgl1 libgl1-mesa-dri"
        if chosen:
            fix = f"MUJOCO_GL is {chosen!r}: try it unset. {fix}"
        reason = " ".join(str(error).split())
        raise NoOpenGLError(f"Drawing needs OpenGL, which did not start ({reason}). {fix}") from error
    return context
