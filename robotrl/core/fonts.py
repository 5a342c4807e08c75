"""Fonts that have the letters of users' names, for videos and plots alike."""

import re
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont

_USUAL = "DejaVu Sans"  # it comes with Matplotlib, and has Greek and Cyrillic


def families_for(text: str) -> list[str]:
    """For Matplotlib's `font.family`: the usual font, then any that the rest of `text` needs."""
    return [_USUAL, *(family for family, _ in _fallbacks(text))]


def legible(text: str) -> str:
    """`text`, with each letter that no installed font has as its code, and not as a box."""
    return "".join(
        letter if _font_with(letter) else letter.encode("unicode_escape").decode()
        for letter in " ".join(text.split())
    )


def font_for(text: str, size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Pillow draws a line in one font, so this is the one that has the most of its letters."""
    files = [_usual_file(bold), *(file for _, file in _fallbacks(text))]
    if len(files) > 1:
        files.sort(key=lambda file: len(set(text) - _letters(file)))
    return _load(files[0], size)


def _fallbacks(text: str) -> list[tuple[str, str]]:
    found = dict.fromkeys(_font_with(letter) for letter in text)
    return [font for font in found if font and font[0] != _USUAL]


@cache
def _font_with(letter: str) -> tuple[str, str] | None:
    """A family, and its file."""
    if letter.isascii() or letter in "μσ±×…" or letter in _letters(_usual_file()):
        return _USUAL, _usual_file()
    return next((font for font in _installed() if letter in _letters(font[1])), None)


@cache
def _installed() -> list[tuple[str, str]]:
    """Plain fonts come first."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    # Matplotlib lists fonts once, and so misses one that was installed for this very purpose.
    for file in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # one that it cannot read
            fontManager.addfont(file)
    fonts = sorted(
        fontManager.ttflist,
        key=lambda font: (font.style != "normal", font.weight != 400, "Sans" not in font.name),
    )
    # The first of these has a box for every letter, and the others come in one size.
    return [(f.name, f.fname) for f in fonts if not re.search("Last ?Resort|Emoji", f.name)]


@cache
def _letters(file: str) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    try:
        return frozenset(map(chr, FT2Font(file).get_charmap()))
    except OSError:  # Matplotlib's list of fonts outlives them
        return frozenset()


@cache
def _usual_file(bold: bool = False) -> str:
    """Importing Matplotlib to ask for this would cost 0.3 s."""
    package = Path(find_spec("matplotlib").origin).parent  # type: ignore[union-attr, arg-type]
    return str(package / "mpl-data" / "fonts" / "ttf" / f"DejaVuSans{'-Bold' * bold}.ttf")


@cache
def _load(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
