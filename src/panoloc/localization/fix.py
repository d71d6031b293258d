"""The answer to "where am I?"."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import PanolocError
from panoloc.geometry import Pose, Pose3D

#: Below this confidence, a fix names no place.
MIN_CONFIDENCE = 0.9


def checked_confidence(least: float) -> float:
    if not (isinstance(least, int | float | np.floating) and 0 <= least <= 1):
        raise PanolocError(f"min_confidence is a probability; give it from 0 to 1, not {least!r}")
    return least


class Reason(StrEnum):
    """Why there is no fix."""

    #: The image shows nothing.
    BLANK = "blank"
    #: It looks like nowhere on the map.
    UNMAPPED = "unmapped"
    #: It probably shows a mapped place, but not surely enough; or several fit it, as a bare wall.
    AMBIGUOUS = "ambiguous"


class Candidate(NamedTuple):
    """A place that was considered. `similarity` is the method's own measure; higher is closer."""

    place: int
    similarity: float
    relative_yaw: float | None


@dataclass(frozen=True)
class Fix:
    """Where the robot is. Where that is unknown, `reason` says why, and the rest is None.

    Attributes:
        confidence: The probability that the robot is at `place` or beside it.
        place: The nearest place's number.
        pose: In the map's frame; None if the map has no poses.
        uncertainty: The expected error of the position, in metres. Where no pose can be measured,
            the pose is the place's own, and this is about the spacing of places.
        relative_yaw: The robot's yaw minus its yaw at the place; None if the method gives none.
        candidates: The likeliest places, best first, however low the confidence.
        pose3d: `pose` with its height, pitch and roll.
        time: The frame's.
        covariance: (6, 6) Of x, y and z, then of turns about the map's x, y and z, as in ROS.
        reason: None with a fix; else equal to "blank", "unmapped" or "ambiguous".
    """

    confidence: float
    place: int | None = None
    pose: Pose | None = None
    uncertainty: float | None = None
    relative_yaw: float | None = None
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    pose3d: Pose3D | None = field(default=None, repr=False)
    time: float | None = None
    covariance: NDArray[np.float64] | None = field(default=None, repr=False, compare=False)
    reason: Reason | None = None

    def at(
        self,
        pose: Pose3D | None,
        covariance: NDArray[np.float64] | None,
        relative_yaw: float | None,
    ) -> Fix:
        """With this pose, in each of its forms."""
        if pose is None or covariance is None:
            return replace(self, relative_yaw=relative_yaw)
        error = math.sqrt(covariance[0, 0] + covariance[1, 1])
        return replace(
            self,
            pose=pose.planar,
            uncertainty=error,
            relative_yaw=relative_yaw,
            pose3d=pose,
            covariance=covariance,
        )
