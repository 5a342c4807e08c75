"""The text and gauges that are drawn over a video."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robotrl.video.footage import Footage

Colour = tuple[int, int, int, int]
_PANEL, _TRACK, _TEXT, _DIM = (
    (16, 22, 32, 165),
    (255, 255, 255, 50),
    (255, 255, 255, 255),
    (200, 210, 222, 255),
)
_ACCENT, _SPREAD, _OPTION = (255, 200, 70, 255), (255, 200, 70, 110), (150, 190, 235, 200)
_OUTCOME_COLOURS = {"success": (28, 150, 80, 230), "failure": (205, 50, 40, 230)}
_OUTCOME_SECONDS = 0.6  # a clip that stops with its episode names the outcome this much earlier
_MOST_GAUGES = 6


class Overlay:
    def __init__(self, footage: Footage, title: str) -> None:
        self._footage, self._trajectory, self._title = footage, footage.trajectory, title
        self._returns = np.cumsum(self._trajectory.tracks["reward"])
        self._outputs = self._trajectory.outputs
        self._width, self._height = footage.size
        self._unit = max(9, round(min(self._width / 40, self._height / 30)))  # the text's height
        self._margin = self._unit * 0.6

    def draw(self, picture: Image.Image, time: float) -> None:
        pen, step = ImageDraw.Draw(picture, "RGBA"), self._footage.step_at(time)
        self._draw_status(pen, time, step)
        if self._outputs:
            self._draw_outputs(pen, step)
        if "sight" in self._trajectory.tracks:
            self._draw_sight(picture, pen, step)
        if time >= min(self._trajectory.seconds, self._footage.seconds - _OUTCOME_SECONDS):
            self._draw_outcome(pen)

    def _draw_status(self, pen: ImageDraw.ImageDraw, time: float, step: int) -> None:
        unit, left = self._unit, 2 * self._margin
        speed = self._footage.speed(time)
        figures = [f"{time:.1f} s", f"return {self._returns[step]:,.1f}"]
        figures[1:1] = [] if speed is None else [f"{speed:.1f} m/s"]
        status, title = "   ".join(figures), _font(unit, bold=True)
        # Digits are all as wide, and whole units of room keep the panel from jittering.
        width = max(
            title.getlength(self._title),
            2 * unit * (_font(unit).getlength(status) // (2 * unit) + 1),
        )
        self._panel(pen, self._margin, self._margin, width + 2 * self._margin, 3.3 * unit)
        pen.text((left, self._margin + unit), self._title, _TEXT, title, "lm")
        pen.text((left, self._margin + 2.35 * unit), status, _DIM, _font(unit), "lm")

    def _draw_outputs(self, pen: ImageDraw.ImageDraw, step: int) -> None:
        unit, font = self._unit, _font(round(0.85 * self._unit))
        names = [name[:18] for name in self._trajectory.action_names[:_MOST_GAUGES]]
        kind = "μ ± σ" if "mean" in self._outputs else "Q" if "q" in self._outputs else "P(a|s)"
        label_width, pitch = max(map(font.getlength, [*names, kind])) + self._margin, 1.3 * unit
        height = pitch * (len(names) + 1) + self._margin
        top, left = self._height - self._margin - height, 2 * self._margin + label_width
        self._panel(pen, self._margin, top, label_width + 11.5 * unit + 2 * self._margin, height)
        middle = top + (self._margin + pitch) / 2
        pen.text((2 * self._margin, middle), kind, _ACCENT, font, "lm")
        pen.text((left, middle), "low", _DIM, font, "lm")
        pen.text((left + 6 * unit, middle), "high", _DIM, font, "rm")
        for dimension, name in enumerate(names):
            middle += pitch
            box = left, middle - 0.45 * unit, left + 6 * unit, middle + 0.45 * unit
            pen.text((2 * self._margin, middle), name, _DIM, font, "lm")
            values = [track[step, dimension] for track in self._outputs.values()]
            text = (
                _draw_gaussian(pen, box, *values)
                if len(values) == 2
                else _draw_options(pen, box, *values)
            )
            pen.text((left + 11.5 * unit, middle), text, _TEXT, font, "rm")

    def _draw_sight(self, picture: Image.Image, pen: ImageDraw.ImageDraw, step: int) -> None:
        sight = Image.fromarray(self._trajectory.tracks["sight"][step])
        width = self._width // 4
        sight = sight.resize(
            (width, max(1, width * sight.height // sight.width)), Image.Resampling.NEAREST
        )
        left, top = round(self._width - self._margin - width), round(self._margin)
        self._panel(pen, left - 3, top - 3, width + 5, sight.height + 1.4 * self._unit + 3)
        picture.paste(sight, (left, top))
        middle = left + width / 2, top + sight.height + 0.7 * self._unit
        pen.text(middle, "the agent's view", _DIM, _font(round(0.85 * self._unit)), "mm")

    def _draw_outcome(self, pen: ImageDraw.ImageDraw) -> None:
        outcome, font = self._trajectory.episode.outcome, _font(round(1.3 * self._unit), bold=True)
        text = {"failure": self._footage.failure_label, "timeout": "time is up"}.get(
            outcome, outcome
        )
        width, top = font.getlength(text) + 2 * self._unit, 0.22 * self._height
        colour = _OUTCOME_COLOURS.get(outcome, _PANEL)
        self._panel(pen, (self._width - width) / 2, top, width, 2.2 * self._unit, colour)
        pen.text((self._width / 2, top + 1.1 * self._unit), text, _TEXT, font, "mm")

    def _panel(
        self,
        pen: ImageDraw.ImageDraw,
        x: float,
        y: float,
        width: float,
        height: float,
        colour: Colour = _PANEL,
    ) -> None:
        radius = round(0.4 * self._unit)  # with a fraction, parts of the corners are drawn twice
        pen.rounded_rectangle((x, y, x + width, y + height), radius, colour)


def _draw_gaussian(
    pen: ImageDraw.ImageDraw, box: tuple[float, ...], mean: float, std: float
) -> str:
    left, top, right, bottom = box
    low, middle, high = np.interp([mean - std, mean, mean + std], (-1, 1), (left, right))
    pen.rectangle(box, _TRACK)
    pen.rectangle((low, top, high, bottom), _SPREAD)
    pen.rectangle((middle - 1, top, middle + 1, bottom), _ACCENT)
    return f"{mean:+.2f}±{std:.2f}"


def _draw_options(pen: ImageDraw.ImageDraw, box: tuple[float, ...], scores: np.ndarray) -> str:
    """A bar for each level, from the worst's height to the best's."""
    left, top, right, bottom = box
    scores = scores[~np.isnan(scores)]
    heights = 0.2 + 0.8 * (scores - scores.min()) / (np.ptp(scores) or 1)
    edges = np.linspace(left, right, len(scores) + 1)
    for level, height in enumerate(heights):
        bar = (
            edges[level],
            bottom - height * (bottom - top),
            max(edges[level], edges[level + 1] - 3),
            bottom,
        )
        pen.rectangle(bar, _ACCENT if level == scores.argmax() else _OPTION)
    return f"best {scores.max():.3g}"


@cache
def _font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Matplotlib ships a font with Greek letters. Importing it for that would cost 0.3 s."""
    fonts = Path(find_spec("matplotlib").origin).parent / "mpl-data" / "fonts" / "ttf"  # type: ignore[union-attr, arg-type]
    return ImageFont.truetype(
        fonts / f"DejaVuSans{'-Bold' * bold}.ttf", size, layout_engine=ImageFont.Layout.BASIC
    )
