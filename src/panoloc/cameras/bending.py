"""Whether a lens bends straight lines, as a fisheye does even with no rim in the frame."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from panoloc.cameras.circles import slopes
from panoloc.cameras.images import Array, shrunk

# Half the diagonal's field of view, in radians, of the equidistant lenses that are tried.
FISHEYES = (0.9, 1.05, 1.2, 1.35)
BENT = 1.45  # Ordinary lenses reach about 1.35 in a single frame.
LEAST_EDGE = 500  # Pixels of edges. A frame with fewer is passed over.


def straightening_gain(frames: Sequence[Array]) -> float:
    """How much better edges line up if a fisheye's bending is undone."""
    gains = []
    for frame in (shrunk(frame, 480) for frame in frames):
        rows, columns = np.nonzero(cv2.Canny(cv2.GaussianBlur(frame, (0, 0), 1.0), 20, 50))
        if len(rows) < LEAST_EDGE:
            continue
        height, width = frame.shape
        places = (columns - width / 2 + 1j * (rows - height / 2)) / math.hypot(width, height) * 2
        onward = places + 1e-3j * np.exp(1j * np.angle(slopes(frame)[rows, columns]))
        scores = [_lined_up(places, onward, field) for field in (0.01, *FISHEYES)]
        gains.append(max(scores[1:]) / scores[0])
    return float(np.median(gains)) if gains else 0.0


def _lined_up(places: Array, onward: Array, field: float) -> float:
    """The number of pairs of edge pixels on one line, in a flat image of the same spread."""
    places, onward = (np.tan(abs(p) * field) * np.exp(1j * np.angle(p)) for p in (places, onward))
    direction = np.angle(onward - places)
    offset = (places * np.exp(-1j * direction)).imag / np.median(abs(places))
    lines = np.histogram2d(direction, offset, (180, 300), ((-math.pi, math.pi), (-3, 3)))[0]
    return float((cv2.GaussianBlur(lines, (0, 0), 0.8) ** 2).sum())
