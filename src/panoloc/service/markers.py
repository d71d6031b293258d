"""The map and the route, as the fields of RViz's markers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.maps import Map

# From visualization_msgs/Marker.
_LINE_STRIP = 4
_LINE_LIST = 5
_POINTS = 8
_TEXT = 9
_DELETE_ALL = 3
_MOST = 5000  # Places, links or labels. More would hold up the frames, so large maps are sampled.
_BLUE, _GREY, _WHITE, _ORANGE = (0.2, 0.5, 1), (0.6, 0.6, 0.6), (1, 1, 1), (1, 0.5, 0)
_TEXT_HEIGHT = 0.25  # Metres.


class Markers:
    def __init__(self, site: Map, frame: str) -> None:
        self._site, self._frame = site, frame
        table = site.place_table()
        self._labels, self._spots = table.labels, table.poses[:, :2]
        self._is_known = np.isfinite(self._spots[:, 0])

    def of_map(self) -> list[dict[str, Any]]:
        edges = self._site.graph.edges
        links = np.column_stack([edges["start"], edges["end"]])[edges["drivable"] > 0]
        links = links[self._is_known[links].all(axis=1)]
        places = np.flatnonzero(self._is_known)
        markers = [
            self._marker("clear", action=_DELETE_ALL),
            self._drawn("places", _POINTS, _sampled(places), 0.06, _BLUE),
            self._drawn("links", _LINE_LIST, _sampled(links).ravel(), 0.015, _GREY),
        ]
        for number, (name, named) in enumerate(list(self._labels.items())[:_MOST]):
            if self._is_known[middle := named[len(named) // 2]]:
                pose = (*self._spots[middle].tolist(), _TEXT_HEIGHT), (0, 0, 0, 1)
                look = {"scale": (0, 0, _TEXT_HEIGHT), "color": (*_WHITE, 1), "pose": pose}
                markers.append(self._marker("labels", id=number, type=_TEXT, text=name, **look))
        return markers

    def of_route(self, places: list[int]) -> list[dict[str, Any]]:
        known = np.array([place for place in places if self._is_known[place]], int)
        if len(known) < 2:
            return [self._marker("clear", action=_DELETE_ALL)]
        return [self._drawn("route", _LINE_STRIP, _sampled(known), 0.05, _ORANGE)]

    def _drawn(
        self, name: str, kind: int, places: NDArray[Any], width: float, colour: tuple[float, ...]
    ) -> dict[str, Any]:
        scale = width, width if kind == _POINTS else 0, 0
        points = self._spots[places].tolist()
        return self._marker(name, type=kind, points=points, scale=scale, color=(*colour, 1))

    def _marker(self, name: str, **fields: Any) -> dict[str, Any]:
        """A stamp of zero makes RViz use the latest transform."""
        return {"header": ((), self._frame), "ns": name, "pose": ((), (0, 0, 0, 1)), **fields}


def _sampled(items: NDArray[Any]) -> NDArray[Any]:
    return items[:: len(items) // _MOST + 1]
