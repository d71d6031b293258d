"""One image, with what the robot knew of itself when it was taken."""

import math
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from panoloc.frame import Frame
from panoloc.geometry import Pose
from panoloc.localization import Fix
from panoloc.service.records import Image
from panoloc.sources import as_frame
from panoloc.sources.images import Decoding, decode
from panoloc.sources.messages import message_pixels

GREY = Decoding(grey=True)
ON_THE_AXIS = Pose(0.0, 0.0)
#: The rows and columns of x, y and yaw in a covariance of all six.
PLANAR = np.ix_((0, 1, 5), (0, 1, 5))


class Sight(NamedTuple):
    """What the pilot is shown.

    Attributes:
        frame: Its odometry is the robot's own.
        taken: When, by the monotonic clock.
        mount: The camera's pose on the robot. A map holds the camera's poses.
    """

    frame: Frame
    taken: float
    mount: Pose

    @classmethod
    def of(cls, record: Image, data: bytes, received: float, mount: Pose) -> Sight:
        if record.encoding is None:
            pixels = decode(data, GREY)
        else:
            step = record.step or len(data) // max(record.height, 1)
            layout = {"width": record.width, "height": record.height, "step": step}
            message = SimpleNamespace(
                data=data, encoding=record.encoding, is_bigendian=False, **layout
            )
            pixels = message_pixels(message, GREY)
        odometry = Pose(*record.odometry) if record.odometry else None
        frame = as_frame(Frame(pixels, record.time, odometry, gravity=record.gravity))
        return cls(frame, received - record.age, mount)

    @property
    def from_camera(self) -> Frame:
        """With the camera's odometry: off the wheels' axis, it swings when the robot turns."""
        odometry = self.frame.odometry
        return replace(self.frame, odometry=odometry and odometry.compose(self.mount))

    def robot_pose(self, fix: Fix) -> tuple[Pose | None, list[float] | None]:
        """Where the robot stands, and the covariance of its x, y and yaw."""
        if fix.pose is None or fix.covariance is None:
            return None, None
        pose = fix.pose.compose(self.mount.step_to(ON_THE_AXIS))
        # An error of yaw swings the robot round the camera.
        swing = np.array([[1, 0, fix.pose.y - pose.y], [0, 1, pose.x - fix.pose.x], [0, 0, 1]])
        covariance = (swing @ fix.covariance[PLANAR] @ swing.T).ravel().tolist()
        return (pose, covariance) if math.isfinite(sum(pose) + sum(covariance)) else (None, None)
