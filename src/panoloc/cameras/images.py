"""Arrays as users pass them, to grey or RGB; masks from files, and to and from text."""

import base64
import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image, ImageOps

from panoloc.errors import CameraError
from panoloc.pixels import MAX_SIDE, Size, to_8_bits

type Array = NDArray[Any]

MAX_MASK_SIDE = 2048  # A larger mask is stored shrunk.
MAX_MASK_PIXELS = 16_384 * 8192  # A 16K panorama.


def size_of(image: Array) -> Size:
    """Width and height, of anything that can be an image."""
    if not isinstance(image, np.ndarray) or image.dtype.kind not in "buif":
        raise CameraError(f"an image must be a NumPy array of numbers, not {type(image).__name__}")
    if image.ndim not in (2, 3) or image.size == 0 or image.shape[2:] > (4,):
        raise CameraError(
            f"an array of shape {image.shape} is no image; pass (rows, columns) for grey "
            "or (rows, columns, 3) for RGB"
        )
    if max(image.shape) > MAX_SIDE:
        raise CameraError(f"an image may be {MAX_SIDE} pixels wide or high at most; shrink it")
    return image.shape[1], image.shape[0]


def grey(image: Array) -> Array:
    if image.ndim == 2 or image.shape[2] < 3:
        return to_8_bits(image if image.ndim == 2 else image[..., 0])
    return cv2.cvtColor(to_8_bits(image[..., :3]), cv2.COLOR_RGB2GRAY)


def rgb(image: Array) -> Array:
    if image.ndim == 2 or image.shape[2] < 3:
        return cv2.cvtColor(grey(image), cv2.COLOR_GRAY2RGB)
    return to_8_bits(image[..., :3])


def shrunk(image: Array, longest: int) -> Array:
    """No larger than `longest` either way."""
    scale = longest / max(image.shape[:2])
    if scale >= 1:
        return image
    width, height = (max(1, round(side * scale)) for side in size_of(image))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def resized_mask(mask: Array, size: Size) -> Array:
    """True only where every pixel under the new one was."""
    hidden = np.where(mask, np.uint8(0), np.uint8(255))
    return np.asarray(cv2.resize(hidden, size, interpolation=cv2.INTER_AREA) == 0)


def png(image: Array) -> bytes:
    """The file of an 8-bit grey or RGB image."""
    ordered = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", ordered)[1].tobytes()


def mask_to_text(mask: Array) -> str:
    """A one-bit PNG, in base 64."""
    _, bits = cv2.imencode(".png", mask.astype(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])
    return base64.b64encode(bits.tobytes()).decode()


def mask_from_text(text: str) -> Array:
    try:
        file = Image.open(io.BytesIO(base64.b64decode(text, validate=True)), formats=["PNG"])
        if max(file.size) <= MAX_MASK_SIDE:
            return np.asarray(file.convert("L")) > 127
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CameraError("a stored mask is damaged") from error
    raise CameraError(f"a stored mask is larger than {MAX_MASK_SIDE} pixels")


def read_mask(path: Path) -> Array:
    """A mask image as grey. Where it is transparent, nothing was painted, so that is white."""
    try:
        with Image.open(path) as file:
            if file.width * file.height > MAX_MASK_PIXELS:
                raise CameraError(f"{path}: the mask is too large; shrink it")
            painted = (ImageOps.exif_transpose(file) or file).convert("LA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "not an image"
        raise CameraError(f"{path}: {cause}; name a mask such as a PNG file") from None
    level, opacity = np.moveaxis(np.asarray(painted), 2, 0)
    return np.where(opacity > 127, level, np.uint8(255))
