"""An image unwrapped and shrunk, with its mask and the ray of each pixel."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

#: The rows and columns of the views that methods are given.
PANORAMA_SHAPE = (48, 384)
FORWARD_SHAPE = (64, 128)

#: Whether a raster wraps, then its first column and row and their steps. Round a panorama these
#: are bearings and elevations; across a forward view, their tangents.
type Axes = tuple[bool, float, float, float, float]


class Extent(NamedTuple):
    """What a view covers, in radians: the elevations of its edges, and its width."""

    top: float
    bottom: float
    across: float = math.tau

    @property
    def wraps(self) -> bool:
        return self.across >= math.tau

    @property
    def tallness(self) -> float:
        """The height of a picture of it with square pixels, over its width."""
        if self.wraps:
            return (self.top - self.bottom) / self.across
        return (math.tan(self.top) - math.tan(self.bottom)) / (2 * math.tan(self.across / 2))

    def widened(self, across: float) -> Extent:
        """That of the same forward view, if its lens were this wide."""
        gain = math.tan(across / 2) / math.tan(self.across / 2)
        top, bottom = (math.atan(gain * math.tan(edge)) for edge in self[:2])
        return Extent(top, bottom, across)


class Raster(NamedTuple):
    """Which way each pixel of a view looks: equirectangular if it wraps, and else as a pinhole."""

    extent: Extent
    shape: tuple[int, int]

    @property
    def axes(self) -> Axes:
        wraps, (rows, columns) = self.extent.wraps, self.shape
        top, bottom, left = self.extent.top, self.extent.bottom, self.extent.across / 2
        if not wraps:
            top, bottom, left = math.tan(top), math.tan(bottom), math.tan(left)
        right, down = -2 * left / columns, (bottom - top) / rows
        return wraps, left + right / 2, top + down / 2, right, down

    @property
    def pixel(self) -> float:
        """The width of a pixel in the middle, in radians."""
        return -self.axes[3]

    def scaled(self, factor: float) -> Raster:
        return Raster(self.extent, (round(self.shape[0] * factor), round(self.shape[1] * factor)))

    def over(self, extent: Extent) -> Raster:
        """As many columns and square pixels, over other elevations."""
        return Raster(extent, (round((extent.top - extent.bottom) / self.pixel), self.shape[1]))

    def rays(self, columns: NDArray[Any], rows: NDArray[Any]) -> NDArray[np.float32]:
        """(3, ...) Unit rays: x forward, y left, z up."""
        return np.array(ray_at(self.axes, columns, rows), np.float32)


def ray_at(axes: Axes, column: Any, row: Any) -> tuple[Any, Any, Any]:
    """The unit ray of a pixel, or of arrays of them. Compiled loops use this and its inverse."""
    wraps, first_column, first_row, right, down = axes
    left, up = first_column + right * column, first_row + down * row
    if wraps:
        level = np.cos(up)
        return level * np.cos(left), level * np.sin(left), np.sin(up)
    ahead = 1 / np.sqrt(1 + left * left + up * up)
    return ahead, left * ahead, up * ahead


def pixel_at(axes: Axes, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
    """The column and row of a ray of any length. What is behind a forward view lands far off."""
    wraps, first_column, first_row, right, down = axes
    if wraps:
        left = np.arctan2(y, x)
        up = np.arctan2(z, np.sqrt(x * x + y * y))
    else:
        ahead = np.maximum(x, 1e-6)
        left, up = y / ahead + (x <= 0) * 1e6, z / ahead
    return (left - first_column) / right, (up - first_row) / down


def pixel_steps(axes: Axes, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any, Any]:
    """At a unit ray: radians left and up for a step of one column, then for one row."""
    wraps, _, _, right, down = axes
    level = np.sqrt(x * x + y * y)
    if wraps:
        return right * level, 0.0, 0.0, down
    return right * x * x / level, -right * x * y * z / level, 0.0, down * x * level


@dataclass(frozen=True, eq=False)
class View:
    """What every method and the matcher see, whatever the camera.

    The middle looks forward and the left half shows the robot's left, so a left turn moves the
    scene to higher columns. In a panorama, rows are evenly spaced in elevation.

    Attributes:
        image: Grey. A method is given `PANORAMA_SHAPE` or `FORWARD_SHAPE`.
        mask: Same shape; True where a pixel shows the scene. The others must have no effect.
        extent: The angles covered.
    """

    image: NDArray[np.uint8] = field(repr=False)
    mask: NDArray[np.bool_] = field(repr=False)
    extent: Extent

    @property
    def wraps(self) -> bool:
        return self.extent.wraps

    @property
    def raster(self) -> Raster:
        rows, columns = self.image.shape
        return Raster(self.extent, (rows, columns))

    @property
    def is_blank(self) -> bool:
        """Under one grey level of contrast. Some methods would match it all the same."""
        return bool(cv2.meanStdDev(self.image, mask=self.mask.view(np.uint8))[1].item() < 1)

    def resampled(self, raster: Raster, rotation: NDArray[np.float64] | None = None) -> View:
        """The same scene on another raster. What this view doesn't show is masked.

        Args:
            rotation: (3, 3) Takes this view's rays to the new one's. It may be a reflection.
        """
        if rotation is None and math.dist(raster.extent, self.extent) < _SAME_EXTENT:
            return self._resized(raster.shape)
        finer = raster.pixel / self.raster.pixel
        source = self._resized(self.raster.scaled(1 / finer).shape) if finer >= 1.5 else self
        if rotation is None:
            columns, rows = _unturned_sources(source.raster, raster)
        else:
            columns, rows = _sources(source.raster, raster, rotation)
        # Three rows and columns of the source go into each pixel, and all must show the scene.
        image = cv2.remap(padded(source.image, _MARGIN, self.wraps), columns, rows, cv2.INTER_CUBIC)
        shown = source.mask.view(np.uint8)
        if not source.mask.all():
            shown = np.asarray(cv2.erode(shown, np.ones((5, 5), np.uint8)), np.uint8)
        outside = cv2.copyMakeBorder(
            shown, 0, 0, _MARGIN, _MARGIN, cv2.BORDER_WRAP if self.wraps else cv2.BORDER_CONSTANT
        )
        mask = cv2.remap(outside, columns, rows - _MARGIN, cv2.INTER_NEAREST)
        return View(np.asarray(image * mask, np.uint8), mask.view(np.bool_), raster.extent)

    def _resized(self, shape: tuple[int, int]) -> View:
        if shape == self.image.shape:
            return self
        image = cv2.resize(self.image, shape[::-1], interpolation=cv2.INTER_AREA)
        mask = np.ones(shape, bool)
        if not self.mask.all():
            hidden = np.logical_not(self.mask).astype(np.float32)
            mask = cv2.resize(hidden, shape[::-1], interpolation=cv2.INTER_AREA) == 0
        return View(np.asarray(image * mask, np.uint8), mask, self.extent)


_SAME_EXTENT = 1e-6  # Radians. A map keeps its camera's angles in rounded degrees.
_MARGIN = 2  # Pixels that cubic interpolation reaches.
type _Sources = tuple[NDArray[np.float32], NDArray[np.float32]]


def padded(image: NDArray[Any], margin: int, wraps: bool) -> NDArray[Any]:
    """With its edges repeated outwards; or, at a panorama's seam, with its other side."""
    sides = cv2.BORDER_WRAP if wraps else cv2.BORDER_REPLICATE
    wide = cv2.copyMakeBorder(image, 0, 0, margin, margin, sides)
    return cv2.copyMakeBorder(wide, margin, margin, 0, 0, cv2.BORDER_REPLICATE)


def _sources(source: Raster, target: Raster, rotation: NDArray[np.float64]) -> _Sources:
    """For each pixel of the target, its column and row in the padded source."""
    rays = every_ray(target)
    x, y, z = np.einsum("ji,j...->i...", rotation.astype(np.float32), rays)
    columns, rows = pixel_at(source.axes, x, y, z)
    return np.asarray(columns + _MARGIN, np.float32), np.asarray(rows + _MARGIN, np.float32)


@functools.lru_cache(8)
def _unturned_sources(source: Raster, target: Raster) -> _Sources:
    return _sources(source, target, np.eye(3))


@functools.lru_cache(8)
def every_ray(raster: Raster) -> NDArray[np.float32]:
    """(3, rows, columns) Shared between callers, so not to be changed."""
    rows, columns = np.indices(raster.shape)
    return raster.rays(columns, rows)
