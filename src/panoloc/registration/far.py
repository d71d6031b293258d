"""The pose between views that lie far apart: binary codes, consensus, and then the solver."""

import math

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D
from panoloc.registration.consensus import consensus
from panoloc.registration.depth import Depths
from panoloc.registration.features import Features
from panoloc.registration.keypoints import nearest_codes
from panoloc.registration.levelling import levelling
from panoloc.registration.matches import Floats, Matches, X, Z
from panoloc.registration.solver import PoseEstimate, Prior, solve

_CHANCE_LEAD, _SURE_LEAD = 1.5, 3.5  # Standard deviations: a usual wrong match, and a right one.
_CORNER_SIGMA = 0.7  # Pixels by which one corner is found apart in two views.
_SAMPLED = 100  # The best matches, one for each spot, among which consensus is sought.
_SPOT = 0.033  # Radians. Levels find the same corner again, and it must count only once.
_TOLERANCE = 0.012  # Radians: the error of a level found from the image, and of a corner.
_SAME_SCALE = 0.1  # Two depths that measure a step agree on its length to about this share.
#: On stairs, height changes with every step.
_ANY_HEIGHT = 0.02


def far_pose(
    reference: Features, other: Features, depths: Depths, expected: Pose3D | None = None
) -> tuple[PoseEstimate, float]:
    """The pose of `other`, and the score of the consensus on it.

    Args:
        expected: The turn and the direction of travel, if they are known. No consensus is sought.
    """
    nearest, _, leads = nearest_codes(reference.codes, other.codes)
    weights = ((leads - _CHANCE_LEAD) / (_SURE_LEAD - _CHANCE_LEAD)).clip(0.05, 1.5) * (leads > 0)
    matches = _matches(reference, other, nearest, weights)
    score = 0.0
    if expected is None:
        growth = (
            np.square(other.sizes.take(nearest, mode="clip") / reference.sizes)
            if len(other.sizes)
            else weights
        )
        expected, score = _agreed(reference, other, matches, growth, weights)
    return _measured(matches, depths, expected), score


def _matches(
    reference: Features, other: Features, nearest: NDArray[np.int32], weights: Floats
) -> Matches:
    found, theirs = np.zeros((1, 6, len(nearest)), np.float32), other.landmarks
    if len(theirs):
        size = np.ldexp(np.float32(1), theirs.levels[nearest])
        columns, rows = ((at[nearest] + 0.5) * size - 0.5 for at in (theirs.columns, theirs.rows))
        variance = np.square(_CORNER_SIGMA * size)
        found[0] = np.minimum(weights, 1), columns, rows, variance, 0 * size, variance
    return Matches.of(reference.landmarks.rays, found, other.view.raster.axes)


def _agreed(
    reference: Features, other: Features, matches: Matches, growth: Floats, weights: Floats
) -> tuple[Pose3D, float]:
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    spots = np.array([1, 100, 10_000]) @ np.rint(matches.reference[:, order] / _SPOT)
    order = order[np.sort(np.unique(spots, return_index=True)[1])[:_SAMPLED]]
    here, there = levelling(reference.zenith), levelling(other.zenith)
    ours = np.ascontiguousarray(here @ matches.reference[:, order], np.float32)
    theirs = np.ascontiguousarray(there @ matches.seen[0, X : Z + 1][:, order], np.float32)
    tolerance = max(_TOLERANCE, _CORNER_SIGMA * other.view.raster.pixel)
    score, yaw, way = consensus(ours, theirs, growth[order], weights[order], tolerance)
    return Pose3D.from_matrix(here.T @ way, here.T @ Pose3D(yaw=yaw).rotation @ there), score


def _measured(matches: Matches, depths: Depths, direction: Pose3D) -> PoseEstimate:
    """From a pose of the right direction to one of the right length."""
    swings = _triangulated(matches, direction)
    prior = Prior(direction, height=_ANY_HEIGHT)
    free = Depths.unknown(matches.reference)
    unit = solve(
        matches, free._replace(sigma=3 * free.sigma), prior, fitted=swings, leeway=_TOLERANCE / 2
    )
    inliers = unit.inliers > 0.1
    known = inliers & (depths.guessed == 0) & (depths.mean > 0) & (unit.measured > 0)
    known &= unit.information * np.square(2 * _SAME_SCALE * unit.measured) > 1
    if known.any():
        logs = np.log(unit.measured[known] / depths.mean[known])
        votes = np.exp(-np.square((logs[:, None] - logs) / _SAME_SCALE)) @ unit.inliers[known]
        length = math.exp(logs[votes.argmax()])
    else:
        length = (
            max(float(np.median(unit.fitted[inliers])) if inliers.any() else 0, 1e-3)
            / depths.typical
        )
    pose = unit.pose.scaled(length)
    fitted = unit.fitted / np.float32(length)
    return solve(matches, depths, prior._replace(pose=pose), fitted=fitted, leeway=_TOLERANCE / 2)


def _triangulated(matches: Matches, pose: Pose3D) -> Floats:
    """The inverse depth at which each landmark's two rays pass closest."""
    (ax, ay, az), (tx, ty, tz) = matches.reference, pose[:3]
    bx, by, bz = pose.rotation.astype(np.float32) @ matches.seen[0, X : Z + 1]
    along, ahead = tx * bx + ty * by + tz * bz, ax * bx + ay * by + az * bz
    depths = (tx * ax + ty * ay + tz * az - along * ahead) / (
        tx * tx + ty * ty + tz * tz - along**2 + 1e-6
    )
    return np.asarray(depths.clip(0, 100), np.float32)
