"""Films episodes, alone or side by side."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_PANELS
from robotrl.scoring.lookahead import Lookahead
from robotrl.scoring.trajectories import Trajectory, play_trajectories
from robotrl.sim.rendering import check_size
from robotrl.sources.source import TaskLike, TaskSource
from robotrl.video.encoding import FPS, Recording, check_format, write_video
from robotrl.video.footage import Footage
from robotrl.video.overlay import Overlay

Size = tuple[int, int]
_ALONE, _PANEL = (640, 480), (480, 360)
_GAP = 2  # pixels between panels


def record(
    policy: Any,
    task: TaskLike,
    path: str | Path,
    *,
    task_settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Recording:
    """Film whatever `evaluate` takes. A dict of titles and policies plays side by side."""
    source = TaskSource.of(task, task_settings)
    policies = policy if isinstance(policy, Mapping) else {source.name: policy}
    return record_cast([(title, each, source) for title, each in policies.items()], path, **options)


def record_cast(
    cast: Sequence[tuple[str, Any, TaskSource]],
    path: str | Path,
    *,
    seed: int = 0,
    size: Size | None = None,
    deterministic: bool = True,
    lookahead: bool | dict[str, int] = False,
    overlay: bool = True,
) -> Recording:
    """Film each (title, policy, task) from the first start that `evaluate` has with `seed`."""
    check_format(path := Path(path).expanduser())
    _layout(len(cast), size)
    planning = Lookahead.of(lookahead)
    suffix = " + look-ahead (uses the simulator)" if planning else ""
    trajectories = [
        (title + suffix, play_trajectories(policy, source, 1, seed, deterministic, planning)[0])
        for title, policy, source in cast
    ]
    return film(trajectories, path, size, overlay)


def film(
    trajectories: Sequence[tuple[str, Trajectory]],
    path: Path,
    size: Size | None = None,
    overlay: bool = True,
    longest: float = math.inf,
    panel: Size | None = None,
) -> Recording:
    """Write titled trajectories as one video, of at most `longest` seconds.

    Without a `size`, the frame is made to fit panels of about the size `panel`.
    """
    size, panel, corners = _layout(len(trajectories), size, panel)
    with ExitStack() as stack:
        footages = [
            stack.enter_context(closing(Footage.of(trajectory, panel)))
            for _, trajectory in trajectories
        ]
        seconds = min(longest, max(footage.seconds for footage in footages))
        # The last frame shows the very end.
        times = np.linspace(0, seconds, max(2, round(seconds * FPS)))
        panels = [
            _pictures(footage, Overlay(footage, title) if overlay else None, times)
            for footage, (title, _) in zip(footages, trajectories, strict=True)
        ]
        return write_video(path, (_joined(row, size, corners) for row in zip(*panels, strict=True)))


def _layout(
    count: int, size: Size | None, panel: Size | None = None
) -> tuple[Size, Size, list[Size]]:
    """The size of the frame, that of a panel, and each panel's top left corner."""
    if not 1 <= count <= MAX_PANELS:
        raise RobotrlError(f"A video shows from 1 to {MAX_PANELS} runs, not {count}.")
    rows = 1 if count <= 3 else math.isqrt(count)
    columns = math.ceil(count / rows)
    panel = panel or (_ALONE if count == 1 else _PANEL)
    size = size or (columns * panel[0], rows * panel[1])
    check_size(size)
    panel = (size[0] - _GAP * (columns - 1)) // columns, (size[1] - _GAP * (rows - 1)) // rows
    corners = [
        ((panel[0] + _GAP) * (at % columns), (panel[1] + _GAP) * (at // columns))
        for at in range(count)
    ]
    return size, panel, corners


def _pictures(
    footage: Footage, overlay: Overlay | None, times: np.ndarray
) -> Iterator[Image.Image]:
    """A panel whose episode is over holds its last picture."""
    shown = None
    for time in np.minimum(times, footage.seconds).tolist():
        if time != shown:
            picture, shown = footage.picture(time), time
            if overlay:
                overlay.draw(picture, time)
        yield picture


def _joined(pictures: Sequence[Image.Image], size: Size, corners: list[Size]) -> np.ndarray:
    frame = Image.new("RGB", size, (16, 22, 32))
    for picture, corner in zip(pictures, corners, strict=True):
        frame.paste(picture, corner)
    return np.asarray(frame)
