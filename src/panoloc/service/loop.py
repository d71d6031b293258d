"""The service's main loop."""

import contextlib
import functools
from pathlib import Path
from typing import BinaryIO

from panoloc.errors import PanolocError
from panoloc.service.inbox import IMAGE_TOPICS, Inbox, Letter
from panoloc.service.pilot import Pilot
from panoloc.service.records import VERSION, FromRos, Image, Ready, Refused, packed
from panoloc.service.settings import Settings
from panoloc.service.sight import ON_THE_AXIS, Sight
from panoloc.threads import one_thread
lazy from panoloc.service.ros_input import RosInput
lazy from panoloc.service.ros_output import RosOutput

_LONGEST_WAIT = 0.25  # Seconds. Diagnostics go out even when nothing comes in.


class Service:
    """Answers the records in `inbox` on `output`. With `ros`, it also writes ROS's messages."""

    def __init__(
        self, path: Path, settings: Settings, inbox: Inbox, output: BinaryIO, *, ros: bool = False
    ) -> None:
        self._settings, self._inbox, self._output = settings, inbox, output
        self._pilot = pilot = Pilot(path, settings, inbox.wake)
        self._sensors = RosInput(settings) if ros else None
        self._topics = RosOutput(settings, pilot, self._sensors) if self._sensors else None
        self._drive, self._state = pilot.drive, pilot.state
        self._write(packed(Ready(VERSION, settings.timeout, settings.base_frame)))

    @one_thread
    def run(self) -> None:
        """Until the input ends. However it ends, the last word is to stop."""
        inbox, pilot = self._inbox, self._pilot
        try:
            self.handle([])
            inbox.start()
            while not inbox.is_closed:
                self.handle(inbox.take(min(pilot.patience, _LONGEST_WAIT)))
            self.handle(inbox.take(0))
        finally:
            pilot.halt()
            with contextlib.suppress(OSError):  # The reader may have gone first.
                self._answer()
            pilot.close()
        if inbox.failure:
            raise inbox.failure

    def handle(self, letters: list[Letter]) -> None:
        for letter in letters:
            self._open(letter)
            self._answer()
        self._pilot.check()
        self._answer()

    def _open(self, letter: Letter) -> None:
        record, data, received = letter
        pilot, sensors = self._pilot, self._sensors
        if isinstance(record, Image):
            mount = self._settings.camera_at or ON_THE_AXIS
            pilot.see(functools.partial(Sight.of, record, data, received, mount))
        elif isinstance(record, Refused):
            pilot.refuse(*record)
        elif not isinstance(record, FromRos):
            pilot.obey(record)
        elif sensors is None:
            pilot.refuse("a record of the type ros needs the option --ros")
        elif record.topic in IMAGE_TOPICS:
            pilot.see(functools.partial(sensors.sight, record, data))
        else:
            try:
                order = sensors.take(record, data)
            except PanolocError as error:
                pilot.complain(str(error))
            else:
                if order:
                    self._open(letter._replace(record=order))

    def _answer(self) -> None:
        pilot = self._pilot
        if pilot.drive is not self._drive:  # First, and by itself, since the wheels are waiting.
            self._drive = pilot.drive
            self._write(packed(pilot.drive))
        parts = list(map(packed, pilot.replies))
        if pilot.state is not self._state:
            self._state = pilot.state
            parts.append(packed(pilot.state))
        if self._topics:
            parts += self._topics.news()
        pilot.replies.clear()
        if parts:
            self._write(b"".join(parts))

    def _write(self, data: bytes) -> None:
        self._output.write(data)
        self._output.flush()
