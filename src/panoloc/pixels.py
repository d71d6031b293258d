"""Pixels of any depth to 8 bits."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.errors import BadFrameError

type Pixels = NDArray[Any]

MAX_SIDE = 32_766  # OpenCV's limit for a remap; twice a 16K panorama.

_GLINT = 0.001  # A share of the pixels.


def to_8_bits(image: Pixels) -> Pixels:
    """Scale deeper pixels to 0..255.

    Sensors put 10, 12 or 14 bits into 16, so the scale is the least even depth that holds the
    brightest pixel. Floats that stay below 2, but for a glint, are taken to run from 0 to 1.
    """
    if image.dtype == np.uint8:
        return image
    brightest = float(image.max())
    if not np.isfinite(brightest):
        raise BadFrameError("the image holds NaN or infinity; replace those pixels")
    if image.dtype.kind in "fb" and (brightest < 2 or np.mean(image >= 2) < _GLINT):
        scale = 255.0
    else:
        depth = max(8, (int(max(brightest, 0)).bit_length() + 1) // 2 * 2)
        scale = 255 / (2**depth - 1)
    if image.dtype != np.uint16:
        if image.min() * scale < -64:
            raise BadFrameError("the image has negative pixels; pass it before normalising")
        image = np.maximum(image, 0, dtype=np.float32)
    return cv2.convertScaleAbs(image, alpha=scale)
