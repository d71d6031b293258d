"""The shape of a row of places, from the edges between them, with no need of a scale.

Places are named by their positions in the row. A pose against one is in its own scene distance.
"""

import bisect
import cmath
import functools
import math

import numpy as np

from panoloc.geometry import Pose
from panoloc.maps import Map
from panoloc.navigation.routes import views_along

_APART = 0.7  # Distinct views between waypoints, at the least.
_UNSEEN_STEP = 0.05  # As long as a measured step in a tight bend.
_FURTHEST = 20  # Steps. One that is further off tells nothing of a turn.
_MOST_GROWTH = 1.6  # From one scene's distance to the next. More is usually a wrong measurement.


class Legs:
    def __init__(self, site: Map, places: list[int]) -> None:
        self._site = site
        self.places = places
        self.views = views_along(site, places)
        self._measured = functools.lru_cache(64)(self._read_step)
        self.step = functools.lru_cache(32)(self._step_from)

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

    def seconds(self, at: int) -> float:
        """How long it took from a waypoint to the next when they were taught; 0 if unknown."""
        start, end = (self._site.place(self.places[n]).time for n in (at, self.after(at)))
        return 0.0 if start is None or end is None else max(end - start, 0.0)

    def between(self, start: int, end: int) -> tuple[Pose, float]:
        """From one position to a later one; and how many times further the scene is there."""
        pose, growth = Pose(0, 0), 1.0
        for at in range(start, end):
            step, grown = self.step(at)
            pose = pose.compose(_scaled(step, growth))
            growth = growth * grown
        return pose, growth

    def _step_from(self, at: int) -> tuple[Pose, float]:
        """To the next position, with the growth of the scene's distance."""
        if measured := self._measured(at):
            return measured
        start, end = (self._site.place(number) for number in self.places[at : at + 2])
        if start.pose and end.pose:
            x, y, turn = start.pose.step_to(end.pose)
            bearing = math.atan2(y, x)
        else:
            turn = self._turn_across(at)
            bearing = turn / 2
        step = cmath.rect(_UNSEEN_STEP, bearing)
        return Pose(step.real, step.imag, turn), 1.0

    def _turn_across(self, at: int) -> float:
        """A camera mostly sees nothing because it turns close before a wall. So a step that no
        view measured is taken to turn as the nearest before and after it do."""
        before = range(at - 1, max(at - _FURTHEST, -1), -1)
        after = range(at + 1, min(at + _FURTHEST, len(self.places) - 1))
        turns = {}
        for side in before, after:
            for other in side:
                if measured := self._measured(other):
                    turns[other] = measured[0].yaw
                    break
        return float(np.interp(at, list(turns), list(turns.values()))) if turns else 0.0

    def _read_step(self, at: int) -> tuple[Pose, float] | None:
        """None if the views didn't show it."""
        start, end = self.places[at : at + 2]
        number = self._site.graph.edges_at(start).get(end)
        edge = None if number is None else self._site.edge(number)
        if edge is None or not edge.information.any():
            return None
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
