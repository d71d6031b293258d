"""Which places to pass, from wherever the robot turns out to be."""

import bisect
import itertools

from panoloc.maps import Map
from panoloc.navigation.graph import link_between
from panoloc.navigation.routes import views_along, way_between

# A robot found up to this many distinct views further along a pass is not sent back for them.
_MAY_SKIP = 4


class ToGoal:
    """The shortest way to the nearest of some places."""

    def __init__(self, site: Map, goals: list[int]) -> None:
        self._site, self._goals = site, goals

    def expected(self, views: float) -> list[int]:
        """The robot may start anywhere."""
        return []

    def way_from(self, place: int) -> list[int]:
        return way_between(self._site, [place], self._goals)

    def note_remaining(self, links: int) -> None:
        """The shortest way doesn't depend on what has been driven."""


class FollowPass:
    """Every place of a pass in order. A displaced robot goes back to where it left off.

    Args:
        resume: Let it take the pass up wherever it is on it instead.
    """

    def __init__(self, site: Map, places: list[int], resume: bool) -> None:
        self._site, self._resume, self._done = site, resume, 0
        self._places = places[:1]
        for start, end in itertools.pairwise(places):
            # A pass that shares places with an earlier one, or dropped frames, may skip some.
            linked = link_between(site, start, end)
            self._places += [end] if linked else way_between(site, [start], [end])[1:]
        self._views = views_along(site, self._places)

    def expected(self, views: float) -> list[int]:
        """Where the robot is likely to start."""
        return self._places[: bisect.bisect(self._views, views)]

    def way_from(self, place: int) -> list[int]:
        site, left = self._site, self._places[self._done :]
        furthest = bisect.bisect_left(self._views, self._views[self._done] + _MAY_SKIP)
        in_reach = left if self._resume else self._places[self._done : furthest]
        beside = {place, *(link.to for link in site.links(place))}
        # The earliest visit, since a loop ends where it began.
        at = next((at for at, other in enumerate(in_reach) if other in beside), 0)
        if place in left[at : at + 3]:
            at = left.index(place, at)
        return way_between(site, [place], [left[at]]) + left[at + 1 :]

    def note_remaining(self, links: int) -> None:
        """The robot is this many links from the end of the way last given."""
        self._done = max(self._done, len(self._places) - 1 - links)
