"""The places within a few distinct views of one, by the shortest ways along edges."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled_brief
from panoloc.maps.edges import Kind

#: Of a `Graph`: where each place's list begins, those lists, and the edges.
type Arrays = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[Any]]

_MOST = 1024  # Places in one neighbourhood, which bounds the work at a long standstill.
_DRIVEN = int(Kind.DRIVEN)


@compiled_brief
def within(
    graph: Arrays, origin: int, views: float
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.int8], NDArray[np.int8]]:
    """The places, and their distances. Then, for the way to each: whether it leaves the origin
    ahead (1) or behind (-1), and whether it arrives going the way that place faces."""
    firsts, halves, edges = graph
    places = np.empty(_MOST, np.intp)
    distances = np.empty(_MOST)
    leaves, arrives = np.ones(_MOST, np.int8), np.ones(_MOST, np.int8)
    slots = np.full(2 * _MOST, -1, np.int16)
    waiting = np.zeros(_MOST, np.bool_)
    places[0], distances[0], waiting[0], slots[origin % len(slots)] = origin, 0.0, True, 0
    count, at = 1, 0
    # A place is looked at again whenever a shorter way to it turns up (Bellman and Ford).
    while at < count:
        here, at = at, at + 1
        if not waiting[here]:
            continue
        waiting[here] = False
        for half in halves[firsts[places[here]] : firsts[places[here] + 1]]:
            edge, back = edges[half >> 1], half & 1
            other = np.intp(edge.start if back else edge.end)
            distance = distances[here] + edge.span
            if distance > views:
                continue
            slot = other % len(slots)
            while slots[slot] >= 0 and places[slots[slot]] != other:
                slot = (slot + 1) % len(slots)
            if slots[slot] < 0:
                if count == _MOST:
                    continue
                slots[slot], places[count], distances[count] = count, other, np.inf
                count += 1
            there = int(slots[slot])
            if distance < distances[there] - 1e-6:
                # A pass faces the way that it went, whichever way its camera was turned.
                out = 1 if edge.kind == _DRIVEN or math.cos(edge.bearing) > 0 else -1
                on = 1 if edge.kind == _DRIVEN or math.cos(edge.bearing - edge.turn) > 0 else -1
                leaves[there] = leaves[here] if here else (-on if back else out)
                arrives[there] = -out if back else on
                distances[there] = distance
                waiting[there] = True
                at = min(at, there)
    return places[:count], distances[:count], leaves[:count], arrives[:count]
