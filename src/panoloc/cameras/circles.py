"""Find the rim of a mirror or a fisheye, and the hub at a mirror's centre, with no target.

Both are circular edges that stay put while the scene moves. Edges vote for centres along their
normals; the best candidates are fitted, and judged by how much of their length lies on an edge.
It is weak where a rim has no contrast, and it takes a rim to be round.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from panoloc.cameras.images import Array

SPOKES = 180  # Directions in which a circle is sampled: one every two degrees.
FAINT_EDGE = 0.012  # Change in log brightness a pixel at which an edge counts for a half.
ALIGNED = math.cos(2 * math.radians(15))  # An edge's normal must be this close to the spoke.
LEAST_ARC = 0.4  # A circle with less than this in the frame can't have full support.
CANDIDATES = 16  # The circles with the most votes, which are then fitted.

_ANGLES = np.linspace(0, math.tau, SPOKES, endpoint=False)
_COS, _SIN = np.cos(_ANGLES)[:, None], np.sin(_ANGLES)[:, None]


class Circle(NamedTuple):
    """In pixels. `support` is the share of its length within the frame that lies on an edge."""

    x: float
    y: float
    radius: float
    support: float = 0.0

    def scaled(self, factor: float, left: float = 0, top: float = 0) -> Circle:
        """The same circle in an image `factor` times as large, of which this was a part."""
        x, y = (self.x + 0.5) * factor - 0.5 + left, (self.y + 0.5) * factor - 0.5 + top
        return Circle(x, y, self.radius * factor, self.support)


def around(image: Array, circle: Circle, radii: Array) -> Array:
    """Samples of shape (spokes, radii); NaN outside the image."""
    x = (circle.x + _COS * radii).astype(np.float32)
    y = (circle.y + _SIN * radii).astype(np.float32)
    samples = cv2.remap(np.asarray(image, np.float32), x, y, cv2.INTER_LINEAR)
    height, width = image.shape
    return np.where((x >= 1) & (x <= width - 2) & (y >= 1) & (y <= height - 2), samples, np.nan)


def slopes(image: Array) -> Array:
    """The change a pixel, to the right (real) and down (imaginary), of the image smoothed."""
    level = cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), 1.0) / 32  # Scharr's gain.
    return np.asarray(cv2.Scharr(level, -1, 1, 0) + 1j * cv2.Scharr(level, -1, 0, 1))


class SteadyEdges:
    """The edges that grey frames of a few hundred pixels share.

    Directions are averaged as doubled angles, so that a rim counts whether the scene beside it
    is brighter or darker, and the scene's own edges cancel.
    """

    def __init__(self, frames: Sequence[Array]) -> None:
        self._shape = frames[0].shape
        self._field = np.zeros(self._shape, np.complex64)
        self._strength = np.zeros(self._shape, np.float32)
        for frame in frames:
            slope = slopes(np.log(frame.astype(np.float32) + 16))
            self._field += slope**2 / (abs(slope) ** 2 + FAINT_EDGE**2) / len(frames)
            # Not of the logarithm, which would move a rim out into the dark.
            self._strength += abs(slopes(frame)) / len(frames)

    def circles(self, least: float, most: float) -> list[Circle]:
        """Circles with radii in this range, the best supported first."""
        guesses = self._votes(np.arange(least, most, 2.0))
        fitted = [self._fit(guess, 3 + 0.03 * guess.radius) for guess in guesses]
        return sorted((c for c in fitted if c.radius >= least), key=lambda c: -c.support)

    def _fit(self, circle: Circle, reach: float) -> Circle:
        """Move a circle onto the edges within `reach` pixels of it."""
        basis = np.hstack([_COS, _SIN, np.ones_like(_COS)])
        for window in reach, reach, max(reach / 2, 1.5):
            offsets = np.linspace(-window, window, 2 * round(3 * window) + 1)
            radii = circle.radius + offsets
            alignment, _ = self._across(circle, radii)
            response = np.nan_to_num(alignment.clip(0) * around(self._strength, circle, radii))
            best = response.argmax(axis=1)
            trust = np.nan_to_num(alignment[np.arange(SPOKES), best]).clip(0) ** 2
            trust *= (best > 0) & (best < len(offsets) - 1)
            if trust.sum() < 0.03 * SPOKES:
                return circle._replace(support=0.0)
            step = np.zeros(3)
            for scale in window, window / 2, 1.0, 0.7:
                weights = np.sqrt(trust) / (1 + ((offsets[best] - basis @ step) / scale) ** 2)
                step = np.linalg.lstsq(basis * weights[:, None], offsets[best] * weights, 1e-2)[0]
            circle = Circle(*map(float, np.add(circle[:3], step)))
        return circle._replace(support=self._support(circle))

    def _across(self, circle: Circle, radii: Array) -> tuple[Array, Array]:
        """How squarely an edge crosses each spoke, from -1 to 1, and whether that counts."""
        real, imaginary = (around(f, circle, radii) for f in (self._field.real, self._field.imag))
        field = (real + 1j * imaginary) * (_COS - 1j * _SIN) ** 2
        return field.real, (field.real > 0.3) & (field.real > ALIGNED * abs(field))

    def _support(self, circle: Circle) -> float:
        alignment, on_edge = self._across(circle, circle.radius + np.array([-0.7, 0, 0.7]))
        in_frame = np.isfinite(alignment).all(axis=1)
        found = on_edge.any(axis=1) & in_frame
        return int(found.sum()) / max(int(in_frame.sum()), LEAST_ARC * SPOKES)

    def _votes(self, radii: Array) -> list[Circle]:
        """The best centre for each radius, at half resolution; then the best of those."""
        weight = abs(self._field)
        rows, columns = np.nonzero(weight > max(0.2, float(np.quantile(weight, 0.7))))
        normal = np.exp(0.5j * np.angle(self._field[rows, columns]))
        places = np.tile(columns + 1j * rows, 2)
        normal = np.concatenate([normal, -normal])
        weight = np.tile(weight[rows, columns], 2)
        height, width = (side // 2 + 1 for side in self._shape)
        best = []
        for radius in radii:
            centres = (places + radius * normal) / 2
            x, y = np.rint(centres.real).astype(int), np.rint(centres.imag).astype(int)
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            votes = np.bincount((y * width + x)[inside], weight[inside], height * width)
            blurred = cv2.GaussianBlur(np.float32(votes).reshape(height, width), (0, 0), 1.2)
            _, most, _, (column, row) = cv2.minMaxLoc(blurred)
            best.append(Circle(2 * column, 2 * row, radius, most))
        chosen: list[Circle] = []
        for circle in sorted(best, key=lambda c: -c.support):
            if circle.support and all(math.dist(circle[:3], c[:3]) > 5 for c in chosen):
                chosen.append(circle)
        return chosen[:CANDIDATES]
