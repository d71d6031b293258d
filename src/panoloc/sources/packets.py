"""Video that was recorded as ROS messages, a packet in each."""

from collections.abc import Generator, Iterable
from typing import Any

lazy import av

from panoloc.pixels import Pixels
from panoloc.sources.images import Decoding, check_size
from panoloc.sources.recording import Stamped


def decoded(
    codec: str, messages: Iterable[tuple[int, Stamped]]
) -> Generator[tuple[int, float, av.VideoFrame | None]]:
    """Each message's number, time and picture, in the order of showing, from the first key frame.

    The picture is None if it is damaged, or rests on one that is.
    """
    decoder: Any = av.CodecContext.create(codec, "r")
    waiting: dict[int, float] = {}  # A decoder may hold pictures back, and reorder them.
    is_sound, has_begun = False, False

    def pictures(packet: av.Packet[Any] | None) -> Generator[tuple[int, float, Any]]:
        nonlocal is_sound, has_begun
        for picture in decoder.decode(packet):
            if picture.pts not in waiting:
                continue
            # A stream that is refreshed strip by strip has no key frames, and FFmpeg waits itself.
            is_first = not has_begun and codec == "h264"
            is_sound = (is_sound or picture.key_frame or is_first) and not picture.is_corrupt
            has_begun |= is_sound
            if has_begun:
                yield picture.pts, waiting.pop(picture.pts), picture if is_sound else None

    for number, (message, time) in messages:
        waiting[number] = time
        if message is not None and not len(message.data):
            continue  # An empty packet would tell the decoder that the stream has ended.
        try:
            if message is None:
                raise av.InvalidDataError(0, "")
            packet = av.Packet(bytes(message.data))
            packet.pts = number
            yield from pictures(packet)
        except av.FFmpegError:
            is_sound = False
            if has_begun and waiting.pop(number, None) is not None:
                yield number, time, None
    yield from pictures(None)


def picture_pixels(picture: av.VideoFrame, decoding: Decoding) -> Pixels:
    check_size(picture.width, picture.height)
    return picture.to_ndarray(format="gray" if decoding.grey else "rgb24")
