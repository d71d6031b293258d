"""Pictures of the worst misses. They are read again at the end, so that no others need be kept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.evaluation.drives import Drive
from panoloc.evaluation.image_sets import ImageSet
from panoloc.evaluation.results import Group, picture_key


def pictures_of_misses(
    groups: Sequence[Group], places: ImageSet, drives: Sequence[Drive], mapped: Camera
) -> dict[Any, NDArray[Any]]:
    """Places by their number, and queries, as they were shown, by `picture_key`."""
    found = [(r, miss) for g in groups for r, _ in g.runs for miss in r.worst_misses(g.in_map)]
    misses = {picture_key(run, miss): miss for run, miss in found}
    named = {place for _, miss in found for place in (miss.match, miss.nearest)}
    pictures: dict[Any, NDArray[Any]] = {
        place.number: mapped.picture(frame.image, 1) for place, frame in places.only(named).frames()
    }
    # Descriptors from elsewhere are judged on queries that are not turned.
    for drive in [*drives, *(replace(each, turns=[0.0]) for each in drives if each.turning)]:
        group = drive.queries.name, drive.condition
        wanted = {miss.query for key, miss in misses.items() if key[:2] == group}
        camera = drive.camera(mapped)
        for query, frame in drive.queries.only(wanted).frames():
            for lap in range(len(drive.turns)):
                if (key := (*group, query.number, drive.turn(lap, query))) in misses:
                    pictures[key] = camera.picture(drive.shown(lap, query, frame, camera).image, 1)
    return pictures
