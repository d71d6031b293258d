"""Pixels of any depth to 8 bits, and the sizes of images."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.errors import BadFrameError

type Pixels = NDArray[Any]
type Size = tuple[int, int]  # Width, height.

MAX_SIDE = 32_766  # OpenCV's limit for a remap; twice a 16K panorama.

# The share of pixels that may be brighter than white: hot pixels, a glint, or one stuck row of 240.
_OUTLIERS = 0.005
# Sensors put 10, 12 or 14 bits into 16, so every even depth is a candidate.
_WHITES = [float(2**depth - 1) for depth in range(8, 65, 2)]


def to_8_bits(image: Pixels) -> Pixels:
    """Scale the deeper pixels of a lone image to 0..255."""
    return image if image.dtype == np.uint8 else scaled(image, white_level(image))


def white_level(image: Pixels, least: float = 0.0) -> float:
    """The top of the least bit depth, from `least` up, that holds all but a few outliers.

    Floats that stay below 2 are taken to run from 0 to 1.
    """
    brightest = float(image.max())
    if not np.isfinite(brightest):
        raise BadFrameError("the image holds NaN or infinity; replace those pixels")
    for white in [1.0, *_WHITES] if image.dtype.kind in "fb" else _WHITES:
        limit = white + 1
        if white >= least and (
            brightest < limit or np.count_nonzero(image >= limit) < _OUTLIERS * image.size
        ):
            return white
    return brightest


def scaled(image: Pixels, white: float) -> Pixels:
    """As 8 bits, with `white` and all above it at 255."""
    scale = 255 / white
    if image.dtype != np.uint16:
        if image.min() * scale < -64:
            raise BadFrameError("the image has negative pixels; pass it before normalising")
        image = np.clip(image, 0, white, dtype=np.float32)
    return cv2.convertScaleAbs(image, alpha=scale)


def same_proportions(one: Size, other: Size) -> bool:
    """True to within 1%, or a pixel's rounding of the smaller."""
    (width, height), (large_width, large_height) = sorted([one, other])
    slack = max(large_width + large_height, 0.01 * width * large_height)
    return abs(width * large_height - height * large_width) <= slack
