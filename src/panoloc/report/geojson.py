"""Positions in a map from GPS, as GeoJSON (RFC 7946)."""

from collections.abc import Iterable, Mapping, Sequence

from panoloc.report.cells import Cell
from panoloc.sources.geodesy import Degrees, position_at

_DECIMALS = 8  # Of a degree: about a millimetre.


def points(
    spots: Iterable[tuple[Sequence[float], Mapping[str, Cell]]], origin: Degrees
) -> dict[str, object]:
    """A point for each x and y, in metres east and north of `origin`, with its properties."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": _longitude_latitude(x, y, origin)},
            "properties": properties,
        }
        for (x, y), properties in spots
    ]
    return {"type": "FeatureCollection", "features": features}


def _longitude_latitude(east: float, north: float, origin: Degrees) -> list[float]:
    latitude, longitude = position_at(east, north, origin)
    return [round(longitude, _DECIMALS), round(latitude, _DECIMALS)]
