"""Resample images of one size along a fixed grid, quickly and without aliasing.

An image is cropped, halved while it is far too fine, blurred to the grid's spacing and then
sampled. Each step has a vectorised path in OpenCV, which area averaging by a fraction has not.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from panoloc.cameras.images import Array
from panoloc.pixels import Size

type Grid = Callable[[tuple[int, int]], tuple[Array, Array, Array]]

BLUR = 0.38  # The standard deviation of the blur, in sample spacings.
FINEST = 2.0  # Halving stops while a sample spacing is still this many pixels.
UNEVEN = 1.5  # A grid whose spacing varies more is sampled twice as finely, then averaged.


def spacings(x: Array, y: Array, seen: Array) -> tuple[Array, Array]:
    """The low, middle and high distances between samples: along rows, and down columns."""
    steps = []
    for axis, both in (1, seen[:, 1:] & seen[:, :-1]), (0, seen[1:] & seen[:-1]):
        distance = np.hypot(np.diff(x, axis=axis), np.diff(y, axis=axis))[both]
        # Not the extremes: a grid jumps where it passes from one lens to the next.
        steps.append(np.percentile(distance, [5, 50, 95]) if distance.size else np.ones(3))
    return np.maximum(steps[0], 1e-6), np.maximum(steps[1], 1e-6)


class Resampler:
    """Hidden pixels have no effect on the result: it averages the others.

    Args:
        grid: Gives, for a shape, the places to sample as in `Projection.grid`.
        shape: The rows and columns of the result.
        shown: Image-shaped; False where the image is hidden.
        wraps: The image's left edge continues its right.
        upright: The grid's rows run along the image's, so each axis can have its own blur.

    Attributes:
        coverage: For each pixel of the result, the share of it that is shown.
    """

    def __init__(
        self, grid: Grid, shape: tuple[int, int], shown: Array, *, wraps: bool, upright: bool
    ) -> None:
        height, width = shown.shape
        x, y, seen = grid(shape)
        along, down = spacings(x * width, y * height, seen)
        steps = np.array([along[2], down[2]])
        self._averaged = not upright and steps.max() > UNEVEN * min(along[0], down[0])
        if self._averaged:
            x, y, seen = grid((2 * shape[0], 2 * shape[1]))
            steps /= 2
        if not upright:
            steps[:] = steps.max()
        x, y = x * width, y * height

        finest = FINEST / 2 if self._averaged else FINEST
        self._halvings = max(0, math.floor(math.log2(steps.min() / finest) + 1e-6))
        self._halvings = min(self._halvings, int(math.log2(min(width, height))))
        scale = 2**self._halvings
        self._sigmas = BLUR * np.sqrt(np.maximum((steps / scale) ** 2 - 1, 1e-4))
        reach = np.ceil(2 * self._sigmas - 0.1).astype(int)
        self._kernel: Size = (2 * int(reach[0]) + 1, 2 * int(reach[1]) + 1)
        self._padding = int(reach[0]) + 1 if wraps else 0

        columns = slice(0, width) if wraps else _span(x[seen], (reach[0] + 2) * scale, width)
        self._window = (_span(y[seen], (reach[1] + 2) * scale, height), columns)
        shown = shown[self._window].astype(np.uint8) * np.uint8(255)
        self._shown = None if shown.all() else shown
        last_row, last_column = np.array(self._smoothed(shown).shape) - 1
        x = np.clip((x - columns.start) / scale - 0.5 + self._padding, 0, last_column)
        y = np.clip((y - self._window[0].start) / scale - 0.5, 0, last_row)
        self._x, self._y = (np.where(seen, at, -9).astype(np.float32) for at in (x, y))

        weight = self._sampled(shown)
        self.coverage: Array = weight / 255
        self._weight = None if weight.min() == 255 else weight

    def __call__(self, image: Array, convert: Callable[[Array], Array]) -> Array:
        """Resample `image`. `convert` gives the part that is needed 8 bits and its channels."""
        part = convert(image[self._window])
        if self._shown is not None:
            part = cv2.copyTo(part, self._shown)
        result = self._sampled(part)
        if self._weight is None:
            return result
        weight = self._weight if result.ndim == 2 else cv2.merge([self._weight] * 3)
        return cv2.divide(result, weight, scale=255)

    def _smoothed(self, part: Array) -> Array:
        for _ in range(self._halvings):
            part = cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        if self._padding:
            part = cv2.copyMakeBorder(part, 0, 0, self._padding, self._padding, cv2.BORDER_WRAP)
        return cv2.GaussianBlur(part, self._kernel, self._sigmas[0], sigmaY=self._sigmas[1])

    def _sampled(self, part: Array) -> Array:
        result = cv2.remap(self._smoothed(part), self._x, self._y, cv2.INTER_LINEAR)
        if self._averaged:
            return cv2.resize(result, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return result


def _span(places: Array, margin: int, length: int) -> slice:
    if not places.size:
        return slice(0, length)
    return slice(max(0, int(places.min()) - margin), min(length, int(places.max()) + margin + 1))
