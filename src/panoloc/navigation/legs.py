"""The shape of a row of places, from the edges between them, with no need of a scale.

Places are named by their positions in the row. A pose against one is in its own scene distance.
"""

import bisect
import cmath
import functools
import math

from panoloc.geometry import Pose
from panoloc.maps import Map
from panoloc.navigation.routes import links_along, views_along
from panoloc.registration.pairs import VIEW_STEP

_APART = 0.7  # Distinct views between waypoints, at the least.
_MOST_GROWTH = 1.6  # From one scene's distance to the next. More is usually a wrong measurement.


class Legs:
    def __init__(self, site: Map, places: list[int]) -> None:
        self._site = site
        self.places = places
        self.views = views_along(site, places)
        self.step = functools.lru_cache(32)(self._read_step)

    def pose_at(self, views: float, origin: int) -> tuple[complex, float]:
        """So far along the trail, from the place at `origin`. Before it, that place's own."""
        after = min(max(bisect.bisect(self.views, views), origin + 1), len(self.places) - 1)
        before = max(after - 1, origin)
        share = (views - self.views[before]) / (self.views[after] - self.views[before] + 1e-9)
        share, (start, _), (end, _) = (
            min(max(share, 0), 1),
            self.between(origin, before),
            self.between(origin, after),
        )
        x, y, yaw = (a + share * (b - a) for a, b in zip(start, end, strict=True))
        return complex(x, y), yaw

    def after(self, at: int) -> int:
        """The position about one distinct view on."""
        return min(bisect.bisect(self.views, self.views[at] + _APART), len(self.places) - 1)

    def between(self, start: int, end: int) -> tuple[Pose, float]:
        """From one position to a later one; and how many times further the scene is there."""
        pose, growth = Pose(0, 0), 1.0
        for at in range(start, end):
            step, grown = self.step(*self.places[at : at + 2])
            pose = pose.compose(_scaled(step, growth))
            growth = growth * grown
        return pose, growth

    def _read_step(self, start: int, end: int) -> tuple[Pose, float]:
        number = self._site.graph.edges_at(start).get(end)
        edge = None if number is None else self._site.edge(number)
        if edge is None or not edge.information.any():
            [link] = links_along(self._site, [start, end])
            step = cmath.rect(VIEW_STEP, link.bearing)
            return Pose(step.real, step.imag, link.turn), 1.0
        growth = min(max(math.exp(edge.growth), 1 / _MOST_GROWTH), _MOST_GROWTH)
        if edge.start == start:
            return edge.pose.planar, growth
        return _scaled(edge.pose.inverse().planar, 1 / growth), 1 / growth

    def seen_from(self, pose: Pose, at: int, other: int) -> Pose:
        """A pose against the place at one position, as it lies against that at another."""
        leg, growth = self.between(min(at, other), max(at, other))
        if at < other:
            return _scaled(leg.step_to(pose), 1 / growth)
        return leg.compose(_scaled(pose, growth))


def _scaled(step: Pose, factor: float) -> Pose:
    return Pose(step.x * factor, step.y * factor, step.yaw)
