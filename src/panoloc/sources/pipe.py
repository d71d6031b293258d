"""MJPEG on standard input or in a named pipe: a camera's, or a file's."""

import logging
import os
import select
import stat
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain, count, islice
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.phrases import counted, option
from panoloc.sources import jpeg
from panoloc.sources.images import Decoding, decode
from panoloc.sources.live import POLL, Live
from panoloc.sources.source import Encoded

log = logging.getLogger(__name__)

# A camera keeps its reader waiting again and again, while a file stalls at most now and then.
CAMERA_WAITS = 1.0  # Seconds of waiting, in all, that show a camera.
ONE_WAIT = 0.2  # Seconds that one wait counts for at most, so that it takes five or more.
SILENCE = 3.0  # Seconds. A sender that stops so long is waiting for an answer.
FILE_BYTES = 64 << 20  # With less waiting than a camera's: twice the rate of 4K MJPEG at 30 fps.


class Pipe(Live):
    """A recording, of which no frame is dropped, unless its sender shows a camera's pace.

    Redirecting a file, or giving `fps`, says that it is a recording, whatever its pace.
    """

    def __init__(self, path: Path | None, fps: float | None) -> None:
        super().__init__(path.name if path else "stdin", None)
        self._file = path.open("rb", buffering=0) if path else sys.stdin
        if self._file is None or self._file.isatty():
            raise SourceError("stdin: nothing is piped in; send MJPEG, as in `camera | panoloc`")
        self._descriptor = self._file.fileno()
        self._numbers = count()
        self._ended = self._spent = False
        self._head = bytearray()
        is_file = stat.S_ISREG(os.fstat(self._descriptor).st_mode)
        self.is_live = self._read_head(may_be_live=fps is None and not is_file)
        self.is_bare = not self.is_live

    def _read_head(self, may_be_live: bool) -> bool:
        """Read the start, and say if it came at a camera's pace. A late start shows nothing."""
        waited, latest = 0.0, 0.0

        def is_paced() -> bool:
            is_silent = bool(self._head) and time.monotonic() - latest > SILENCE
            return may_be_live and (waited > CAMERA_WAITS or is_silent)

        for chunk in self._chunks(lambda: is_paced() or len(self._head) >= FILE_BYTES):
            if self._head:
                waited += min(time.monotonic() - latest, ONE_WAIT)
            self._head += chunk
            latest = time.monotonic()
        return is_paced() and not self._ended

    def _encoded(self) -> Generator[Encoded]:
        if self.is_live:
            return super()._encoded()
        if self._spent:
            raise SourceError(f"{self.name}: can't be read twice; save it as a .mjpg file")
        self._spent = not self._ended
        return self._split(chain(self._head_chunks(), self._chunks(lambda: False)), count())

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        if self.is_live:
            yield from super()._sample_encoded(n)
        else:
            yield from islice(self._split(self._head_chunks(), count()), n)

    def _arrivals(self, stop: threading.Event) -> Generator[Encoded]:
        head, self._head = bytes(self._head), bytearray()
        return self._split(chain([head], self._chunks(stop.is_set)), self._numbers)

    def _split(self, chunks: Iterable[bytes], numbers: Iterator[int]) -> Generator[Encoded]:
        # FFmpeg's splitter would hold each frame back until the next one begins.
        for data in jpeg.split(chunks):
            name = f"{self.name}#{(number := next(numbers))}"
            when = time.time() if self.is_live else self._time_by_rate(number)
            yield Encoded(name, partial(_load, name, when, data))

    def _head_chunks(self) -> Iterator[bytes]:
        size = 1 << 20
        return (bytes(self._head[at : at + size]) for at in range(0, len(self._head), size))

    def _chunks(self, should_stop: Callable[[], bool]) -> Iterator[bytes]:
        while not (self._ended or should_stop()):
            if os.name != "posix" or select.select([self._descriptor], [], [], POLL)[0]:
                chunk = os.read(self._descriptor, 1 << 18)
                self._ended = not chunk
                yield chunk

    def _tell_of_dropped(self, dropped: int) -> None:
        log.warning(
            "%s: came at a camera's pace, so %s went unread; if it is a recording, pass %s",
            self.name, counted(dropped, "frame"), option("fps"),
        )  # fmt: skip

    def _no_frames(self) -> SourceError:
        return SourceError(
            f"{self.name}: ended before a frame came; send MJPEG, as `ffmpeg -f mjpeg -` does"
        )


def _load(name: str, when: float | None, data: bytes, decoding: Decoding) -> Frame:
    return Frame(decode(data, decoding), when, name=name)
