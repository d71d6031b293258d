"""Lines on the floor: finding, smoothing and following them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import dijkstra

from panoloc.geometry import Pose

STEP = 0.05  # Metres between the points of a line.


def rounded(corners: NDArray[Any], radius: float) -> NDArray[np.float64]:
    """The line through (n, 2) corners as close points, smoothed over `radius`; its ends stay."""
    along = _lengths(corners)
    points = _points_at(corners, along, np.linspace(0, along[-1], round(along[-1] / STEP) + 2))
    reach = round(3 * radius / STEP)
    weights = np.exp(-0.5 * np.linspace(-3, 3, 2 * reach + 1) ** 2)
    padded = np.pad(points, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(v, weights / weights.sum(), "valid") for v in padded.T])


def poses_along(line: NDArray[Any], spacing: float, start: float = 0) -> list[Pose]:
    """A pose every `spacing` metres from `start`, facing along the line."""
    along = _lengths(line)
    stops = np.arange(start, along[-1] - 1e-6, spacing)
    x, y = _points_at(line, along, stops).T
    dx, dy = _points_at(np.gradient(line, axis=0), along, stops).T
    return [Pose(*row) for row in np.column_stack([x, y, np.arctan2(dy, dx)]).tolist()]


def cheapest_way(
    cost: NDArray[Any], start: tuple[int, int], goal: tuple[int, int]
) -> NDArray[np.int64] | None:
    """The (n, 2) cells from start to goal over a grid whose blocked cells cost infinity."""
    number = np.arange(cost.size, dtype=np.int32).reshape(cost.shape)
    inner = number[1:-1, 1:-1].ravel()
    moves = np.array([[0, 1], [1, -1], [1, 0], [1, 1]], np.int32)
    here = np.tile(inner, len(moves))
    there = here + np.repeat(moves[:, 0] * cost.shape[1] + moves[:, 1], inner.size)
    price = (cost.flat[here] + cost.flat[there]) * np.repeat(np.hypot(*moves.T), inner.size)
    free = np.isfinite(price)
    graph = csr_array((price[free], (here[free], there[free])), shape=(cost.size, cost.size))
    total, onward = dijkstra(graph, False, [number[goal]], return_predecessors=True)
    way = [int(number[start])]
    if np.isinf(total[0, way[0]]):
        return None
    while way[-1] != number[goal]:
        way.append(int(onward[0, way[-1]]))
    return np.column_stack(np.unravel_index(way, cost.shape))


def _lengths(line: NDArray[Any]) -> NDArray[np.float64]:
    return np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])


def _points_at(line: NDArray[Any], along: NDArray[Any], stops: NDArray[Any]) -> NDArray[Any]:
    return np.column_stack([np.interp(stops, along, values) for values in line.T])
