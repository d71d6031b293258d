"""Histograms of oriented gradients, laid out for panoramas."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.correlation import best_turns
from panoloc.appearance.shrink import shrunk_image, shrunk_mask
from panoloc.errors import MethodError
from panoloc.geometry import wrap
from panoloc.methods.base import Comparison, Method, Signature
from panoloc.methods.limits import MAX_SIDE, check_limits
from panoloc.view import View


@dataclass(frozen=True, eq=False)
class Hog(Method):
    """Gradient orientations, weighted by magnitude (Dalal and Triggs; Amorós et al.).

    The key, (cells x bins,), has a histogram for each cell as wide as the view, which a turn
    doesn't change. The detail, (bins, windows) in bytes, has one for each window as tall as the
    view; the heading is the shift of these that comes nearest, so a whole number of steps.
    Nothing is normalised, so it is weak where the contrast changes. It gives no heading for a
    forward camera.

    Attributes:
        cells: Horizontal cells, for position.
        bins: Orientations over half a turn; the first is centred on vertical edges.
        window: The width of a vertical window, in pixels.
        step: The distance between vertical windows, in pixels. It must divide `columns`.
        rows, columns: The view is averaged down to this size, by default the paper's.
    """

    name = "hog"

    cells: int = 16
    bins: int = 8
    window: int = 16
    step: int = 2
    rows: int = 41
    columns: int = 256

    def __post_init__(self) -> None:
        check_limits(self, rows=(2, MAX_SIDE), columns=(2, MAX_SIDE), bins=(1, 36))
        across = (1, self.columns)
        check_limits(self, cells=(1, self.rows), window=across, step=across)
        if self.columns % self.step:
            raise MethodError(f"hog: step must divide the {self.columns} columns, not {self.step}")

    def describe(self, view: View) -> Signature:
        strength, bins = self._gradients(view)
        cell = np.arange(self.rows)[:, None] * self.cells // self.rows
        key = np.bincount((cell * self.bins + bins).ravel(), strength, self.cells * self.bins)
        key = (key * (self.cells / strength.size)).astype(np.float32)
        if not view.wraps:
            return Signature(key)

        slot = bins * self.columns + np.arange(self.columns)
        by_column = np.bincount(slot.ravel(), strength, self.bins * self.columns)
        windows = by_column.reshape(self.bins, -1).astype(np.float32) @ self._windows
        # One scale for all windows leaves the nearest shift as it was.
        detail = np.rint(windows * (255 / (windows.max() or 1))).astype(np.uint8)
        return Signature(key, detail, extra=windows)

    def compare(self, query: Signature, keys: NDArray[Any], details: NDArray[Any]) -> Comparison:
        similarity = super().compare(query, keys, details).similarity
        if query.extra is None:
            return Comparison(similarity, None)
        # A shift keeps the length, so the nearest one is the one that correlates best.
        count = self.columns // self.step
        spectra = np.fft.rfft(details.astype(np.float32))
        cross = (np.fft.rfft(query.extra) * spectra.conj()).sum(axis=1)
        shifts = np.rint(best_turns(cross, count)[1] * (count / math.tau))
        return Comparison(similarity, wrap(shifts * (math.tau / count)))

    def _gradients(self, view: View) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Each pixel's magnitude, flattened and 0 beside a masked pixel, and its bin."""
        left, right, up, down = _neighbours(shrunk_image(view, self.rows, self.columns), view.wraps)
        strength, angle = cv2.cartToPolar(right - left, down - up)
        if not view.mask.all():
            mask = shrunk_mask(view, self.rows, self.columns)
            strength *= np.logical_and.reduce(_neighbours(mask, view.wraps))
        nearest = np.rint(angle * (self.bins / math.pi)).astype(np.intp)
        return strength.ravel().astype(np.float64), np.tile(np.arange(self.bins), 3).take(nearest)

    @cached_property
    def _windows(self) -> NDArray[np.float32]:
        """(columns, windows): 1 where a window holds a column."""
        starts = np.arange(0, self.columns, self.step)
        inside = (np.arange(self.columns)[:, None] - starts) % self.columns < self.window
        return np.asarray(inside, np.float32)


def _neighbours(image: NDArray[Any], wraps: bool) -> tuple[NDArray[Any], ...]:
    """Each pixel's left, right, upper and lower one. Past an edge, that is the pixel itself."""
    first, last = image[:, :1], image[:, -1:]
    wide = np.hstack([last, image, first] if wraps else [first, image, last])
    tall = np.vstack([image[:1], image, image[-1:]])
    return wide[:, :-2], wide[:, 2:], tall[:-2], tall[2:]
