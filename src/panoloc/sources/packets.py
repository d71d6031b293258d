"""Video that was recorded as ROS messages, a packet in each."""

from collections.abc import Generator, Iterable
from itertools import chain
from typing import Any

lazy import av

from panoloc.sources.images import MAX_PIXELS
from panoloc.sources.pictures import Display, Picture
from panoloc.sources.recording import Stamped

END = -1  # In place of a message's number.
AS_STORED = Display(1.0, transposed=False, flipped_across=False, flipped_down=False)


def decoded(
    codec: str, messages: Iterable[tuple[int, Stamped]]
) -> Generator[tuple[int, float, Picture | None]]:
    """Each message's number, time and picture, in the order of showing, from the first key frame.

    The picture is None if it is damaged, or rests on one that is.
    """
    decoder: Any = av.CodecContext.create(codec, "r")
    decoder.options["max_pixels"] = str(MAX_PIXELS)
    waiting: dict[int, float] = {}  # A decoder may hold pictures back, and reorder them.
    is_sound, has_begun = False, False
    for number, (message, time) in chain(messages, [(END, Stamped(None, 0.0))]):
        data = bytes(message.data) if message else b""
        if number != END and _holds_picture(codec, data):
            waiting[number] = time
        try:
            pictures = decoder.decode(_packet(data, number)) if data or number == END else None
        except av.FFmpegError:
            pictures = None
        is_sound &= pictures is not None or number not in waiting
        for picture in pictures or ():
            if picture.pts not in waiting:
                continue
            # H.264 that is refreshed strip by strip has no key frames, and FFmpeg waits by itself.
            if picture.key_frame or (codec == "h264" and not has_begun):
                # Earlier messages that gave no picture never will, though FFmpeg may not say so.
                for lost in [each for each in waiting if each < picture.pts]:
                    lost_time = waiting.pop(lost)
                    if has_begun:
                        yield lost, lost_time, None
                is_sound = has_begun = True
            is_sound &= not picture.is_corrupt
            if has_begun:
                shown = Picture(picture, AS_STORED) if is_sound else None
                yield picture.pts, waiting.pop(picture.pts), shown
    if has_begun:
        yield from ((lost, time, None) for lost, time in waiting.items())


def _packet(data: bytes, number: int) -> av.Packet[Any] | None:
    """None at the end, which drains the decoder."""
    if number == END:
        return None
    packet: av.Packet[Any] = av.Packet(data)
    packet.pts = number
    return packet


def _holds_picture(codec: str, data: bytes) -> bool:
    """False for settings sent by themselves. NAL unit types are in each standard's table 7-1."""
    _, start_code, last = data.rpartition(b"\0\0\1")
    if not (start_code and last):
        return True
    if codec == "h264":
        return last[0] & 31 not in range(6, 10)
    return codec != "hevc" or last[0] >> 1 not in (32, 33, 34, 35, 39)
