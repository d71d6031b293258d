"""What sample frames show of a camera with round images: its rims, its hub, its lenses."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from panoloc.cameras.circles import Circle, SteadyEdges, around, slopes
from panoloc.cameras.horizon import horizon_share
from panoloc.cameras.images import Array, shrunk, size_of
from panoloc.cameras.lenses import Lens
from panoloc.cameras.projection import MIRRORS, Projection

type Region = tuple[slice, slice]

SEARCH_SIDE = 320  # Circles are sought in frames of this size.
HUB_SIDE = 128  # A hub is sought in the middle of the ring, shrunk to this size.
SURE = 0.75  # Support that scenery seldom gives a circle.
LIKELY = 0.55  # Support from which a circle may be the rim, if something else bears that out.
MOSTLY = 0.6  # With less of a rim in the frame, its centre is unsure.
UPRIGHT = 2.0  # The `uprightness` of a panorama of walls, posts or trees.

# What can't be seen in the frames is assumed. A camera file overrides it.
MIRROR_FOV_DEG = 230.0  # The rim is 25 degrees above the horizon.
FISHEYE_FOV_DEG = 180.0


class Ring:
    """The round image in some grey frames, if there is one. Lengths are the frames' pixels."""

    def __init__(self, frames: Sequence[Array]) -> None:
        self.frames = frames
        self._window = _unpadded(frames)
        self._mean = np.full(frames[0].shape, np.nan, np.float32)
        self._mean[self._window] = np.mean([frame[self._window] for frame in frames], axis=0)

    @cached_property
    def rim(self) -> Circle | None:
        """A circle with darkness outside it, or else the largest of the clear circles.

        Failing both, the edge of the scene about a hub; that one's support is 0.
        """
        found = self._circles(self._window, SEARCH_SIDE, 0.12, 0.8)
        likely = [circle for circle in found if circle.support >= LIKELY]
        framed = next((circle for circle in likely if self.dark_outside(circle)), None)
        if framed and framed.support >= SURE:
            return framed
        cropped = self._rim_about_hub()
        if cropped and self.dark_outside(cropped):
            return cropped
        # A mirror in the open shows many circles, since the floor's lines curve round the axis.
        clear = [circle for circle in likely if circle.support >= 0.8 * found[0].support]
        largest = max(clear, key=lambda circle: circle.radius, default=None)
        if largest and not framed and self.blurred_outside(largest):
            return largest
        return framed or cropped or largest

    @cached_property
    def hubs(self) -> list[Circle]:
        """Dark circles at the rim's centre: a camera's own reflection. The clearest is first."""
        if (rim := self.rim) is None:
            return []
        reach = 0.5 * rim.radius
        left, top = max(0, round(rim.x - reach)), max(0, round(rim.y - reach))
        window = np.s_[top : max(0, round(rim.y + reach)), left : max(0, round(rim.x + reach))]
        found = self._circles(window, HUB_SIDE, 0.03, 0.45)
        scene = self.level(rim, 0.5, 0.95)
        play = (0.1 if self.dark_outside(rim) else 0.2) * rim.radius
        return [
            hub
            for hub in found
            if hub.support >= SURE
            and math.dist(hub[:2], rim[:2]) <= play
            and self.level(hub, 0.1, 1.3, quantile=0.25) < 0.8 * scene
        ]

    def level(self, circle: Circle, near: float, far: float, quantile: float = 0.5) -> float:
        """A quantile of the mean frame between two multiples of a circle's radius, or NaN."""
        return _quantile(_between(self._mean, circle, near, far), quantile)

    def dark_outside(self, circle: Circle) -> bool:
        outside = self.level(circle, 1.04, 1.15, quantile=0.7)
        return outside < min(64, 0.5 * self.level(circle, 0.8, 0.96, quantile=0.7))

    def blurred_outside(self, circle: Circle) -> bool:
        """A camera focused on a mirror shows little detail beside it."""
        detail = np.array([abs(slopes(shrunk(f, SEARCH_SIDE))) for f in self.frames]).mean(0)
        circle = circle.scaled(size_of(detail)[0] / size_of(self._mean)[0])
        inside, outside = (_between(detail, circle, *span) for span in ((0.2, 0.95), (1.15, 1.8)))
        return _quantile(outside, 0.5) < 0.7 * _quantile(inside, 0.5)

    def lens(self, kind: str, rim: Circle) -> Lens:
        """The usual lens or mirror of this kind, fitted to a rim."""
        centre, outer, inner = rim[:2], rim.radius, 0.0
        if kind != "fisheye" and self.hubs:
            in_frame = np.isfinite(around(self._mean, rim, np.array([rim.radius]))).mean()
            if rim.support < SURE or in_frame < MOSTLY or not self.dark_outside(rim):
                centre = self.hubs[0][:2]  # The rim is vague, unlike the hub.
            axis = self.hubs[0][:2]
            nested = [hub for hub in self.hubs if math.dist(hub[:2], axis) < 0.1 * hub.radius]
            inner = max(math.dist(hub[:2], centre) + hub.radius for hub in nested)
        lens = usual_lens(kind, centre, outer, inner)
        if kind in MIRRORS and (share := horizon_share(self.frames, lens)):
            return replace(lens, parameters=(round(4 * math.degrees(math.atan(1 / share)), 1),))
        return lens

    def _rim_about_hub(self) -> Circle | None:
        """For a mirror cropped so far that little of its rim shows: upright edges meet at a hub."""
        found = self._circles(self._window, SEARCH_SIDE, 0.02, 0.15)
        if not found or (hub := found[0]).support < SURE:
            return None
        radii = np.arange(2 * hub.radius, math.hypot(*self._mean.shape), 2.0)
        rings = around(self._mean, hub, radii).T
        levels = np.array([_quantile(ring[np.isfinite(ring)], 0.7) for ring in rings])
        lit = levels > 0.5 * _quantile(levels[np.isfinite(levels)], 0.7)
        if not lit.any():
            return None
        rim = Circle(hub.x, hub.y, float(radii[lit][-1]))
        mirror = usual_lens("mirror", rim[:2], rim.radius, hub.radius)
        optics = Projection("mirror", size_of(self.frames[0]), (mirror,))
        needed = 0.7 * UPRIGHT if self.dark_outside(rim) else UPRIGHT
        return rim if uprightness(self.frames, optics) > needed else None

    def _circles(self, window: Region, side: int, least: float, most: float) -> list[Circle]:
        """Sought at `side` pixels; `least` is a share of the short side, `most` of the long one."""
        parts = [frame[window] for frame in self.frames]
        if min(parts[0].shape) < 16:
            return []
        small = [shrunk(part, side) for part in parts]
        shape = small[0].shape
        found = SteadyEdges(small).circles(max(3, least * min(shape)), most * max(shape))
        scale = parts[0].shape[1] / shape[1]
        return [circle.scaled(scale, window[1].start, window[0].start) for circle in found]


def usual_lens(kind: str, centre: tuple[float, float], outer: float, inner: float) -> Lens:
    if kind in MIRRORS:
        return Lens("stereographic", (MIRROR_FOV_DEG,), centre, outer, inner)
    return Lens("equidistant", (FISHEYE_FOV_DEG,), centre, outer, inner)


def scaled_lens(lens: Lens, factor: float) -> Lens:
    """An uncalibrated lens, in images `factor` times as large."""
    column, row, outer, _ = (round(n, 1) for n in Circle(*lens.centre, lens.outer).scaled(factor))
    return replace(lens, centre=(column, row), outer=outer, inner=round(lens.inner * factor, 1))


def uprightness(frames: Sequence[Array], optics: Projection) -> float:
    """How many more edges are vertical, once unwrapped, than lean a little. Chance gives 1."""
    leans = []
    for band, seen in unwrapped(frames, optics):
        slope = slopes(band)[cv2.erode(seen.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0]
        slope = slope[abs(slope) > 3]
        leans.append(np.degrees(np.arctan2(abs(slope.imag), abs(slope.real))))
    (vertical, _, leaning), _ = np.histogram(np.concatenate(leans), [0, 4, 8, 24])
    return float(vertical / (leaning / 4 + 10))


def unwrapped(frames: Sequence[Array], optics: Projection) -> list[tuple[Array, Array]]:
    """Each frame as a rough panorama, with where that shows the scene."""
    x, y, seen = optics.grid(optics.band(), (160, 960))
    x = (x * optics.size[0] - 0.5).astype(np.float32)
    y = (y * optics.size[1] - 0.5).astype(np.float32)
    return [(cv2.remap(frame, x, y, cv2.INTER_LINEAR), seen) for frame in frames]


def _unpadded(frames: Sequence[Array]) -> Region:
    """The frames less their borders of one colour, which would hide parts of a rim."""
    lowest, highest = np.min(frames, axis=0), np.max(frames, axis=0)
    rows, columns = (np.flatnonzero(highest.max(axis) - lowest.min(axis) > 4) for axis in (1, 0))
    if not (rows.size and columns.size):
        return np.s_[0:, 0:]
    return np.s_[int(rows[0]) : int(rows[-1]) + 1, int(columns[0]) : int(columns[-1]) + 1]


def _between(image: Array, circle: Circle, near: float, far: float) -> Array:
    samples = around(image, circle, np.linspace(near, far, 12) * circle.radius)
    return np.asarray(samples[np.isfinite(samples)])


def _quantile(values: Array, quantile: float) -> float:
    return float(np.quantile(values, quantile)) if values.size else math.nan
