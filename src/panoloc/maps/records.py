"""What a map holds, and its bytes. Unpacking raises ValueError or struct.error for bad ones."""

import math
import struct
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose, wrap

#: The fixed fields of a record, and their codes as in `struct`. They are little-endian.
PLACE_FIELDS = {"x": "d", "y": "d", "yaw": "d", "frame_bytes": "I"}
LINK_FIELDS = {"to": "I", "driven": "b", "bearing": "f", "turn": "f", "length": "f"}
_PLACE, _LINK = (struct.Struct("<" + "".join(f.values())) for f in (PLACE_FIELDS, LINK_FIELDS))
_COUNT = struct.Struct("<I")
#: A view gets the best JPEG quality that fits in this many bytes, or else the lowest.
_VIEW_BYTES, _QUALITIES = 3350, (40, 50, 60, 68, 75, 80, 85, 90)


class Place(NamedTuple):
    """A mapped spot. `frame` names its image; `pose` is None in a map without poses."""

    number: int
    frame: str
    label: str
    pose: Pose | None

    def pack(self) -> bytes:
        frame = _encoded(self.frame)
        pose = self.pose or (math.nan,) * 3
        return _PLACE.pack(*pose, len(frame)) + frame + _encoded(self.label)

    @classmethod
    def unpack(cls, number: int, data: bytes) -> Place:
        x, y, yaw, length = _PLACE.unpack_from(data)
        text = data[_PLACE.size :]
        pose = Pose(x, y, yaw) if math.isfinite(x + y + yaw) else None
        return cls(number, _decoded(text[:length]), _decoded(text[length:]), pose)


class Link(NamedTuple):
    """A way from one place straight to another. The other place holds the way back.

    Attributes:
        to: The other place's number.
        driven: 1 if a pass went this way, -1 if one came the other way, 0 if neither.
        bearing: The other place's direction, from the way the robot faced here.
        turn: The robot's yaw there minus its yaw here.
        length: Metres in a map with poses; otherwise 1 for a driven step.
    """

    to: int
    driven: int
    bearing: float
    turn: float
    length: float

    def back(self, to: int) -> Link:
        bearing = wrap(self.bearing + math.pi - self.turn)
        return Link(to, -self.driven, bearing, -self.turn, self.length)


def pack_links(links: Iterable[Link]) -> bytes:
    return b"".join(_LINK.pack(*link) for link in links)


def unpack_links(data: bytes) -> list[Link]:
    return [Link(*fields) for fields in _LINK.iter_unpack(data)]


class Pass(NamedTuple):
    """One drive or folder: the places that it went through, in order. Known ones are shared."""

    name: str
    places: NDArray[np.uint32]

    def pack(self) -> bytes:
        return (
            _COUNT.pack(len(self.places))
            + self.places.astype("<u4").tobytes()
            + _encoded(self.name)
        )

    @classmethod
    def unpack(cls, data: bytes) -> Pass:
        (count,) = _COUNT.unpack_from(data)
        places = np.frombuffer(data, "<u4", count, _COUNT.size)
        return cls(_decoded(data[_COUNT.size + places.nbytes :]), places)


def pack_image(image: NDArray[np.uint8]) -> bytes:
    low, high, best = 0, len(_QUALITIES) - 1, b""
    while low <= high:
        middle = (low + high + 1) // 2
        options = [cv2.IMWRITE_JPEG_QUALITY, _QUALITIES[middle], cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        data = cv2.imencode(".jpg", image, options)[1].tobytes()
        if len(data) <= _VIEW_BYTES or middle == 0:
            best, low = data, middle + 1
        else:
            high = middle - 1
    return best


def unpack_image(data: bytes, shape: tuple[int, int]) -> NDArray[np.uint8]:
    # The size is checked first, so that a file can't have us allocate what it likes.
    start, size = b"\xff\xd8\xff\xe0", struct.pack(">3H", 0x0B08, *shape)
    if not data.startswith(start) or data[92:98] != size:
        raise ValueError("not a view")
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    if image is None or image.shape != shape:
        raise ValueError("not a view")
    return np.asarray(image, np.uint8)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
