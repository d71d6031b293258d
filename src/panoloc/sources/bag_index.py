"""What a bag's file holds, and where: the part that ROS 1's format and MCAP have in common.

Both are a run of chunks, each followed by an index of its messages, and then a summary that a
crashed recorder never writes. `rosbags` needs that summary, so the files are walked here instead.
"""

import bz2
import struct
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Generator, Sequence
from compression import zstd
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import lz4.frame  # type: ignore[import-untyped]

from panoloc.errors import SourceError

# What a parser or a decompressor raises on bytes that are not what they should be.
DAMAGE = (struct.error, ValueError, LookupError, EOFError, RuntimeError, zstd.ZstdError)
COMPRESSIONS = ("", "none", "bz2", "lz4", "zstd")
# An IMU is read half a second ahead of the images. The chunks between are unpacked once for both.
SHARED_CHUNKS = 64
SHARED_BYTES = 64 << 20

type Times = NDArray[np.int64]  # Nanoseconds on the recorder's clock.
type Messages = Generator[tuple[int, bytes | memoryview | None]]  # Times and data; None if damaged.


class Topic(NamedTuple):
    """`type` is spelled as in ROS 2. `encoding` is "ros1" or "cdr", if we can read it."""

    type: str
    encoding: str
    definition: str = ""


class Storage(ABC):
    """One file of a bag. It holds nothing open between readings.

    Attributes:
        counts: The number of messages of each topic that has any.
        is_whole: False if the file ends before its recorder closed it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        self.counts: dict[str, int] = defaultdict(int)
        self.is_whole = True

    @abstractmethod
    def times(self, topic: str) -> Times:
        """When each of the topic's messages was recorded, in rising order."""

    @abstractmethod
    def messages(self, topic: str, numbers: Sequence[int]) -> Messages:
        """The messages at these positions in `times`."""


class Chunk(NamedTuple):
    """A stretch of a file that holds records. `crc` is that of the unpacked bytes, or 0."""

    start: int
    size: int
    compression: str = ""
    crc: int = 0

    def load(self, file: BinaryIO) -> memoryview:
        file.seek(self.start)
        data = file.read(self.size)
        if self.compression == "zstd":
            data = zstd.decompress(data)
        elif self.compression == "lz4":
            data = lz4.frame.decompress(data)
        elif self.compression == "bz2":
            try:
                data = bz2.decompress(data)
            except OSError as error:  # Its word for damage.
                raise ValueError(error) from None
        if self.crc and zlib.crc32(data) != self.crc:
            raise ValueError("a chunk fails its checksum")
        return memoryview(data)


class ChunkedStorage(Storage):
    """A subclass walks its file once, and fills `_channels` and `_indexes`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._channels: dict[int, str] = {}  # Their topics. Each publisher may have its own.
        # By channel: a chunk, and the times and offsets of its messages as the file stores them.
        self._indexes: dict[int, list[tuple[Chunk, bytes]]] = defaultdict(list)
        self._readings: set[BinaryIO] = set()  # One for each `messages` under way.
        self._shared: list[tuple[Chunk, memoryview]] = []  # The latest first.
        self._tables: dict[str, tuple[list[Chunk], NDArray[np.int64]]] = {}
        with path.open("rb") as file:
            self.is_whole = self._walk(file, path.stat().st_size)
        for channel, topic in self._channels.items():
            if count := len(self._unpack(b"".join(data for _, data in self._indexes[channel]))):
                self.counts[topic] += count

    @abstractmethod
    def _walk(self, file: BinaryIO, size: int) -> bool:
        """Index all that can be reached, and say whether that was the whole file."""

    @abstractmethod
    def _scan(self, chunk: memoryview) -> dict[int, bytes]:
        """A chunk's index. The channels that it defines are noted."""

    def _is_defined(self, channel: int) -> bool:
        return channel in self._channels

    def _add_chunks(
        self, file: BinaryIO, chunks: list[Chunk], indexes: list[dict[int, bytes]], is_whole: bool
    ) -> bool:
        """Take the chunks' indexes, and look inside for what those and the summary don't tell.

        Returns whether the file still counts as whole.
        """
        if chunks and chunks[0].compression not in COMPRESSIONS:
            raise SourceError(
                f"{self.path}: its compression, {chunks[0].compression[:20]!r}, isn't supported; "
                "convert it to zstd or lz4"
            )
        unopened = []
        for chunk, index in zip(chunks, indexes, strict=True):
            is_last = chunk is chunks[-1] and not is_whole  # Its index may be half written.
            if is_last or not index or not all(map(self._is_defined, index)):
                try:
                    index = self._scan(chunk.load(file))
                except DAMAGE:
                    is_whole = False
            else:
                unopened.append(chunk)
            for channel, entries in index.items():
                self._indexes[channel].append((chunk, entries))
        # A channel may also be defined in any chunk before that of its first message.
        for chunk in unopened:
            if all(map(self._is_defined, self._indexes)):
                break
            with suppress(*DAMAGE):
                self._scan(chunk.load(file))
        return is_whole

    @abstractmethod
    def _unpack(self, index: bytes) -> NDArray[np.int64]:
        """The time and offset of each message, (n, 2)."""

    @abstractmethod
    def _message_at(self, chunk: memoryview, offset: int) -> memoryview: ...

    def times(self, topic: str) -> Times:
        return self._table(topic)[1][:, 0]

    def messages(self, topic: str, numbers: Sequence[int]) -> Messages:
        chunks, table = self._table(topic)
        loaded, data = None, memoryview(b"")
        with self._reading() as file:
            for number in numbers:
                time, offset, at = table[number].tolist()
                try:
                    if chunks[at] is not loaded:
                        loaded, data = chunks[at], memoryview(b"")
                        data = self._load(loaded, file)
                    message = self._message_at(data, offset)
                except DAMAGE:
                    message = None
                yield time, message

    @contextmanager
    def _reading(self) -> Generator[BinaryIO]:
        with self.path.open("rb") as file:
            self._readings.add(file)
            try:
                yield file
            finally:
                self._readings.remove(file)
                if not self._readings:
                    self._shared = []

    def _load(self, chunk: Chunk, file: BinaryIO) -> memoryview:
        shared = self._shared  # It is replaced and never changed, as other threads may read it.
        for other, data in shared:
            if other is chunk:
                return data
        data = chunk.load(file)
        if len(self._readings) > 1:
            recent = [(chunk, data), *shared[: SHARED_CHUNKS - 1]]
            sizes = accumulate(len(held) for _, held in recent)
            self._shared = [
                each for each, size in zip(recent, sizes, strict=True) if size <= SHARED_BYTES
            ]
        return data

    def _table(self, topic: str) -> tuple[list[Chunk], NDArray[np.int64]]:
        """The topic's chunks, and each message's time, offset and chunk, in order of time."""
        if topic not in self._tables:
            channels = [channel for channel, name in self._channels.items() if name == topic]
            chunks, indexes = zip(*(p for c in channels for p in self._indexes[c]), strict=True)
            rows = self._unpack(b"".join(indexes))
            sizes = np.array([len(index) for index in indexes])
            at = np.repeat(np.arange(len(chunks)), sizes * len(rows) // sizes.sum())
            table = np.column_stack([rows, at])[np.argsort(rows[:, 0], kind="stable")]
            self._tables[topic] = list(chunks), table
        return self._tables[topic]
