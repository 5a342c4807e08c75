"""Plays a policy live, in MuJoCo's own viewer."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from queue import SimpleQueue

import mujoco
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.core.progress import say
from robotrl.policy.policy import Policy
from robotrl.scoring.player import Player
from robotrl.sim.display import Display, add_arrows
from robotrl.sim.opengl import has_display
from robotrl.sim.poses import Pose, capture, pose_between
from robotrl.sim.simulator import NO_TIME_LIMIT, Simulator
from robotrl.sim.task import Task
from robotrl.sources.source import TaskSource
from robotrl.video.playback import AFTERMATH_SECONDS

News = Callable[[], tuple[Policy, str] | None]
"""Gives a newer policy and a few words on it, when there is one."""

_FRAME_SECONDS, _NEWS_SECONDS = 1 / 60, 0.5
_KEYS = {  # by GLFW's codes
    262: "right",
    263: "left",
    264: "down",
    265: "up",
    266: "page_up",
    267: "page_down",
    269: "end",
}


def view(
    policy: Policy,
    source: TaskSource,
    seed: int = 0,
    seconds: float | None = None,
    episode: int = 0,
    news: News = lambda: None,
) -> None:
    """Repeat one episode of an evaluation until the window closes. The mouse can push bodies."""
    task = source.task()  # only a robotrl task has a model to show
    if not has_display():
        raise RobotrlError("The viewer needs a display. Without one, use: robotrl record")
    with closing(Player(source, 1, seed, first=episode)) as player:
        show = _Show(player, policy, news, seconds)
        if task.steering_help:
            say(task.steering_help)
        with show.window.handle:
            while show.window.is_open():
                show.play_episode()
        time.sleep(0.3)  # the viewer's thread must finish drawing before the process may end


class _Show:
    def __init__(self, player: Player, policy: Policy, news: News, seconds: float | None) -> None:
        assert player.simulator is not None
        self._player, self._simulator, self._news = player, player.simulator, news
        self._number, self._time_limit = player.numbers[0], player.simulator.max_steps
        self._act = player.controller(policy, first=self._number)
        self._asked = time.monotonic()
        self._restart()
        self.window = _Window(self._simulator, seconds)

    def _restart(self) -> None:
        self._simulator.max_steps = self._time_limit
        self._simulator.reset(np.array([0]), [self._player.first_seed + self._number])

    def play_episode(self) -> None:
        simulator, stream, window = self._simulator, self._player.stream, self.window
        self._restart()
        failed = over = False
        while window.is_open() and not over:
            self._take_keys()
            self._take_news()
            # The simulator is stepped directly, since a steered episode may last for hours.
            stream.obs = stream.raw_obs = simulator.obs
            failed, over = window.show_step(self._act(stream))
        for _ in range(round(AFTERMATH_SECONDS / simulator.dt) if failed else 0):
            if window.is_open():
                window.show_step(np.zeros_like(simulator.task.action))

    def _take_keys(self) -> None:
        task = self._simulator.task
        while not self.window.keys.empty():
            key = _KEYS.get(self.window.keys.get())
            if key and type(task).steer is not Task.steer:
                task.steer(key)
                self._simulator.max_steps = NO_TIME_LIMIT

    def _take_news(self) -> None:
        if time.monotonic() - self._asked > _NEWS_SECONDS:
            self._asked = time.monotonic()
            if newer := self._news():
                policy, self.window.note = newer
                self._act = self._player.controller(policy, first=self._number)
                say(f"Now showing {self.window.note}.")


class _Window:
    def __init__(self, simulator: Simulator, seconds: float | None) -> None:
        from mujoco import viewer  # it loads GLFW

        self._simulator, self._display = simulator, Display(simulator.task)
        self.keys: SimpleQueue[int] = SimpleQueue()  # the window's own thread fills it
        self.note = self._text = ""
        try:
            self.handle = viewer.launch_passive(
                self._display.model,
                self._display.data,
                key_callback=self.keys.put,
                show_left_ui=False,
                show_right_ui=False,
            )
        except RuntimeError as error:  # macOS lets only its own launcher open the window
            raise RobotrlError(f"{error}. Run: mjpython -m robotrl view RUN") from None
        with self.handle.lock():
            self._display.set_pose(capture(simulator.task).at(0), self.handle.cam)
        self._closes_at = time.monotonic() + (seconds or np.inf)

    def is_open(self) -> bool:
        return self.handle.is_running() and time.monotonic() < self._closes_at

    def show_step(self, action: np.ndarray) -> tuple[bool, bool]:
        """Take a step in real time. Returns whether the episode failed, and whether it is over."""
        simulator, began = self._simulator, time.monotonic()
        before = capture(simulator.task).at(0)
        with self._pushed():
            step = simulator.step(action)
        after = capture(simulator.task).at(0)
        share = 0.0
        while share < 1:
            time.sleep(np.clip(began + simulator.dt - time.monotonic(), 0, _FRAME_SECONDS))
            share = min(1, (time.monotonic() - began) / simulator.dt)
            self._show(pose_between(self._display.model, before, after, share))
        return step.info["is_failure"][0], (step.terminated | step.truncated)[0]

    @contextmanager
    def _pushed(self) -> Iterator[None]:
        """The mouse's forces act on top of the task's own."""
        simulated, shown = self._display.ids["body"]
        pushes = self._display.data.xfrc_applied[shown]
        applied = self._simulator.physics.data("xfrc_applied")[0]
        own = applied.copy()
        applied[simulated] += pushes
        yield
        if pushes.any():
            applied[:] = own

    def _show(self, pose: Pose) -> None:
        followed, handle = mujoco.MjvCamera(), self.handle
        with handle.lock():
            self._display.set_pose(pose, followed)
            handle.cam.lookat[:] = followed.lookat  # the mouse keeps the angle and zoom
            handle.user_scn.ngeom = 0
            add_arrows(handle.user_scn, pose.arrows)
        if (text := f"{self.note}\n{pose.caption}".strip()) != self._text:
            handle.set_texts((None, None, text, None))
            self._text = text
        handle.sync()
