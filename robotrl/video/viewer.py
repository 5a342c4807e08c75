"""Plays a policy live, in MuJoCo's own viewer."""

import os
import sys
import time
from contextlib import closing

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.policy.policy import Policy
from robotrl.scoring.player import Player
from robotrl.sim.rendering import apply_pose, capture, display_model, pose_between
from robotrl.sim.simulator import Simulator, Step
from robotrl.sources.source import TaskSource
from robotrl.video.footage import AFTERMATH_SECONDS

_FRAME_SECONDS = 1 / 60


def view(policy: Policy, source: TaskSource, seed: int = 0, seconds: float | None = None) -> None:
    """Repeat the episode from one start until the window closes. The mouse can push bodies."""
    source.task()  # only a robotrl task has a model to show
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        raise RobotrlError("The viewer needs a display. Without one, use: robotrl record")
    with closing(Player(source, 1, seed)) as player:
        player.controller(policy)  # refuses a policy that does not fit
        simulator: Simulator = player.stream.env.simulator  # type: ignore[attr-defined]
        simulator.reset(np.array([0]), [player.first_seed])
        window = _Window(simulator, seconds)
        with window.handle:
            while window.is_open():
                _play_episode(policy, simulator, player.first_seed, window)
        time.sleep(0.3)  # the viewer's thread must finish drawing before the process may end


def _play_episode(policy: Policy, simulator: Simulator, start: int, window: "_Window") -> None:
    obs, failed, over = simulator.reset(np.array([0]), [start]), False, False
    while window.is_open() and not over:
        step = window.show_step(policy.act(obs))
        obs, failed, over = (
            step.obs,
            step.info["is_failure"][0],
            (step.terminated | step.truncated)[0],
        )
    for _ in range(round(AFTERMATH_SECONDS / simulator.dt) if failed else 0):
        window.show_step(np.zeros_like(simulator.task.action))


class _Window:
    def __init__(self, simulator: Simulator, seconds: float | None) -> None:
        from mujoco import viewer  # it loads GLFW

        self._simulator = simulator
        self._model = display_model(simulator.task)
        self._data = mujoco.MjData(self._model)
        self._pushes = np.zeros_like(simulator.physics.data("xfrc_applied")[0])
        try:
            self.handle = viewer.launch_passive(
                self._model, self._data, show_left_ui=False, show_right_ui=False
            )
        except RuntimeError as error:  # macOS lets only its own launcher open the window
            raise RobotrlError(f"{error}. Run: mjpython -m robotrl view RUN") from None
        apply_pose(capture(simulator.task).at(0), self._model, self._data, self.handle.cam)
        self._closes_at = time.monotonic() + (seconds or np.inf)

    def is_open(self) -> bool:
        return self.handle.is_running() and time.monotonic() < self._closes_at

    def show_step(self, action: np.ndarray) -> Step:
        simulator, began = self._simulator, time.monotonic()
        pushes = self._data.xfrc_applied[: len(self._pushes)].copy()
        if pushes.any() or self._pushes.any():
            simulator.physics.data("xfrc_applied")[0] = self._pushes = pushes
        before = capture(simulator.task).at(0)
        step = simulator.step(action)
        after = capture(simulator.task).at(0)
        share = 0.0
        while share < 1:
            time.sleep(min(_FRAME_SECONDS, simulator.dt))
            share = min(1, (time.monotonic() - began) / simulator.dt)
            pose, followed = pose_between(self._model, before, after, share), mujoco.MjvCamera()
            with self.handle.lock():
                apply_pose(pose, self._model, self._data, followed)
                self.handle.cam.lookat[:] = followed.lookat  # the mouse keeps the angle and zoom
            self.handle.sync()
        return step
