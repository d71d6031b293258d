"""An image as the matcher takes it: unwrapped, and levelled if the camera leaned."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.frame import Frame
from panoloc.pixels import Size
from panoloc.registration.levelling import UP, Direction, direction, find_zenith, levelling
from panoloc.view import PANORAMA_SHAPE, Extent, Raster, View

#: Radians. The matcher allows for this much lean, so a view that leans less is not resampled.
MOST_LEAN = 0.12
_BAND = math.radians(90)  # Of a whole sphere, what lies further up or down changes too quickly.
_ROW = math.radians(60) / PANORAMA_SHAPE[0]  # As tall as a row of a method's view.
_DETAIL_COLUMNS = (512, 1024)  # Fewer add little to the patch search's; more, little to accuracy.
_FORWARD_PIXELS = 192 * 144  # As many as a JPEG of 4 kB shows well.


class Capture(NamedTuple):
    """One image, ready to match.

    Attributes:
        view: On the raster of the patch search.
        detail: The same on a finer one, if that was asked for.
        up: The direction, in the robot's frame, that the views have straight up.
        zenith: True up in the views, as far as is known. It leans by less than `MOST_LEAN`.
        knows_up: The image or a sensor showed that.
    """

    view: View
    detail: View | None = None
    up: Direction = UP
    zenith: Direction = UP
    knows_up: bool = False

    @property
    def usual(self) -> View:
        """The view that is matched, unless keyframes lie far apart. A forward one shows too little
        to do without its detail."""
        return self.view if self.view.wraps else self.detail or self.view

    @property
    def rotation(self) -> NDArray[np.float64]:
        """From the robot's rays to the views'."""
        return levelling(self.up)


def search_raster(camera: Camera) -> Raster:
    """A taller band than methods are given, where the camera sees one and the user chose none."""
    optics = camera.optics
    top, bottom, _ = camera.optics.whole()
    if (
        not optics.all_round
        or optics.kind == "panorama"
        or not np.allclose(camera.extent, optics.band())
    ):
        return camera.raster
    # Whole tiles are added above and below, so that a method's view is just some of the rows.
    tiles = [
        min(math.floor(room / _ROW / 4 + 1e-6), round((_BAND / _ROW - PANORAMA_SHAPE[0]) / 8))
        for room in (top - camera.extent.top, camera.extent.bottom - bottom)
    ]
    if sum(tiles) % 2:
        tiles[tiles.index(max(tiles))] -= 1
    above, below = (4 * count for count in tiles)
    extent = Extent(camera.extent.top + above * _ROW, camera.extent.bottom - below * _ROW)
    return Raster(extent, (PANORAMA_SHAPE[0] + above + below, PANORAMA_SHAPE[1]))


def detail_raster(camera: Camera, search: Raster) -> Raster | None:
    """With square pixels, as fine as the images allow; None if that is hardly finer."""
    tall = search.extent.tallness
    if search.extent.wraps:
        columns = min(camera.columns // 128 * 128, _DETAIL_COLUMNS[1])
        if columns < _DETAIL_COLUMNS[0]:
            return None
    else:
        columns = min(camera.columns, round(math.sqrt(_FORWARD_PIXELS / tall))) // 8 * 8
        if columns <= search.shape[1]:
            return None
    return Raster(search.extent, (max(64, round(tall * columns / 8) * 8), columns))


def known_up(camera: Camera, frame: Frame) -> Direction | None:
    """Up in the robot's frame, by the frame's own metadata or accelerometer."""
    if frame.zenith is not None:
        return direction(camera.body_from_camera @ frame.zenith)
    return None if frame.gravity is None else direction(np.array(frame.gravity, float))


def least_size(camera: Camera, search: Raster | None, detail: Raster | None) -> Size:
    """The smallest image that these rasters need."""
    return max(
        camera.size_for(search or camera.raster), camera.size_for(detail, 1) if detail else (0, 0)
    )


def capture(
    camera: Camera, image: NDArray[Any], search: Raster, detail: Raster | None = None,
    known: Direction | None = None, guess: Direction = UP,
) -> Capture:  # fmt: skip
    """Level by what is known first, and then by the image, which may overrule that.

    Args:
        known: Up in the robot's frame, by a sensor or a given pose.
        guess: The same, for want of anything better.
    """
    if not search.extent.wraps:  # Levelling a narrow view would cut too much off it.
        fine = detail and camera.view(image, detail)
        view = fine.resampled(search) if fine else camera.view(image, search)
        return Capture(view, fine, UP, known or UP, bool(known))
    up = known or guess
    applied = up if lean(up) > MOST_LEAN else UP
    view = _levelled(camera, image, search, applied)
    seen = find_zenith(view)
    zenith = seen or direction(levelling(applied) @ up)
    if lean(zenith) > MOST_LEAN:
        up = direction(levelling(applied).T @ zenith)
        applied = up if lean(up) > MOST_LEAN else UP
        view = _levelled(camera, image, search, applied)
        zenith = direction(levelling(applied) @ up)
    fine = detail and _levelled(camera, image, detail, applied)
    if fine and (finer := find_zenith(fine)) and lean(finer) < 2 * MOST_LEAN:
        zenith = finer
    return Capture(view, fine, applied, zenith, bool(seen or known))


def lean(up: Direction) -> float:
    return math.acos(min(up[2], 1.0))


def _levelled(camera: Camera, image: NDArray[Any], raster: Raster, up: Direction) -> View:
    if up == UP:
        return camera.view(image, raster)
    whole = raster.over(camera.optics.whole())
    return camera.view(image, whole).resampled(raster, levelling(up))
