"""Live cameras and network streams."""

import logging
import threading
import time
from abc import abstractmethod
from collections.abc import Generator
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

import cv2
lazy import av

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.phrases import counted
from panoloc.pixels import Pixels
from panoloc.sources.images import Decoding
from panoloc.sources.pictures import as_encoded, halved, pictures
from panoloc.sources.source import Encoded, Source

log = logging.getLogger(__name__)

TIMEOUT = 10.0  # Seconds. A stream that is silent for so long is gone.
POLL = 0.1  # Seconds between looks at whether to stop.
STOP_WAIT = 1.0  # Seconds: ten such looks. A thread that takes longer is stuck in a driver.

# Its /dev/video0 gives only raw sensor data, and only once libcamera has set it up.
PI_ADVICE = (
    "A Raspberry Pi's ribbon camera needs libcamera: "
    "pipe `rpicam-vid -t 0 --codec mjpeg -o -` into the source `-`"
)


class Live(Source):
    """A thread takes every frame as it comes, and keeps only the newest for the caller."""

    is_recording = True
    is_live = True
    can_seek = False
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
            thread.join(STOP_WAIT)
        if dropped:
            self._tell_of_dropped(dropped)
        if ending[0]:
            raise ending[0]

    def _tell_of_dropped(self, dropped: int) -> None:
        log.info("%s: passed over %s to keep up", self.name, counted(dropped, "frame"))


class LiveCamera(Live):
    """A camera by number or device. Times are Unix times of arrival."""

    def __init__(self, target: int | str) -> None:
        super().__init__(f"camera{target}" if isinstance(target, int) else Path(target).name, None)
        self._target = target
        self._received = 0

    def _arrivals(self, stop: threading.Event) -> Generator[Encoded]:
        remedy = "check that it is plugged in, and that no other program has it"
        level = cv2.utils.logging.setLogLevel(0)  # Each backend that fails would print a line.
        try:
            capture = cv2.VideoCapture(self._target)
        finally:
            cv2.utils.logging.setLogLevel(level)
        try:
            if not capture.isOpened():
                raise SourceError(f"{self.name}: can't be opened; {remedy}. {PI_ADVICE}")
            while not stop.is_set():
                ok, image = capture.read()
                if not ok and not self._received:
                    raise SourceError(f"{self.name}: opens, but sends no frames. {PI_ADVICE}")
                if not ok:
                    raise SourceError(f"{self.name}: stopped sending frames; {remedy}")
                name = f"{self.name}#{self._received}"
                self._received += 1
                yield Encoded(name, partial(_from_bgr, name, time.time(), image))
        finally:
            capture.release()


def _from_bgr(name: str, when: float, image: Pixels, decoding: Decoding) -> Frame:
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if decoding.grey else cv2.COLOR_BGR2RGB)
    if decoding.least_size:
        image = halved(image, decoding.least_size)
    return Frame(decoding.to_8_bits(image), when, name=name)


class Stream(Live):
    """A stream by URL. Times are Unix times of arrival."""

    def __init__(self, url: str) -> None:
        # Names end up in maps and logs, so this one goes without the password and the query.
        scheme, _, rest = url.partition("://")
        super().__init__(f"{scheme}://{rest.partition('?')[0].rpartition('@')[2]}", None)
        self._url = url
        self._numbers = count()

    def _arrivals(self, stop: threading.Event) -> Generator[Encoded]:
        remedy = "check the address and the network"
        # Over UDP, each lost packet smears the picture.
        options = {"rtsp_flags": "prefer_tcp"} if self._url.startswith("rtsp") else {}
        try:
            container = av.open(self._url, "r", container_options=options, timeout=TIMEOUT)
        except av.FFmpegError as error:  # Its full text holds the password.
            cause = "no answer" if isinstance(error, av.ExitError) else error.strerror
            raise SourceError(f"{self.name}: can't be opened ({cause}); {remedy}") from None
        with container, suppress(av.FFmpegError):
            tracks = [track for track in container.streams.video if track.cctx]
            if not tracks:
                raise SourceError(f"{self.name}: sends no video that can be read; {remedy}")
            track = max(tracks, key=lambda track: track.cctx.width)
            track.cctx.thread_type = "SLICE"  # A thread for each frame would hold frames back.
            # Frames can't be decoded until the first key frame comes, which is no damage.
            for picture in filter(None, pictures(container, track)):
                if stop.is_set():
                    return
                yield as_encoded(f"{self.name}#{next(self._numbers)}", time.time(), picture)
        raise SourceError(f"{self.name}: stopped sending frames; {remedy}")
