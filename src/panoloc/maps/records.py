"""Places and passes, and their bytes. Unpacking raises ValueError or struct.error for bad ones."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose, Pose3D

# The fixed fields of a place's record, with their codes as in `struct`. They are little-endian.
_FIELDS = dict.fromkeys(Pose3D._fields, "d") | {
    "time": "d", "up_x": "f", "up_y": "f", "source": "B", "frame_bytes": "I",
}  # fmt: skip
_PLACE = struct.Struct("<" + "".join(_FIELDS.values()))
_COUNT = struct.Struct("<I")
_PLACES = np.dtype([*_FIELDS.items()]).newbyteorder("<")


class PoseSource(IntEnum):
    """Where a place's position and yaw came from."""

    NONE = 0
    #: From the images, in a unit and a frame of their own.
    UNSCALED = 1
    #: From the images, in metres and in the map's frame.
    MEASURED = 2
    GIVEN = 3


class Place(NamedTuple):
    """A mapped spot.

    Attributes:
        frame: The name of its image.
        time: That image's, in seconds.
        camera: The camera's pose. What `source` doesn't vouch for is 0.
        up: The direction, in the robot's frame, that its stored view has straight up.
    """

    number: int
    frame: str = ""
    label: str = ""
    time: float | None = None
    camera: Pose3D = Pose3D()
    source: PoseSource = PoseSource.NONE
    up: tuple[float, float, float] = (0.0, 0.0, 1.0)

    @property
    def pose3d(self) -> Pose3D | None:
        """None unless it is known in metres."""
        return self.camera if self.source >= PoseSource.MEASURED else None

    @property
    def pose(self) -> Pose | None:
        return self.camera.planar if self.source >= PoseSource.MEASURED else None

    def pack(self) -> bytes:
        frame = _encoded(self.frame)
        time = math.nan if self.time is None else self.time
        fixed = _PLACE.pack(*self.camera, time, *self.up[:2], self.source, len(frame))
        return fixed + frame + _encoded(self.label)

    @classmethod
    def unpack(cls, number: int, data: bytes) -> Place:
        *pose, time, x, y, source, length = _PLACE.unpack_from(data)
        if not math.isfinite(sum(pose) + x + y):
            raise ValueError("an impossible pose")
        text = data[_PLACE.size :]
        up = (x, y, math.sqrt(max(1 - x * x - y * y, 0)))
        frame, label = _decoded(text[:length]), _decoded(text[length:])
        time = time if math.isfinite(time) else None
        return cls(number, frame, label, time, Pose3D(*pose), PoseSource(source), up)


class PlaceTable(NamedTuple):
    """All of a map's places, as arrays.

    Attributes:
        cameras: (places, 6) and `sources`: (places,) As in `Place`.
        labels: The places that have each label.
    """

    cameras: NDArray[np.float64]
    sources: NDArray[np.uint8]
    labels: dict[str, list[int]]

    @property
    def poses(self) -> NDArray[np.float64]:
        """(places, 6) Those that are known in metres, and NaN for the others."""
        return np.where((self.sources >= PoseSource.MEASURED)[:, None], self.cameras, np.nan)

    @classmethod
    def unpack(cls, batches: Iterable[list[bytes]]) -> PlaceTable:
        parts = []
        labels = defaultdict[bytes, list[int]](list)
        first = 0
        size = _PLACE.size
        for batch in batches:
            parts.append(
                np.frombuffer(b"".join([data[:size] for data in batch]), _PLACES, len(batch))
            )
            for at, skip in enumerate(parts[-1]["frame_bytes"].tolist()):
                if label := batch[at][size + skip :]:
                    labels[label].append(first + at)
            first += len(batch)
        fixed = np.concatenate(parts)
        cameras = np.column_stack([fixed[name] for name in Pose3D._fields])
        if not np.isfinite(cameras).all():
            raise ValueError("an impossible pose")
        return cls(cameras, fixed["source"].copy(), {_decoded(k): v for k, v in labels.items()})


class Pass(NamedTuple):
    """One drive or folder: the places that it went through, in order. Known ones are shared."""

    name: str
    places: NDArray[np.uint32]

    def pack(self) -> bytes:
        numbers = self.places.astype("<u4").tobytes()
        return _COUNT.pack(len(self.places)) + numbers + _encoded(self.name)

    @classmethod
    def unpack(cls, data: bytes) -> Pass:
        (count,) = _COUNT.unpack_from(data)
        places = np.frombuffer(data, "<u4", count, _COUNT.size)
        return cls(_decoded(data[_COUNT.size + places.nbytes :]), places)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
