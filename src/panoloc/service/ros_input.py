"""From ROS's messages to sights and orders."""

import bisect
import math
from collections import deque
from typing import Any

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.geometry import Pose, Pose3D
from panoloc.service.records import Cancel, Follow, FromRos, GoTo, Label, Refused, Request
from panoloc.service.ros_types import decode
from panoloc.service.settings import Settings
from panoloc.service.sight import GREY, ON_THE_AXIS, Sight
from panoloc.sources import bag_imu
from panoloc.sources.bag_camera import RECTIFIED, as_recorded
from panoloc.sources.messages import message_pixels, message_time
from panoloc.sources.rotations import between, quaternion_pose
from panoloc.sources.transforms import Transforms

_ODOMETRY_KEPT = 500  # Messages: two seconds of the quickest drivers'.
_LONGEST_GAP = 0.5  # Seconds between two messages of odometry, across which it is interpolated.
_LONGEST_LEAD = 0.15  # Seconds by which an image may be newer: odometry at 10 Hz, a little late.
# Past its last message, odometry is extrapolated, up to so many steps from the one before. The two
# may have come in a burst, which would make the speed far too high.
_MOST_STEPS = 3.0
# Seconds after an IMU's reading in which others are skipped. A whole period would skip the next
# reading of an IMU at just that rate, whenever it came a little early.
_IMU_PAUSE = 0.75 / bag_imu.RATE
_JUDGING_PERIOD = 1.0  # Seconds. How an IMU sits and what it sends hardly change in that time.
_FRAMES_KEPT = 100  # Far more than a robot's sensors have, but a bound on memory.
_ORDERS = ("goal_pose", "goal", "follow", "label")


class RosInput:
    """Keeps the sensors' last few seconds, to match them to each image's stamp.

    Attributes:
        stamp, last: The last image's stamp, as seconds and nanoseconds, and its sight.
        odom_frame: The odometry's fixed frame.
        knows_mount: The camera's position on the robot was given, or `tf` has it.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._transforms = Transforms()
        self._mounts: dict[str, Pose3D | None] = {}
        self._odometry: deque[tuple[float, Pose3D]] = deque(maxlen=_ODOMETRY_KEPT)
        self._imu: deque[bag_imu.ImuReading] = deque(maxlen=bag_imu.KEPT)
        self._imu_frame = ""
        self._imu_read = self._imu_judged = -math.inf
        self._usual_up: bag_imu.Vector | None = None
        self._has_orientation = False
        self._info: Any = None
        self.stamp = (0, 0)
        self.odom_frame = ""
        self.knows_mount = False
        self.last: Sight | None = None

    def sight(self, record: FromRos, data: bytes) -> Sight:
        message = decode(record.topic, data)
        stamp = message.header.stamp
        time = message_time(message) or record.now
        self.stamp = (stamp.sec, stamp.nanosec) if message_time(message) else as_stamp(time)
        frame = Frame(
            message_pixels(message, GREY),
            time,
            self._odometry_at(time),
            camera_info=self._info and as_recorded(self._info, bool(RECTIFIED.search(record.name))),
            gravity=self._gravity_at(time),
        )
        # Only its position: the map has learned which way it faces, and `tf` has no convention
        # for the axes of an all-round camera.
        by_tf = self._mount(message.header.frame_id)
        mount = self._settings.camera_at or (by_tf and Pose(by_tf.x, by_tf.y))
        self.knows_mount = mount is not None
        self.last = Sight(frame, record.sent - (record.now - time), mount or ON_THE_AXIS)
        return self.last

    def take(self, record: FromRos, data: bytes) -> Request | Refused | None:
        """Keep a sensor's message, or make an order of it."""
        if record.topic in _ORDERS:
            try:
                return self._order(record.topic, decode(record.topic, data))
            except SourceError as error:
                return Refused(str(error), None)
        if record.topic == "imu" and 0 <= record.now - self._imu_read < _IMU_PAUSE:
            return None
        message = decode(record.topic, data)
        time = message_time(message) or record.now
        if record.topic == "camera_info":
            self._info = message
        elif record.topic == "tf_static":
            self._transforms.set_static(message)
            self._mounts.clear()
        elif record.topic == "odom":
            self._add_odometry(message, time)
        elif record.topic == "imu":
            self._imu_frame = message.header.frame_id
            self._imu_read = record.now
            self._imu += bag_imu.readings_of([(message, time)])
        return None

    def _order(self, topic: str, message: Any) -> Request:
        if topic == "label":
            return Label(message.data)
        if topic != "goal_pose":
            text = message.data.strip()
            if not text:
                return Cancel()
            return GoTo(text) if topic == "goal" else Follow(text)
        frame = message.header.frame_id.lstrip("/")
        wanted = self._settings.map_frame
        if frame not in ("", wanted):
            raise SourceError(f"the goal is in the frame {frame!r}; give it in {wanted!r}")
        at, pose = message.pose.position, _pose(message.pose)
        return GoTo((at.x, at.y, pose.yaw if pose else 0.0))

    def _mount(self, frame: str) -> Pose3D | None:
        """A frame's fixed pose on the robot."""
        if frame not in self._mounts:
            if len(self._mounts) > _FRAMES_KEPT:
                self._mounts.clear()
            base = self._settings.base_frame
            self._mounts[frame] = self._transforms.mounting(frame.lstrip("/"), [base])
        return self._mounts[frame]

    def _add_odometry(self, message: Any, time: float) -> None:
        if (pose := _pose(message.pose.pose)) is None:
            raise SourceError("the odometry has no valid pose; check its publisher")
        if (child := self._mount(message.child_frame_id)) and any(child):
            pose = pose.compose(child.inverse())
        if self._odometry and time <= self._odometry[-1][0]:
            if self._odometry[-1][0] - time < _LONGEST_GAP:
                return
            self._odometry.clear()  # The clock was set back, as when a bag plays again.
        self._odometry.append((time, pose))
        self.odom_frame = message.header.frame_id.lstrip("/")

    def _odometry_at(self, time: float) -> Pose | None:
        known = self._odometry
        if len(known) < 2 or not known[0][0] <= time <= known[-1][0] + _LONGEST_LEAD:
            return None
        after = min(bisect.bisect(known, time, key=lambda entry: entry[0]), len(known) - 1)
        (start, first), (end, second) = known[after - 1], known[after]
        if end - start > _LONGEST_GAP:
            return None
        return between(first, second, min((time - start) / (end - start), _MOST_STEPS))[0].planar

    def _gravity_at(self, time: float) -> bag_imu.Vector | None:
        if self._imu and not 0 <= time - self._imu_judged < _JUDGING_PERIOD:
            self._usual_up, self._has_orientation = bag_imu.usual_up(self._imu)
            self._imu_judged = time
        if self._usual_up is None:
            return None
        mounting = bag_imu.imu_mounting(self._mount(self._imu_frame), self._usual_up)
        if mounting is None:
            return None
        return bag_imu.gravity_at(self._imu, time, mounting, self._has_orientation)


def as_stamp(time: float) -> tuple[int, int]:
    seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
    return seconds, nanoseconds


def _pose(message: Any) -> Pose3D | None:
    at, turn = message.position, message.orientation
    pose = quaternion_pose(at.x, at.y, at.z, (turn.x, turn.y, turn.z, turn.w))
    return pose if pose and math.isfinite(sum(pose)) else None
