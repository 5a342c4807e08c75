"""A trajectory as pictures at any moment of simulated time."""

import math
import os
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from PIL import Image, ImageOps

from robotrl.core.errors import RobotrlError
from robotrl.scoring.trajectories import Trajectory
from robotrl.sim.opengl import headless_backend, make_context
from robotrl.sim.rendering import Pose, Renderer, Trail, capture, display_model, pose_between
from robotrl.sim.simulator import Simulator

AFTERMATH_SECONDS = 2.5  # how long a fall is filmed past the end of its episode
_CHOSEN = (1, 1, 1, 1)  # the colours of look-ahead's futures
_BEST = np.array([0.3, 0.95, 0.5, 0.4])
_WORST = np.array([1, 0.25, 0.2, 0.4])


class Footage(ABC):
    """Moments must be asked for in order."""

    def __init__(self, trajectory: Trajectory, size: tuple[int, int]) -> None:
        self.trajectory, self.size = trajectory, size
        self.seconds = trajectory.seconds
        self.failure_label = "failed"

    @staticmethod
    def of(trajectory: Trajectory, size: tuple[int, int]) -> "Footage":
        return _Replayed(trajectory, size) if trajectory.poses else _Repeated(trajectory, size)

    def step_at(self, time: float) -> int:
        """The step that is under way. Past the episode's end, its last."""
        return min(int(time / self.trajectory.dt + 1e-9), self.trajectory.episode.length - 1)

    @abstractmethod
    def picture(self, time: float) -> Image.Image: ...

    def speed(self, time: float) -> float | None:
        return None

    @abstractmethod
    def close(self) -> None: ...


class _Replayed(Footage):
    """Draws a robotrl task's stored poses."""

    def __init__(self, trajectory: Trajectory, size: tuple[int, int]) -> None:
        super().__init__(trajectory, size)
        assert trajectory.poses is not None
        simulator = Simulator(trajectory.source.task())
        simulator.reset(np.array([0]), [trajectory.start])
        self._renderer = Renderer(display_model(simulator.task), size)
        self._poses = trajectory.poses
        self.failure_label = simulator.task.failure_label
        if trajectory.episode.outcome == "failure":
            self._add_aftermath(simulator)

    def _add_aftermath(self, simulator: Simulator) -> None:
        simulator.restore(self.trajectory.last_state)
        poses, last_action = [self._poses], self.trajectory.tracks["action"][-1:]
        for _ in range(round(AFTERMATH_SECONDS / simulator.dt)):
            if simulator.step(0 * last_action).info["is_diverged"][0]:
                break
            poses.append(capture(simulator.task))
        self._poses = Pose(*map(np.concatenate, zip(*poses, strict=True)))
        self.seconds = (len(self._poses.qpos) - 1) * simulator.dt

    def _interval(self, time: float) -> tuple[Pose, Pose, float]:
        steps = time / self.trajectory.dt
        before = min(int(steps), len(self._poses.qpos) - 2)
        return self._poses.at(before), self._poses.at(before + 1), min(steps - before, 1)

    def picture(self, time: float) -> Image.Image:
        pose = pose_between(self._renderer.model, *self._interval(time))
        return Image.fromarray(self._renderer.render(pose, self._futures(time)))

    def _futures(self, time: float) -> list[Trail]:
        """What look-ahead weighed: red for the worst, green for the best, white for its choice."""
        tracks = self.trajectory.tracks
        if "future_paths" not in tracks or time >= self.trajectory.seconds:
            return []
        paths, scores = (
            tracks["future_paths"][self.step_at(time)],
            tracks["future_scores"][self.step_at(time)],
        )
        rank = scores.argsort().argsort() / (len(scores) - 1)
        colours = _WORST + np.outer(rank, _BEST - _WORST)
        colours[scores.argmax()] = _CHOSEN
        return [Trail(path, colour) for path, colour in zip(paths, colours, strict=True)]

    def speed(self, time: float) -> float:
        before, after, _ = self._interval(time)
        return math.dist(before.subject, after.subject) / self.trajectory.dt

    def close(self) -> None:
        self._renderer.close()


class _Repeated(Footage):
    """A foreign env has no pose to store, so it plays the same actions again, and draws itself."""

    def __init__(self, trajectory: Trajectory, size: tuple[int, int]) -> None:
        super().__init__(trajectory, size)
        self._env: Any = trajectory.source.foreign_env(render=True)
        if isinstance(self._env, VectorEnv) or self._env.render_mode != "rgb_array":
            raise RobotrlError(
                f"To be filmed, {trajectory.source.name}() must return one env with "
                "render_mode='rgb_array'."
            )
        self._env.reset(seed=trajectory.start)
        self._steps = 0
        if hasattr(self._env.unwrapped, "mujoco_renderer"):
            self._start_mujoco()

    def _start_mujoco(self) -> None:
        """Left to itself, Gymnasium's renderer tries a window first."""
        make_context(16, 16).free()  # this explains a missing OpenGL
        if "MUJOCO_GL" not in os.environ and headless_backend():
            os.environ["MUJOCO_GL"] = headless_backend()
            try:
                self._env.render()
            finally:
                del os.environ["MUJOCO_GL"]

    def picture(self, time: float) -> Image.Image:
        tracks = self.trajectory.tracks
        while self._steps < min(round(time / self.trajectory.dt), self.trajectory.episode.length):
            reward = self._env.step(tracks["action"][self._steps])[1]
            if not np.isclose(reward, tracks["reward"][self._steps]):
                raise RobotrlError(
                    f"{self.trajectory.source.name} does not repeat an episode from its seed, "
                    "so it cannot be filmed. Draw its random numbers from self.np_random."
                )
            self._steps += 1
        return ImageOps.pad(Image.fromarray(self._env.render()), self.size)

    def close(self) -> None:
        self._env.close()
