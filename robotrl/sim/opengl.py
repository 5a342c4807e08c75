"""An OpenGL context that needs no display and no set-up."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import mujoco

from robotrl.core.errors import RobotrlError


class NoOpenGLError(RobotrlError):
    """Nothing can be drawn on this machine."""


_started_in: list[int] = []  # the process that first drew something


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def headless_backend() -> str:
    """MuJoCo's default needs a display on Linux, and works without one elsewhere."""
    return "egl" if sys.platform == "linux" else ""


@contextmanager
def drawing_headless() -> Iterator[None]:
    """Other libraries try a window first, unless `MUJOCO_GL` is set. Within this, it is."""
    make_context(16, 16).free()  # this explains a missing OpenGL
    if ours := "MUJOCO_GL" not in os.environ and headless_backend():
        os.environ["MUJOCO_GL"] = ours
    try:
        yield
    finally:
        if ours:
            del os.environ["MUJOCO_GL"]


def check_not_forked() -> None:
    if _started_in not in ([], [os.getpid()]):  # the driver would wait for threads that are gone
        raise NoOpenGLError(
            "OpenGL does not work in a process that was forked after its parent drew something. "
            'Start workers with multiprocessing.get_context("spawn").'
        )


def make_context(width: int, height: int) -> Any:
    """The context that `MUJOCO_GL` names. Unset, it is EGL on Linux and the system's elsewhere."""
    check_not_forked()
    _started_in[:] = [os.getpid()]
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    backend = chosen or headless_backend()
    try:
        module = import_module(f"mujoco.{backend}") if backend in ("egl", "osmesa") else mujoco
        if module is mujoco and not has_display():
            raise OSError("there is no display")
        context = module.GLContext(width, height)
        if not getattr(context, "_context", True):  # GLFW only warns
            raise OSError("no window could be opened")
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
