"""Steering along a row of places with a forward camera."""

import bisect

import numpy as np

from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.navigation.routes import views_along
from panoloc.navigation.trail import CREEP, Aim

# Radians of bearing at which the pace is down to a creep. The views don't show how tight a bend
# is, and one taken too wide is soon out of sight.
_BEND = 0.2


class ForwardTrail:
    """Turns the robot until its view lines up with the next one taught, which also draws it slowly
    back to the line. It sees no sideways offset or distance, so it is rough in tight bends."""

    def __init__(self, site: Map, places: list[int]) -> None:
        self._site, self.places, self.at = site, places, 0
        self.views = views_along(site, places)

    def aim(self, query: Query) -> Aim:
        site, end = self._site, len(self.places) - 1
        near = self.places[self.at : self._past(self.at, 4)]
        keys, details = site.index.keys(np.array(near)), site.details(near)
        similarity, yaws = site.method.compare(query.signature, keys, details)
        assert yaws is not None
        best = int(similarity[: self._past(self.at, 3) - self.at].argmax())
        bearing = -float(yaws[min(self._past(self.at + best, 1) - 1 - self.at, len(near) - 1)])
        self.at += best
        pace = max(CREEP / 2, 1 - abs(bearing) / _BEND)
        return Aim(bearing, pace, min(self.at + 1, end), 0.0, self.at == end)

    def _past(self, at: int, views: float) -> int:
        return max(at + 2, bisect.bisect(self.views, self.views[at] + views * 1.001))
