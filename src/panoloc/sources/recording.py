"""A bag's files as one: its topics, and their messages deserialised."""

import logging
from bisect import bisect_left
from collections.abc import Container, Generator, Sequence
from compression import zstd
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
lazy from rosbags.typesys.store import Typestore

from panoloc.errors import SourceError
from panoloc.sources.bag_files import missing_parts, open_storage
from panoloc.sources.bag_index import Storage, Times, Topic
from panoloc.sources.messages import message_time

log = logging.getLogger(__name__)

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # A CDR message begins with a zero.
# For types that rosbags doesn't know, in bags that hold no definitions: up to Humble, in SQLite.
DEFINITIONS = {
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    ),
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": (
        "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
        "uint8 flags\nbool is_bigendian\nuint8[] data"
    ),
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
}


class Stamped(NamedTuple):
    """A message, or None if it is damaged, and its stamp, or the recorder's if that is zero."""

    message: Any
    time: float


class Recording:
    def __init__(self, path: Path, files: list[Path]) -> None:
        self.path = path
        self._storages: list[Storage] = []
        self.topics: dict[str, Topic] = {}  # Those that have messages.
        missing = missing_parts(path, files) if path.is_dir() else []
        self._faults = [f"{path}: its file {name} is missing" for name in missing]
        refusal = None
        for file in files:
            try:
                storage = open_storage(file)
            except SourceError as error:  # Such as the file that was just begun at a crash.
                refusal = refusal or error
                self._faults.append(f"Skipped {error}")
                continue
            if not storage.is_whole:
                self._faults.append(
                    f"{file}: ends early, as when its recorder is killed; read as far as it goes"
                )
            self._storages.append(storage)
            self.topics |= {name: storage.topics[name] for name in storage.counts}
        if not self.topics and self._faults:
            cut = f"{path}: the bag is damaged or cut short before its first message; copy it again"
            raise refusal or SourceError(cut)

    def warn_of_faults(self) -> None:
        while self._faults:
            log.warning("%s", self._faults.pop(0))

    def topics_of(self, types: Container[str]) -> list[str]:
        return sorted(
            name
            for name, topic in self.topics.items()
            if topic.type in types and topic.encoding in ("ros1", "cdr")
        )

    def choose(self, topics: list[str], wanted: str | None, kind: str, option: str) -> str:
        """The one of `topics` that is wanted, or the only one."""
        fits = [name for name in topics if not wanted or name.strip("/") == wanted.strip("/")]
        if len(fits) == 1:
            return fits[0]
        if not topics:
            others = ", ".join(sorted(self.topics)) or "none"
            asked = f" such as {wanted}" if wanted else ""
            raise SourceError(f"{self.path}: no {kind} topic{asked}; its topics are: {others}")
        cause = f"no {kind} topic {wanted}" if wanted else f"several {kind} topics"
        raise SourceError(f"{self.path}: {cause}; pass {option} with one of {', '.join(topics)}")

    def count(self, topic: str) -> int:
        return sum(storage.counts.get(topic, 0) for storage in self._storages)

    def times(self, topic: str) -> Times:
        return np.concatenate([s.times(topic) for s in self._storages if topic in s.counts])

    def messages(self, topic: str, numbers: Sequence[int] | None = None) -> Generator[Stamped]:
        """All of a topic's messages, or those with these rising numbers."""
        numbers = range(self.count(topic)) if numbers is None else numbers
        kind = self.topics[topic]
        try:
            store = _types(kind)
        except TypesysError:
            raise SourceError(
                f"{self.path}: the definition of {kind.type} can't be read; choose another topic"
            ) from None
        deserialize = store.deserialize_ros1 if kind.encoding == "ros1" else store.deserialize_cdr
        first = 0
        for storage in self._storages:
            end = first + storage.counts.get(topic, 0)
            here = numbers[bisect_left(numbers, first) : bisect_left(numbers, end)]
            own = [number - first for number in here]
            first = end
            if not own:
                continue
            try:
                with closing(storage.messages(topic, own)) as stored:
                    for recorded, data in stored:
                        try:
                            if data and kind.encoding == "cdr" and data[:4] == ZSTD_MAGIC:
                                data = zstd.decompress(data)
                            message = deserialize(data, kind.type) if data else None
                        except MemoryError:
                            raise
                        except Exception:  # The code that rosbags generates raises many kinds.
                            message = None
                        yield Stamped(message, message_time(message) or recorded / 1e9)
            except OSError as error:
                raise SourceError(f"{storage.path}: {error.strerror}; check the path") from None


@cache
def _types(topic: Topic) -> Typestore:
    """No other topic's definition is parsed, so none can get in the way."""
    store = _standard_types(topic.encoding)
    if topic.type in store.fielddefs:  # The messages that we read have never changed.
        return store
    own = get_typestore(Stores.EMPTY)
    own.register(store.fielddefs)
    types = get_types_from_msg(topic.definition or DEFINITIONS.get(topic.type, ""), topic.type)
    own.register({name: fields for name, fields in types.items() if name not in own.fielddefs})
    return own


@cache
def _standard_types(encoding: str) -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
