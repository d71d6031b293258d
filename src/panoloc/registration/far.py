"""The pose between views that lie far apart.

Codes are matched anywhere, and consensus finds the turn and the direction of travel. They are then
matched again along the epipolar lines, which finds several times as many, and the solver measures
the length by those whose depths are known.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D
from panoloc.registration.consensus import consensus
from panoloc.registration.depth import Depths
from panoloc.registration.keypoints import CLEAR_LEAD, Keypoints, nearest_codes
from panoloc.registration.levelling import levelling
from panoloc.registration.matches import PEAKS, SCORE, VAR_LEFT, VAR_UP, Floats, Matches, X, Z
from panoloc.registration.solver import PoseEstimate, Prior, solve

_CHANCE_LEAD, _SURE_LEAD = 1.5, 3.5  # Standard deviations: a usual wrong match, and a right one.
_CORNER_SIGMA = 0.7  # Pixels by which one corner is found apart in two views.
_SAMPLED = 100  # The best matches, one for each spot, among which consensus is sought.
_SPOT = 0.033  # Radians. Levels find the same corner again, and it must count only once.
_TOLERANCE = 0.012  # Radians: the error of a level found from the image, and of a corner.
_SAME_SCALE = 0.1  # Two depths that measure a step agree on its length to about this share.
_ANY_HEIGHT = 0.02  # On stairs, height changes with every step.
_BAND = 2.0  # Tolerances to either side of an epipolar line.


class Course(NamedTuple):
    """A turn and a direction of travel.

    Attributes:
        pose: Its position has length 1; but from resection, it has its true length.
        consensus: The score of the consensus on it, if that is how it was found.
        is_given: It comes from given poses, so the matches may move it only a little.
    """

    pose: Pose3D
    consensus: float = 0.0
    is_given: bool = False

    @classmethod
    def along(cls, step: Pose3D, *, is_given: bool = False) -> Course:
        length = math.hypot(*step[:3])
        return cls(step.scaled(1 / length) if length else step._replace(x=1.0), 0.0, is_given)


def find_course(ours: Keypoints, theirs: Keypoints) -> Course:
    nearest, _, leads = nearest_codes(ours.codes, theirs.codes)
    order = np.argsort(-leads, kind="stable")[: np.count_nonzero(leads)]
    spots = np.array([1, 100, 10_000]) @ np.rint(ours.rays[:, order] / _SPOT)
    order = order[np.sort(np.unique(spots, return_index=True)[1])[:_SAMPLED]]
    here = levelling(ours.zenith)
    there = levelling(theirs.zenith)
    matched = nearest[order]
    score, yaw, way = consensus(
        np.ascontiguousarray(here @ ours.rays[:, order], np.float32),
        np.ascontiguousarray(there @ theirs.rays[:, matched], np.float32),
        np.square(theirs.sizes[matched] / ours.sizes[order]),
        _weights(leads[order]).clip(0.05, 1.5),
        _tolerance(theirs),
    )
    return Course(
        Pose3D.from_matrix(here.T @ way, here.T @ Pose3D(yaw=yaw).rotation @ there), score
    )


def far_pose(ours: Keypoints, theirs: Keypoints, depths: Depths, course: Course) -> PoseEstimate:
    """From the turn and the direction of travel to a pose of the right length."""
    matches = _guided(ours, theirs, course.pose)
    leeway = _TOLERANCE / 2
    prior = Prior(course.pose, height=_ANY_HEIGHT)
    free = Depths.unknown(ours.rays)
    if course.is_given:
        prior = Prior.given(course.pose, 1.0)
    free = free._replace(sigma=3 * free.sigma)
    unit = solve(matches, free, prior, fitted=_triangulated(matches, course.pose), leeway=leeway)
    length = _length(unit, depths)
    pose = unit.pose.scaled(length)
    prior = (
        Prior.given(course.pose.scaled(length), length * depths.typical)
        if course.is_given
        else prior._replace(pose=pose)
    )
    return solve(matches, depths, prior, pose, unit.fitted / np.float32(length), leeway)


def guided_pose(ours: Keypoints, theirs: Keypoints, depths: Depths, pose: Pose3D) -> PoseEstimate:
    """From a photo's rough pose to one that the landmarks of unknown depth bear out too."""
    matches = _guided(ours, theirs, Course.along(pose).pose)
    fitted = np.where(depths.guessed, _triangulated(matches, pose), depths.mean)
    return solve(matches, depths, Prior.placed(pose), pose, fitted, _TOLERANCE / 2)


def _weights(leads: Floats) -> Floats:
    return np.asarray((leads - _CHANCE_LEAD) / (_SURE_LEAD - _CHANCE_LEAD), np.float32)


def _tolerance(keypoints: Keypoints) -> float:
    return max(_TOLERANCE, _CORNER_SIGMA * float(keypoints.sizes.min(initial=1)))


def _guided(ours: Keypoints, theirs: Keypoints, course: Pose3D) -> Matches:
    (ax, ay, az), (tx, ty, tz) = ours.rays, course[:3]
    planes = np.array([ty * az - tz * ay, tz * ax - tx * az, tx * ay - ty * ax])
    planes /= (np.sqrt(np.square(planes).sum(axis=0)) + _TOLERANCE) * _BAND * _tolerance(theirs)
    planes = np.ascontiguousarray(course.rotation.T @ planes, np.float32)
    nearest, _, leads = nearest_codes(ours.codes, theirs.codes, (planes, theirs.rays))
    return code_matches(ours, theirs, nearest, leads)


def code_matches(
    ours: Keypoints, theirs: Keypoints, nearest: NDArray[np.int32], leads: Floats
) -> Matches:
    """From what `nearest_codes` gives."""
    seen = np.zeros((PEAKS, 7, len(nearest)), np.float32)
    seen[:, VAR_LEFT] = seen[:, VAR_UP] = 1
    if len(theirs.sizes):
        seen[0, SCORE] = _weights(leads).clip(0, 1) * (leads > CLEAR_LEAD)
        seen[0, X : Z + 1] = theirs.rays[:, nearest]
        seen[0, VAR_LEFT] = seen[0, VAR_UP] = np.square(_CORNER_SIGMA * theirs.sizes[nearest])
    return Matches(ours.rays, seen)


def _length(unit: PoseEstimate, depths: Depths) -> float:
    """What most of the known depths say that a step of length 1 really measures."""
    inliers = unit.inliers > 0.1
    known = inliers & (depths.guessed == 0) & (depths.mean > 0) & (unit.measured > 0)
    known &= unit.information * np.square(2 * _SAME_SCALE * unit.measured) > 1
    guess = (
        max(float(np.median(unit.fitted[inliers])) if inliers.any() else 0, 1e-3) / depths.typical
    )
    logs = np.append(np.log(unit.measured[known] / depths.mean[known]), math.log(guess))
    # The guess breaks ties, and outweighs a lone match that is many times off.
    votes = np.exp(-np.square((logs[:, None] - logs[:-1]) / _SAME_SCALE)) @ unit.inliers[known]
    return math.exp(logs[(votes - 0.3 * np.square(logs - logs[-1])).argmax()])


def _triangulated(matches: Matches, pose: Pose3D) -> Floats:
    """The inverse depth at which each landmark's two rays pass closest."""
    (ax, ay, az), (tx, ty, tz) = matches.reference, pose[:3]
    bx, by, bz = pose.rotation.astype(np.float32) @ matches.seen[0, X : Z + 1]
    along, ahead = tx * bx + ty * by + tz * bz, ax * bx + ay * by + az * bz
    across = tx * tx + ty * ty + tz * tz - along**2 + 1e-6
    return np.asarray(
        ((tx * ax + ty * ay + tz * az - along * ahead) / across).clip(0, 100), np.float32
    )
