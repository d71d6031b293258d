"""`panoloc export`."""

from enum import StrEnum
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import degrees, print_rows, rounded
from panoloc.report.cells import Cell
lazy from panoloc.maps import Place, PoseSource, StoredMap

COLUMNS = (
    "place",
    "frame",
    "label",
    "part",
    "x",
    "y",
    "z",
    "yaw_deg",
    "pitch_deg",
    "roll_deg",
    "unit",
)


class ExportFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


def export(
    map_file: options.MapFile,
    form: Annotated[ExportFormat, typer.Option("--format")] = ExportFormat.CSV,
) -> None:
    """Print each place with its pose.

    The unit is m, or none while a part has a shape but no scale.

    \b
    Example:
      panoloc export office.map > places.csv
    """
    with StoredMap.open(map_file) as site:
        parts = site.graph.parts(drivable=False).tolist()
        print_rows(COLUMNS, (_row(place, parts[place.number]) for place in site.places()), form)


def _row(place: Place, part: int) -> tuple[Cell, ...]:
    named = place.number, place.frame, place.label, part
    if place.source == PoseSource.NONE:
        return *named, *(None,) * 7
    unit = "none" if place.source == PoseSource.UNSCALED else "m"
    return *named, *map(rounded, place.camera[:3]), *map(degrees, place.camera[3:]), unit
