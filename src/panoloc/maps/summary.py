"""What a map holds, in figures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.maps.records import PlaceTable
from panoloc.maps.stored import StoredMap
from panoloc.phrases import option

# Only the largest parts are listed: a map of scattered photographs has one for each.
_LISTED_PARTS = 20


class Fact(NamedTuple):
    """For a pass, a part or a label: also how many places it has, and the first of them."""

    item: str
    value: str | int | float | None
    places: int | None = None
    first_place: int | None = None


@dataclass(frozen=True, eq=False)
class Summary:
    """One reading of a map's places and links.

    Attributes:
        links: The drivable rows of `Graph.edges`.
        parts: (places,) Which connected part each is in; 0 is the largest.
    """

    site: StoredMap
    links: NDArray[Any]
    table: PlaceTable
    parts: NDArray[np.intp]

    @classmethod
    def of(cls, site: StoredMap) -> Summary:
        table, graph = site.place_table(), site.graph
        links = graph.edges[graph.edges["drivable"] > 0]
        return cls(site, links, table, graph.parts())

    @property
    def poses(self) -> NDArray[np.float64]:
        return self.table.poses

    @property
    def labels(self) -> dict[str, list[int]]:
        return self.table.labels

    def facts(self) -> Iterator[Fact]:
        site, passes = self.site, self.site.passes()
        error, origin = site.header.self_test_error, site.header.coordinates.origin
        posed = self.poses[np.isfinite(self.poses[:, 0])]
        yield Fact("places", len(site))
        yield Fact("links", len(self.links))
        yield Fact("connected_parts", int(self.parts.max()) + 1)
        yield Fact("passes", len(passes))
        yield Fact("labels", len(self.labels))
        yield Fact("poses", len(posed))
        if len(posed):
            yield Fact("span_x_m", round(float(posed[:, 0].max()) - float(posed[:, 0].min()), 2))
            yield Fact("span_y_m", round(float(posed[:, 1].max()) - float(posed[:, 1].min()), 2))
            yield Fact("spacing_m", round(self._spacing(), 3))
        yield Fact("self_test_error_m", round(error, 3) if error else None)
        if origin:
            yield Fact("origin_latitude_deg", origin[0])
            yield Fact("origin_longitude_deg", origin[1])
        yield from self._camera()
        yield Fact("method", site.method.name)
        yield Fact("parameters", ",".join(f"{k}={v}" for k, v in site.method.parameters.items()))
        yield Fact("format", site.format)
        yield Fact("bytes", site.file_size)
        yield Fact("bytes_per_place", round(site.file_size / len(site)))
        for name, places in passes:
            yield Fact("pass", name, len(places), int(places[0]) if len(places) else None)
        if self.parts.any():
            for part in range(min(_LISTED_PARTS, int(self.parts.max()) + 1)):
                members = np.flatnonzero(self.parts == part)
                yield Fact("part", part, len(members), int(members[0]))
        for label, numbers in sorted(self.labels.items()):
            yield Fact("label", label, len(numbers), numbers[0])

    def _spacing(self) -> float:
        """The usual distance from a place to its nearest neighbour."""
        nearest = np.full(len(self.site), np.inf)
        edges = self.site.graph.edges
        for end in "start", "end":
            np.minimum.at(nearest, edges[end], edges["length"])
        return float(np.median(nearest[np.isfinite(nearest)])) if len(edges) else 0.0

    def _camera(self) -> Iterator[Fact]:
        camera, mounting = self.site.camera, self.site.camera.mounting
        yield Fact("camera", camera.kind)
        yield Fact("image_size", "{}x{}".format(*camera.optics.size))
        yield Fact("masked_percent", round(100 * float(1 - camera.mask.mean()), 1))
        yield Fact("forward_deg", round(math.degrees(mounting.forward), 1) + 0.0)
        yield Fact("mirrored", "yes" if mounting.mirrored else "no")
        sides = f"{option('mirrored', True)} or {option('mirrored', False)}"
        doubts = {
            f"forward (build with {option('forward')})": mounting.knows_forward,
            f"handedness (build with {sides})": mounting.knows_handedness,
        }
        named = " and ".join(doubt for doubt, known in doubts.items() if not known)
        yield Fact("mounting_doubts", named or "none")
