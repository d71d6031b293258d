"""Which places to pass, from wherever the robot turns out to be."""

import bisect
import itertools
import logging
import math

from panoloc.maps import Kind, Map, PoseSource
from panoloc.navigation.graph import edge_between, link_between, shortest_way
from panoloc.navigation.routes import views_along, way_between

log = logging.getLogger(__name__)

# A robot found up to this many distinct views further along a pass is not sent back for them.
_MAY_SKIP = 4
# A way across a gap that is more than so many times the straight line is a detour. A right-angled
# corner makes it 1.4 times.
_DETOUR = 1.5


class ToGoal:
    """The shortest way to the nearest of some places."""

    def __init__(self, site: Map, goals: list[int]) -> None:
        self._site, self._goals = site, goals

    def way_from(self, place: int) -> list[int]:
        return way_between(self._site, [place], self._goals)

    def note_remaining(self, links: int) -> None:
        """The shortest way doesn't depend on what has been driven."""


class FollowPass:
    """Every place of a pass in order. A displaced robot goes back to where it left off.

    A step with no link is taken all the same, since the pass went there, unless the user cut it.

    Args:
        resume: Let it take the pass up wherever it is on it instead.
    """

    def __init__(self, site: Map, places: list[int], resume: bool) -> None:
        self._site, self._resume, self._done = site, resume, 0
        self._places = places[:1]
        self._gaps: list[tuple[int, int]] = []  # The positions of the two ends of each.
        for start, end in itertools.pairwise(places):
            if link_between(site, start, end):
                self._places.append(end)
            else:
                before = len(self._places) - 1
                self._places += _across_gap(site, start, end)[1:]
                self._gaps.append((before, len(self._places) - 1))
        self._views = views_along(site, self._places)
        steps = itertools.pairwise(self._places)
        if gap := next((step for step in steps if not link_between(site, *step)), None):
            log.warning(
                "The pass has no link from place %d to place %d, so the bearing there is a guess.",
                *gap,
            )

    def way_from(self, place: int) -> list[int]:
        site, left = self._site, self._places[self._done :]
        in_reach = left if self._resume else self._places[self._done : self._reach()]
        beside = {place, *(link.to for link in site.links(place))}
        # The earliest visit, since a loop ends where it began.
        at = next((at for at, other in enumerate(in_reach) if other in beside), 0)
        if place in left[at : at + 3]:
            at = left.index(place, at)
        return way_between(site, [place], [left[at]]) + left[at + 1 :]

    def note_remaining(self, links: int) -> None:
        """The robot is this many links from the end of the way last given."""
        self._done = max(self._done, len(self._places) - 1 - links)

    def _reach(self) -> int:
        """The first position that the robot may not skip to."""
        furthest = self._views[self._done] + _MAY_SKIP
        for before, after in self._gaps:
            # Beyond a gap, the robot takes a while to be found again, and can't be sent back.
            if after > self._done and self._views[before] <= furthest:
                furthest = self._views[after] + 2 * _MAY_SKIP
        return bisect.bisect_left(self._views, furthest)


def _across_gap(site: Map, start: int, end: int) -> list[int]:
    """The places between, where another pass has mapped those that this one skipped."""
    edge = edge_between(site, start, end)
    if edge is not None and edge["kind"] == Kind.USER:
        return way_between(site, [start], [end])
    way = shortest_way(site, [start], [end])
    if way is None:
        return [start, end]
    places = [site.place(number) for number in way]
    if any(place.source == PoseSource.NONE for place in places):
        return way if views_along(site, way)[-1] <= _MAY_SKIP else [start, end]
    spots = [place.camera[:3] for place in places]
    length = sum(itertools.starmap(math.dist, itertools.pairwise(spots)))
    return way if length <= _DETOUR * math.dist(spots[0], spots[-1]) else [start, end]
