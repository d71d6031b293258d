"""Video files, through OpenCV's FFmpeg."""

import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from panoloc.errors import BadFrameError, SourceError
from panoloc.frame import Frame
from panoloc.sources.capture import (
    FULL_RANGE,
    Levels,
    captured,
    hushed,
    luma_range,
    open_capture,
)
from panoloc.sources.images import Decoding, check_size
from panoloc.sources.source import Encoded, Source, printable, spread

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mjpg", ".mjpeg", ".h264")
BARE_SUFFIXES = (".mjpg", ".mjpeg", ".h264", ".264", ".h265", ".265", ".hevc")
RETRIES = 250  # Failed reads in a row before we call it the end. There they cost nothing.
# A seek decodes from a key frame; for fewer frames than this, reading on is faster.
SEEK_FRAMES = 30


class Video(Source):
    """A video file. Times count from its start."""

    is_recording = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self.is_bare = path.name.lower().endswith(BARE_SUFFIXES)
        self._absolute = str(path.absolute())  # FFmpeg takes the 12 in 12:30.mp4 for a protocol.
        if self._absolute != printable(self._absolute):  # OpenCV would crash.
            raise SourceError(f"{self._absolute!a}: the path isn't UTF-8; rename it")
        with self._opened() as capture:
            count, self._rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
            size = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        try:
            check_size(*map(int, size))
        except BadFrameError as error:
            raise SourceError(f"{path}: {error}") from None
        super().__init__(path.name, int(count) if 0 < count < 1e9 and self._rate > 0 else None)

    def span(self) -> tuple[float, float] | None:
        return (0.0, self.count / self._rate) if self.count and not self.is_bare else None

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        capture = open_capture(self._absolute, cv2.CAP_FFMPEG, [])
        try:
            if not capture.isOpened():
                raise SourceError(
                    f"{self._path}: not a video that can be read, or cut short before its index "
                    "was written; copy it again, or convert it to H.264 with ffmpeg"
                )
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            yield capture
        finally:
            capture.release()

    def files(self) -> list[Path]:
        return [self._path]

    def _encoded(self) -> Generator[Encoded]:
        index = failures = 0
        time = -1.0
        levels = luma_range(self._absolute) if self.grey else None
        with self._opened() as capture:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0 if levels else 1)
            while failures < RETRIES:
                if not capture.grab():
                    failures += 1
                    continue
                for lost in range(index, index + failures):
                    yield Encoded(f"{self.name}#{lost}", _undecodable)
                index += failures
                time = self._time(capture, index, time)
                yield self._retrieve(capture, index, time, levels or FULL_RANGE)
                index, failures = index + 1, 0
        # The count may come from the duration, so it proves nothing if the frame rate varies.
        if self.count and index and max(index, time * self._rate + 1) < 0.99 * self.count - 2:
            log.warning(
                "%s: the video seems cut short, at frame %d of %d; copy it again for the rest",
                self.name, index, self.count,
            )  # fmt: skip

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        found = position = 0
        with self._opened() as capture:
            for index in spread(self.count or 0, n):
                if index - position > SEEK_FRAMES:
                    capture.set(cv2.CAP_PROP_POS_FRAMES, position := index)
                if not all(capture.grab() for _ in range(position, index + 1)):
                    break
                position, found = index + 1, found + 1
                yield self._retrieve(capture, index, self._time(capture, index, -1.0), FULL_RANGE)
        if not found:
            yield from super()._sample_encoded(n)

    def _time(self, capture: cv2.VideoCapture, index: int, previous: float) -> float:
        """The frame's own stamp. Bare streams have none, and get their nominal rate."""
        time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        return time if time > previous else max(previous + 1 / (self._rate or 25), 0.0)

    def _retrieve(
        self, capture: cv2.VideoCapture, index: int, time: float, levels: Levels
    ) -> Encoded:
        with hushed():  # OpenCV warns of each luma plane.
            ok, image = capture.retrieve()
        name = f"{self.name}#{index}"
        when = self._time_by_rate(index) if self.is_bare else time
        return captured(name, when, image, levels) if ok else Encoded(name, _undecodable)


def _undecodable(decoding: Decoding) -> Frame:
    raise BadFrameError("the frame is damaged; copy the video again")
