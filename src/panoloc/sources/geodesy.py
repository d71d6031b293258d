"""Latitude and longitude to metres, and back."""

import math

import numpy as np

from panoloc.geometry import wrap
from panoloc.sources.poses import Entry, compass_yaw, entry_at

EQUATOR_RADIUS, ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84.

type Degrees = tuple[float, float]  # Latitude and longitude.


def local_entry(position: Degrees, heading: float | None, origin: Degrees) -> Entry:
    """Metres east (x) and north (y) on the plane that touches the Earth at `origin`.

    z is 0: a receiver's altitude is metres off, and a place's height is taken as exact.
    """
    x, y, z = np.subtract(_earth_centred(position), _earth_centred(origin)).tolist()
    latitude, longitude = map(math.radians, origin)
    east = y * math.cos(longitude) - x * math.sin(longitude)
    outward = x * math.cos(longitude) + y * math.sin(longitude)
    north = z * math.cos(latitude) - outward * math.sin(latitude)
    return entry_at(east, north, None if heading is None else compass_yaw(heading))


def position_at(east: float, north: float, origin: Degrees) -> Degrees:
    """The inverse of `local_entry`: from the tangent plane, straight down to the ellipsoid."""
    latitude, longitude = map(math.radians, origin)
    up = -(east * east + north * north) / (2 * EQUATOR_RADIUS)
    radius = _normal_radius(latitude)
    flattened = 1 - ECCENTRICITY_SQUARED
    outward = (radius + up) * math.cos(latitude) - north * math.sin(latitude)
    z = (radius * flattened + up) * math.sin(latitude) + north * math.cos(latitude)
    return (
        math.degrees(math.atan2(z, flattened * math.hypot(east, outward))),
        math.degrees(wrap(longitude + math.atan2(east, outward))),
    )


def _normal_radius(latitude: float) -> float:
    """Metres from the ellipsoid, along its normal, to the Earth's axis."""
    return EQUATOR_RADIUS / math.sqrt(1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)


def _earth_centred(position: Degrees) -> tuple[float, float, float]:
    latitude, longitude = map(math.radians, position)
    radius = _normal_radius(latitude)
    across = radius * math.cos(latitude)
    up = radius * (1 - ECCENTRICITY_SQUARED) * math.sin(latitude)
    return across * math.cos(longitude), across * math.sin(longitude), up
