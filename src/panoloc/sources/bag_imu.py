"""Which way is up at each of a bag's images, from its IMU."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D
from panoloc.sources.bag_index import Times
from panoloc.sources.recording import Recording
from panoloc.sources.rotations import quaternion_pose
from panoloc.sources.source import spread
from panoloc.sources.transforms import Transforms

log = logging.getLogger(__name__)

IMU_TYPES = ("sensor_msgs/msg/Imu",)
# REP 105's name for the robot, its shadow on the floor, and what drivers call a bare camera's body.
ROBOT_FRAMES = ("base_link", "base_footprint", "camera_link")
STANDARD_GRAVITY = 9.80665  # Metres a second squared.
RATE = 50  # Readings a second that are used. A hand sways at a few hertz at most.
HALF_WINDOW = 0.5  # Seconds. A second holds a whole stride, over which a walker's jolts cancel.
MAX_AGE = 0.1  # Seconds, in which a swaying stick leans by a few degrees more.
MAX_DELAY = 1.0  # Seconds by which an image may reach the recorder later than the IMU's readings.
KEPT = 3 * RATE  # The window and the delay take 2 s, and a stride may give 1.5 times `RATE`.
SURVEYED = 16  # Readings, spread over the recording, from which the IMU is judged.
NEAR_LEVEL = math.radians(15)  # Beyond a ramp, but far short of a sensor that is on its side.
AGREEMENT = math.radians(30)  # Between the two ways up. Wrong conventions are 90 or 180 apart.
# Some drivers count in g, and so read 1 at rest. Those that subtract gravity read about 0.
LEAST_GRAVITY = 0.7

type Vector = tuple[float, float, float]


class ImuReading(NamedTuple):
    """Up in the IMU's frame, by its orientation and by its accelerometer, where it gives those."""

    time: float
    oriented: Vector | None
    measured: Vector | None


class Imu(NamedTuple):
    """A topic whose readings can be used. `mounting` takes them to the robot's frame."""

    recording: Recording
    topic: str
    mounting: NDArray[np.float64]
    has_orientation: bool


class GravityReader:
    """Reads an IMU in step with the images, so that a bag is gone through only once.

    Args:
        images: The numbers of the images that will be asked about, rising.
        recorded: When each of those reached the recorder.
    """

    def __init__(self, imu: Imu, images: Sequence[int], recorded: Times) -> None:
        times = imu.recording.times(imu.topic)
        step = max(int(times[-1] - times[0]) / len(times) / 1e9, 1e-4)
        stride = max(round(1 / RATE / step), 1)
        # Images may be far apart, as in a sample, so only the readings around each are read.
        starts, ends = (
            np.searchsorted(times[::stride], recorded + round(offset * 1e9)).tolist()
            for offset in (-HALF_WINDOW - MAX_DELAY, HALF_WINDOW)
        )
        wanted: list[int] = []
        self._due: dict[int, int] = {}  # By image: how many readings are read by then.
        for image, start, end in zip(images, starts, ends, strict=True):
            first = max(start * stride, wanted[-1] + stride if wanted else 0)
            wanted += range(first, end * stride, stride)
            self._due[image] = len(wanted)
        self._imu = imu
        self._messages = imu.recording.messages(imu.topic, wanted)
        self._taken = 0
        self._window: deque[ImuReading] = deque(maxlen=KEPT)

    def at(self, image: int, time: float) -> Vector | None:
        """`Frame.gravity` for the image with this number and stamp."""
        count = max(self._due[image] - self._taken, 0)
        self._window += readings_of(islice(self._messages, count))
        self._taken += count
        return gravity_at(self._window, time, self._imu.mounting, self._imu.has_orientation)

    def close(self) -> None:
        self._messages.close()


def survey_imu(recording: Recording, topic: str, first_part: Recording | None) -> Imu | None:
    """None unless it shows gravity, and its mounting is known. `first_part` may hold tf_static."""
    messages = list(recording.messages(topic, spread(recording.count(topic), SURVEYED)))
    usual, has_orientation = usual_up(readings_of(messages))
    if not usual:
        return None

    frame = next(message.header.frame_id for message, _ in messages if message)
    transforms = Transforms()
    transforms.add_static(recording)
    if first_part:
        transforms.add_static(first_part)
    mounting = imu_mounting(transforms.mounting(frame.lstrip("/"), ROBOT_FRAMES), usual)
    if mounting is not None:
        return Imu(recording, topic, mounting, has_orientation)
    log.info(
        "%s: %s isn't used, as it isn't level and tf_static doesn't lead from base_link to %r",
        recording.path, topic, frame,
    )  # fmt: skip
    return None


def usual_up(readings: Sequence[ImuReading]) -> tuple[Vector | None, bool]:
    """Up in the IMU's frame on average, and whether its orientation can be believed."""
    oriented = _mean(reading.oriented for reading in readings)
    measured = _mean(reading.measured for reading in readings)
    if oriented and measured and _angle(oriented, measured) > AGREEMENT:
        oriented = None  # Such as one that counts from north, east and down, against REP 145.
    return oriented or measured, oriented is not None


def imu_mounting(pose: Pose3D | None, usual: Vector) -> NDArray[np.float64] | None:
    """From its frame to the robot's: by its pose on the robot, or else as it is if it is level."""
    if pose:
        return pose.rotation
    return np.eye(3) if _angle(usual, (0, 0, 1)) <= NEAR_LEVEL else None


def gravity_at(
    readings: Iterable[ImuReading], time: float, mounting: NDArray[np.float64], oriented: bool
) -> Vector | None:
    near = [reading for reading in readings if abs(reading.time - time) <= HALF_WINDOW]
    nearest = min(near, key=lambda reading: abs(reading.time - time), default=None)
    if nearest is None or abs(nearest.time - time) > MAX_AGE:
        return None
    if up := (oriented and nearest.oriented) or _mean(reading.measured for reading in near):
        x, y, z = (mounting @ up).tolist()
        return x, y, z
    return None


def readings_of(messages: Iterable[tuple[Any, float]]) -> list[ImuReading]:
    return [ImuReading(time, _oriented(imu), _measured(imu)) for imu, time in messages if imu]


def _oriented(imu: Any) -> Vector | None:
    """A covariance of -1 means "not given". Many drivers just leave the quaternion as it comes."""
    turn = imu.orientation
    if imu.orientation_covariance[0] == -1 or not (turn.x or turn.y or turn.z):
        return None
    if not (pose := quaternion_pose(0, 0, 0, (turn.x, turn.y, turn.z, turn.w))):
        return None
    x, y, z = (STANDARD_GRAVITY * pose.rotation[2]).tolist()
    return x, y, z


def _measured(imu: Any) -> Vector | None:
    push = imu.linear_acceleration
    is_given = imu.linear_acceleration_covariance[0] != -1
    return (
        (push.x, push.y, push.z) if is_given and math.isfinite(push.x + push.y + push.z) else None
    )


def _mean(vectors: Iterable[Vector | None]) -> Vector | None:
    """None if it is too short to be gravity."""
    if not (given := [vector for vector in vectors if vector]):
        return None
    x, y, z = (sum(axis) / len(given) for axis in zip(*given, strict=True))
    return (x, y, z) if LEAST_GRAVITY < math.hypot(x, y, z) < math.inf else None


def _angle(a: Vector, b: Vector) -> float:
    return math.atan2(math.hypot(*np.cross(a, b)), math.sumprod(a, b))
