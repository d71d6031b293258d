"""An MCAP file, as mcap.dev/spec describes it."""

import io
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import SourceError
from panoloc.sources.bag_index import DAMAGE, Chunk, ChunkedStorage, Topic

MAGIC = b"\x89MCAP0\r\n"
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, MESSAGE_INDEX = range(2, 8)
NO_SCHEMA = 0
RECORD = struct.Struct("<BQ")  # Its opcode, and the length of what follows.
MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # The channel, and the recorder's time.
CHUNK_HEAD = struct.Struct("<24xII")  # The checksum, and the length of the compression's name.
ENTRY = struct.Struct("<QQ")  # A message's time and offset.


class McapStorage(ChunkedStorage):
    def _walk(self, file: BinaryIO, size: int) -> bool:
        if file.read(len(MAGIC)) != MAGIC:
            raise SourceError(f"{self.path}: not an MCAP file; check the path")
        self._schemas: dict[int, tuple[str, str]] = {}
        self._kinds: dict[int, tuple[int, str]] = {}  # Each channel's schema and encoding.
        chunks: list[Chunk] = []
        indexes: list[dict[int, bytes]] = []
        is_whole = False
        with suppress(*DAMAGE):
            for op, at, length in _records(file, size):
                if op == CHUNK:
                    crc, letters = CHUNK_HEAD.unpack(file.read(CHUNK_HEAD.size))
                    compression = file.read(min(letters, length)).decode()
                    (packed,) = struct.unpack("<Q", file.read(8))
                    chunks.append(Chunk(file.tell(), min(packed, length), compression, crc))
                    indexes.append({})
                elif op == MESSAGE_INDEX:
                    channel, entries = struct.unpack("<HI", file.read(6))
                    indexes[-1][channel] = file.read(min(entries, length))
                elif op == MESSAGE:  # Outside any chunk, as the preset `fastwrite` leaves it.
                    channel, time = MESSAGE_HEAD.unpack(file.read(MESSAGE_HEAD.size))
                    loose = Chunk(at, RECORD.size + length)
                    self._indexes[channel].append((loose, ENTRY.pack(time, 0)))
                elif op in (SCHEMA, CHANNEL):
                    self._define(op, file.read(length))
                elif is_whole := op == FOOTER:
                    break
        is_whole = self._add_chunks(file, chunks, indexes, is_whole)
        # Only now, as the summary may repeat the channels and leave their schemas in the chunks.
        # Of a topic's channels, one that has messages comes last, and gives its type.
        for channel in sorted(self._channels, key=lambda channel: channel in self._indexes):
            schema, encoding = self._kinds[channel]
            name, definition = self._schemas.get(schema, ("", ""))
            self.topics[self._channels[channel]] = Topic(name, encoding, definition)
        return is_whole

    def _is_defined(self, channel: int) -> bool:
        schema, _ = self._kinds.get(channel, (None, ""))
        return schema == NO_SCHEMA or schema in self._schemas

    def _scan(self, chunk: memoryview) -> dict[int, bytes]:
        """A chunk's index, and the schemas and channels that first occur in it."""
        index: dict[int, bytes] = defaultdict(bytes)
        file = io.BytesIO(chunk)
        for op, at, length in _records(file, len(chunk)):
            if op == MESSAGE:
                channel, time = MESSAGE_HEAD.unpack(file.read(MESSAGE_HEAD.size))
                index[channel] += ENTRY.pack(time, at)
            elif op in (SCHEMA, CHANNEL):
                self._define(op, file.read(length))
        return index

    def _define(self, op: int, record: bytes) -> None:
        if op == SCHEMA:
            name, encoding, definition = _strings(record[2:], 3)
            is_msg = encoding in ("ros1msg", "ros2msg")
            name = name.replace("/", "/msg/") if name.count("/") == 1 else name
            self._schemas[struct.unpack_from("<H", record)[0]] = name, definition if is_msg else ""
        else:
            channel, schema = struct.unpack_from("<HH", record)
            topic, encoding = _strings(record[4:], 2)
            self._channels[channel], self._kinds[channel] = topic, (schema, encoding)

    def _unpack(self, index: bytes) -> NDArray[np.int64]:
        return np.frombuffer(index, "<i8").reshape(-1, 2)

    def _message_at(self, chunk: memoryview, offset: int) -> memoryview:
        start = offset + RECORD.size
        return chunk[start + MESSAGE_HEAD.size : start + RECORD.unpack_from(chunk, offset)[1]]


def _records(file: BinaryIO, size: int) -> Iterator[tuple[int, int, int]]:
    """Each whole record's opcode, position and length, with `file` at its content."""
    at = file.tell()
    while at < size:
        file.seek(at)
        op, length = RECORD.unpack(file.read(RECORD.size))
        if not op or at + RECORD.size + length > size:  # A power cut leaves zeros.
            return
        yield op, at, length
        at += RECORD.size + length


def _strings(data: bytes, count: int) -> Iterator[str]:
    at = 0
    for _ in range(count):
        end = at + 4 + struct.unpack_from("<I", data, at)[0]
        yield data[at + 4 : end].decode(errors="replace")
        at = end
