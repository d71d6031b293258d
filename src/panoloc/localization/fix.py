"""The answer to "where am I?"."""

from dataclasses import dataclass, field
from typing import NamedTuple

from panoloc.errors import PanolocError
from panoloc.geometry import Pose

#: Below this confidence, a fix names no place.
MIN_CONFIDENCE = 0.9


def checked_confidence(least: float) -> float:
    if not 0 <= least <= 1:
        raise PanolocError(f"min_confidence is a probability; give it from 0 to 1, not {least}")
    return least


class Candidate(NamedTuple):
    """A place that was considered. `similarity` is the method's own measure; higher is closer."""

    place: int
    similarity: float
    relative_yaw: float | None


@dataclass(frozen=True)
class Fix:
    """Where the robot is. All but `confidence` and `candidates` are None when that is unknown.

    Attributes:
        confidence: The probability that the robot is at `place` or beside it.
        place: The nearest place's number.
        pose: In the map's frame; None if the map has no poses.
        uncertainty: The expected error of the position, in metres. Where parallax can't be used,
            the pose is the place's own, and this is about the spacing of places.
        relative_yaw: The robot's yaw minus its yaw at the place; None if the method gives none.
        candidates: The likeliest places, best first, however low the confidence.
    """

    confidence: float
    place: int | None = None
    pose: Pose | None = None
    uncertainty: float | None = None
    relative_yaw: float | None = None
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
