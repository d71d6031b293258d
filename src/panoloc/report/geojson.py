"""Positions in a map from GPS, as GeoJSON (RFC 7946)."""

import math
from collections.abc import Iterable, Mapping, Sequence

from panoloc.geometry import wrap
from panoloc.report.cells import Cell
from panoloc.sources.geodesy import ECCENTRICITY_SQUARED, EQUATOR_RADIUS, Degrees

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
    """The inverse of `local_entry`: from the tangent plane, straight down to the ellipsoid."""
    latitude, longitude = map(math.radians, origin)
    up = -(east * east + north * north) / (2 * EQUATOR_RADIUS)
    radius = EQUATOR_RADIUS / math.sqrt(1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)
    flattened = 1 - ECCENTRICITY_SQUARED
    outward = (radius + up) * math.cos(latitude) - north * math.sin(latitude)
    z = (radius * flattened + up) * math.sin(latitude) + north * math.cos(latitude)
    angles = (
        wrap(longitude + math.atan2(east, outward)),
        math.atan2(z, flattened * math.hypot(east, outward)),
    )
    return [round(math.degrees(angle), _DECIMALS) for angle in angles]
