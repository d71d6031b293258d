"""Live cameras, network streams, and MJPEG through a pipe."""

import logging
import os
import select
import stat
import sys
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, count, islice
from pathlib import Path

import cv2

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.phrases import counted
from panoloc.sources import jpeg
from panoloc.sources.capture import captured, open_capture
from panoloc.sources.images import Decoding, decode
from panoloc.sources.source import Encoded, Source

log = logging.getLogger(__name__)

TIMEOUT_MS = 10_000  # A stream that is silent for so long is gone.
POLL = 0.1  # Seconds between looks at whether to stop.
PROBE_SECONDS, PROBE_BYTES = 0.3, 32 << 20  # Over 100 MB/s: no camera's MJPEG.


class Live(Source):
    """A thread takes every frame as it comes, and keeps only the newest for the caller."""

    is_recording = True
    is_live = True
    reads_ahead = False  # What was prepared ahead would be stale.

    @abstractmethod
    def _arrivals(self, stop: threading.Event) -> Generator[Encoded]:
        """Every frame as it comes, until `stop` is set."""

    def _encoded(self) -> Generator[Encoded]:
        changed, stop = threading.Condition(), threading.Event()
        newest: list[Encoded] = []
        ending: list[Exception | None] = []
        dropped = 0

        def receive() -> None:
            nonlocal dropped
            failure = None
            try:
                with closing(self._arrivals(stop)) as stream:
                    for encoded in stream:
                        with changed:
                            dropped += len(newest)
                            newest[:] = [encoded]
                            changed.notify()
            except Exception as error:
                failure = error
            with changed:
                ending.append(failure)
                changed.notify()

        # A daemon, so that a driver that hangs can't keep the program from ending.
        thread = threading.Thread(target=receive, name="panoloc-live", daemon=True)
        thread.start()
        try:
            while True:
                with changed:
                    while not (newest or ending):
                        changed.wait(POLL)
                    if not newest:
                        break
                    encoded = newest.pop()
                yield encoded
        finally:
            stop.set()
            thread.join(timeout=1.0)
        if dropped:
            log.info("%s: passed over %s to keep up", self.name, counted(dropped, "frame"))
        if ending[0]:
            raise ending[0]


class LiveCamera(Live):
    """A camera by number or device, or a stream by URL. Times are Unix times of arrival."""

    def __init__(self, target: int | str) -> None:
        self._target = target
        self._is_stream = "://" in str(target)
        self._numbers = count()
        super().__init__(_camera_name(target), None)

    def _arrivals(self, stop: threading.Event) -> Generator[Encoded]:
        if self._is_stream:
            limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, TIMEOUT_MS]
            limits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, TIMEOUT_MS]
            capture = open_capture(self._target, cv2.CAP_FFMPEG, limits)
            remedy = "check the address and the network"
        else:
            capture = open_capture(self._target, cv2.CAP_ANY, [])
            remedy = "check that it is plugged in, and that no other program has it"
        try:
            if not capture.isOpened():
                raise SourceError(f"{self.name}: can't be opened; {remedy}")
            while not stop.is_set():
                ok, image = capture.read()
                if not ok:
                    raise SourceError(f"{self.name}: stopped sending frames; {remedy}")
                yield captured(f"{self.name}#{next(self._numbers)}", time.time(), image)
        finally:
            capture.release()


def _camera_name(target: int | str) -> str:
    """A URL goes without its password and query, as names end up in maps and logs."""
    if isinstance(target, int):
        return f"camera{target}"
    if "://" not in target:
        return Path(target).name
    scheme, _, rest = target.partition("://")
    return f"{scheme}://{rest.partition('?')[0].rpartition('@')[2]}"


class Pipe(Live):
    """MJPEG on standard input or in a named pipe.

    What ends at once, or floods in faster than any camera sends, is a file: no frame is dropped.
    """

    def __init__(self, path: Path | None = None) -> None:
        super().__init__(path.name if path else "stdin", None)
        self._file = path.open("rb", buffering=0) if path else sys.stdin
        if self._file is None or self._file.isatty():
            raise SourceError("stdin: nothing is piped in; send MJPEG, as in `camera | panoloc`")
        self._descriptor = self._file.fileno()
        self._numbers = count()
        self._ended = self._spent = False
        self._head = bytearray()
        deadline = time.monotonic() + PROBE_SECONDS
        for chunk in self._chunks(lambda: time.monotonic() > deadline):
            self._head += chunk
            if len(self._head) >= PROBE_BYTES:
                break
        is_file = stat.S_ISREG(os.fstat(self._descriptor).st_mode)
        self.is_live = not (is_file or self._ended or len(self._head) >= PROBE_BYTES)
        self.is_bare = not self.is_live

    def _encoded(self) -> Generator[Encoded]:
        if self.is_live:
            return super()._encoded()
        if self._spent:
            raise SourceError(f"{self.name}: can't be read twice; save it as a .mjpg file")
        self._spent = not self._ended
        return self._split(chain([bytes(self._head)], self._chunks(lambda: False)), count())

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        if self.is_live:
            yield from super()._sample_encoded(n)
        else:
            yield from islice(self._split([bytes(self._head)], count()), n)

    def _arrivals(self, stop: threading.Event) -> Generator[Encoded]:
        head, self._head = bytes(self._head), bytearray()
        return self._split(chain([head], self._chunks(stop.is_set)), self._numbers)

    def _split(self, chunks: Iterable[bytes], numbers: Iterator[int]) -> Generator[Encoded]:
        for data in jpeg.split(chunks):
            name = f"{self.name}#{(number := next(numbers))}"
            when = time.time() if self.is_live else self._time_by_rate(number)
            yield Encoded(name, partial(_load, name, when, data))

    def _chunks(self, should_stop: Callable[[], bool]) -> Iterator[bytes]:
        while not (self._ended or should_stop()):
            if os.name != "posix" or select.select([self._descriptor], [], [], POLL)[0]:
                chunk = os.read(self._descriptor, 1 << 18)
                self._ended = not chunk
                yield chunk

    def _no_frames(self) -> SourceError:
        return SourceError(
            f"{self.name}: ended before a frame came; send MJPEG, as `ffmpeg -f mjpeg -` does"
        )


def _load(name: str, when: float | None, data: bytes, decoding: Decoding) -> Frame:
    return Frame(decode(data, decoding), when, name=name)
