"""The text and gauges of a video. They stand above and below the scene, and so hide none of it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw

from robotrl.core.fonts import font_for, legible
from robotrl.scoring.trajectories import Trajectory
from robotrl.video.gauges import DIM, TEXT, draw_chance, draw_gauges, write
from robotrl.video.playback import Playback, Size

BACKGROUND = (16, 22, 32)
_OUTCOME_COLOURS = {"success": (22, 122, 66), "failure": (182, 42, 34), "diverged": (130, 50, 150)}
_NEUTRAL = (62, 74, 94)
_LEAST_SCENE = 16  # pixels


class Bands(NamedTuple):
    """How the height of a panel is shared, in pixels. All panels of a video have the same."""

    unit: int  # the height of plain text
    title: int
    status: int
    caption: int
    scene: int
    gauges: int

    @classmethod
    def of(cls, panel: Size, frame_width: int, trajectories: Sequence[Trajectory]) -> Self | None:
        """None for a panel that has no room for them."""
        width, height = panel
        unit = max(9, round(min(width / 36, height / 28)))
        # A title stays legible when the whole frame is shrunk to the width of a phone.
        title = round(1.45 * max(unit, min(frame_width / 36, height / 9)))
        captioned = any(
            "failure_chance" in t.tracks or (t.poses and any(t.poses.caption)) for t in trajectories
        )
        lines = title, round(1.5 * unit), round(1.4 * unit) * captioned
        gauges = round(3.1 * unit) * any(t.outputs for t in trajectories)
        if sum(lines) + gauges > 0.45 * height:
            gauges = 0
        scene = height - sum(lines) - gauges
        return cls(unit, *lines, scene, gauges) if scene >= _LEAST_SCENE else None

    @property
    def top(self) -> int:
        return self.title + self.status + self.caption


class Overlay:
    def __init__(
        self, playback: Playback, bands: Bands, title: str, colour: str | None, speed: float
    ) -> None:
        """`colour` marks the panel, and `speed` is that of the video."""
        self._playback, self._trajectory, self._bands = playback, playback.trajectory, bands
        self._title, self._colour, self._speed = legible(title), colour, speed
        self._returns = np.cumsum([0, *self._trajectory.reward])
        self._width, self._margin = playback.size[0], 0.6 * bands.unit
        self._left = self._margin + (0.4 * bands.title if colour else 0)

    def around(self, scene: Image.Image, time: float) -> Image.Image:
        bands, step = self._bands, self._playback.step_at(time)
        bottom = bands.top + bands.scene
        picture = Image.new("RGB", (self._width, bottom + bands.gauges), BACKGROUND)
        picture.paste(scene, (0, bands.top))
        pen = ImageDraw.Draw(picture, "RGBA")
        self._draw_header(pen, time)
        if bands.gauges and (outputs := self._trajectory.outputs):
            box = self._margin, bottom, self._width - self._margin, picture.height
            now = {name: track[step] for name, track in outputs.items()}
            draw_gauges(pen, box, bands.unit, self._trajectory.action_names, now)
        if self._trajectory.poses and self._trajectory.obs.ndim == 4:
            self._draw_sight(picture, pen, self._trajectory.obs[step, -1])
        return picture

    def _draw_header(self, pen: ImageDraw.ImageDraw, time: float) -> None:
        bands, trajectory, left = self._bands, self._trajectory, self._left
        done, right = self._playback.steps_done(time), self._width - self._margin
        middle, status_right = bands.title + 0.42 * bands.status, right
        if done == trajectory.episode.length:
            outcome = trajectory.episode.outcome
            pen.rectangle(
                (0, 0, self._width, bands.top - 1), _OUTCOME_COLOURS.get(outcome, _NEUTRAL)
            )
            said = {"failure": legible(self._playback.failure_label), "timeout": "time is up"}
            text = said.get(outcome, outcome)
            font = font_for(text, bands.unit, bold=True)
            pen.text((right, middle), text, TEXT, font, "rm")
            status_right -= font.getlength(text) + bands.unit
        if self._colour:
            pen.rectangle((0, 0, left - self._margin, bands.top - 1), self._colour)
        size = round(bands.title / 1.45)
        write(pen, (left, right), 0.56 * bands.title, self._title, size, TEXT, bold=True)
        figures = [f"{time:.{1 if self._speed >= 1 else 2}f} s"]
        if self._speed != 1:
            figures[0] += f" ({self._speed:g}×)"
        if (speed := self._playback.speed(time)) is not None:
            figures.append(f"{speed:.1f} m/s")
        figures.append(f"return {self._returns[done]:,.1f}")
        write(pen, (left, status_right), middle, "   ".join(figures), bands.unit, DIM)
        middle = bands.top - 0.6 * bands.caption
        if (chances := trajectory.tracks.get("failure_chance")) is not None:
            span = max((left + right) / 2, right - 18 * bands.unit), right
            draw_chance(pen, span, middle, bands.unit, chances[self._playback.step_at(time)])
            right = span[0] - 0.3 * bands.unit
        if bands.caption and trajectory.poses:
            caption = legible(str(trajectory.poses.caption[done]))
            write(pen, (left, right), middle, caption, bands.unit, TEXT)

    def _draw_sight(self, picture: Image.Image, pen: ImageDraw.ImageDraw, seen: np.ndarray) -> None:
        """What an agent with a camera sees. It goes in a top corner, where the sky is."""
        unit, width = self._bands.unit, self._width // 5
        height = max(1, width * seen.shape[0] // seen.shape[1])
        left, top = round(self._width - self._margin - width), round(self._bands.top + self._margin)
        pen.rectangle((left - 2, top - 2, left + width + 1, top + height + 1.3 * unit), BACKGROUND)
        picture.paste(
            Image.fromarray(seen).resize((width, height), Image.Resampling.NEAREST), (left, top)
        )
        write(
            pen,
            (left + 2, left + width),
            top + height + 0.65 * unit,
            "agent's view",
            round(0.85 * unit),
            DIM,
        )
