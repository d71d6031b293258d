"""The shortest way along a map's links."""

import heapq
import math
from collections.abc import Iterable, Iterator

import numpy as np

from panoloc.maps import Link, Map
from panoloc.maps.graph import Graph

# A forward camera crosses from one pass to another only where they face much the same way.
_SAME_WAY = math.radians(30)


def shortest_way(site: Map, starts: Iterable[int], goals: Iterable[int]) -> list[int] | None:
    """The places from the best of `starts` to the nearest of `goals`; None if no way leads there.

    Dijkstra's search from both ends. It reads only the links of places about half the way's
    length from an end, and gives up once the smaller side is exhausted.
    """
    out = _Search(site, starts, 1)
    back = _Search(site, goals, -1)
    best, meeting = math.inf, None
    for shared in sorted(out.cost.keys() & back.cost.keys())[:1]:
        return [shared]
    while out.queue and back.queue and out.queue[0][0] + back.queue[0][0] < best:
        side, other = (out, back) if len(out.cost) <= len(back.cost) else (back, out)
        for place in side.grow():
            if (total := side.cost[place] + other.cost.get(place, math.inf)) < best:
                best, meeting = total, place
    if meeting is None:
        return None
    return out.trace(meeting)[::-1] + back.trace(meeting)[1:]


def link_between(site: Map, start: int, end: int) -> Link | None:
    return next((link for link in site.links(start) if link.to == end), None)


def edge_between(site: Map, start: int, end: int) -> np.void | None:
    """Its row of `Graph.edges`, whether or not it can be driven."""
    number = site.graph.edges_at(start).get(end)
    return None if number is None else site.graph.edges[number]


def middles(site: Map, places: list[int]) -> list[int]:
    """For each group of these places that links join, the one furthest from the group's rim."""
    graph, left, found = site.graph, set(places), []
    while left:
        group = _rings(graph, {min(left)}, left)
        members = {place for ring in group for place in ring}
        rim = {place for place in members if {link.to for link in graph.links(place)} - members}
        # A dead end is no way out, but its far end is no more the room's middle than its door is.
        rim |= {place for place in members if len(graph.links(place)) < 2}
        inmost = sorted(_rings(graph, rim, members)[-1] if rim else members)
        found.append(inmost[len(inmost) // 2])
        left -= members
    return found


def _rings(graph: Graph, start: set[int], within: set[int]) -> list[set[int]]:
    """The places so many links from `start`, for each number of links."""
    rings, seen = [start], set(start)
    while (
        ring := ({other for place in rings[-1] for other, *_ in graph.links(place)} & within) - seen
    ):
        rings.append(ring)
        seen |= ring
    return rings


class _Search:
    """One end's search. `direction` is 1 along the way that the robot will go, -1 against it."""

    def __init__(self, site: Map, origins: Iterable[int], direction: int) -> None:
        self._site, self._direction = site, direction
        self.cost = dict.fromkeys(origins, 0.0)
        self.queue = [(0.0, place) for place in sorted(self.cost)]
        self._came_from: dict[int, int] = {}

    def grow(self) -> Iterator[int]:
        """Settle the nearest open place, and give those that it brings nearer."""
        cost, place = heapq.heappop(self.queue)
        if cost > self.cost[place]:
            return
        for link in filter(self._is_open, self._site.links(place)):
            total = cost + max(link.length, 0.0)
            if total < self.cost.get(link.to, math.inf):
                self.cost[link.to], self._came_from[link.to] = total, place
                heapq.heappush(self.queue, (total, link.to))
                yield link.to

    def trace(self, place: int) -> list[int]:
        way = [place]
        while way[-1] in self._came_from:
            way.append(self._came_from[way[-1]])
        return way

    def _is_open(self, link: Link) -> bool:
        if self._site.camera.extent.wraps or link.driven == self._direction:
            return True
        return not link.driven and abs(link.turn) < _SAME_WAY
