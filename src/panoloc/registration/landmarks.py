"""The points of a view that are worth matching: corners first, then edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import LOG_LEVELS
from panoloc.registration.matches import Floats
from panoloc.view import Raster, View

#: Pixels from a landmark to the edge of the patch that is aligned round it.
RADIUS = 4
#: A straight edge fixes one direction only, so it ranks below most corners.
EDGES = 0.02
_SPACING = 8  # Pixels. Each square of this side gives one landmark at most, so they spread.
_NOISE = 2e-4  # The response of a bare wall, with noise of three grey levels.


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points of one view.

    Attributes:
        columns, rows: Whole pixels, in the level of the pyramid where each was found.
        levels: That level; each is half as fine as the one before.
        rays: (3, landmarks) Unit rays.
        pixel: The width of one at the finest level, in radians.
    """

    columns: NDArray[np.int32]
    rows: NDArray[np.int32]
    levels: NDArray[np.int32]
    rays: Floats
    pixel: float

    @classmethod
    def at(
        cls, raster: Raster, columns: NDArray[Any], rows: NDArray[Any], levels: NDArray[Any]
    ) -> Landmarks:
        columns, rows, levels = (np.asarray(part, np.int32) for part in (columns, rows, levels))
        size = (1 << levels).astype(np.float32)
        rays = raster.rays((columns + 0.5) * size - 0.5, (rows + 0.5) * size - 0.5)
        return cls(columns, rows, levels, rays, raster.pixel)

    def __len__(self) -> int:
        return len(self.columns)


def detect(pyramid: Sequence[View], most: Sequence[int], edges: float) -> Landmarks:
    """Up to `most` landmarks from each level, level by level and row by row.

    Args:
        edges: What a straight edge counts for, beside a corner of the same contrast.
    """
    found = [_corners(view, count, edges) for view, count in zip(pyramid, most, strict=True)]
    levels = np.repeat(np.arange(len(found)), [len(rows) for rows, _ in found])
    rows, columns = np.hstack(found)
    return Landmarks.at(pyramid[0].raster, columns, rows, levels)


def _corners(view: View, most: int, edges: float) -> NDArray[np.intp]:
    """(2, n) Rows and columns, by Noble's measure of the log image's structure tensor."""
    pad, columns = 2 * RADIUS, view.image.shape[1]
    sides = cv2.BORDER_WRAP if view.wraps else cv2.BORDER_CONSTANT
    image = cv2.copyMakeBorder(view.image * view.mask, 0, 0, pad, pad, sides)
    level = cv2.GaussianBlur(cv2.LUT(image, LOG_LEVELS), (3, 3), 0.8)
    right, down = cv2.Sobel(level, -1, 1, 0, scale=0.5), cv2.Sobel(level, -1, 0, 1, scale=0.5)
    xx, xy, yy = (cv2.GaussianBlur(p, (7, 7), 1.5) for p in (right**2, right * down, down**2))
    trace = xx + yy + np.float32(1e-9)
    response = (xx * yy - xy * xy) / trace + np.float32(edges) * trace
    shown = cv2.copyMakeBorder(view.mask.view(np.uint8), 0, 0, pad, pad, sides)
    reach = np.ones((2 * RADIUS + 3,) * 2, np.uint8)
    response *= cv2.erode(shown, reach, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    peaks = (response == cv2.dilate(response, np.ones((5, 5), np.uint8))) & (response > _NOISE)
    at = np.flatnonzero(peaks[:, pad:-pad])
    row, column = np.divmod(at, columns)
    order = np.argsort(-response[row, column + pad], kind="stable")
    squares = (row // _SPACING * columns + column // _SPACING)[order]
    best = order[np.sort(np.unique(squares, return_index=True)[1])[:most]]
    return np.array(np.divmod(np.sort(at[best]), columns))
