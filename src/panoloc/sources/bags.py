"""ROS 1 and ROS 2 bags as a source, with no ROS installed."""

import logging
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from panoloc.errors import BadFrameError, SourceError
from panoloc.frame import Frame
from panoloc.phrases import counted, option
from panoloc.sources import bag_poses
from panoloc.sources.axes import to_ros_axes
from panoloc.sources.bag_camera import camera_info
from panoloc.sources.bag_files import METADATA, find_bag
from panoloc.sources.bag_imu import IMU_TYPES, GravityReader, Imu, survey_imu
from panoloc.sources.bag_poses import FIX_TYPES, ODOMETRY_TYPES, POSE_TYPES
from panoloc.sources.images import Decoding
from panoloc.sources.messages import message_pixels, video_codec
from panoloc.sources.poses import Entry, Trajectory
from panoloc.sources.recording import Recording
from panoloc.sources.source import Encoded, Source, spread
from panoloc.sources.transforms import Transforms
lazy from panoloc.sources.packets import decoded
lazy from panoloc.sources.pictures import as_encoded

log = logging.getLogger(__name__)

IMAGE_TYPES = (
    "sensor_msgs/msg/Image",
    "sensor_msgs/msg/CompressedImage",
    "foxglove_msgs/msg/CompressedVideo",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
)
PROBES = 10  # Messages among which one should be undamaged.


class Bag(Source):
    """One image topic. Times are the headers' stamps, or the recorder's where those are zero.

    A folder stands for all the files of its recording. A file stands for itself, as it does for
    `rosbag play`, so that naming several reads nothing twice. `files` are those of its recording
    to read with it, itself included.
    """

    is_recording = True

    def __init__(self, path: Path, topic: str | None, files: Sequence[Path] = ()) -> None:
        path = path.parent if path.name == METADATA else path
        if not (parts := find_bag(path)):
            raise SourceError(f"{path}: not the files of one bag; name the one to read")
        self._path, self._parts = path, parts
        self._files = parts if path.is_dir() else list(files) or [path]
        self._recording = recording = Recording(path, self._files)
        topics = recording.topics_of(IMAGE_TYPES)
        self._topic = recording.choose(topics, topic, "image", option("topic"))
        is_lone = path.is_dir() and len(parts) == 1 and not (path / METADATA).exists()
        name = parts[0].name if is_lone else path.resolve().name
        super().__init__(name, recording.count(self._topic))

    def files(self) -> list[Path]:
        """With those that hold the rest of the recording, a crashed database's log included."""
        beside = [Path(f"{part}{end}") for part in self._parts for end in ("-wal", ".zstd")]
        beside.append(self._parts[0].with_name(METADATA))
        return self._parts + [path for path in beside if path.exists()]

    def own_poses(self) -> Trajectory | None:
        """From the only topic that tracks the robot. Satellite fixes are the last resort."""
        recording = self._recording
        if topics := bag_poses.tracking_topics(recording, POSE_TYPES, self._topic):
            return self.topic_poses(recording.choose(topics, None, "pose", option("poses")))
        topics = bag_poses.tracking_topics(recording, FIX_TYPES, self._topic)
        if len(topics) == 1 and (fixes := self._fixes(topics[0])):
            return fixes
        if others := recording.topics_of(POSE_TYPES + FIX_TYPES):
            log.warning(
                "%s: no poses are taken, as no topic plainly tracks the robot; if one of %s does, "
                "name it with %s", self.name, ", ".join(others), option("poses"),
            )  # fmt: skip
        return None

    def own_odometry(self) -> Trajectory:
        topics = self._recording.topics_of(ODOMETRY_TYPES)
        topics = bag_poses.tracking_topics(self._recording, ODOMETRY_TYPES, self._topic) or topics
        return self.topic_poses(
            self._recording.choose(topics, None, "odometry", option("odometry"))
        )

    def topic_poses(self, wanted: str) -> Trajectory:
        """From a topic, or from tf if `wanted` names two frames, as in `map:base_link`."""
        recording = self._recording
        if wanted.count(":") == 1:
            world, body = (frame.strip("/") for frame in wanted.split(":"))
            transforms = Transforms(recording)
            if first := self._first_part:
                transforms.add_static(first)
            name = f"{self._path}, tf {wanted}"
            entries = transforms.poses(world, body)
            return self._trajectory(name, to_ros_axes(name, entries, "optical" in body))
        topics = recording.topics_of(POSE_TYPES + FIX_TYPES)
        topic = recording.choose(topics, wanted, "pose", option("poses"))
        name = f"{self._path}, topic {topic}"
        if recording.topics[topic].type in POSE_TYPES:
            return self._trajectory(name, bag_poses.topic_entries(recording, topic, name))
        if fixes := self._fixes(topic):
            return fixes
        raise SourceError(f"{name}: the receiver never had a fix; choose other poses")

    def span(self) -> tuple[float, float] | None:
        """Roughly the images' first and last time, on the clock of their stamps."""
        if not self._first:
            return None
        recorded = self._recording.times(self._topic)
        return self._first[1], self._first[1] + int(recorded[-1] - recorded[0]) / 1e9

    def _fixes(self, topic: str) -> Trajectory | None:
        entries, origin = bag_poses.fix_entries(self._recording, topic, self.origin)
        if not (origin and any(entry.pose for entry in entries)):
            return None
        self.origin = origin
        log.info("%s: GPS poses, in metres east and north of %.6f, %.6f", self.name, *origin)
        return self._trajectory(f"{self._path}, topic {topic}", entries)

    def _trajectory(self, name: str, entries: list[Entry]) -> Trajectory:
        trajectory = Trajectory(name, entries)
        if span := self.span():
            trajectory.check_overlap(self._topic, *span)
        log.info("Reading poses from %s", name)
        return trajectory

    @cached_property
    def _first(self) -> tuple[Any, float] | None:
        """The first image message that isn't damaged, and its time."""
        with closing(self._recording.messages(self._topic, range(PROBES))) as messages:
            return next((each for each in messages if each.message), None)

    @cached_property
    def _first_part(self) -> Recording | None:
        """If a later file was named, the first, which holds what was sent only once."""
        if self._path.is_dir() or self._path == self._parts[0]:
            return None
        try:
            return Recording(self._parts[0], self._parts[:1])
        except SourceError:
            return None

    @cached_property
    def _imu(self) -> Imu | None:
        topics = self._recording.topics_of(IMU_TYPES)
        if len(topics) > 1:
            log.info("%s: no IMU is used, as there are several: %s", self.name, ", ".join(topics))
        if len(topics) != 1:
            return None
        return survey_imu(self._recording, topics[0], self._first_part)

    def _encoded(self) -> Generator[Encoded]:
        self._recording.warn_of_faults()
        if len(self._files) < len(self._parts):
            files = counted(len(self._parts), "file")
            log.info("%s: is part of a recording of %s; its folder gives all", self.name, files)
        with closing(self._read(range(self.count or 0))) as stream:
            for at, (number, encoded) in enumerate(stream):
                if number and not at:
                    lost = counted(number, "frame")
                    log.warning("%s: skipped %s before the first key frame", self.name, lost)
                yield encoded

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        info = camera_info(self._recording, self._topic)
        if info is None and self._first_part:
            info = camera_info(self._first_part, self._topic)
        stream = self._key_frames(n) if self._codec else self._read(spread(self.count or 0, n))
        with closing(stream):
            for _, encoded in stream:
                yield encoded._replace(load=partial(_with, encoded, camera_info=info))

    def _key_frames(self, n: int) -> Generator[tuple[int, Encoded]]:
        """Video decodes only from a key frame on, so take the first in each of `n` stretches."""
        count, last = self.count or 0, -1
        for part in range(n):
            # The first runs on until it has one, in case the stream's settings are sent only once.
            end = count * (part + 1) // n if part else count
            with closing(self._read(range(max(count * part // n, last + 1), end))) as stream:
                for last, encoded in islice(stream, 1):
                    yield last, encoded

    @cached_property
    def _codec(self) -> str | None:
        try:
            return video_codec(self._first[0]) if self._first else None
        except BadFrameError as error:
            raise SourceError(f"{self._path}, topic {self._topic}: {error}") from None

    def _read(self, numbers: Sequence[int]) -> Generator[tuple[int, Encoded]]:
        with ExitStack() as stack:
            gravity = None
            if self._imu:
                recorded = self._recording.times(self._topic)[list(numbers)]
                gravity = stack.enter_context(closing(GravityReader(self._imu, numbers, recorded)))
            for number, time, encoded in stack.enter_context(closing(self._images(numbers))):
                if gravity and time is not None and (up := gravity.at(number, time)):
                    encoded = encoded._replace(load=partial(_with, encoded, gravity=up))
                yield number, encoded

    def _images(self, numbers: Sequence[int]) -> Generator[tuple[int, float | None, Encoded]]:
        with closing(self._recording.messages(self._topic, numbers)) as messages:
            numbered = zip(numbers, messages, strict=True)
            if self._codec:
                for number, time, picture in decoded(self._codec, numbered):
                    yield number, time, as_encoded(f"{self.name}#{number}", time, picture)
                return
            for number, (message, time) in numbered:
                name = f"{self.name}#{number}"
                nbytes = len(message.data) if message else 0
                load = partial(_load, name, message, time)
                yield number, time, Encoded(name, load, nbytes=nbytes)


def _load(name: str, message: Any, time: float, decoding: Decoding) -> Frame:
    if message is None:
        raise BadFrameError("the message is damaged; copy the bag again")
    return Frame(message_pixels(message, decoding), time, name=name)


def _with(encoded: Encoded, decoding: Decoding, **fields: Any) -> Frame:
    return replace(encoded.load(decoding), **fields)
