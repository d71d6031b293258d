"""Ranking windows, down to single pixels, by how far they lower the uncertainty (eq. 6)."""

import heapq
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.sampling import Prior, whitening
from panoloc.errors import MethodError
from panoloc.progress import Progress, silent
lazy from panoloc.appearance.sampling_pixels import choose_pixels

type Search = Literal["greedy", "simple"]


@dataclass(frozen=True, eq=False)
class WindowRanking:
    """Windows, the best first. Information is the fall in U from that of the prior.

    Attributes:
        numbers: (windows,) Each window's place in the grid, counted row by row from 0.
        boxes: (windows, 4) Top, left, height and width, in pixels.
        alone: (windows,) The information in each window by itself.
        together: (windows,) The information in each window and all before it.
    """

    numbers: NDArray[np.intp]
    boxes: NDArray[np.intp]
    alone: NDArray[np.float64]
    together: NDArray[np.float64]
    mask: NDArray[np.bool_] = field(repr=False)

    def pixels(self, ranks: slice = slice(None)) -> NDArray[np.intp]:
        """The unmasked pixels of the windows at these ranks; `slice(3)` is the best three."""
        index = np.arange(self.mask.size).reshape(self.mask.shape)
        inside = [index[y : y + h, x : x + w].ravel() for y, x, h, w in self.boxes[ranks]]
        pixels = np.concatenate(inside) if inside else np.empty(0, np.intp)
        return pixels[self.mask.ravel()[pixels]]


def rank_windows(
    prior: Prior,
    size: int | tuple[int, int],
    count: int | None = None,
    search: Search = "greedy",
    progress: Progress = silent,
) -> WindowRanking:
    """Cut the image into a grid of windows and rank them.

    Windows at the right and bottom edges may be smaller. Wholly masked ones are left out.

    Args:
        size: A window's side, or its (rows, columns). 1 ranks single pixels.
        count: How many to rank; by default, all. It may exceed the number of images.
        search: "simple" judges each window alone, so its best few often tell the same thing.
            "greedy", the paper's combinatorial search, adds the window that tells most given
            those before it.
    """
    height, width = (size, size) if isinstance(size, int | np.integer) else size
    rows, columns = prior.mask.shape
    if not (0 < height <= rows and 0 < width <= columns):
        raise MethodError(
            f"a window of {width}x{height} doesn't fit images of {columns}x{rows}; "
            "choose a size from 1 up to that"
        )
    if search not in ("greedy", "simple"):
        raise MethodError(f"unknown search {search!r}; choose greedy or simple")
    if count is not None and count < 1:
        raise MethodError(f"the count of windows must be 1 or more, not {count}")

    if height == width == 1:
        numbers, alone, gains = _rank_pixels(prior, count, search)
    else:
        numbers, alone, gains = _rank_blocks(prior, (height, width), count, search, progress)
    down, across = np.divmod(numbers, -(-columns // width))
    top, left = down * height, across * width
    boxes = [top, left, np.minimum(height, rows - top), np.minimum(width, columns - left)]
    return WindowRanking(numbers, np.stack(boxes, axis=1), alone, np.cumsum(gains), prior.mask)


_Ranked = tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]


def _rank_pixels(prior: Prior, count: int | None, search: Search) -> _Ranked:
    """One pixel's determinant is its variance, so no matrix is factorised."""
    usable = int(np.count_nonzero(prior.mask))
    unexplained = prior.noise_variance + prior.variance_floor
    variances = np.where(prior.mask, prior.variance.astype(np.float64) / unexplained, -np.inf)
    chosen, left = choose_pixels(
        prior.deviations,
        prior.scale,
        variances.ravel(),
        min(count or usable, usable),
        search == "greedy",
    )
    alone = np.log1p(variances.ravel()[chosen])
    return chosen, alone + prior.floor_information, np.log1p(left) + prior.floor_information


def _rank_blocks(
    prior: Prior, size: tuple[int, int], count: int | None, search: Search, progress: Progress
) -> _Ranked:
    """A window can only tell less as others are seen, so an old gain is an upper bound, and only
    the window on top of the heap has to be judged again (Minoux's lazy greedy search)."""
    roots, floors = _window_roots(prior, size)
    alone = {number: _log_volume(root) + floors[number] for number, root in roots.items()}
    heap = sorted((-gain, number) for number, gain in alone.items())
    count = min(count or len(heap), len(heap))

    precision = np.eye(prior.deviations.shape[1])
    order, gains = [], []
    for _ in progress(range(count), "WindowRanking windows", count):
        whiten = whitening(precision)
        _, number = heapq.heappop(heap)
        while True:
            gain = _log_volume(roots[number] @ whiten) + floors[number]
            if search == "simple" or not heap or (-gain, number) <= heap[0]:
                break
            _, number = heapq.heapreplace(heap, (-gain, number))
        precision += roots[number].T @ roots[number]
        order.append(number)
        gains.append(gain)
    return np.array(order, np.intp), np.array([alone[n] for n in order]), np.array(gains)


def _window_roots(
    prior: Prior, size: tuple[int, int]
) -> tuple[dict[int, NDArray[np.float64]], dict[int, float]]:
    """By window number: its scaled rows of F, or fewer rows that tell the same; and the
    information in its floor."""
    (height, width), (rows, columns) = size, prior.mask.shape
    grid = prior.deviations.reshape(rows, columns, -1)
    corners = ((y, x) for y in range(0, rows, height) for x in range(0, columns, width))
    roots: dict[int, Any] = {}
    floors = {}
    for number, (top, left) in enumerate(corners):
        window = np.s_[top : top + height, left : left + width]
        seen = grid[window][prior.mask[window]].astype(np.float64) * prior.scale
        if len(seen):
            roots[number] = np.linalg.qr(seen, mode="r") if len(seen) > seen.shape[1] else seen
            floors[number] = len(seen) * prior.floor_information
    return roots, floors


def _log_volume(root: NDArray[Any]) -> float:
    return float(np.linalg.slogdet(np.eye(len(root)) + root @ root.T)[1])
