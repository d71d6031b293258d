"""Poses of one view, found against several keyframes, in the frame of the map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panoloc.geometry import Pose3D, wrap
from panoloc.localization.ranking import Doubles
from panoloc.maps import Keyframe
from panoloc.registration.solver import ROLLED, PoseEstimate

# Two poses are one answer within this share of the scene's distance, and so many radians.
_SAME_SPOT, _SAME_WAY = 0.3, 0.35
_OWN_STEP = 0.1  # A keyframe's own pose errs as a step of this share of the scene's distance does.
_TAKEN_AS_ROLLED = 0.07  # The same share for a step aside that nothing measured.
_KERNEL = 6.0  # Standard errors. Six unknowns put even a right pose about 2.4 off.


class PoseHypothesis(NamedTuple):
    """A query's view in the frame of the map's poses.

    Attributes:
        covariance: As in `PoseEstimate`, in the map's axes.
        distance: To the scene, typically.
    """

    pose: Pose3D
    covariance: Doubles
    distance: float

    @classmethod
    def of(
        cls, keyframe: Keyframe, estimate: PoseEstimate, poorness: float = 1.0
    ) -> PoseHypothesis:
        """With the map's own errors, as its neighbours showed them, times `poorness`."""
        distance = 1 / keyframe.depths.typical
        turn = np.zeros((6, 6))
        turn[:3, :3] = turn[3:, 3:] = keyframe.pose.rotation
        share = keyframe.quality.misfit * (estimate.parallax + _OWN_STEP) * poorness
        share = max(share, _TAKEN_AS_ROLLED * (estimate.prior.aside == ROLLED))
        covariance = turn @ estimate.covariance @ turn.T
        covariance.flat[::7] += ((share * distance) ** 2,) * 3 + (share**2,) * 3
        return cls(keyframe.pose.compose(estimate.pose), covariance, distance)

    @property
    def error(self) -> float:
        return math.sqrt(self.covariance[0, 0] + self.covariance[1, 1])

    def agrees_with(self, other: PoseHypothesis) -> bool:
        """Roughly: well enough that the two are no rivals."""
        reach = _SAME_SPOT * self.distance + 5 * math.hypot(self.error, other.error)
        return (
            self.pose.distance_to(other.pose) < reach
            and abs(wrap(self.pose.yaw - other.pose.yaw)) < _SAME_WAY
        )

    def misfit(self, other: PoseHypothesis) -> float:
        """How many standard errors apart two poses are."""
        [offset] = _offsets(self.pose, [other])
        return math.sqrt(offset @ np.linalg.solve(self.covariance + other.covariance, offset))


def fused_pose(hypotheses: Sequence[PoseHypothesis]) -> PoseHypothesis:
    """A robust product of Gaussians, so that a pass whose poses disagree is outvoted."""
    first = min(hypotheses, key=lambda each: each.error)
    if len(hypotheses) == 1:
        return first
    misses = offsets = _offsets(first.pose, hypotheses)
    informations = np.linalg.inv([each.covariance for each in hypotheses])
    pulls = np.matvec(informations, offsets)
    for _ in range(3):
        weights = 1 / (1 + np.vecdot(misses, np.matvec(informations, misses)) / _KERNEL**2)
        covariance = np.linalg.inv((weights @ informations.reshape(-1, 36)).reshape(6, 6))
        shift = covariance @ (weights @ pulls)
        misses = offsets - shift
    # Keyframes share most of their errors, so many are hardly better than one.
    scatter = weights @ np.vecdot(misses, np.matvec(informations, misses)) / 6
    covariance *= max(weights.sum() / 2, scatter, 1)
    x, y, z, yaw, pitch, roll = (shift @ _angle_rates(first.pose) + first.pose).tolist()
    return PoseHypothesis(Pose3D(x, y, z, wrap(yaw), pitch, roll), covariance, first.distance)


def _offsets(origin: Pose3D, hypotheses: Sequence[PoseHypothesis]) -> Doubles:
    """(hypotheses, 6) From a nearly level pose, in the terms of a covariance."""
    offsets = np.subtract([each.pose for each in hypotheses], origin)
    offsets[:, 3:] = wrap(offsets[:, 3:])
    return np.asarray(offsets @ _angle_rates(origin).T)


def _angle_rates(pose: Pose3D) -> Doubles:
    """The rotation from small changes in a nearly level pose's fields to turns about the axes."""
    cos = math.cos(pose.yaw)
    sin = math.sin(pose.yaw)
    rates = np.eye(6)
    rates[3:, 3:] = (0, -sin, cos), (0, cos, sin), (1, 0, 0)
    return rates
