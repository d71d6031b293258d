"""One keyframe as another sees it: its pose, and whether the way to it is clear."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D
from panoloc.registration.pairs import (
    VIEW_STEP,
)
from panoloc.registration.solver import PoseEstimate

#: Views with this inlier score show the same place.
CLEAR_SCORE = 0.24
#: A shorter step, as a share of the scene's distance, measures no depth.
BASELINE = 0.04
#: Two drives touch if they come within this share of the scene's distance.
TOUCH = 0.12
_EACH_SIDE = 3.0  # Inliers. Fewer fit by chance.
# Shares of the scene's distance: half of a robot's width; and how far below the camera a landmark
# is not yet the floor.
_WAY, _BELOW = 0.04, 0.2
_FADE = 1.2  # The inlier score falls by this share for each unit of parallax.


class Measurement(NamedTuple):
    """One neighbour, seen from a keyframe.

    Attributes:
        pose, covariance: As in `PoseEstimate`, in units of the keyframe's scene distance.
        is_in_sight: The straight way to it seems clear.
        contradicts: The given poses put it elsewhere.
    """

    pose: Pose3D
    covariance: NDArray[np.float64]
    score: float
    is_in_sight: bool
    contradicts: bool = False

    @classmethod
    def of(cls, estimate: PoseEstimate, score: float) -> Measurement:
        typical, pose = estimate.depths.typical, estimate.pose
        units = np.repeat([typical, 1], 3)
        in_sight = estimate.parallax < BASELINE or _is_clear(estimate)
        return cls(
            pose.scaled(typical),
            estimate.covariance * np.outer(units, units),
            score,
            in_sight,
        )

    def reversed(self) -> Measurement:
        """The keyframe seen from the neighbour, as if their scenes were equally far."""
        turn = np.kron(np.eye(2), self.pose.rotation.T)
        return self._replace(
            pose=self.pose.inverse(), covariance=4 * turn @ self.covariance @ turn.T
        )

    @property
    def parallax(self) -> float:
        return math.hypot(*self.pose[:3])


def at_usual_step(score: float, parallax: float) -> float:
    """The inlier score that the same views would have if they were one distinct view apart."""
    return score * math.exp(_FADE * (min(parallax, 4 * VIEW_STEP) - VIEW_STEP))


def _is_clear(estimate: PoseEstimate) -> bool:
    """Whether both views see past each side of the line between them, and nothing stands on it.

    A wall across the line would hide one side.
    """
    (x, y, z), depths = estimate.matches.reference, estimate.depths
    step = complex(estimate.pose.x, estimate.pose.y) * depths.typical
    along = (x + 1j * y) * abs(step) / (step + 1e-12)
    sides = estimate.inliers[along.imag > 0].sum(), estimate.inliers[along.imag < 0].sum()
    far = depths.typical / (depths.mean + 1e-9)
    points, heights = along * far, z * far
    is_between = (depths.guessed == 0) & (points.real > 0) & (points.real < abs(step))
    in_the_way = is_between & (abs(points.imag) < _WAY) & (heights > -_BELOW) & (heights < _WAY)
    return bool(min(sides) >= _EACH_SIDE and in_the_way.sum() < 2)
