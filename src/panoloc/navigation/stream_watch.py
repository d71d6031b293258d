"""Notices a camera that has stopped giving new frames."""

import zlib
from collections import deque

from panoloc.localization.query import Query
from panoloc.navigation.motion import STILL, Motion, length
from panoloc.navigation.step import Trouble

_REMEMBERED = 4  # Frames. A stuck driver may go round its buffers, and OpenCV asks for so many.
_HARMLESS = 2  # Repeats in a row, as when a video's rate has been doubled or tripled.
# Metres and radians of odometry, and seconds of advice to move, that must have changed the image.
# Each is about twice what a delay of 300 ms accounts for, in the manual's loop.
_MOVED, _TURNED, _URGED = 0.25, 0.6, 0.75


class StreamWatch:
    """A real sensor never gives the same image twice, but a simulated one does while it stands.
    So a repeated image is trouble only once the robot should have moved."""

    def __init__(self) -> None:
        self._checksums = deque[int](maxlen=_REMEMBERED)
        self._repeats, self._driven, self._urged = 0, STILL, 0.0
        self._time: float | None = None
        self._was_rising = False

    def see(self, query: Query, motion: Motion, was_going: bool) -> Trouble | None:
        gap = None if query.time is None or self._time is None else query.time - self._time
        # Times that fall all along are those of a recording played backwards.
        is_old = gap is not None and gap < 0 and self._was_rising
        self._time, self._was_rising = query.time, gap is not None and gap > 0

        checksum = zlib.crc32(query.capture.view.image.tobytes())
        if query.blank or checksum not in self._checksums:
            self._checksums.append(checksum)
            self._repeats, self._driven, self._urged = 0, STILL, 0.0
        else:
            self._repeats += 1
            if motion.driven:
                self._driven = self._driven.compose(motion.driven)
            elif was_going:
                self._urged += motion.seconds

        if is_old or (self._repeats > _HARMLESS and gap == 0):
            return Trouble.STALE
        has_moved = length(self._driven) > _MOVED or abs(self._driven.yaw) > _TURNED
        if self._repeats > _HARMLESS and (has_moved or self._urged > _URGED):
            return Trouble.FROZEN
        return None
