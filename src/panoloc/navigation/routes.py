"""From what a user calls two places to the way between them."""

import itertools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from panoloc.cameras import CameraSpec
from panoloc.errors import RouteError
from panoloc.geometry import Pose, Pose3D
from panoloc.localization import Locator
from panoloc.localization.ranking import BESIDE
from panoloc.maps import Link, Map, PoseSource
from panoloc.maps.map import check_open
from panoloc.navigation.graph import edge_between, link_between, middles, shortest_way
from panoloc.navigation.homing import one_frame
from panoloc.navigation.instructions import Instruction, instructions
from panoloc.navigation.mounting import sides_of


@dataclass(frozen=True)
class Route:
    """A way through a map.

    Attributes:
        places: Their numbers, both ends included.
        links: From each place to the next.
        metres: The length; None in a map without poses.
        instructions: In words, each with the position in `places` where it applies.
    """

    places: list[int]
    links: list[Link]
    metres: float | None
    instructions: list[Instruction]


def route(
    site: Map,
    start: Any,
    goal: Any,
    *,
    camera: CameraSpec | None = None,
    mirrored: bool | None = None,
) -> Route:
    """The shortest way. Raises RouteError if there is none.

    Args:
        start, goal: Each a label, a place's number, a photo as an array, Frame or file, or a
            `Pose` in the map's frame.
        camera: As for `Locator`, for photos.
        mirrored: Whether the map's images are mirror-imaged, if the map could not tell.
    """
    check_open(site)
    places = way_between(site, places_of(site, start, camera), places_of(site, goal, camera))
    links = links_along(site, places)
    metres = sum(link.length for link in links) if site.has_poses else None
    return Route(
        places,
        links,
        metres,
        instructions(site, places, links, views_along(site, places), sides_of(site, mirrored)),
    )


def places_of(site: Map, goal: Any, camera: CameraSpec | None = None) -> list[int]:
    """The places that would do as `goal`.

    Where a label covers several linked places, such as a room, that is the middle one.
    """
    if isinstance(goal, int | np.integer):
        return site.find(int(goal))
    if isinstance(goal, Pose | Pose3D):
        return [_nearest_place(site, goal)]
    if isinstance(goal, str) and not _is_photo(goal):
        return middles(site, site.find(goal))
    photo = one_frame(goal)
    fix = Locator(site, camera=camera).locate(photo)
    if fix.place is None:
        raise RouteError(
            f"{photo.name or 'the photo'}: {site.path} doesn't recognise this view "
            f"(confidence {fix.confidence:.2f}); give a label or a place's number"
        )
    return [fix.place]


def pass_places(site: Map, name: str | int) -> list[int]:
    """The places of the pass with this name, whatever its letter case, or else of this number."""
    passes = site.passes()
    wanted = str(name).strip().rstrip("/")
    for keys in (
        [taught.name for taught in passes] if isinstance(name, str) else [],
        [taught.name.casefold() for taught in passes] if isinstance(name, str) else [],
        [str(number) for number in range(len(passes))],
    ):
        for key in wanted, wanted.casefold():
            if key in keys:
                return [int(place) for place in passes[keys.index(key)].places]
    known = ", ".join(f"{number} ({taught.name})" for number, taught in enumerate(passes[:20]))
    raise RouteError(f"{site.path}: no pass is called {name!r}; its passes are: {known}")


def way_between(site: Map, starts: list[int], goals: list[int]) -> list[int]:
    way = shortest_way(site, starts, goals)
    if way is None:
        one_way = "" if site.camera.extent.wraps else " in the direction taught"
        raise RouteError(
            f"{site.path}: no way leads from place {starts[0]} to place {goals[0]}{one_way}; "
            "drive between them and add that with `panoloc build --append`"
        )
    return way


def links_along(site: Map, places: list[int]) -> list[Link]:
    """From each place to the next. Where a pass has a gap, it is the best guess at a link."""
    steps = itertools.pairwise(places)
    return [link_between(site, *step) or _guessed_link(site, *step) for step in steps]


def views_along(site: Map, places: list[int]) -> list[float]:
    """How many distinct views each place of a way lies from its start."""
    edges = (edge_between(site, *step) for step in itertools.pairwise(places))
    spans = (
        float(edge["span"]) if edge is not None and edge["drivable"] else 1.0 for edge in edges
    )
    return list(itertools.accumulate(spans, initial=0.0))


def _nearest_place(site: Map, pose: Pose | Pose3D) -> int:
    """A `Pose3D` also picks the floor. Only mapped ground is known to be free."""
    if not site.has_poses:
        raise RouteError(
            f"{site.path}: the map has no metres, so a pose can't be a goal; "
            "give a label or a place's number, or run `panoloc align`"
        )
    spot = pose[: 3 if isinstance(pose, Pose3D) else 2]
    table = site.place_table()
    if not np.isfinite(spot).all():
        raise RouteError(f"a goal's position must be finite, not {spot}")
    apart = np.linalg.norm(table.cameras[:, : len(spot)] - spot, axis=1)
    apart[table.sources < PoseSource.MEASURED] = np.inf
    place = int(apart.argmin())
    # Any spot on a link is near one of its ends, however far apart they are.
    halfway = max((link.length / 2 for link in site.links(place)), default=0.0)
    if apart[place] > halfway + BESIDE * (site.graph.spacing(place) or 0.0):
        raise RouteError(
            f"{site.path}: no place is near ({pose.x:g}, {pose.y:g}); the nearest, place {place}, "
            f"is {apart[place]:.1f} m from it"
        )
    return place


def _guessed_link(site: Map, start: int, end: int) -> Link:
    """By the poses; with none, one distinct view straight on."""
    here, there = site.place(start).pose, site.place(end).pose
    if not (here and there):
        return Link(end, 0, 0.0, 0.0, site.graph.spacing(start) or 1.0)
    return Link(end, 0, here.bearing_to(there), here.step_to(there).yaw, here.distance_to(there))


def _is_photo(text: str) -> bool:
    # A label may happen to name a file too, but hardly one with a suffix.
    return bool(os.path.splitext(text)[1]) and os.path.isfile(text)  # noqa: PTH113, PTH122
