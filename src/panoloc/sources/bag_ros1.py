"""A ROS 1 bag's file, as wiki.ros.org/Bags/Format/2.0 describes it."""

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

MAGIC = b"#ROSBAG V2.0\n"
MESSAGE, BAG_HEADER, INDEX, CHUNK, CHUNK_INFO, CONNECTION = (bytes([op]) for op in range(2, 8))
LENGTH = struct.Struct("<I")

type RecordHeader = dict[bytes, bytes]


class Ros1Storage(ChunkedStorage):
    def _walk(self, file: BinaryIO, size: int) -> bool:
        if file.read(len(MAGIC)) != MAGIC:
            raise SourceError(f"{self.path}: not a ROS 1 bag of format 2.0; check the path")
        chunks: list[Chunk] = []
        indexes: list[dict[int, bytes]] = []
        expected, summarised = 0, 0
        with suppress(*DAMAGE):
            for fields, at, start, length in _records(file, size):
                op = fields[b"op"]
                if op == BAG_HEADER:
                    if fields.get(b"encryptor", b"") not in (b"", b"rosbag/NoEncryptor"):
                        raise SourceError(f"{self.path}: is encrypted; run `rosbag decrypt` on it")
                    was_closed = any(fields[b"index_pos"])
                    expected = _number(fields[b"chunk_count"]) if was_closed else -1
                elif op == CHUNK:
                    chunks.append(Chunk(start, length, fields[b"compression"].decode()))
                    indexes.append({})
                elif op == INDEX:
                    indexes[-1][_number(fields[b"conn"])] = file.read(length)
                elif op == CONNECTION:
                    self._connect(fields, file.read(length))
                elif op == MESSAGE:  # The chunk that a crash leaves open says that it is empty.
                    loose = Chunk(at, start + length - at)
                    entry = fields[b"time"] + LENGTH.pack(0)
                    self._indexes[_number(fields[b"conn"])].append((loose, entry))
                elif op == CHUNK_INFO:
                    summarised += 1
        return self._add_chunks(file, chunks, indexes, summarised == expected)

    def _scan(self, chunk: memoryview) -> dict[int, bytes]:
        """A chunk's index, and the connections that first occur in it."""
        index: dict[int, bytes] = defaultdict(bytes)
        for fields, at, start, length in _records(io.BytesIO(chunk), len(chunk)):
            if fields[b"op"] == CONNECTION:
                self._connect(fields, bytes(chunk[start : start + length]))
            else:
                index[_number(fields[b"conn"])] += fields[b"time"] + LENGTH.pack(at)
        return index

    def _connect(self, fields: RecordHeader, data: bytes) -> None:
        about = _fields(data)
        topic = self._channels[_number(fields[b"conn"])] = fields[b"topic"].decode()
        definition = about.get(b"message_definition", b"").decode(errors="replace")
        self.topics[topic] = Topic(
            about[b"type"].decode().replace("/", "/msg/"), "ros1", definition
        )

    def _unpack(self, index: bytes) -> NDArray[np.int64]:
        seconds, nanoseconds, offsets = (
            np.frombuffer(index, "<u4").astype(np.int64).reshape(-1, 3).T
        )
        return np.column_stack([seconds * 10**9 + nanoseconds, offsets])

    def _message_at(self, chunk: memoryview, offset: int) -> memoryview:
        while True:  # An offset may lead to the connection's record, just before its first message.
            header = offset + 4
            start = header + LENGTH.unpack_from(chunk, offset)[0] + 4
            offset = start + LENGTH.unpack_from(chunk, start - 4)[0]
            if _fields(bytes(chunk[header : start - 4]))[b"op"] != CONNECTION:
                return chunk[start:offset]


def _records(file: BinaryIO, size: int) -> Iterator[tuple[RecordHeader, int, int, int]]:
    """Each whole record's header and position, and the start and length of its data."""
    at = file.tell()
    while at < size:
        file.seek(at)
        start = at + 8 + LENGTH.unpack(file.read(4))[0]
        if start > size:
            return
        header = file.read(start - at - 4)
        length = LENGTH.unpack(header[-4:])[0]
        if start + length > size:
            return
        yield _fields(header[:-4]), at, start, length
        at = start + length


def _fields(header: bytes) -> RecordHeader:
    fields, at = {}, 0
    while at < len(header):
        end = at + 4 + LENGTH.unpack_from(header, at)[0]
        name, value = header[at + 4 : end].split(b"=", 1)
        fields[name], at = value, end
    return fields


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")
