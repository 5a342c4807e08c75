"""Draws what a policy makes of one moment: a gauge for each action."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import ImageDraw

from robotrl.core.fonts import font_for, legible

Colour = tuple[int, int, int, int]
Box = tuple[float, float, float, float]  # left, top, right, bottom
TEXT, DIM, _TRACK = (255, 255, 255, 255), (208, 217, 228, 255), (255, 255, 255, 40)
_ACCENT, _SPREAD, _OPTION = (255, 200, 70, 255), (255, 200, 70, 110), (150, 190, 235, 200)
_DANGER = (255, 110, 90, 255)
_MOST_NAMED = 6
_KINDS = {"mean": "μ ± σ", "q": "Q", "probability": "P(a|s)"}


def write(
    pen: ImageDraw.ImageDraw,
    span: tuple[float, float],
    middle: float,
    text: str,
    size: int,
    colour: Colour,
    bold: bool = False,
) -> None:
    """Text that is too wide for `span` shrinks a little, and then loses its middle."""
    room = span[1] - span[0]
    if (length := font_for(text, size, bold).getlength(text)) > room:
        size = max(round(0.6 * size), min(size, 8), int(size * room / length))
    font, shown, kept = font_for(text, size, bold), text, min(len(text), 200) // 2
    while font.getlength(shown) > room and kept > 1:
        kept -= 1
        shown = f"{text[:kept]}…{text[-kept:]}"
    pen.text((span[0], middle), shown, colour, font, "lm")


def draw_gauges(
    pen: ImageDraw.ImageDraw,
    box: Box,
    unit: int,
    names: Sequence[str],
    outputs: Mapping[str, np.ndarray],
) -> None:
    """`outputs` is one row of `Policy.outputs`. A few actions get names, and many get slim bars."""
    left, top, right, bottom = box
    size, (kind, values) = round(0.85 * unit), next(iter(outputs.items()))
    write(pen, (left, left + 3.2 * unit), (top + bottom) / 2, _KINDS[kind], size, _ACCENT)
    left, top, bottom = left + 3.7 * unit, top + 0.25 * unit, bottom - 0.25 * unit
    if len(values) > _MOST_NAMED:
        _draw_columns(pen, (left, top, right, bottom), outputs)
        return
    rows = min(2, len(values))
    columns = math.ceil(len(values) / rows)
    width, height = (right - left + unit) / columns, (bottom - top) / rows
    for at, name in enumerate(names[: len(values)]):
        x, middle = left + width * (at // rows), top + height * (at % rows + 0.5)
        label, figure = min(6 * unit, 0.45 * width), 6.6 * unit * (width > 20 * unit)
        end = x + width - unit - figure
        bar = x + label, middle - 0.42 * unit, max(x + label, end), middle + 0.42 * unit
        write(pen, (x, x + label - 3), middle, legible(name), size, DIM)
        if kind == "mean":
            text = _draw_gaussian(pen, bar, values[at], outputs["std"][at])
        else:
            text = _draw_options(pen, bar, values[at])
        if figure:
            write(pen, (end + 0.5 * unit, end + figure), middle, text, size, TEXT)


def draw_chance(
    pen: ImageDraw.ImageDraw, span: tuple[float, float], middle: float, unit: int, chance: float
) -> None:
    """The bar's scale is logarithmic, from 1 in 10,000 to certainty."""
    start, right = span[0] + 0.7 * (span[1] - span[0]), span[1]
    text = f"chance of failing {chance:.{0 if chance >= 0.1 else 1 if chance >= 0.01 else 2}%}"
    write(pen, (span[0], start - 3), middle, text, unit, TEXT)
    share = 1 + math.log10(max(chance, 1e-4)) / 4
    top, bottom = middle - 0.36 * unit, middle + 0.36 * unit
    pen.rectangle((start, top, right, bottom), _TRACK)
    colour = _DANGER if chance >= 0.1 else _ACCENT if chance >= 0.01 else _OPTION
    pen.rectangle((start, top, start + share * (right - start), bottom), colour)


def _draw_gaussian(pen: ImageDraw.ImageDraw, box: Box, mean: float, std: float) -> str:
    left, top, right, bottom = box
    low, middle, high = np.interp([mean - std, mean, mean + std], (-1, 1), (left, right))
    pen.rectangle(box, _TRACK)
    pen.rectangle((low, top, high, bottom), _SPREAD)
    pen.rectangle((middle - 1, top, middle + 1, bottom), _ACCENT)
    return f"{mean:+.2f}±{std:.2f}"


def _draw_options(pen: ImageDraw.ImageDraw, box: Box, scores: np.ndarray) -> str:
    """A bar for each level, from the worst's height to the best's."""
    left, top, right, bottom = box
    scores = scores[~np.isnan(scores)]
    heights = 0.2 + 0.8 * (scores - scores.min()) / (np.ptp(scores) or 1)
    edges = np.linspace(left, right, len(scores) + 1)
    for level, height in enumerate(heights):
        start, end = edges[level], max(edges[level], edges[level + 1] - 3)
        colour = _ACCENT if level == scores.argmax() else _OPTION
        pen.rectangle((start, bottom - height * (bottom - top), end, bottom), colour)
    return f"best {scores.max():.3g}"


def _draw_columns(pen: ImageDraw.ImageDraw, box: Box, outputs: Mapping[str, np.ndarray]) -> None:
    """Each action upright, from its low end at the bottom. Of levels, the best one is marked."""
    left, top, right, bottom = box
    if "mean" in outputs:
        means, stds = outputs["mean"], outputs["std"]
    else:
        (scores,) = outputs.values()
        last = np.maximum(np.isfinite(scores).sum(axis=1) - 1, 1)
        means, stds = 2 * np.nanargmax(scores, axis=1) / last - 1, np.zeros(len(scores))
    pitch = (right - left) / len(means)
    for at, (mean, std) in enumerate(zip(means, stds, strict=True)):
        start, end = left + at * pitch, left + (at + 0.7) * pitch
        low, middle, high = np.interp([mean - std, mean, mean + std], (-1, 1), (bottom, top))
        pen.rectangle((start, top, end, bottom), _TRACK)
        pen.rectangle((start, high, end, low), _SPREAD)
        pen.rectangle((start, middle - 1, end, middle + 1), _ACCENT)
