"""`panoloc route`."""

import itertools
import sys
from enum import StrEnum
from typing import Annotated

import typer

from panoloc.cli import options
from panoloc.cli.output import print_rows, rounded
from panoloc.phrases import printable
lazy from panoloc import navigation
lazy from panoloc.maps import Map

COLUMNS = ("step", "place", "place_frame", "label", "distance_m", "instruction")
_PLACE = "A label, a place's number or a photo."


class RouteFormat(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSONL = "jsonl"


def route(
    map_file: options.MapFile,
    start: Annotated[str, typer.Argument(help=_PLACE)],
    goal: Annotated[str, typer.Argument(help=_PLACE)],
    form: Annotated[
        RouteFormat | None, typer.Option("--format", help="[default: text on a terminal, else csv]")
    ] = None,
    camera: options.OtherCamera = None,
    method: options.OwnMethod = None,
    mirrored: options.Mirrored = None,
) -> None:
    """Give the shortest way between two places, as places and as instructions.

    \b
    Example:
      panoloc route office.map photo.jpg kitchen
    """
    with Map.open(map_file, method) as site:
        way = navigation.route(site, start, goal, camera=camera, mirrored=mirrored)
        if form == RouteFormat.TEXT or (form is None and sys.stdout.isatty()):
            for instruction in way.instructions:
                print(printable(instruction.text))
            print("Places:", *way.places)
            return
        said = dict(way.instructions)
        metres = itertools.accumulate((link.length for link in way.links), initial=0.0)
        rows = (
            (at, *place[:3], None if way.metres is None else rounded(far), said.get(at))
            for at, (place, far) in enumerate(zip(map(site.place, way.places), metres, strict=True))
        )
        print_rows(COLUMNS, rows, form or RouteFormat.CSV)
