"""Which places are neighbours, and which links a robot can drive. Only edges say so."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_matrix
lazy from scipy.sparse.csgraph import breadth_first_order, connected_components

from panoloc.geometry import wrap
from panoloc.maps.edges import EDGE, VOID, Kind, Link
lazy from panoloc.maps import reach

type Numbers = NDArray[np.intp]

_KEPT = ("start", "end", "kind", "drivable", "span", "length")
_ROW = np.dtype(
    [
        *((name, EDGE[name]) for name in _KEPT),
        ("bearing", "<f4"),
        ("turn", "<f4"),
        ("measured", "?"),
    ]
)


class Graph:
    """Every edge of a map in memory, without its measurements.

    Attributes:
        edges: By number: the fields of `Edge` up to `length`, then `bearing` and `turn` as in
            `Link`, and whether the images `measured` it.
    """

    def __init__(self, places: int, pages: Iterable[NDArray[Any]]) -> None:
        """Raises ValueError for an edge that leads to no place."""
        self.places = places
        rows = bytearray()  # It grows in place, where joining the pages would hold them twice.
        for page in pages:
            rows += _light(page).tobytes()
        self.edges = np.frombuffer(rows, _ROW)
        ends = np.column_stack([self.edges["start"], self.edges["end"]]).ravel()
        if ends.max(initial=0) >= max(places, 1):
            raise ValueError("an edge leads nowhere")
        # Each edge is listed under both its ends: as twice its number, plus 1 under its end.
        self._halves = np.argsort(ends, kind="stable").astype(np.uint32)
        self._firsts = np.append(0, np.bincount(ends, minlength=places).cumsum()).astype(np.uint32)

    def edges_at(self, place: int) -> dict[int, int]:
        """For each neighbour of a place, the number of the edge between them."""
        halves = self._halves[self._firsts[place] : self._firsts[place + 1]].tolist()
        return {
            int(self.edges["start" if half & 1 else "end"][half >> 1]): half >> 1 for half in halves
        }

    def links(self, place: int) -> list[Link]:
        halves = self._halves[self._firsts[place] : self._firsts[place + 1]]
        links = []
        for start, end, kind, drivable, _, length, bearing, turn, _ in self.edges[
            halves >> 1
        ].tolist():
            driven = int(kind >= Kind.DRIVEN)
            if drivable and start == place:
                links.append(Link(end, driven, bearing, turn, length))
            elif drivable:
                links.append(Link(start, -driven, wrap(bearing + math.pi - turn), -turn, length))
        return links

    def around(self, place: int, views: float) -> Numbers:
        """The places within so many distinct views of one, itself included."""
        return reach.within(self.arrays, place, float(views))[0]

    def distances(self, place: int, views: float) -> dict[int, float]:
        """The same, with how far each is."""
        places, distances, _, _ = reach.within(self.arrays, place, float(views))
        return dict(zip(places.tolist(), distances.tolist(), strict=True))

    @cached_property
    def arrays(self) -> reach.Arrays:
        return self._firsts, self._halves, self.edges

    @cached_property
    def widths(self) -> NDArray[np.float32]:
        """How much of a distinct view each place stands for: its shortest edge, up to 1."""
        widths = np.ones(self.places, np.float32)
        for end in "start", "end":
            np.minimum.at(widths, self.edges[end], self.edges["span"])
        return widths

    def spacing(self, place: int) -> float | None:
        """The length of one distinct view near a place; None if it has no edge."""
        own = self.edges[self._halves[self._firsts[place] : self._firsts[place + 1]] >> 1]
        own = own[own["span"] < VOID]
        return float(own["length"].sum() / own["span"].sum()) if len(own) else None

    def matrix(self, *, drivable: bool = True) -> csr_matrix[np.float64]:
        """(places, places), with the span at [start, end] of each link, or of each edge."""
        edges = self.edges[(self.edges["drivable"] >= drivable) & (self.edges["span"] < VOID)]
        spans = edges["span"].astype(float)
        return csr_matrix((spans, (edges["start"], edges["end"])), (self.places,) * 2)

    def fewest_links(self, start: int, end: int) -> list[int]:
        """The places on such a way, whichever way its links lead; none if there is none."""
        towards = breadth_first_order(self.matrix(), end, False, True)[1]
        way = [start]
        while towards[way[-1]] >= 0:
            way.append(int(towards[way[-1]]))
        return way if way[-1] == end else []

    def parts(self, joins: NDArray[np.bool_] | None = None) -> Numbers:
        """For each place, which connected part it is in: 0 is the largest.

        Args:
            joins: Which edges count; by default the links.
        """
        edges = self.edges[
            (self.edges["drivable"] > 0 if joins is None else joins) & (self.edges["span"] < VOID)
        ]
        joined = csr_matrix((edges["span"], (edges["start"], edges["end"])), (self.places,) * 2)
        _, parts = connected_components(joined, directed=False)
        return np.argsort(np.argsort(-np.bincount(parts), kind="stable"))[parts]


def _light(page: NDArray[Any]) -> NDArray[Any]:
    rows, pose = np.empty(len(page), _ROW), page["pose"]
    for name in _KEPT:
        rows[name] = page[name]
    rows["bearing"], rows["turn"] = np.arctan2(pose[:, 1], pose[:, 0]), pose[:, 3]
    rows["measured"] = page["information"][:, 0] > 0
    return rows
