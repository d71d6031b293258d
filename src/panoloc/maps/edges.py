"""What is known of the way between two places, and its bytes."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D

#: Edges are stored so many to a record.
PAGE = 256
#: The span of an edge that turned out false, which puts its ends in no neighbourhood.
VOID = 1e6
#: Frames of a standstill are still a little apart, so that no way is endless.
LEAST_SPAN = 0.01
EDGE = np.dtype(
    [
        ("start", "<u4"), ("end", "<u4"), ("kind", "u1"), ("drivable", "u1"), ("span", "<f4"),
        ("length", "<f4"), ("pose", "<f4", 6), ("growth", "<f4"), ("information", "<f4", 22),
    ]
)  # fmt: skip
_UPPER = np.triu_indices(6)
_UNMEASURED = np.zeros((7, 7))


class Kind(IntEnum):
    """How an edge was found. One of a later kind replaces one of an earlier."""

    #: The two places lie close and see the same things.
    NEIGHBOUR = 0
    #: A pass came back to mapped ground.
    LOOP_CLOSURE = 1
    #: A pass went from the start to the end.
    DRIVEN = 2
    #: The user said whether a robot can drive it.
    USER = 3


class Edge(NamedTuple):
    """A relation between two keyframes.

    Attributes:
        drivable: A robot can go straight from one to the other.
        span: How far apart they are in distinct views, which is how neighbourhoods are measured.
        length: Metres if both have poses; otherwise the span.
        pose: The end's view in the frame of the start's, in units of the start's scene distance.
        growth: The log of the end's scene distance over the start's.
        information: (7, 7) The inverse covariance of the pose, as in `PoseEstimate`, and of the
            growth. It is 0 where the images didn't measure them; the pose is then only a direction.
    """

    start: int
    end: int
    kind: Kind
    drivable: bool
    span: float
    length: float
    pose: Pose3D
    growth: float = 0.0
    information: NDArray[np.float64] = _UNMEASURED

    def replaces(self, row: Any) -> bool:
        """Whether this says more than a stored edge between the same places."""
        own = self.kind, self.drivable, self.information[0, 0] > 0
        return self.kind == Kind.USER or own > (
            row["kind"],
            row["drivable"],
            row["information"][0] > 0,
        )

    def pack(self) -> NDArray[Any]:
        information = [*self.information[_UPPER], self.information[6, 6]]
        return np.array([(*self[:8], information)], EDGE)

    @classmethod
    def unpack(cls, row: Any) -> Edge:
        start, end, kind, drivable, span, length, pose, growth, _ = row.tolist()
        information = full_information(row["information"])
        return cls(
            start,
            end,
            Kind(kind),
            bool(drivable),
            span,
            length,
            Pose3D(*pose.tolist()),
            growth,
            information,
        )


class Link(NamedTuple):
    """A way that a robot can drive, from one place straight to another.

    Attributes:
        to: The other place's number.
        driven: 1 if a pass went this way, -1 if one came the other way, 0 if neither. A user's link
            counts as driven from its start to its end.
        bearing: The other place's direction, from the way the robot faced here.
        turn: The robot's yaw there minus its yaw here.
        length: Metres in a map with poses; otherwise distinct views.
    """

    to: int
    driven: int
    bearing: float
    turn: float
    length: float


def full_information(packed: NDArray[Any]) -> NDArray[np.float64]:
    """(..., 7, 7) from the (..., 22) numbers that are stored."""
    full = np.zeros((*packed.shape[:-1], 7, 7))
    full[..., *_UPPER] = full[..., *_UPPER[::-1]] = packed[..., :-1]
    full[..., 6, 6] = packed[..., -1]
    return full


def unpack_page(data: bytes) -> NDArray[Any]:
    page = np.frombuffer(data, EDGE)
    numbers = (page[name] for name in ("span", "length", "pose", "growth", "information"))
    in_range = (page["span"] > 0) & (page["length"] >= 0) & (page["kind"] <= max(Kind))
    if len(page) > PAGE or not (
        in_range.all() and all(np.isfinite(part).all() for part in numbers)
    ):
        raise ValueError("an impossible edge")
    return page


def direction_of(bearing: float, turn: float) -> Pose3D:
    """The pose of an edge that the images didn't measure."""
    return Pose3D(math.cos(bearing), math.sin(bearing), 0.0, turn)
