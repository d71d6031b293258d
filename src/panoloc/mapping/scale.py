"""Metres for a map that has only a shape: from one distance, or from the camera's height."""

import numpy as np
from scipy.special import expit

from panoloc.errors import MapError
from panoloc.mapping.neighbours import Doubles
from panoloc.maps import MapEditor, PoseSource
from panoloc.maps.graph import Numbers
from panoloc.maps.keyframes import view_pose
from panoloc.phrases import option
from panoloc.registration.depth import Depths
from panoloc.registration.landmarks import Landmarks
from panoloc.sources.source import spread

_FLOOR_VIEWS = 400  # Keyframes whose landmarks are looked at for the floor.
_SURE_DEPTH = 0.03  # Only depths known to this share can tell the floor from what stands on it.
_STEEP = 0.2  # The sine of the least depression at which a landmark's height is well measured.
_STRAYS = 0.01  # The share of landmarks that lie below the floor: reflections and wrong matches.
_FLOOR_WIDTH = 0.1  # Of the camera's height. Skirting boards and feet lie this near the floor.
_FEWEST_ON_FLOOR = 20


def scale_by_distance(site: MapEditor, first: int, second: int, metres: float) -> None:
    one = site.place(first)
    other = site.place(second)
    parts = site.shape_parts()
    check_length(metres)
    if parts[first] != parts[second]:
        raise MapError(f"{site.path}: places {first} and {second} are not in one part of the map")
    apart = one.camera.distance_to(other.camera)
    if apart * site.landmarks(first)[1].typical < 0.1:
        raise MapError(
            f"{site.path}: places {first} and {second} are at one spot; choose two far apart"
        )
    _rescale(site, np.flatnonzero(parts == parts[first]), metres / apart)


def scale_by_height(site: MapEditor, metres: float) -> None:
    """Of the largest part. The floor is the height at which the landmarks end abruptly."""
    check_length(metres)
    if not site.keeps_views:
        raise MapError(f"{site.path}: only a map that keeps views can measure itself")
    numbers = np.flatnonzero(site.shape_parts() == 0)
    sampled = numbers[spread(len(numbers), _FLOOR_VIEWS)].tolist()
    below, errors = np.hstack(
        [drops(*site.landmarks(n)[:2], view_pose(site.place(n)).rotation[2]) for n in sampled]
    )
    floor = _floor_of(below, errors) if len(below) else 0.0
    if (below > (1 - _FLOOR_WIDTH) * floor).sum() < max(_FEWEST_ON_FLOOR, 5 * _STRAYS * len(below)):
        raise MapError(
            f"{site.path}: too little of the floor shows to measure by; "
            f"give {option('distance')} to `align` instead"
        )
    _rescale(site, numbers, metres / floor)


def drops(landmarks: Landmarks, depths: Depths, up: Doubles) -> Doubles:
    """(2, n) How far the well-measured landmarks lie below the camera, and errors as shares."""
    down = -up @ landmarks.rays
    sure = (down > _STEEP) & (depths.sigma < _SURE_DEPTH * depths.mean)
    return np.asarray(np.array([down, depths.sigma])[:, sure] / depths.mean[sure])


def _floor_of(below: Doubles, errors: Doubles) -> float:
    """The likeliest, if each landmark lies on the floor or anywhere on a wall down to it.

    Args:
        below: How far each lies below the camera. `errors` are shares of that.
    """
    floors = np.quantile(below, 1 - _STRAYS) * np.linspace(0.8, 1.05, 101)[:, None]
    above = expit((floors - below) / (errors * below))
    on_floor, on_walls = above * (1 - above) / (errors * below), above / floors
    fits = [
        np.log(share * on_floor + (1 - share) * on_walls + _STRAYS / floors[-1]).sum(axis=1)
        for share in (0.0, 0.03, 0.1, 0.3, 0.6, 0.9)
    ]
    return float(floors[np.max(fits, axis=0).argmax(), 0])


def check_length(metres: float) -> float:
    if not (isinstance(metres, int | float) and 1e-3 <= metres <= 1e6):
        raise MapError(f"a length must be a positive number of metres, not {metres!r}")
    return metres


def _rescale(site: MapEditor, numbers: Numbers, factor: float) -> None:
    sources = site.place_table().sources
    if (sources[numbers] == PoseSource.GIVEN).sum() > 1 or site.header.coordinates.origin:
        raise MapError(f"{site.path}: its scale comes from given poses, which stay as given")
    if (np.delete(sources, numbers) >= PoseSource.MEASURED).any():
        raise MapError(
            f"{site.path}: a length can't place this part among the others; give {option('poses')}"
        )
    # About the one given pose, if there is one.
    origin = site.place(int(numbers[sources[numbers].argmax()])).camera.position * (
        PoseSource.GIVEN in sources[numbers]
    )
    for number in numbers.tolist():
        place = site.place(number)
        x, y, z = (origin + (place.camera.position - origin) * factor).tolist()
        site.set_place(
            place._replace(
                camera=place.camera._replace(x=x, y=y, z=z),
                source=max(place.source, PoseSource.MEASURED),
            )
        )
        site.set_scene_distance(number, factor / site.landmarks(number)[1].typical)
    site.revise_edges()
