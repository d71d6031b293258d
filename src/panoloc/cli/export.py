"""`panoloc export`."""

import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import typer

from panoloc.cli import options
from panoloc.cli.output import PoseFormat, degrees, print_rows, rounded
from panoloc.errors import MapError
from panoloc.phrases import counted
from panoloc.report.cells import Cell
lazy from panoloc.maps import Place, PoseSource, StoredMap
lazy from panoloc.report.geojson import points
lazy from panoloc.sources import tum_line

log = logging.getLogger(__name__)

COLUMNS = (
    *("place", "frame", "label", "part", "x", "y", "z"),
    *("yaw_deg", "pitch_deg", "roll_deg", "unit"),
)


def export(
    map_file: options.MapFile,
    form: Annotated[Literal[PoseFormat, "geojson"], typer.Option("--format")] = "csv",
) -> None:
    """Print each place with its pose.

    The unit is m, or none while a part has a shape but no scale. GeoJSON needs poses from GPS.

    \b
    Example:
      panoloc export office.map > places.csv
      panoloc export office.map --format tum > places.txt
    """
    with StoredMap.open(map_file) as site:
        parts = site.shape_parts().tolist()
        if form == "tum":
            print(*_trajectory(_in_one_frame(site, parts)), sep="\n")
        elif form == "geojson":
            print(json.dumps(_geojson(site, parts)))
        else:
            print_rows(COLUMNS, (_row(place, parts[place.number]) for place in site.places()), form)


def _row(place: Place, part: int) -> tuple[Cell, ...]:
    named = place.number, place.frame, place.label, part
    if place.source == PoseSource.NONE:
        return *named, *(None,) * 7
    unit = "none" if place.source == PoseSource.UNSCALED else "m"
    return *named, *map(rounded, place.camera[:3]), *map(degrees, place.camera[3:]), unit


def _in_one_frame(site: StoredMap, parts: Sequence[int]) -> list[Place]:
    """The places with poses in metres; or, with none, those of the largest part with a shape."""
    posed = [place for place in site.places() if place.source != PoseSource.NONE]
    if not posed:
        raise MapError(f"{site.path}: no place has a pose to export; build with --poses")
    if not (places := [place for place in posed if place.pose3d]):
        log.warning("The map has no scale, so these are not metres; `panoloc align` gives it one.")
        largest = min(parts[place.number] for place in posed)  # Parts are numbered by size.
        places = [place for place in posed if parts[place.number] == largest]
    if left := len(site) - len(places):
        log.warning("Left out %s with no pose in the same frame.", counted(left, "place"))
    return places


def _trajectory(places: Sequence[Place]) -> Iterator[str]:
    """TUM's times must rise, which those of passes that each start at 0 don't."""
    times = [place.time for place in places if place.time is not None]
    if len(times) < len(places) or any(a >= b for a, b in itertools.pairwise(times)):
        log.info("The places have no rising times, so the first column is each one's number.")
        times = [place.number for place in places]
    return map(tum_line, times, (place.camera for place in places), strict=True)


def _geojson(site: StoredMap, parts: Sequence[int]) -> dict[str, object]:
    if (origin := site.header.coordinates.origin) is None:
        raise MapError(
            f"{site.path}: its poses are not from GPS, so it has no place on Earth for GeoJSON; "
            "use --format csv, or build it with latitudes and longitudes"
        )
    places = _in_one_frame(site, parts)
    rows = (dict(zip(COLUMNS, _row(p, parts[p.number]), strict=True)) for p in places)
    return points(zip((place.camera[:2] for place in places), rows, strict=True), origin)
