"""Quaternions to poses, and the way between two poses."""

import math

from panoloc.geometry import Pose3D, wrap

type Quaternion = tuple[float, float, float, float]  # x, y, z and w, as in ROS.


def quaternion_pose(x: float, y: float, z: float, turn: Quaternion) -> Pose3D | None:
    """`turn` may have any length. None for zeros or NaN, which stand for no orientation."""
    qx, qy, qz, qw = turn
    squared = qx * qx + qy * qy + qz * qz + qw * qw
    if not 0 < squared < math.inf:
        return None
    # Where the body's x axis points, times `squared`.
    east, north = qw * qw + qx * qx - qy * qy - qz * qz, 2 * (qw * qz + qx * qy)
    down = 2 * (qw * qy - qx * qz)
    level = math.hypot(east, north)
    pitch = math.atan2(down, level)
    if level < 1e-9 * squared:  # Straight up or down, yaw and roll are one turn.
        return Pose3D(x, y, z, wrap(2 * math.atan2(qz, qw)), pitch, 0.0)
    roll = math.atan2(2 * (qw * qx + qy * qz), qw * qw - qx * qx - qy * qy + qz * qz)
    return Pose3D(x, y, z, wrap(math.atan2(north, east)), pitch, roll)


def between(a: Pose3D, b: Pose3D, part: float) -> tuple[Pose3D, float]:
    """The pose `part` of the way from `a` to `b`, and the whole angle between the two.

    It turns about one axis at a steady rate (slerp). Blending yaw, pitch and roll each by itself
    would not.
    """
    start, end = a.quaternion, b.quaternion
    cosine = math.sumprod(start, end)
    half = math.acos(min(abs(cosine), 1.0))
    p, q = (math.sin((1 - part) * half), math.sin(part * half)) if half else (1.0, 0.0)
    q = math.copysign(q, cosine)  # A quaternion and its negative are one turn; go the short way.
    qx, qy, qz, qw = (p * first + q * last for first, last in zip(start, end, strict=True))
    x, y, z = a.x + part * (b.x - a.x), a.y + part * (b.y - a.y), a.z + part * (b.z - a.z)
    return quaternion_pose(x, y, z, (qx, qy, qz, qw)) or a, 2 * half
