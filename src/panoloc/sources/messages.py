"""ROS 1 and ROS 2 messages, from rospy, rclpy or rosbags, known by their fields alone."""

import re
from typing import Any

import cv2
import numpy as np

from panoloc.errors import BadFrameError
from panoloc.pixels import Pixels, to_8_bits
from panoloc.sources.images import Decoding, check_size, decode

# An encoding without its depth: channels, and OpenCV's conversions to RGB and to grey.
# OpenCV names a Bayer pattern by its second row and column, ROS by its first.
LAYOUTS: dict[str, tuple[int, int | None, int | None]] = {
    "mono": (1, None, None),
    "rgb": (3, None, cv2.COLOR_RGB2GRAY),
    "bgr": (3, cv2.COLOR_BGR2RGB, cv2.COLOR_BGR2GRAY),
    "rgba": (4, cv2.COLOR_RGBA2RGB, cv2.COLOR_RGBA2GRAY),
    "bgra": (4, cv2.COLOR_BGRA2RGB, cv2.COLOR_BGRA2GRAY),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB, cv2.COLOR_BayerBG2GRAY),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB, cv2.COLOR_BayerRG2GRAY),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB, cv2.COLOR_BayerGR2GRAY),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB, cv2.COLOR_BayerGB2GRAY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY, cv2.COLOR_YUV2GRAY_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2, cv2.COLOR_YUV2GRAY_YUY2),
}
SYNONYMS = {
    "8uc1": "mono8",
    "16uc1": "mono16",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
}


def is_image_message(thing: object) -> bool:
    """Whether this is a `sensor_msgs/Image` or `CompressedImage`."""
    return hasattr(thing, "data") and (
        hasattr(thing, "step") or isinstance(getattr(thing, "format", None), str)
    )


def message_time(message: Any) -> float | None:
    """The header's stamp in seconds. None if the publisher left it at zero."""
    stamp = getattr(getattr(message, "header", None), "stamp", None)
    if stamp is None:
        return None
    if hasattr(stamp, "secs"):
        return float(stamp.secs + stamp.nsecs / 1e9) or None
    return float(stamp.sec + stamp.nanosec / 1e9) or None


def message_pixels(message: Any, decoding: Decoding) -> Pixels:
    if not hasattr(message, "step"):
        return decode(bytes(message.data), decoding)

    encoding = message.encoding.lower()
    parts = re.fullmatch(r"(\D+)(8|16)?", SYNONYMS.get(encoding, encoding))
    if not parts or parts[1] not in LAYOUTS:
        raise BadFrameError(
            f"the encoding {message.encoding!r} isn't supported; "
            "use a topic in mono, RGB, BGR, Bayer or YUV 4:2:2"
        )
    channels, to_rgb, to_grey = LAYOUTS[parts[1]]
    dtype = np.dtype((">u2" if message.is_bigendian else "<u2") if parts[2] == "16" else "u1")
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    listed = isinstance(message.data, list)
    data = np.frombuffer(bytes(message.data) if listed else message.data, np.uint8)
    row = width * channels * dtype.itemsize
    if not (height > 0 and 0 < row <= step and height * step <= data.size):
        raise BadFrameError(
            f"{data.size} bytes at step {step} don't make {width}x{height} pixels of {encoding}; "
            "check the publisher"
        )
    rows = np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :row]).view(dtype)
    image = to_8_bits(rows.astype(dtype.newbyteorder("="), copy=False))
    if channels > 1:
        image = image.reshape(height, width, channels)
    conversion = to_grey if decoding.grey else to_rgb
    try:
        return image if conversion is None else cv2.cvtColor(image, conversion)
    except cv2.error:
        raise BadFrameError(f"{encoding} can't be {width}x{height}; check the publisher") from None
