"""ROS 2's messages as bytes. Those that we use are laid out alike from Humble to Lyrical."""

import functools
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from panoloc.errors import BadFrameError, SourceError
from panoloc.phrases import printable

#: The type of each topic, by the name that the stream gives it.
TYPES = {
    "image": "sensor_msgs/msg/Image",
    "compressed": "sensor_msgs/msg/CompressedImage",
    "camera_info": "sensor_msgs/msg/CameraInfo",
    "odom": "nav_msgs/msg/Odometry",
    "imu": "sensor_msgs/msg/Imu",
    "tf_static": "tf2_msgs/msg/TFMessage",
    "goal_pose": "geometry_msgs/msg/PoseStamped",
    "goal": "std_msgs/msg/String",
    "follow": "std_msgs/msg/String",
    "label": "std_msgs/msg/String",
    "pose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "tf": "tf2_msgs/msg/TFMessage",
    "status": "std_msgs/msg/String",
    "reason": "std_msgs/msg/String",
    "place": "std_msgs/msg/Int32",
    "diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
    "map": "visualization_msgs/msg/MarkerArray",
    "route": "visualization_msgs/msg/MarkerArray",
}


@functools.cache
def store() -> Typestore:
    types = get_typestore(Stores.ROS2_HUMBLE)
    for kind in TYPES.values():
        types.get_msgdef(kind)  # Its code is generated now, and not between two frames.
    return types


def decode(topic: str, data: bytes) -> Any:
    if topic not in TYPES:
        raise SourceError(f"the topic {topic!r} is unknown; use the node of this panoloc's version")
    try:
        return store().deserialize_cdr(memoryview(data), TYPES[topic])
    except SerdeError, IndexError, AssertionError:
        raise BadFrameError(f"a message on {topic} is damaged; check its publisher") from None


def encode(topic: str, **fields: Any) -> bytes:
    """A part of the message is a dictionary, or a tuple of its first fields. The rest is zero."""
    return bytes(store().serialize_cdr(_message(TYPES[topic], fields), TYPES[topic]))


def _message(kind: str, given: Any) -> Any:
    fields = store().fielddefs[kind][1]
    if not isinstance(given, dict):
        given = {name: value for (name, _), value in zip(fields, given, strict=False)}
    return store().types[kind](*(_value(shape, given.get(name)) for name, shape in fields))


def _value(shape: tuple[Nodetype, Any], given: Any) -> Any:
    node, detail = shape
    if node == Nodetype.NAME:
        return _message(detail, given or ())
    if node == Nodetype.BASE:
        if detail[0] == "string":
            return printable(given or "").replace("\0", "")
        return given or 0
    (inner, kind), length = detail
    if inner == Nodetype.NAME:
        return [_message(kind, each) for each in given or ()]
    if given is None:
        return np.zeros(length if node == Nodetype.ARRAY else 0, kind[0])
    return np.asarray(given, kind[0])
