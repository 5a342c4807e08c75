"""Writes `report.html`. It needs no network, and names no folder of the machine that made it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from robotrl.core.files import without_folders, write_atomically
from robotrl.reports import plots, table
from robotrl.reports.comparison import Comparison
from robotrl.reports.curves import TrainingPlots
from robotrl.reports.description import TaskDescription
from robotrl.reports.gallery import Gallery
from robotrl.stats.intervals import FEWEST_SEEDS_FOR_INTERVAL

REPORT = "report.html"


class Pictures(NamedTuple):
    folder: str  # from the page
    training: TrainingPlots
    gallery: Gallery
    tradeoff: str | None = None


class Repeat(NamedTuple):
    """What to type, to train and score a task's runs again."""

    commands: Sequence[str]
    study_toml: str = ""  # the file that the command reads, if options cannot say it all


class Section(NamedTuple):
    """What the page shows of one task."""

    comparison: Comparison
    description: TaskDescription
    pictures: Pictures
    repeat: Repeat
    settings: Mapping[str, Mapping[str, object]]


def write_page(folder: Path, method: str, sections: Sequence[Section]) -> Path:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("robotrl.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "without_folders": without_folders,
        "json": lambda value: json.dumps(value, ensure_ascii=False),
    }
    templates.globals |= {"columns": table.columns, "colour": plots.colour}
    page = templates.get_template("report.html.jinja").render(
        title=folder.resolve().name,
        method=method,
        sections=sections,
        edges=plots.TRACE_EDGES,
        fewest_seeds=FEWEST_SEEDS_FOR_INTERVAL,
    )
    write_atomically(folder / REPORT, page)
    return folder / REPORT
