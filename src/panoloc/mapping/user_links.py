"""The user's word on where a robot can drive."""

import logging
import math
import os

import numpy as np

from panoloc.errors import MapError
from panoloc.mapping.measurements import CLEAR_SCORE, Measurement
from panoloc.maps import Edge, Kind, Map, Place, PoseSource
from panoloc.maps.edges import LEAST_SPAN, VOID, direction_of
from panoloc.maps.editor import edit_without_method
from panoloc.maps.keyframes import view_pose
from panoloc.registration.pairs import VIEW_STEP, register

log = logging.getLogger(__name__)


def link(path: str | os.PathLike[str], start: int, end: int, *, cut: bool = False) -> None:
    """Say that a robot can drive straight between two places of a map file; or, as `cut`, can't.

    Only another call changes that. With a forward camera, the link leads from `start` to `end`.
    """
    with edit_without_method(path) as site:
        start, end = site.place(start).number, site.place(end).number
        if start == end:
            raise MapError(f"{site.path}: a link joins two places, but both are {start}")
        site.connect([user_edge(site, int(start), int(end), drivable=not cut)])


def user_edge(site: Map, start: int, end: int, *, drivable: bool) -> Edge:
    """It keeps what was measured, so that a cut changes the routes and not the map's shape."""
    number = site.graph.edges_at(start).get(end)
    old = None if number is None else site.edge(number)
    if not drivable:
        # With nothing to cut yet, an edge in no neighbourhood keeps later passes from linking them.
        edge = old or Edge(start, end, Kind.USER, False, VOID, VOID, direction_of(0.0, 0.0))
    elif not old or old.span >= VOID:
        edge = _measured(site, start, end) or _unmeasured(site, start, end)
    elif old.start == start or site.camera.extent.wraps:
        edge = old
    else:
        edge = old._replace(start=start, end=end, pose=old.pose.inverse())
    return edge._replace(kind=Kind.USER, drivable=drivable)


def _measured(site: Map, start: int, end: int) -> Edge | None:
    if not site.keeps_views:
        return None
    host, other = site.keyframe(start), site.keyframe(end)
    found = register(host.features, other.features, host.depths)
    if found.score < CLEAR_SCORE:
        return None
    seen = Measurement.of(found.estimate, found.score)
    information = np.zeros((7, 7))
    information[:6, :6] = np.linalg.inv(seen.covariance)
    span, length = _sizes(site, start, end, seen.parallax / VIEW_STEP)
    return Edge(start, end, Kind.USER, True, span, length, seen.pose, 0.0, information)


def _unmeasured(site: Map, start: int, end: int) -> Edge:
    """Its direction comes from the places' poses, if those are in one frame."""
    here, there = site.place(start), site.place(end)
    bearing = turn = 0.0
    if _in_one_frame(site, here, there):
        step = view_pose(here).step_to(view_pose(there))
        bearing, turn = math.atan2(step.y, step.x), step.yaw
    else:
        log.warning(
            "Neither images nor poses show which way place %d lies from place %d, so it is taken "
            "as straight ahead; to be sure, record that stretch and append it.",
            end, start,
        )  # fmt: skip
    span, length = _sizes(site, start, end, 1.0)
    return Edge(start, end, Kind.USER, True, span, length, direction_of(bearing, turn))


def _sizes(site: Map, start: int, end: int, views: float) -> tuple[float, float]:
    """The span and the length, in proportion to the edges beside it. `views` is a rough span."""
    here = site.place(start)
    there = site.place(end)
    graph = site.graph
    apart = here.camera.distance_to(there.camera)
    beside = [
        (float(graph.edges["span"][number]), here.camera.distance_to(other.camera))
        for neighbour, number in graph.edges_at(start).items()
        if graph.edges["span"][number] < VOID and (other := site.place(neighbour)).source
    ]
    if _in_one_frame(site, here, there) and (total := sum(length for _, length in beside)):
        views = apart * sum(span for span, _ in beside) / total
    span = max(views, LEAST_SPAN)
    return span, apart if here.pose and there.pose else span * (graph.spacing(start) or 1.0)


def _in_one_frame(site: Map, one: Place, other: Place) -> bool:
    parts = site.shape_parts()
    source = min(one.source, other.source)
    is_one_shape = source == PoseSource.UNSCALED and parts[one.number] == parts[other.number]
    return bool(source >= PoseSource.MEASURED or is_one_shape)
