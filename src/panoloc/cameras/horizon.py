"""Find the horizon in a mirror, from how the scene's straight lines curve.

A parabolic mirror unwrapped over the logarithm of its radius is a Mercator projection. There a
level line runs straight at the horizon, arches above it and sags below it: at height y its
curvature is close to -tanh(y). It needs straight lines, so it is weak among trees.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from panoloc.cameras.circles import slopes
from panoloc.cameras.images import Array
from panoloc.cameras.lenses import Lens

COLUMNS = 720  # Of the unwrapped mirror: half a degree each.
STEP = math.tau / COLUMNS
REACH = 10  # Columns to each side, over which curvature is measured.
LEAST_EDGE = 4000  # Pixels of level edges, in all frames together, that an answer needs.
SHARES = np.geomspace(0.42, 1.02, 120)  # Of the rim's radius, where the horizon may be.


def horizon_share(frames: Sequence[Array], lens: Lens) -> float | None:
    """The horizon's radius over the rim's, or None if the frames don't show it."""
    heights, curvatures = np.hstack([_curves(frame, lens) for frame in frames])
    if len(heights) < LEAST_EDGE:
        return None
    misfits = (curvatures + np.tanh(heights - horizon) for horizon in np.log(SHARES))
    agreement = np.array([np.exp(-0.5 * (misfit / 0.12) ** 2).mean() for misfit in misfits])
    best = int(agreement.argmax())
    clear = 0 < best < len(SHARES) - 1 and agreement[best] > 1.1 * np.median(agreement)
    return float(SHARES[best]) if clear else None


def _curves(frame: Array, lens: Lens) -> Array:
    """The height and curvature, (2, n), at each pixel of a smooth and nearly level edge."""
    heights = np.arange(math.log(0.35), math.log(0.97), STEP)
    places = lens.outer * np.exp(heights[:, None] + 1j * STEP * np.arange(COLUMNS))
    places = (places + complex(*lens.centre)).astype(np.complex64)
    strip = cv2.remap(
        frame.astype(np.float32), places.real, places.imag, cv2.INTER_LINEAR, borderValue=math.nan
    )
    squared = slopes(strip) ** 2
    real, imaginary, energy = (
        cv2.GaussianBlur(part, (0, 0), 1.5) for part in (squared.real, squared.imag, abs(squared))
    )
    slope = np.tan(np.arctan2(-imaginary, -real) / 2)
    level_edge = (np.hypot(real, imaginary) > 0.9 * energy) & (energy > 2) & (abs(slope) < 0.7)

    rows, columns = np.nonzero(level_edge)
    here = slope[rows, columns]
    before, after = (
        (np.rint(rows + n * here).astype(int).clip(0, len(strip) - 1), (columns + n) % COLUMNS)
        for n in (-REACH, REACH)
    )
    smooth = level_edge[before] & level_edge[after]
    smooth &= abs(slope[before] + slope[after] - 2 * here) < 0.1
    curvature = (slope[after] - slope[before]) / (2 * REACH * STEP)
    return np.array([heights[rows], curvature])[:, smooth & (abs(curvature) < 1.5)]
