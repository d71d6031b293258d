"""The pictures in a video track, decoded by FFmpeg and shown as a player shows them."""

import struct
import threading
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
lazy import av
lazy from av.container import InputContainer
lazy from av.video.reformatter import ColorRange, VideoReformatter

from panoloc.errors import BadFrameError
from panoloc.frame import Frame
from panoloc.pixels import Pixels
from panoloc.sources.images import MAX_PIXELS, Decoding, check_size
from panoloc.sources.source import Encoded

# Aliases are evaluated only on demand, so that a field of this type doesn't import PyAV.
type Decoded = av.VideoFrame
type Packet = av.Packet[av.VideoStream]

MAX_HELD = 32  # Frames in a decoder: 16 for H.264's reordering, and one for each of 16 threads.
BLACK, WHITE = 16, 235  # The limits of 8-bit luma in video range (ITU-R BT.601).
# Their first plane is 8-bit luma, which is the grey image.
LUMA_FIRST = {f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (420, 422, 444)}

_per_thread = threading.local()


class Display(NamedTuple):
    """What a player does to a stored picture, in this order."""

    pixel_aspect: float  # A stored pixel's width over its height.
    transposed: bool
    flipped_across: bool
    flipped_down: bool

    @classmethod
    def of(cls, track: av.VideoStream, first: av.VideoFrame) -> Display:
        # The matrix of ISO/IEC 14496-12 shows the pixel (x, y) at (a x + c y, b x + d y).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        across, down = (c, b) if transposed else (a, d)
        return cls(float(track.sample_aspect_ratio or 1), transposed, across < 0, down < 0)


class Picture(NamedTuple):
    """A decoded frame, still in the codec's own colours and orientation."""

    stored: Decoded
    display: Display


def pictures(container: InputContainer, track: av.VideoStream) -> Generator[Picture | None]:
    """From the container's position on, in the order shown. None stands for a damaged one."""
    display = None
    unanswered: deque[int] = deque(maxlen=MAX_HELD)  # The stamps of packets in the decoder.
    if not track.cctx.is_open:
        track.cctx.options["max_pixels"] = str(MAX_PIXELS)
    for packet in _packets(container, track):
        if packet is not None and packet.pts is not None and not packet.is_discard:
            unanswered.append(packet.pts)
        try:
            frames = track.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):  # No fault of the video's.
                raise MemoryError from None
            if unanswered:
                unanswered.remove(min(unanswered))
            yield None
            continue
        for frame in frames:
            while unanswered and frame.pts is not None and min(unanswered) <= frame.pts:
                unanswered.remove(min(unanswered))
            display = display or Display.of(track, frame)
            yield Picture(frame, display)
    # Damage among the last packets makes PyAV give up the rest of them without an error.
    yield from [None] * len(unanswered)


def _packets(container: InputContainer, track: av.VideoStream) -> Generator[Packet | None]:
    """Each packet up to the end, or to damage in the container; then None, to drain the decoder."""
    with suppress(av.InvalidDataError):
        yield from (packet for packet in container.demux(track) if packet.size)
    yield None


def as_encoded(name: str, time: float | None, picture: Picture | None) -> Encoded:
    nbytes = sum(plane.buffer_size for plane in picture.stored.planes) if picture else 0
    return Encoded(name, partial(_load, name, time, picture), nbytes=nbytes)


def _load(name: str, time: float | None, picture: Picture | None, decoding: Decoding) -> Frame:
    if picture is None:
        raise BadFrameError("the frame is damaged; copy the video again")
    stored, display = picture
    check_size(round(stored.width * display.pixel_aspect), stored.height)
    image, in_video_range = _pixels(stored, decoding)
    if least := decoding.least_size:
        width, height = least[::-1] if display.transposed else least
        image = halved(image, (width / display.pixel_aspect, height))
    # Either way this makes a copy, as it must: the decoder predicts later frames from its own.
    gain, black = (255 / (WHITE - BLACK), BLACK) if in_video_range else (1, 0)
    image = cv2.addWeighted(image, gain, image, 0, -gain * black) if black else image.copy()
    return Frame(_shown(image, display), time, name=name)


def _pixels(stored: av.VideoFrame, decoding: Decoding) -> tuple[Pixels, bool]:
    """Grey or RGB, and whether it still runs from `BLACK` to `WHITE`."""
    layout = stored.format.name
    if layout.startswith("gray16"):  # A sensor's own values, which may not fill the 16 bits.
        return decoding.to_8_bits(stored.to_ndarray()), False
    if decoding.grey and layout in LUMA_FIRST:
        plane = stored.planes[0]
        rows = np.frombuffer(plane, np.uint8).reshape(stored.height, -1)
        return rows[:, : stored.width], stored.color_range != ColorRange.JPEG
    # Setting a converter up costs three times what a conversion does, and it isn't thread-safe.
    if not hasattr(_per_thread, "converter"):
        _per_thread.converter = VideoReformatter()
    converted = _per_thread.converter.reformat(
        stored,
        format="gray" if decoding.grey else "rgb24",
        src_color_range=stored.color_range,
        dst_color_range=ColorRange.JPEG,
        threads=1,
    )
    return converted.to_ndarray(), False


def halved(image: Pixels, least_size: tuple[float, float]) -> Pixels:
    """Halved as often as that is exact and leaves at least (width, height)."""
    while all(
        side % 2 == 0 and side // 2 >= least
        for side, least in zip(image.shape[1::-1], least_size, strict=True)
    ):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def _shown(image: Pixels, display: Display) -> Pixels:
    height, stored_width = image.shape[:2]
    width = max(1, round(stored_width * display.pixel_aspect))
    if width != stored_width:
        blend = cv2.INTER_AREA if width < stored_width else cv2.INTER_LINEAR
        image = cv2.resize(image, (width, height), interpolation=blend)
    if display.transposed:
        image = cv2.transpose(image)
    if display.flipped_across:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if display.flipped_down else image
