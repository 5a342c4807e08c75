import ctypes.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toys import SLIDER_PY, write_slider

import robotrl

# Its first steps press real keys on the display. Then the run trains on, behind the viewer's back.
STEERED = """
    steering_help = "The arrows push."
    viewing = False

    def caption(self):
        return ["a caption"] * self.sim.rows

    def steer(self, key):
        print("key", key, flush=True)

    def act(self, action):
        super().act(action)
        if Slider.viewing and self.sim.rows == 1:
            Slider.viewing(self)
"""
SCRIPT = """
import ctypes, ctypes.util, time
import robotrl
from slider import Slider

x11, xtest = (ctypes.CDLL(ctypes.util.find_library(name)) for name in ("X11", "Xtst"))
x11.XOpenDisplay.restype = ctypes.c_void_p
display = ctypes.c_void_p(x11.XOpenDisplay(None))
keys = [b"Up", b"Down", b"Left", b"Right", b"Prior", b"Next", b"End", b"x"]
run = robotrl.train(Slider, steps=64, num_envs=2, rollout_steps=16, out="run", quiet=True)

def at_each_step(task):
    if keys:
        code = x11.XKeysymToKeycode(display, x11.XStringToKeysym(keys.pop(0))) & 255
        for down in 1, 0:
            xtest.XTestFakeKeyEvent(display, code, down, 0)
        x11.XSync(display, 0)
    elif task.steps[0] == 30:
        robotrl.resume(run, steps=128, quiet=True)
    elif task.steps[0] == 80:
        print("past the time limit")
        raise KeyboardInterrupt

Slider.viewing = at_each_step
try:
    run.view(seconds=60)
except KeyboardInterrupt:
    time.sleep(0.3)
"""


@pytest.mark.skipif(
    not (shutil.which("xvfb-run") and ctypes.util.find_library("Xtst")), reason="needs Xvfb"
)
def test_the_viewer_takes_keys_and_follows_training():
    write_slider(code=SLIDER_PY + STEERED)
    Path("script.py").write_text(SCRIPT)
    command = ["xvfb-run", "-a", "-s", "-screen 0 320x240x24", sys.executable, "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=150)
    said = done.stdout + done.stderr
    assert done.returncode == 0, said
    keys = [line.split()[1] for line in said.splitlines() if line.startswith("key")]
    assert keys == ["up", "down", "left", "right", "page_up", "page_down", "end"], said
    for words in "The arrows push.", "past the time limit", "the policy after 128 steps":
        assert words in said


def test_without_a_display_it_points_to_record(car_run, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(robotrl.RobotrlError, match="robotrl record"):
        car_run().view()
