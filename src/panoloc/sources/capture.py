"""OpenCV's VideoCapture, quietly, and its pictures as frames."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import cv2

from panoloc.frame import Frame
from panoloc.pixels import Pixels
from panoloc.sources.images import Decoding
from panoloc.sources.source import Encoded

PLANAR_FORMATS = {int.from_bytes(code, "little") for code in (b"I420", b"Y42B", b"444P")}
FULL_RANGE, VIDEO_RANGE = (0, 255), (16, 235)  # The luma of black and of white.
type Levels = tuple[int, int]


class _Hush:
    """Turns OpenCV's log off while any thread is inside."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = self._level = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        logs = getattr(cv2.utils, "logging", cv2)  # Older versions have it at the top.
        with self._lock:
            if not self._inside:
                self._level = logs.setLogLevel(0)
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1
                if not self._inside:
                    logs.setLogLevel(self._level)


hushed = _Hush()


def open_capture(target: str | int, backend: int, settings: list[int]) -> cv2.VideoCapture:
    """Without the lines that OpenCV and FFmpeg print on failure, since we say it better."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    with hushed():
        return cv2.VideoCapture(target, backend, settings)


def luma_range(path: str) -> Levels | None:
    """The range of a video's luma plane, which gives grey at half the cost of colour.

    OpenCV doesn't tell the range, so the first frame is read both ways and compared. None, unless
    one range clearly fits. A capture can't change its way once it has given a frame.
    """
    pictures = []
    for in_colour in 1, 0:
        capture = open_capture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        planar = int(capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)) in PLANAR_FORMATS
        capture.set(cv2.CAP_PROP_CONVERT_RGB, in_colour)
        with hushed():
            picture = capture.read()[1] if planar else None
        capture.release()
        if picture is None:
            return None
        pictures.append(picture[::4, ::4])
    grey, luma = cv2.cvtColor(pictures[0], cv2.COLOR_BGR2GRAY), pictures[1]
    if luma.shape == grey.shape and grey.std() > 8:
        for levels in FULL_RANGE, VIDEO_RANGE:  # Their contrasts differ by a sixth.
            guess = _stretched(luma, levels)
            if abs(guess.std() / grey.std() - 1) < 0.04 and cv2.absdiff(guess, grey).mean() < 4:
                return levels
    return None


def captured(
    name: str, time: float | None, picture: Pixels, levels: Levels = FULL_RANGE
) -> Encoded:
    """`picture` is BGR, or luma in the range `levels`."""

    def load(decoding: Decoding) -> Frame:
        image = picture
        if image.ndim == 3:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if decoding.grey else cv2.COLOR_BGR2RGB)
        while decoding.least_size and all(
            side % 2 == 0 and side // 2 >= least
            for side, least in zip(image.shape[1::-1], decoding.least_size, strict=True)
        ):
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return Frame(_stretched(image, levels), time, name=name)

    return Encoded(name, load, nbytes=picture.nbytes)


def _stretched(luma: Pixels, levels: Levels) -> Pixels:
    if levels == FULL_RANGE:
        return luma
    black, white = levels
    gain = 255 / (white - black)
    return cv2.addWeighted(luma, gain, luma, 0, -gain * black)
