"""A trajectory as pictures at any moment of simulated time."""

import math
from abc import ABC, abstractmethod

import numpy as np
from PIL import Image

from robotrl.core.errors import RobotrlError
from robotrl.scoring.trajectories import Trajectory
from robotrl.sim.display import Camera
from robotrl.sim.poses import Pose, capture, joined, pose_between
from robotrl.sim.rendering import Renderer, Trail
from robotrl.sim.simulator import Simulator
from robotrl.video.foreign_camera import ForeignCamera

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
        if self._renderer.sees_subject(self._poses.at(-1)):  # a wrist's camera never does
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
        self._camera = ForeignCamera(trajectory.source, trajectory.start, size, camera, forces)
        self._env, self._steps = self._camera.env, 0
        self._shown = self._camera.picture()

    def picture(self, time: float) -> Image.Image:
        trajectory, due = self.trajectory, range(self._steps, self.steps_done(time))
        for step in due:
            if not np.isclose(self._env.step(trajectory.action[step])[1], trajectory.reward[step]):
                raise RobotrlError(
                    f"{self._name} does not repeat an episode from its seed, "
                    "so it cannot be filmed. Draw its random numbers from self.np_random."
                )
        if due:
            self._steps, self._shown = due.stop, self._camera.picture()
        return self._shown

    def close(self) -> None:
        self._env.close()
