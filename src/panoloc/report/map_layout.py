"""Where to draw each place: at its pose, or else by how many steps lie between places."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import dijkstra

from panoloc.maps import PoseSource
from panoloc.maps.summary import Summary

type Doubles = NDArray[np.float64]


def lay_out(summary: Summary) -> Doubles:
    """(places, 2). Parts that are not in the map's frame are set side by side."""
    table = summary.table
    parts = summary.site.shape_parts()
    spots = table.cameras[:, :2].copy()
    adrift = np.bincount(parts, table.sources >= PoseSource.MEASURED) == 0
    if (unposed := table.sources == PoseSource.NONE).any():
        by_steps = (np.bincount(parts, ~unposed) == 0)[parts]
        spots[by_steps] = _by_steps(summary, parts)[by_steps]
        if (strays := unposed & ~by_steps).any():  # Each is drawn at the nearest place with a pose.
            graph = summary.site.graph.matrix(drivable=False)
            nearest = dijkstra(graph, False, np.flatnonzero(~unposed), True, min_only=True)[2]
            spots[strays] = spots[nearest[strays]]
    ends = spots[summary.links["start"]], spots[summary.links["end"]]
    step = float(np.median(np.hypot(*(ends[0] - ends[1]).T))) if len(summary.links) else 0.0
    return _side_by_side(spots, parts, adrift, 4 * (step or 1.0))


def _by_steps(summary: Summary, parts: NDArray[np.intp]) -> Doubles:
    """FastMap (Faloutsos and Lin) on the steps between places.

    Each axis runs between the two places of a part whose distance is least explained so far.
    """
    graph = summary.site.graph.matrix(drivable=False)
    firsts = np.unique(parts, return_index=True)[1]
    spots = np.zeros((len(parts), 2))

    def unexplained(origins: NDArray[np.intp]) -> Doubles:
        steps = dijkstra(graph, directed=False, indices=origins, min_only=True)
        return np.asarray(steps**2 - np.square(spots - spots[origins][parts]).sum(axis=1))

    def farthest(squares: Doubles) -> NDArray[np.intp]:
        order = np.lexsort((-squares, parts))
        return order[np.unique(parts[order], return_index=True)[1]]

    origins = firsts
    for axis in range(2):
        from_one = unexplained(farthest(unexplained(origins)))
        others = farthest(from_one)
        from_other = unexplained(others)
        spots[:, axis] = (from_other - from_one) / (2 * from_one[others].clip(1) ** 0.5)[parts]
        origins = farthest(-abs(spots[:, axis]))
    return spots


def _side_by_side(
    spots: Doubles, parts: NDArray[np.intp], adrift: NDArray[np.bool_], gap: float
) -> Doubles:
    """Nothing says where a part with no pose lies, so such parts go in rows, below the rest."""
    low = np.full((len(adrift), 2), np.inf)
    high = np.full((len(adrift), 2), -np.inf)
    np.minimum.at(low, parts, spots)
    np.maximum.at(high, parts, spots)
    sizes, shifts = high - low + gap, np.zeros_like(low)
    widest = max(sizes[:, 0].max(), math.sqrt(1.5 * sizes.prod(axis=1).sum()))
    left, top = (0.0, 0.0) if adrift.all() else low[~adrift].min(axis=0) - (0, gap)
    x = tallest = 0.0
    for part, (width, height) in zip(np.flatnonzero(adrift), sizes[adrift].tolist(), strict=True):
        if x + width > widest:
            x, top, tallest = 0.0, top - tallest, 0.0
        shifts[part] = left + x - low[part, 0], top - high[part, 1]
        x, tallest = x + width, max(tallest, height)
    return spots + shifts[parts]
