"""The outline of a JPEG file (ITU-T T.81, annex B), read without decoding it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

START, END = b"\xff\xd8\xff", b"\xff\xd9"
START_OF_SCAN = 0xDA
START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
MAX_STREAMED_BYTES = 64 << 20  # An image in a stream that has not ended by then is cut off.


class JpegHeader(NamedTuple):
    """The size as stored, before EXIF orientation, and the offset at which the pixels begin."""

    width: int
    height: int
    scan: int


def read_header(data: bytes | bytearray) -> JpegHeader | None:
    """Step over the segments, and any thumbnail in them. None if `data` ends first."""
    width = height = 0
    at = 2
    while 0 <= (at := data.find(b"\xff", at)) < len(data) - 8:
        marker = data[at + 1]
        if marker in (0x00, 0xFF):  # Padding.
            at += 1
            continue
        # The scan begins, or a marker that belongs in no header shows that the image broke off.
        if marker < 0xC0 or 0xD0 <= marker <= START_OF_SCAN:
            return JpegHeader(width, height, at)
        if marker in START_OF_FRAME:
            height, width = data[at + 5] << 8 | data[at + 6], data[at + 7] << 8 | data[at + 8]
        at += 2 + (data[at + 2] << 8 | data[at + 3])
    return None


def split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each JPEG in an MJPEG stream, as soon as it ends. Bytes between them are dropped.

    An image that breaks off is given as far as it goes, for the decoder to refuse.
    """
    held = bytearray()
    searched = 0
    for chunk in chunks:
        held += chunk
        while True:
            start = held.find(START)
            del held[: start if start >= 0 else -len(START)]
            if start < 0:
                break
            end = _end_of_first(held, searched)
            if end is None:
                searched = len(held) - len(START)
                break
            yield bytes(held[:end])
            del held[:end]
            searched = 0
    if held.startswith(START):
        yield bytes(held)


def _end_of_first(held: bytearray, searched: int) -> int | None:
    if header := read_header(held):
        begin = max(header.scan, searched)
        end = held.find(END, begin)
        restart = held.find(START, begin, end if end >= 0 else len(held))
        if restart >= 0:
            return restart
        if end >= 0:
            return end + len(END)
    return len(held) if len(held) > MAX_STREAMED_BYTES else None
