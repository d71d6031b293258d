"""A place with all that geometry needs, and the bytes of its view and its landmarks."""

import math
import struct
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from panoloc.geometry import Pose3D
from panoloc.maps.records import Place, PoseSource
from panoloc.registration.depth import Depths
from panoloc.registration.features import Features
from panoloc.registration.landmarks import Landmarks
from panoloc.registration.levelling import levelling
from panoloc.view import PANORAMA_SHAPE, Extent, Raster, View

_VIEW, _LANDMARKS = struct.Struct("<3d2HI"), struct.Struct("<4fH")
_QUALITIES = (30, 40, 50, 60, 68, 75, 80, 85, 90)
# A view gets the best JPEG quality that fits. These keep a place within 6 kB for a panorama's band,
# 12 kB for a whole sphere, 60 kB for a detailed view and 8 kB for a forward one.
_BYTES_A_PIXEL, _MOST_BYTES, _FORWARD_BYTES = 0.18, 27_000, 4200
_MOST_SIDE = 2048
_SIGMA_STEPS = 16  # A standard error is stored as a byte, in so many steps for each halving.


class Quality(NamedTuple):
    """How well a keyframe's neighbours fitted it, which sets what is expected of a query.

    Attributes:
        score: Their usual inlier score, a distinct view away. The default is a typical one.
        misfit: By what share of a step's length the images and the poses differed.
        look_alike: How well a mirror image of the place fitted, as another like it might.
    """

    score: float = 0.45
    misfit: float = 0.15
    look_alike: float = 0.15


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A place as geometry sees it.

    Attributes:
        depths: In the unit of the place's position; with none, in the scene's typical distance.
    """

    place: Place
    features: Features
    depths: Depths
    quality: Quality

    @cached_property
    def pose(self) -> Pose3D:
        """That of the stored view, which was levelled if the camera leaned."""
        return view_pose(self.place)

    @property
    def is_metric(self) -> bool:
        return self.place.source >= PoseSource.MEASURED


def view_pose(place: Place) -> Pose3D:
    if place.up[2] == 1:
        return place.camera
    return Pose3D.from_matrix(place.camera[:3], place.camera.rotation @ levelling(place.up).T)


def pack_view(view: View) -> bytes:
    rows, columns = view.image.shape
    # A taller band shows more, and is worth more bytes a pixel too.
    budget = min(
        _BYTES_A_PIXEL * view.image.size * max(1, rows / PANORAMA_SHAPE[0]) + 30, _MOST_BYTES
    )
    budget = max(budget, _BYTES_A_PIXEL * math.prod(PANORAMA_SHAPE))
    budget = budget if view.wraps else min(budget, _FORWARD_BYTES)
    image = view.image
    if not view.mask.all():  # A smooth filling costs few bytes, and rings less into the scene.
        image = np.where(
            view.mask, image, np.uint8(image[view.mask].mean() if view.mask.any() else 0)
        )
    low, high, best = 0, len(_QUALITIES) - 1, b""
    while low <= high:
        middle = (low + high + 1) // 2
        options = [cv2.IMWRITE_JPEG_QUALITY, _QUALITIES[middle], cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        data = cv2.imencode(".jpg", image, options)[1].tobytes()
        if len(data) <= budget or middle == 0:
            best, low = data, middle + 1
        else:
            high = middle - 1
    return view_record(Raster(view.extent, (rows, columns)), pack_mask(view), best)


def pack_mask(view: View) -> bytes:
    return b"" if view.mask.all() else zlib.compress(np.packbits(view.mask).tobytes(), 9)


def view_record(raster: Raster, mask: bytes, jpeg: bytes) -> bytes:
    return _VIEW.pack(*raster.extent, *raster.shape, len(mask)) + mask + jpeg


def raster_of(record: bytes) -> Raster:
    top, bottom, across, rows, columns, _ = _VIEW.unpack_from(record)
    return Raster(Extent(top, bottom, across), (rows, columns))


def with_extent(record: bytes, extent: Extent) -> bytes:
    """The same view, taken to cover other angles."""
    return _VIEW.pack(*extent, *_VIEW.unpack_from(record)[3:]) + record[_VIEW.size :]


def jpeg_of(record: bytes) -> bytes:
    return record[_VIEW.size + _VIEW.unpack_from(record)[-1] :]


def unpack_view(record: bytes) -> View:
    top, bottom, across, rows, columns, mask_bytes = _VIEW.unpack_from(record)
    jpeg = jpeg_of(record)
    angles_fit = -2 < bottom < top < 2 and 0 < across <= math.tau
    # The size is checked first, so that a file can't have us allocate what it likes.
    start = b"\xff\xd8\xff\xe0"
    size = struct.pack(">3H", 0x0B08, rows, columns)
    size_fits = all(16 <= side <= _MOST_SIDE and side % 8 == 0 for side in (rows, columns))
    if not (angles_fit and size_fits and jpeg.startswith(start) and jpeg[92:98] == size):
        raise ValueError("not a view")
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    if image is None or image.shape != (rows, columns):
        raise ValueError("not a view")
    mask = np.ones(image.shape, bool)
    if mask_bytes:
        bits = _inflated(record[_VIEW.size : _VIEW.size + mask_bytes], image.size // 8)
        mask = np.unpackbits(bits).view(bool).reshape(image.shape)
    return View(np.asarray(image, np.uint8), mask, Extent(top, bottom, across))


def pack_landmarks(landmarks: Landmarks, depths: Depths, quality: Quality) -> bytes:
    # Landmarks come in order, so the steps between their positions are small and compress well.
    positions = landmarks.levels << 24 | landmarks.rows << 12 | landmarks.columns
    steps = np.diff(positions, prepend=0).astype("<u4")
    mean = (depths.mean / depths.typical).clip(0, 1000).astype("<f2")
    sigma = np.rint(_SIGMA_STEPS * (2 - np.log2(depths.sigma / depths.typical))).clip(0, 255)
    columns = [part.view(np.uint8).reshape(-1, part.itemsize) for part in (steps, mean)]
    planes = np.column_stack([*columns, sigma.astype(np.uint8)]).T.tobytes()
    return _LANDMARKS.pack(depths.typical, *quality, len(landmarks)) + zlib.compress(planes, 9)


def with_typical(record: bytes, typical: float) -> bytes:
    """Inverse depths are stored as shares of the typical one, so that alone sets their unit."""
    return struct.pack("<f", typical) + record[4:]


def unpack_landmarks(record: bytes, raster: Raster) -> tuple[Landmarks, Depths, Quality]:
    typical, score, misfit, look_alike, count = _LANDMARKS.unpack_from(record)
    rows = np.ascontiguousarray(_inflated(record[_LANDMARKS.size :], 7 * count).reshape(7, count).T)
    fields = rows.reshape(-1).view([("step", "<u4"), ("mean", "<f2"), ("sigma", "u1")])
    positions = fields["step"].cumsum(dtype=np.int32)
    mean = fields["mean"].astype(np.float32)
    levels, row, column = positions >> 24, positions >> 12 & 4095, positions & 4095
    inside = (
        (levels >= 0)
        & (levels < 3)
        & (row << levels < raster.shape[0])
        & (column << levels < raster.shape[1])
    )
    if not (
        1e-9 < typical < 1e9
        and 0.01 < score <= 10
        and 0 <= misfit <= 10
        and 0 <= look_alike <= 1
        and (inside & (mean >= 0) & (mean <= 1000)).all()
    ):
        raise ValueError("impossible landmarks")
    sigma = np.exp2(2 - fields["sigma"] / np.float32(_SIGMA_STEPS))
    depths = Depths.of(typical, mean * np.float32(typical), sigma * np.float32(typical))
    return Landmarks.at(raster, column, row, levels), depths, Quality(score, misfit, look_alike)


def _inflated(data: bytes, size: int) -> np.typing.NDArray[np.uint8]:
    try:
        return np.frombuffer(zlib.decompressobj().decompress(data, size + 1), np.uint8).reshape(
            size
        )
    except zlib.error:
        raise ValueError("not compressed") from None
