"""What a map's heights and depths show of a building: its floors, and its walls."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from panoloc.maps import PoseSource, StoredMap
from panoloc.maps.keyframes import view_pose
from panoloc.maps.summary import Summary
from panoloc.registration.depth import USUAL_DISTANCE
from panoloc.report.map_layout import Doubles

MOST_FLOORS = 30
_STOREY = 2.0  # Metres. No two floors are closer, since people stand between them.
_STEADY = 0.5  # Metres within which a carried camera stays at one height.
_DWELL = 0.04  # The share of the places from which a height is a floor, and not a stair.
# Metres above and below the camera. Further up is the ceiling; further down, tables and the floor.
_ABOVE, _BELOW = 0.8, 0.4
_DEPTH_ERROR = 0.06  # As a share of the depth: 0.2 m across a room. Vaguer points blur the walls.
_SAMPLES = 50  # Places from which a map with no scale gets a rough one.


def floors_of(summary: Summary) -> NDArray[np.intp]:
    """Each place's floor, from 0 for the lowest. A place on the stairs is on the nearest."""
    table, site = summary.table, summary.site
    heights = table.cameras[:, 2].copy()
    if len(unscaled := np.flatnonzero(table.sources == PoseSource.UNSCALED)):
        sample = unscaled[:: len(unscaled) // _SAMPLES + 1].tolist()
        heights[unscaled] *= USUAL_DISTANCE * np.median(
            [site.landmarks(number)[1].typical for number in sample]
        )
    left, levels = np.sort(heights), list[float]()
    while len(left) and len(levels) < MOST_FLOORS:
        counts = left.searchsorted(left + _STEADY) - np.arange(len(left))
        first = int(counts.argmax())
        if levels and counts[first] < max(2, _DWELL * len(heights) / len(levels)):
            break
        levels.append(float(left[first + counts[first] // 2]))
        left = left[abs(left - levels[-1]) > _STOREY]
    levels.sort()
    return np.searchsorted(np.add(levels[1:], levels[:-1]) / 2, heights)


def wall_points(site: StoredMap, numbers: Sequence[int]) -> tuple[NDArray[np.intp], Doubles]:
    """The well measured landmarks near the camera's height: each one's place, and x, y from it."""
    owners = [np.empty(0, np.intp)]
    offsets = [np.empty((0, 2))]
    for place in map(site.place, numbers if site.keeps_views else ()):
        if place.source == PoseSource.NONE:
            continue
        landmarks, depths, _ = site.landmarks(place.number)
        sure = (depths.guessed == 0) & (depths.sigma < _DEPTH_ERROR * depths.mean)
        points = (view_pose(place).rotation @ (landmarks.rays[:, sure] / depths.mean[sure])).T
        heights = points[:, 2] * (1.0 if place.pose3d else USUAL_DISTANCE * depths.typical)
        offsets.append(points[(heights > -_BELOW) & (heights < _ABOVE), :2])
        owners.append(np.full(len(offsets[-1]), place.number))
    return np.concatenate(owners), np.concatenate(offsets)
