"""What sample frames show of two fisheyes back to back: their rims, and how each is turned."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from panoloc.cameras.circles import SPOKES, Circle, around
from panoloc.cameras.images import Array, size_of
from panoloc.cameras.lenses import Lens
from panoloc.cameras.projection import Projection
from panoloc.cameras.rings import FISHEYE_FOV_DEG, Ring, unwrapped, uprightness

WIDEST_DUAL_DEG = 225.0  # No wider field of view is tried for a lens.


def twin_rims(frames: Sequence[Array]) -> tuple[Circle, Circle] | None:
    """Two like circles on a dark ground, one filling each half of the frames."""
    half = frames[0].shape[1] // 2
    rims = []
    for left in 0, half:
        ring = Ring([frame[:, left : left + half] for frame in frames])
        rim = ring.rim
        if rim is None or not ring.dark_outside(rim) or not 0.35 < rim.radius / half < 0.58:
            return None
        rims.append(rim.scaled(1, left))
    one, other = rims
    alike = abs(one.radius / other.radius - 1) < 0.05
    return (one, other) if alike and other.x - one.x > 1.7 * one.radius else None


def twin_lenses(frames: Sequence[Array], rims: tuple[Circle, Circle]) -> tuple[Lens, ...]:
    """Back-to-back lenses, with the field of view and the turn that make their seam agree."""
    fov, opposed = _seam(frames, rims)

    def turned(quarters: int) -> tuple[Lens, ...]:
        turns = (quarters, 2 * opposed - quarters)
        return tuple(
            Lens("equidistant", (fov,), rim[:2], rim.radius, 0.0, (0, 0, turn % 4 * math.pi / 2))
            for rim, turn in zip(rims, turns, strict=True)
        )

    def levelness(lenses: tuple[Lens, ...]) -> float:
        upright = uprightness(frames, Projection("dual-fisheye", size_of(frames[0]), lenses))
        return math.log(upright + 0.5) + abs(light_from_above(frames, lenses)) / 15

    if not opposed and levelness(turned(1)) < levelness(turned(0)) + 0.5:
        return turned(0)
    # The seam can't tell up from down, but a sky or a ceiling is mostly the brighter.
    return turned(1 if light_from_above(frames, turned(1)) > 0 else 3)


def light_from_above(frames: Sequence[Array], lenses: tuple[Lens, ...]) -> float:
    """Grey levels by which the upper half of a dual fisheye's view exceeds the whole."""
    bands = unwrapped(frames, Projection("dual-fisheye", size_of(frames[0]), lenses))
    return float(np.mean([band[: len(band) // 2].mean() - band.mean() for band, _ in bands]))


def _seam(frames: Sequence[Array], rims: tuple[Circle, Circle]) -> tuple[float, bool]:
    """The field of view in degrees, and whether one lens is upside down against the other.

    Near their rims the lenses see the same strip, in opposite orders and from opposite sides,
    so each change along it or across it is the negative of the other's.
    """
    shares = np.arange(0.66, 0.975, 0.005)
    left, right = (_rim_changes(frames, rim, shares) for rim in rims)
    spokes = np.arange(SPOKES)
    # Radii that see the same thing have a constant sum, which gives the field of view.
    strip = np.add.outer(np.arange(len(shares)), np.arange(len(shares))).ravel()
    fovs = 360 / (2 * shares[0] + (shares[1] - shares[0]) * np.arange(strip.max() + 1))
    energy = np.sqrt(np.outer((left**2).sum((0, 1)), (right**2).sum((0, 1))))
    agreement = np.array(
        [
            np.bincount(strip, -np.einsum("fsi,fsj->ij", left, right[:, order]).ravel())
            for order in ((SPOKES // 2 - spokes) % SPOKES, -spokes)
        ]
    ) / (np.bincount(strip, energy.ravel()) + 1e-6)
    agreement *= np.sqrt(np.minimum(np.bincount(strip) / 12, 1))  # Thin strips agree by chance.
    agreement[:, fovs > WIDEST_DUAL_DEG] = 0
    opposed, best = np.unravel_index(agreement.argmax(), agreement.shape)
    if agreement.max() < 0.4:
        return FISHEYE_FOV_DEG, False
    return round(float(fovs[best]), 1), bool(opposed and agreement[0].max() < 0.6 * agreement.max())


def _rim_changes(frames: Sequence[Array], rim: Circle, shares: Array) -> Array:
    """Changes along and across circles, as (2 x frames, spokes, shares of the rim's radius)."""
    changes = []
    for frame in frames:
        level = cv2.GaussianBlur(np.log1p(frame.astype(np.float32)), (0, 0), rim.radius / 200)
        strip = around(level, rim, shares * rim.radius)
        along = np.roll(strip, 1, axis=0) - np.roll(strip, -1, axis=0)
        changes += [along, 4 * np.gradient(strip, axis=1)]
    return np.asarray(np.tanh(4 * np.nan_to_num(changes)))
