"""ROS 1 and ROS 2 bags, through `rosbags`, with no ROS installed."""

import logging
import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

lazy from rosbags.highlevel import AnyReader
lazy from rosbags.typesys import Stores, get_typestore
lazy from rosbags.typesys.store import Typestore

from panoloc.errors import BadFrameError, PanolocError, SourceError
from panoloc.frame import Frame
from panoloc.sources.images import Decoding
from panoloc.sources.messages import message_pixels, message_time
from panoloc.sources.poses import UNKNOWN, Trajectory, entry_at, quaternion_yaw
from panoloc.sources.source import Encoded, Source, spread

log = logging.getLogger(__name__)

BAG_SUFFIXES = (".bag", ".mcap", ".db3", ".db3.zstd", ".mcap.zstd")
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
ODOMETRY_TYPES = ("nav_msgs/msg/Odometry",)
POSE_TYPES = (
    *ODOMETRY_TYPES,
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)


class Bag(Source):
    """One image topic. Times are the headers' stamps, or the recorder's where those are zero."""

    is_recording = True

    def __init__(self, path: Path, topic: str | None) -> None:
        self._path = path
        with self._opened() as reader:
            self._topics = {name: info for name, info in reader.topics.items() if info.msgcount}
            self._start, self._end = reader.start_time, reader.end_time
        self._topic = self._choose(IMAGE_TYPES, topic, "image", "--topic")
        super().__init__(path.resolve().name, self._topics[self._topic].msgcount)

    def files(self) -> list[Path]:
        return list(self._path.iterdir()) if self._path.is_dir() else [self._path]

    def own_poses(self) -> Trajectory | None:
        return self.topic_poses(None) if self._topics_of(POSE_TYPES) else None

    def own_odometry(self) -> Trajectory:
        return self._trajectory(self._choose(ODOMETRY_TYPES, None, "odometry", "--odometry"))

    def topic_poses(self, topic: str | None) -> Trajectory:
        return self._trajectory(self._choose(POSE_TYPES, topic, "pose", "--poses"))

    def span(self) -> tuple[float, float] | None:
        """Roughly the images' first and last time, on the clock of their stamps."""
        with self._opened() as reader:
            for _, message, time in islice(self._messages(reader, self._topic), 1):
                if message is not None:
                    return time, time + (self._end - self._start) / 1e9
        return None

    def _topics_of(self, types: tuple[str, ...]) -> list[str]:
        return sorted(name for name, info in self._topics.items() if info.msgtype in types)

    def _choose(self, types: tuple[str, ...], wanted: str | None, kind: str, flag: str) -> str:
        topics = self._topics_of(types)
        fits = [name for name in topics if not wanted or name.strip("/") == wanted.strip("/")]
        if len(fits) == 1:
            return fits[0]
        if not topics:
            others = ", ".join(sorted(self._topics)) or "none"
            asked = f" such as {wanted}" if wanted else ""
            raise SourceError(f"{self._path}: no {kind} topic{asked}; its topics are: {others}")
        cause = f"no {kind} topic {wanted}" if wanted else f"several {kind} topics"
        raise SourceError(f"{self._path}: {cause}; pass {flag} with one of {', '.join(topics)}")

    @contextmanager
    def _opened(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self._path], default_typestore=_default_types()) as reader:
                yield reader
        except PanolocError:
            raise
        except Exception as error:  # Damage surfaces from struct, SQLite, lz4, zstd and more.
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise SourceError(
                f"{self._path}: the bag is damaged or cut short ({cause}); "
                "mend it with `rosbag reindex`, `ros2 bag reindex` or `mcap recover`"
            ) from None

    def _messages(
        self, reader: AnyReader, topic: str, start: int | None = None
    ) -> Iterator[tuple[int, Any, float]]:
        """When each message was recorded (ns), the message or None if damaged, and its time."""
        wanted = [connection for connection in reader.connections if connection.topic == topic]
        for connection, recorded, data in reader.messages(wanted, start=start):
            try:
                message = reader.deserialize(data, connection.msgtype)
            except Exception:
                message = None
            yield recorded, message, message_time(message) or recorded / 1e9

    def _encoded(self) -> Generator[Encoded]:
        with self._opened() as reader:
            for index, (_, message, time) in enumerate(self._messages(reader, self._topic)):
                yield _as_encoded(f"{self.name}#{index}", message, time)

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        """A bag seeks by time and not by number, so these frames are named by their time."""
        if (self.count or 0) <= 4 * n:
            wanted = set(spread(self.count or 0, n))
            yield from (encoded for index, encoded in enumerate(self._encoded()) if index in wanted)
            return
        last = -1
        with self._opened() as reader:
            for part in range(n):
                start = max(self._start + (self._end - self._start) * part // n, last + 1)
                for recorded, message, time in islice(
                    self._messages(reader, self._topic, start), 1
                ):
                    last = recorded
                    yield _as_encoded(f"{self.name}@{time:.3f}", message, time)

    def _trajectory(self, topic: str) -> Trajectory:
        entries = []
        with self._opened() as reader:
            for _, message, time in self._messages(reader, topic):
                entry = UNKNOWN
                if message is not None:
                    pose = getattr(message.pose, "pose", message.pose)
                    at, turn = pose.position, pose.orientation
                    if math.isfinite(at.x + at.y):
                        yaw = quaternion_yaw(turn.x, turn.y, turn.z, turn.w)
                        entry = entry_at(at.x, at.y, yaw)
                entries.append(entry._replace(time=time))
        trajectory = Trajectory(f"{self._path}, topic {topic}", entries)
        if span := self.span():
            trajectory.check_overlap(self._topic, *span)
        log.info("%s: reading poses from %s", self.name, topic)
        return trajectory


@cache
def _default_types() -> Typestore:
    """For older ROS 2 bags, which hold no definitions. The messages we read never changed."""
    return get_typestore(Stores.ROS2_HUMBLE)


def _as_encoded(name: str, message: Any, time: float) -> Encoded:
    nbytes = 0 if message is None else len(message.data)
    return Encoded(name, partial(_load, name, message, time), nbytes=nbytes)


def _load(name: str, message: Any, time: float, decoding: Decoding) -> Frame:
    if message is None:
        raise BadFrameError("the message is damaged; copy the bag again")
    return Frame(message_pixels(message, decoding), time, name=name)
