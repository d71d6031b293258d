"""The map page's SVG: the plan, and each floor's walls and links. Its script adds the places."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from panoloc.maps import Kind
from panoloc.maps.summary import Summary
from panoloc.report.floor_plan import FloorPlan
from panoloc.report.map_layout import Doubles, lay_out
from panoloc.report.page import Html, tag
from panoloc.report.walls import floors_of, wall_points

#: How much is drawn. A place with its view takes about 4 kB of the page, and the others 20 bytes.
MOST_PLACES, MOST_LINKS, MOST_WALL_POINTS = 2000, 40_000, 60_000
# The drawing's longer side, in its own units.
_SIDE = 100_000
_MARGIN = 1000 * _SIDE  # How far outside it a wall may lie, so that no number overflows.

type Whole = NDArray[np.int64]


class Drawing:
    """Its units are whole numbers, with y down.

    Attributes:
        spots: (places, 2) In those units.
        floors: (places,) Each one's floor.
        scale: How many of them make a metre, in a map with poses or a plan.
        corner: The x and y of its upper left corner.
    """

    def __init__(self, summary: Summary, plan: FloorPlan | None) -> None:
        self._summary = summary
        self._plan = plan
        self.floors = floors_of(summary)
        spots = lay_out(summary).clip(-1e100, 1e100)
        self._zoom = 1.0
        if plan and np.isnan(summary.poses).all():
            # With no scale, the map has no spot on the plan. It goes to the right, as large.
            low, high = plan.corners.min(axis=0), plan.corners.max(axis=0)
            self._zoom = 0.8 * (high - low).max() / max(np.ptp(spots, axis=0).max(), 1e-3)
            spots = (spots - spots.min(axis=0)) * self._zoom
            spots += high[0] + 0.2 * (high - low).max(), (low[1] + high[1] - spots[:, 1].max()) / 2
        extent = np.vstack([spots, plan.corners]) if plan else spots
        self.corner = float(extent[:, 0].min()), float(extent[:, 1].max())
        self.scale = _SIDE / max(float(np.ptp(extent, axis=0).max()), 1e-3)
        self.spots, self._size = self._units(spots), self._units(extent).max(axis=0)

    def beside(self, places: NDArray[np.intp], offsets: Doubles) -> Whole:
        """The spots that lie so far from some places, in the unit of their positions."""
        steps = (offsets * (self._zoom * self.scale)).clip(-_MARGIN, _MARGIN) * (1, -1)
        return np.asarray(self.spots[places] + np.rint(steps), np.int64)

    def middle(self, numbers: list[int]) -> int:
        own = self.spots[numbers]
        return numbers[int(np.hypot(*(own - np.median(own, axis=0)).T).argmin())]

    def thinned(self, wanted: Iterable[int]) -> list[int]:
        """The wanted places, and an even spread of the others."""
        return sorted({*_spread(self.spots, self.floors, MOST_PLACES).tolist(), *wanted})

    def svg(self, shown: list[int]) -> Html:
        """With the walls that the `shown` places see."""
        owners, offsets = wall_points(self._summary.site, shown)
        walls = self.beside(owners, offsets)
        links = self._summary.links
        kept = _spread(walls, self.floors[owners], MOST_WALL_POINTS)
        walls, wall_floors = walls[kept], self.floors[owners[kept]]
        ends = np.array([links["start"], links["end"]], np.intp)
        kinds = {
            "other": links["kind"] < Kind.DRIVEN,
            "driven": links["kind"] == Kind.DRIVEN,
            "user": links["kind"] == Kind.USER,
        }
        lines = {name: self._few_links(ends[:, which]) for name, which in kinds.items()}
        seen = [np.zeros(2, np.int64), self._size]
        if len(walls):  # The first view has room for the walls, but for a few strays.
            seen += list(np.quantile(walls, (0.01, 0.99), axis=0).astype(int))
        (left, top), (width, height) = np.min(seen, axis=0), np.ptp(seen, axis=0)
        groups = []
        for floor in range(int(self.floors.max()) + 1):
            dots = "".join(f"M{x} {y}h0" for x, y in walls[wall_floors == floor].tolist())
            paths = [tag("path", class_="walls", d=dots)]
            for name, pairs in lines.items():
                on_floor = (self.floors[pairs] == floor).any(axis=0)
                own = np.hstack([*self.spots[pairs[:, on_floor]]])
                d = "".join("M{} {}L{} {}".format(*line) for line in own.tolist())
                paths.append(tag("path", class_=name, d=d))
            groups.append(tag("g", *paths, data_floor=floor))
        return tag(
            "svg", self._picture(), *groups, id="graph", role="img",
            aria_label="The places and their links",
            data_box=f"{left} {top} {width} {height}",
        )  # fmt: skip

    def _units(self, spots: Doubles) -> Whole:
        return np.asarray(np.rint((spots - self.corner) * (self.scale, -self.scale)), np.int64)

    def _picture(self) -> Html:
        if not self._plan:
            return Html()
        corner, right, below, _ = self._units(self._plan.corners)
        matrix = " ".join(map(str, [*(right - corner), *(below - corner), *corner]))
        return tag(
            "image", id="picture", href=self._plan.address, width=1, height=1,
            preserveAspectRatio="none", transform=f"matrix({matrix})",
        )  # fmt: skip

    def _few_links(self, ends: NDArray[np.intp]) -> NDArray[np.intp]:
        """If there are too many, one place stands for all in a square of a grid."""
        count, size = len(self.spots), 16
        while ends.shape[1] > MOST_LINKS:
            cells = _cells(self.spots, self.floors, size)
            _, firsts, cell = np.unique(cells, return_index=True, return_inverse=True)
            low, high = np.sort(firsts[cell[ends]], axis=0)
            ends = np.array(np.divmod(np.unique((low * count + high)[low != high]), count))
            size *= 2
        return ends


def _cells(spots: Whole, floors: NDArray[np.intp], size: int) -> Whole:
    """A number for each square of a grid."""
    (columns, rows), across = ((spots + _MARGIN) // size).T, 2 * _MARGIN + _SIDE + 1
    return np.asarray((floors * across + columns) * across + rows)


def _spread(spots: Whole, floors: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """One from each square of a grid that is just coarse enough."""
    kept, size = np.arange(len(spots)), 16
    while len(kept) > most:
        kept = kept[np.unique(_cells(spots[kept], floors[kept], size), return_index=True)[1]]
        size *= 2
    return kept
