"""ROS 1 and ROS 2 messages, from rospy, rclpy or rosbags, known by their fields alone."""

import re
from typing import Any

import cv2
import numpy as np

from panoloc.errors import BadFrameError
from panoloc.pixels import Pixels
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
# A plane of luma, and then one of U and V in turn. OpenCV converts those with half the resolution.
PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21, "nv24": None}
# YUV to RGB by ITU-R BT.601 with luma from 16 to 235, as OpenCV does it for the other two.
_GAINS = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
BT_601 = np.column_stack([_GAINS, -_GAINS @ (16, 128, 128)])
# FFmpeg's decoders, by what a format or the name of an encoder holds, such as h264_nvenc.
CODECS = {"264": "h264", "265": "hevc", "hevc": "hevc", "vp9": "vp9", "av1": "libdav1d"}


def is_image_message(thing: object) -> bool:
    """Whether this is a `sensor_msgs/Image` or `CompressedImage`."""
    return hasattr(thing, "data") and (
        hasattr(thing, "step") or isinstance(getattr(thing, "format", None), str)
    )


def message_time(message: Any) -> float | None:
    """The header's stamp in seconds. None if the publisher left it at zero."""
    header = getattr(message, "header", None)
    stamp: Any = getattr(header, "stamp", None) if header else getattr(message, "timestamp", None)
    if hasattr(stamp, "secs"):  # As rospy names them.
        return float(stamp.secs + stamp.nsecs / 1e9) or None
    if hasattr(stamp, "sec"):
        return float(stamp.sec + stamp.nanosec / 1e9) or None
    return None


def video_codec(message: Any) -> str | None:
    """FFmpeg's decoder for a message that holds a packet of video. None for a whole image."""
    if hasattr(message, "step"):
        return None
    name = message.format if hasattr(message, "format") else message.encoding
    codec = next((codec for sign, codec in CODECS.items() if sign in name.lower()), None)
    if codec is None and hasattr(message, "pts"):
        raise BadFrameError(f"the codec {name!r} isn't supported; record H.264 or H.265")
    return codec


def message_pixels(message: Any, decoding: Decoding) -> Pixels:
    if not hasattr(message, "step"):
        if video_codec(message):
            raise BadFrameError("a packet of video is no image by itself; read it from its bag")
        return decode(bytes(message.data), decoding)

    encoding = message.encoding.lower()
    listed = isinstance(message.data, list)
    data = np.frombuffer(bytes(message.data) if listed else message.data, np.uint8)
    if encoding in PLANAR:
        return _planar_pixels(message, data, decoding)
    parts = re.fullmatch(r"(\D+)(8|16)?", SYNONYMS.get(encoding, encoding))
    if not parts or parts[1] not in LAYOUTS:
        raise BadFrameError(
            f"the encoding {message.encoding!r} isn't supported; "
            "use a topic in mono, RGB, BGR, Bayer, YUV 4:2:2, NV12, NV21 or NV24"
        )
    channels, to_rgb, to_grey = LAYOUTS[parts[1]]
    dtype = np.dtype((">u2" if message.is_bigendian else "<u2") if parts[2] == "16" else "u1")
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    row = width * channels * dtype.itemsize
    if not (height > 0 and 0 < row <= step and height * step <= data.size):
        raise _misfit(message, data)
    rows = np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :row]).view(dtype)
    image = decoding.to_8_bits(rows.astype(dtype.newbyteorder("="), copy=False))
    if channels > 1:
        image = image.reshape(height, width, channels)
    conversion = to_grey if decoding.grey else to_rgb
    try:
        return image if conversion is None else cv2.cvtColor(image, conversion)
    except cv2.error:
        raise BadFrameError(f"{encoding} can't be {width}x{height}; check the publisher") from None


def _planar_pixels(message: Any, data: Pixels, decoding: Decoding) -> Pixels:
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    conversion = PLANAR[message.encoding.lower()]
    rows = height * 3 if conversion is None else height * 3 // 2  # Each as long as one of luma.
    if step * height == data.size:  # Some publishers count the colour planes into the step.
        step = data.size // max(rows, 1)
    is_odd = conversion is not None and (height % 2 or width % 2)
    if is_odd or not (height > 0 and 0 < width <= step and rows * step <= data.size):
        raise _misfit(message, data)
    planes = data[: rows * step].reshape(rows, step)
    luma = planes[:height, :width]
    if decoding.grey:
        return luma.copy()
    if conversion is not None:
        return cv2.cvtColor(planes[:, :width], conversion)
    chroma = planes[height:].reshape(height, step, 2)[:, :width]
    return cv2.transform(np.dstack([luma, chroma]), BT_601)


def _misfit(message: Any, data: Pixels) -> BadFrameError:
    return BadFrameError(
        f"{data.size} bytes at step {message.step} don't make {message.width}x{message.height} "
        f"pixels of {message.encoding.lower()}; check the publisher"
    )
