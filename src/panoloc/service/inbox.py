"""Reads the stream all the time, so that its writer never waits. Only the newest image is kept."""

import queue
import threading
import time
from collections import deque
from typing import BinaryIO, NamedTuple

from panoloc.errors import PanolocError
from panoloc.service.records import FromRos, Image, Refused, Request, read_record

IMAGE_TOPICS = ("image", "compressed")
# Records other than images: a few seconds of an IMU's. With more unread, the writer has to wait.
_MOST_WAITING = 1000


class Letter(NamedTuple):
    """`received` is by the monotonic clock."""

    record: Image | FromRos | Request | Refused
    data: bytes
    received: float


class Inbox:
    """The records that have come.

    Attributes:
        is_closed: Nothing more will come.
        failure: Why the stream could not be read on.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self.is_closed = False
        self.failure: Exception | None = None
        self._letters: queue.SimpleQueue[Letter | None] = queue.SimpleQueue()
        self._image: deque[Letter] = deque(maxlen=1)
        self._room = threading.Semaphore(_MOST_WAITING)
        self._thread = threading.Thread(target=self._read, args=[stream], daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """End a wait. Any thread may call this, or `close`, and so may a signal's handler."""
        self._letters.put(None)

    def close(self) -> None:
        self.is_closed = True
        self.wake()

    def take(self, seconds: float) -> list[Letter]:
        """All that is waiting, with the newest image last. Waits so long if there is nothing."""
        try:
            taken = [self._letters.get(timeout=seconds)]
        except queue.Empty:
            taken = []
        taken += [self._letters.get() for _ in range(self._letters.qsize())]
        if letters := [letter for letter in taken if letter]:
            self._room.release(len(letters))
        return [*letters, self._image.pop()] if self._image else letters

    def _read(self, stream: BinaryIO) -> None:
        try:
            while found := read_record(stream):
                record, data = found
                letter = Letter(record, data, time.monotonic())
                is_ros_image = isinstance(record, FromRos) and record.topic in IMAGE_TOPICS
                if is_ros_image or isinstance(record, Image):
                    self._image.append(letter)
                    self.wake()
                else:
                    self._room.acquire()
                    self._letters.put(letter)
        except (PanolocError, OSError) as error:
            self.failure = error
        finally:
            self.close()
