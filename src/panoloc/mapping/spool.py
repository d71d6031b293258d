"""Views waiting on disk, so that what is learned can come from the whole of a long run."""

import array
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Camera
from panoloc.errors import MapError
from panoloc.maps import Place
from panoloc.sources.source import spread
from panoloc.view import View


class Shot(NamedTuple):
    """A view that may become a place. The place has no number yet."""

    view: View
    place: Place


class Spool:
    """An unnamed file of shots, gone when closed or if the program dies."""

    def __init__(self, folder: Path, camera: Camera) -> None:
        # Beside the map, since a robot's temporary folder is often its memory.
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        self._folder = folder
        self._lock = threading.Lock()
        self._ends = array.array("q", [0])
        self._poses = array.array("d")
        self._mounting: tuple[float, bool] | None = None
        self.camera = camera

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(self, shot: Shot) -> None:
        data = shot.view.image.tobytes() + shot.place.pack()
        try:
            self._file.seek(self._ends[-1])
            written = self._file.write(data)
        except OSError as error:
            raise MapError(f"{self._folder}: {error.strerror}; free some space there") from None
        if written != len(data):
            raise MapError(f"{self._folder}: the disk is full; free some space there")
        self._poses.extend(shot.place.pose or (np.nan,) * 3)
        self._ends.append(self._ends[-1] + len(data))

    def poses(self) -> NDArray[np.float64]:
        """(shots, 3), with NaN for a shot that has none."""
        return np.array(self._poses).reshape(-1, 3)[: len(self)]

    def remount(self, forward: float, mirrored: bool) -> None:
        """Give every view as `View.remounted` would. Only once, after the last `append`."""
        self._mounting, self.camera = (forward, mirrored), self.camera.remounted(forward, mirrored)

    def __getitem__(self, number: int) -> Shot:
        with self._lock:
            self._file.seek(self._ends[number])
            data = self._file.read(self._ends[number + 1] - self._ends[number])
        camera = self.camera
        image = np.frombuffer(bytearray(data), np.uint8, camera.mask.size).reshape(camera.shape)
        if self._mounting:
            image = View(image, camera.mask, camera.extent).remounted(*self._mounting).image
        place = Place.unpack(-1, data[image.size :])
        return Shot(View(image, camera.mask, camera.extent), place)

    def sample(self, count: int) -> list[View]:
        return [self[number].view for number in spread(len(self), count)]
