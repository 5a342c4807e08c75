"""Writes `report.html`. It needs no network, and names its files by relative paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from robotrl.core.files import write_atomically
from robotrl.reports.comparison import Comparison
from robotrl.reports.gallery import Gallery
from robotrl.reports.plots import TRACE_EDGES


class Section(NamedTuple):
    """What the page shows of one task."""

    comparison: Comparison
    folder: str  # of its pictures and clips, from the page
    gallery: Gallery
    remark: str  # why the gallery is not whole, if it is not
    errors: list[tuple[str, str]]
    settings: dict[str, dict[str, Any]]


def write_page(path: Path, title: str, method: str, sections: Sequence[Section]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("robotrl.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html.jinja")
    write_atomically(
        path, page.render(title=title, method=method, sections=sections, edges=TRACE_EDGES)
    )
