"""Captures waiting on disk, so that what is learned can come from the whole of a long run."""

import array
import math
import pickle
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Camera, Mounting
from panoloc.errors import MapError
from panoloc.geometry import Pose, Pose3D
from panoloc.maps import Place
from panoloc.registration.capture import Capture
from panoloc.registration.levelling import UP, Direction, direction
from panoloc.view import Extent, Raster, View

_DETAIL_QUALITY = 95  # Far better than a map keeps, at a fifth of the raw size.


class _Packed(NamedTuple):
    raster: Raster
    image: NDArray[np.uint8]
    mask: NDArray[np.uint8] | None


def pack_capture(captured: Capture) -> bytes:
    """For `Spool.append`. Any thread can do this ahead."""
    views = [
        view and _Packed(view.raster, image, None if view.mask.all() else np.packbits(view.mask))
        for view, image in (
            (captured.view, captured.view.image),
            (captured.detail, _compressed(captured.detail)),
        )
    ]
    return pickle.dumps((*views, *captured[2:]))


def _compressed(view: View | None) -> NDArray[np.uint8]:
    options = [cv2.IMWRITE_JPEG_QUALITY, _DETAIL_QUALITY]
    return (
        np.empty(0, np.uint8)
        if view is None
        else np.asarray(cv2.imencode(".jpg", view.image, options)[1], np.uint8)
    )


class Spool:
    """An unnamed file of frames that may become keyframes, gone when closed or if the program dies.

    Attributes:
        search: The raster of the views.
    """

    def __init__(self, folder: Path, camera: Camera, search: Raster) -> None:
        # Beside the map, since a robot's temporary folder is often its memory.
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        self._folder, self._lock = folder, threading.Lock()
        self._ends = array.array("q", [0])
        self._poses = array.array("d")
        self._odometry = array.array("d")
        self._change, self._hides = Mounting(), False
        self._horizon = 0.0  # Above the middle of a forward view, in half widths.
        self.camera, self.search = camera, search

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(
        self, packed: bytes, place: Place, pose: Pose3D | None, odometry: Pose | None
    ) -> None:
        """`pose` is the one given, with NaN for a yaw that wasn't."""
        data = pickle.dumps((packed, place))
        try:
            self._file.seek(self._ends[-1])
            written = self._file.write(data)
        except OSError as error:
            raise MapError(f"{self._folder}: {error.strerror}; free some space there") from None
        if written != len(data):
            raise MapError(f"{self._folder}: the disk is full; free some space there")
        self._poses.extend(pose or (np.nan,) * 6)
        self._odometry.extend(odometry or (np.nan,) * 3)
        self._ends.append(self._ends[-1] + len(data))

    def poses(self) -> NDArray[np.float64]:
        """(frames, 6) As given, with NaN for what wasn't."""
        return np.array(self._poses).reshape(-1, 6)[: len(self)]

    def odometry(self, number: int) -> Pose | None:
        pose = Pose(*self._odometry[3 * number : 3 * number + 3])
        return pose if np.isfinite(pose).all() else None

    def hide(self, mask: NDArray[np.bool_]) -> None:
        """Mask these pixels of an unlevelled view, in every view. Only after the last `append`."""
        self.camera = self.camera.masked(mask, self.search)
        self._hides = True

    def remount(self, change: Mounting) -> None:
        """Give every view as `Camera.remounted` would. Only once, after the last `append`."""
        step = self.search.pixel
        self._change = change._replace(forward=round(change.forward / step) * step)
        camera = self.camera.remounted(change.forward, change.mirrored)
        self.camera = camera.knowing(change.knows_forward, change.knows_handedness)

    def widen(self, extent: Extent) -> None:
        """Take an uncalibrated forward camera's views to cover other angles."""
        self.camera, self.search = self.camera.viewing(extent), self.search._replace(extent=extent)

    def tilt(self, pitch: float) -> None:
        """Take a forward camera to look down so far, in each view for which no sensor told it."""
        self._horizon = math.tan(pitch) / math.tan(self.search.extent.across / 2)

    def zenith(self, extent: Extent) -> Direction:
        """Up in such a view, if it covers these angles."""
        return direction(np.array([-self._horizon * math.tan(extent.across / 2), 0, 1]))

    def place(self, number: int) -> Place:
        return self._read(number)[1]

    def capture(self, number: int, *, detailed: bool = False) -> Capture:
        view, detail, up, zenith, knows_up = pickle.loads(self._read(number)[0])
        turn = self._change.body_from_camera
        up, zenith = (each if each == UP else direction(turn @ each) for each in (up, zenith))
        if self._horizon and not knows_up:
            zenith, knows_up = self.zenith(self.search.extent), True
        captured = Capture(self._view(view, view.image), None, up, zenith, knows_up)
        if detail and (detailed or not self.search.extent.wraps):
            captured = captured._replace(
                detail=self._view(detail, cv2.imdecode(detail.image, cv2.IMREAD_GRAYSCALE))
            )
        if not self._hides:
            return captured
        return captured._replace(
            view=self._hidden(captured.view, captured),
            detail=captured.detail and self._hidden(captured.detail, captured),
        )

    def _read(self, number: int) -> tuple[bytes, Place]:
        with self._lock:
            self._file.seek(self._ends[number])
            data = self._file.read(self._ends[number + 1] - self._ends[number])
        packed, place = pickle.loads(data)
        return packed, place

    def _view(self, packed: _Packed, image: cv2.typing.MatLike | None) -> View:
        shape = packed.raster.shape
        pixels = np.asarray(image, np.uint8)
        mask = (
            np.ones(shape, bool)
            if packed.mask is None
            else np.unpackbits(packed.mask).view(bool).reshape(shape)
        )
        if self._change[:2] != (0, False):
            pixels, mask = self._change.columns(pixels), self._change.columns(mask)
        return View(pixels, mask, self.search.extent)

    def _hidden(self, view: View, captured: Capture) -> View:
        """What is fixed to the camera leans with it."""
        assert self.camera.view_mask is not None
        raster = view.raster
        if captured.up == UP:
            shown = self.camera.view_mask.on(raster)
        else:
            whole = raster.over(self.camera.optics.whole())
            fixed = View(
                np.zeros(whole.shape, np.uint8), self.camera.view_mask.on(whole), whole.extent
            )
            shown = fixed.resampled(raster, captured.rotation).mask
        return View(view.image, view.mask & shown, view.extent)
