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
from robotrl.sim.display import Camera
from robotrl.sim.opengl import check_not_forked, headless_backend, make_context
from robotrl.sim.poses import Pose, capture, joined, pose_between
from robotrl.sim.rendering import Renderer, Trail
from robotrl.sim.simulator import Simulator

Size = tuple[int, int]
AFTERMATH_SECONDS = 2.5  # the longest that a fall is filmed past the end of its episode
_CHOSEN = (1, 1, 1, 1)  # the colours of look-ahead's futures
_BEST = np.array([0.3, 0.95, 0.5, 0.4])
_WORST = np.array([1, 0.25, 0.2, 0.4])


class Playback(ABC):
    """Moments must be asked for in order."""

    def __init__(self, trajectory: Trajectory, size: Size) -> None:
        self.trajectory, self.size = trajectory, size
        self.seconds = trajectory.seconds
        self.failure_label = "failed"

    @staticmethod
    def of(
        trajectory: Trajectory, size: Size, camera: Camera | None = None, forces: bool = False
    ) -> "Playback":
        kind = _PosePlayback if trajectory.poses else _EnvPlayback
        return kind(trajectory, size, camera or Camera(), forces)

    def steps_done(self, time: float) -> int:
        return min(int(time / self.trajectory.dt + 1e-9), self.trajectory.episode.length)

    def step_at(self, time: float) -> int:
        """The step that is under way. Past the episode's end, its last."""
        return min(self.steps_done(time), self.trajectory.episode.length - 1)

    @abstractmethod
    def picture(self, time: float) -> Image.Image: ...

    def speed(self, time: float) -> float | None:
        return None

    @abstractmethod
    def close(self) -> None: ...


class _PosePlayback(Playback):
    """Draws a robotrl task's stored poses."""

    def __init__(self, trajectory: Trajectory, size: Size, camera: Camera, forces: bool) -> None:
        super().__init__(trajectory, size)
        assert trajectory.poses is not None
        simulator = Simulator(trajectory.source.task())
        simulator.reset(np.array([0]), [trajectory.start])
        self._renderer = Renderer(simulator.task, size, camera)
        self._poses, self._forces = trajectory.poses, forces
        self.failure_label = simulator.task.failure_label
        if trajectory.episode.outcome == "failure":
            self._add_aftermath(simulator)

    def _add_aftermath(self, simulator: Simulator) -> None:
        """Go on with zero actions, up to the last moment at which the robot can be seen."""
        simulator.restore(self.trajectory.last_state)
        poses, no_action = [], np.zeros_like(simulator.task.action)
        for _ in range(round(AFTERMATH_SECONDS / simulator.dt)):
            if simulator.step(no_action).info["is_diverged"][0]:
                break
            poses.append(capture(simulator.task, self._poses))
        while poses and not self._renderer.sees_subject(poses[-1].at(0)):
            poses.pop()
        self._poses = joined([self._poses, *poses])
        self.seconds += len(poses) * simulator.dt

    def _interval(self, time: float) -> tuple[Pose, Pose, float]:
        steps = time / self.trajectory.dt + 1e-9
        before = min(int(steps), len(self._poses.qpos) - 2)
        return self._poses.at(before), self._poses.at(before + 1), min(steps - before, 1)

    def picture(self, time: float) -> Image.Image:
        before, after, share = self._interval(time)
        pose = pose_between(self._renderer.model, before, after, share)
        if self._forces:  # between two steps, a pose is a guess, and so would its forces be
            forces = self._renderer.display.contact_forces(before if share < 0.5 else after)
            pose = pose._replace(arrows=np.concatenate([pose.arrows, forces]))
        return Image.fromarray(self._renderer.render(pose, self._futures(time)))

    def _futures(self, time: float) -> list[Trail]:
        """What look-ahead weighed: red for the worst, green for the best, white for its choice."""
        tracks = self.trajectory.tracks
        if "future_paths" not in tracks or time >= self.trajectory.seconds:
            return []
        step = self.step_at(time)
        paths, scores = tracks["future_paths"][step], tracks["future_scores"][step]
        rank = scores.argsort().argsort() / (len(scores) - 1)
        colours = _WORST + np.outer(rank, _BEST - _WORST)
        colours[scores.argmax()] = _CHOSEN
        return [Trail(path, colour) for path, colour in zip(paths, colours, strict=True)]

    def speed(self, time: float) -> float:
        before, after, _ = self._interval(time)
        return math.dist(before.subject, after.subject) / self.trajectory.dt

    def close(self) -> None:
        self._renderer.close()


class _EnvPlayback(Playback):
    """A foreign env has no pose to store, so it plays the same actions again, and draws itself."""

    def __init__(self, trajectory: Trajectory, size: Size, camera: Camera, forces: bool) -> None:
        super().__init__(trajectory, size)
        self._name = trajectory.source.name
        if forces or camera != Camera():
            raise RobotrlError(
                f"{self._name} draws itself, so forces and camera do not apply. Its own settings "
                "may choose a camera, as --set camera_name=NAME does in Gymnasium's MuJoCo envs."
            )
        check_not_forked()
        self._env: Any = trajectory.source.foreign_env(render=True)
        if isinstance(self._env, VectorEnv) or self._env.render_mode != "rgb_array":
            raise RobotrlError(
                f"To be filmed, {self._name}() must return one env with render_mode='rgb_array'."
            )
        self._env.reset(seed=trajectory.start)
        self._steps = 0
        if hasattr(self._env.unwrapped, "mujoco_renderer"):
            self._start_mujoco()
        self._shown = self._draw()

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
        trajectory, due = self.trajectory, range(self._steps, self.steps_done(time))
        for step in due:
            if not np.isclose(self._env.step(trajectory.action[step])[1], trajectory.reward[step]):
                raise RobotrlError(
                    f"{self._name} does not repeat an episode from its seed, "
                    "so it cannot be filmed. Draw its random numbers from self.np_random."
                )
        if due:
            self._steps, self._shown = due.stop, self._draw()
        return self._shown

    def _draw(self) -> Image.Image:
        drawn = self._env.render()
        pixels = np.asarray(drawn)
        if pixels.ndim == 2:
            pixels = pixels[..., None]
        if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.dtype.kind not in "fiub":
            what = f"an array of shape {np.shape(drawn)}" if pixels.ndim else repr(drawn)
            raise RobotrlError(
                f"{self._name}.render() must return pixels of shape (height, width, 3), not {what}."
            )
        if pixels.dtype.kind in "fb" and pixels.max() <= 1.001:
            pixels = 255 * pixels
        rgb = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
        return ImageOps.pad(Image.fromarray(rgb.clip(0, 255).astype(np.uint8)), self.size)

    def close(self) -> None:
        self._env.close()
