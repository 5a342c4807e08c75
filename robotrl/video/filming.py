"""Films episodes, alone or side by side."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from robotrl.core.errors import RobotrlError
from robotrl.core.keywords import checks_keywords
from robotrl.core.limits import MAX_PANELS
from robotrl.scoring.controllers import PolicyLike
from robotrl.scoring.evaluation import first_failure
from robotrl.scoring.lookahead import Lookahead
from robotrl.scoring.trajectories import Trajectory, play_trajectories
from robotrl.sim.display import Camera, CameraLike
from robotrl.sim.rendering import check_size
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.video.encoding import FPS, Recording, check_format, write_video
from robotrl.video.overlay import BACKGROUND, Bands, Overlay
from robotrl.video.playback import Playback, Size

Box = tuple[int, int, int, int]  # x, y, width, height
COLOURS = ("#1f6fd0", "#e8590c", "#2b9348", "#8e44ad", "#c2255c", "#0c9aa8", "#b08900", "#5c677d")
HOLD_SECONDS = 1.0  # the least time that an outcome is on show
_ALONE, _PANEL = (640, 480), (480, 360)
_GAP = 2  # pixels between panels
_SPEEDS = 0.01, 100


class Panel(NamedTuple):
    """What one part of a video shows."""

    title: str
    policy: PolicyLike
    source: TaskSource


def record(
    policy: PolicyLike | Mapping[str, PolicyLike],
    task: TaskLike,
    path: str | Path,
    *,
    task_settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Recording:
    """Film whatever `evaluate` takes. A dict of titles and policies plays side by side.

    The options are those of `record_panels`.
    """
    source = TaskSource.of(task, task_settings)
    policies = policy if isinstance(policy, Mapping) else {source.name: policy}
    panels = [Panel(str(title), each, source) for title, each in policies.items()]
    return record_panels(panels, path, **options)


@checks_keywords
def record_panels(
    panels: Sequence[Panel],
    path: str | Path,
    *,
    seed: int = 0,
    episode: int | None = None,
    failure: bool = False,
    episodes: int = 100,
    size: Size | None = None,
    camera: CameraLike = None,
    forces: bool = False,
    speed: float = 1.0,
    overlay: bool = True,
    deterministic: bool = True,
    lookahead: bool | dict[str, int] = False,
) -> Recording:
    """Film one episode of an evaluation with `seed`: by default, number 0.

    With `failure`, it is the first of `episodes` in which any panel's policy fails.
    """
    check_format(path := Path(path).expanduser())
    _layout(len(panels), size)
    placed, planning = Camera.of(camera), Lookahead.of(lookahead)
    if not _SPEEDS[0] <= speed <= _SPEEDS[1]:
        raise RobotrlError(f"speed must be from {_SPEEDS[0]} to {_SPEEDS[1]}, not {speed}.")
    if failure and episode is not None:
        raise RobotrlError("Give episode or failure, not both.")
    if failure:
        contenders = [(policy, source) for _, policy, source in panels]
        episode = first_failure(contenders, episodes, seed, deterministic, planning)
    suffix = "" if episode is None else f", episode {episode}"
    suffix += " + look-ahead (uses the simulator)" if planning else ""
    titled = [
        (title + suffix, trajectory)
        for title, policy, source in panels
        for trajectory in play_trajectories(
            policy, source, 1, seed, deterministic, planning, first=episode or 0
        )
    ]
    return film(titled, path, size, overlay, camera=placed, forces=forces, speed=speed)


def film(
    trajectories: Sequence[tuple[str, Trajectory]],
    path: Path,
    size: Size | None = None,
    overlay: bool = True,
    longest: float = math.inf,
    panel: Size | None = None,
    *,
    colours: Sequence[str] = COLOURS,
    camera: Camera | None = None,
    forces: bool = False,
    speed: float = 1.0,
) -> Recording:
    """Write titled trajectories as one video, of at most `longest` seconds of simulated time.

    Without a `size`, the frame is made to fit panels of about the size `panel`.
    """
    size, boxes = _layout(len(trajectories), size, panel)
    titles, episodes = zip(*trajectories, strict=True)
    panel = boxes[0][2:]
    bands = Bands.of(panel, size[0], episodes) if overlay else None
    scene = (panel[0], bands.scene) if bands else panel
    with ExitStack() as stack:
        playbacks = [
            stack.enter_context(closing(Playback.of(episode, scene, camera, forces)))
            for episode in episodes
        ]
        times = _moments(playbacks, longest, speed, hold=bool(bands))
        streams = []
        for at, (playback, title) in enumerate(zip(playbacks, titles, strict=True)):
            colour = colours[at % len(colours)] if len(titles) > 1 else None
            around = Overlay(playback, bands, title, colour, speed) if bands else None
            streams.append(_pictures(playback, around, times))
        return write_video(path, (_joined(row, size, boxes) for row in zip(*streams, strict=True)))


def _moments(playbacks: list[Playback], longest: float, speed: float, hold: bool) -> np.ndarray:
    """The simulated time of each frame. The last frames show the very end."""
    seconds = min(longest, max(playback.seconds for playback in playbacks))
    times = np.linspace(0, seconds, max(2, round(seconds * FPS / speed)))
    last_outcome = max(playback.trajectory.seconds for playback in playbacks)
    if not hold or last_outcome > seconds:
        return times
    missing = round(HOLD_SECONDS * FPS) - int((times > last_outcome).sum())
    return np.pad(times, (0, max(0, missing)), "edge")


def panel_boxes(count: int, panel: Size) -> list[Box]:
    """Where the panels are, in the frame that `film` makes for this `panel`."""
    return _layout(count, None, panel)[1]


def _layout(count: int, size: Size | None, panel: Size | None = None) -> tuple[Size, list[Box]]:
    if not 1 <= count <= MAX_PANELS:
        raise RobotrlError(f"A video shows from 1 to {MAX_PANELS} runs, not {count}.")
    rows = 1 if count <= 3 else math.isqrt(count)
    columns = math.ceil(count / rows)
    panel = panel or (_ALONE if count == 1 else _PANEL)
    size = size or (columns * panel[0], rows * panel[1])
    check_size(size)
    width = (size[0] - _GAP * (columns - 1)) // columns
    height = (size[1] - _GAP * (rows - 1)) // rows
    if min(width, height) < 16:
        raise RobotrlError(f"A frame of {size[0]}x{size[1]} is too small for {count} panels.")
    return size, [
        ((width + _GAP) * (at % columns), (height + _GAP) * (at // columns), width, height)
        for at in range(count)
    ]


def _pictures(
    playback: Playback, overlay: Overlay | None, times: np.ndarray
) -> Iterator[Image.Image]:
    """A panel whose episode is over holds its last picture."""
    shown = None
    for time in np.minimum(times, playback.seconds).tolist():
        if time != shown:
            picture, shown = playback.picture(time), time
            if overlay:
                picture = overlay.around(picture, time)
        yield picture


def _joined(pictures: Sequence[Image.Image], size: Size, boxes: list[Box]) -> np.ndarray:
    frame = Image.new("RGB", size, BACKGROUND)
    for picture, box in zip(pictures, boxes, strict=True):
        frame.paste(picture, box[:2])
    return np.asarray(frame)
