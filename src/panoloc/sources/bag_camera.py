"""The `CameraInfo` that describes an image topic's pixels as they were recorded."""

import re
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from panoloc.sources.recording import Recording

INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)
TRANSPORT = re.compile(r"/(compressed|ffmpeg|foxglove|h26[45]|hevc)$")  # What image_transport adds.
RECTIFIED = re.compile(r"(?<![a-z])(rect|rectified|undistorted)(?![a-z])")


def camera_info(recording: Recording, images: str) -> Any:
    """The first calibrated message on the topic beside `images`, as image_transport pairs them."""
    base = TRANSPORT.sub("", "/" + images.strip("/"))
    topics = {"/" + topic.strip("/"): topic for topic in recording.topics_of(INFO_TYPES)}
    for space in base, base.rpartition("/")[0]:
        if topic := topics.get(f"{space}/camera_info"):
            with closing(recording.messages(topic)) as messages:
                info = next((message for message, _ in messages if message), None)
            return info and as_recorded(info, bool(RECTIFIED.search(base.removeprefix(space))))
    return None


def as_recorded(info: Any, is_rectified: bool) -> Any:
    """A `CameraInfo` describes the whole sensor's raw image, whatever was published from it."""
    names = "DKRP" if hasattr(info, "K") else "dkrp"  # ROS 1 has capitals.
    d, k, r, p = (np.array(getattr(info, name), float) for name in names)
    k = k.reshape(3, 3)
    p = p.reshape(3, 4)
    model = info.distortion_model
    if is_rectified:
        d = np.zeros(5)
        k = p[:, :3]
        r = np.eye(3).ravel()
        model = "plumb_bob"
    if not k[0, 0]:  # Its documented sign of a camera that isn't calibrated.
        return None
    roi = info.roi
    across = max(info.binning_x, 1)
    down = max(info.binning_y, 1)
    cut = np.diag([1 / across, 1 / down, 1]) @ [
        [1, 0, -roi.x_offset],
        [0, 1, -roi.y_offset],
        [0, 0, 1],
    ]
    return replace(
        info,
        width=(roi.width or info.width) // across,
        height=(roi.height or info.height) // down,
        distortion_model=model,
        binning_x=0,
        binning_y=0,
        roi=replace(roi, x_offset=0, y_offset=0, width=0, height=0),
        **dict(zip(names, (d, (cut @ k).ravel(), r, (cut @ p).ravel()), strict=True)),
    )
