"""The pose of a photo against a panorama that lies far from it.

A photo shows too little for the consensus that panoramas use. So the landmarks whose depths are
known are matched by their codes. With both views level, two matches fix a pose (Kukelova, Bujnak
and Pajdla, 2010), so every pair of good ones is tried. It is weak where few depths are known.
"""

import numpy as np

from panoloc.geometry import Pose3D
from panoloc.registration.depth import Depths
from panoloc.registration.far import Course, code_matches
from panoloc.registration.keypoints import CLEAR_LEAD, Keypoints, nearest_codes
from panoloc.registration.levelling import levelling
from panoloc.registration.matches import Floats
from panoloc.registration.solver import Prior, solve

_PAIRED, _COUNTED = 32, 64  # The best matches: those that give poses, and those that judge them.
_FEWEST = 3.0  # Inliers: one more than fix a pose.
_TOLERANCE = 0.04  # Radians. Most of it is the error of the pitch that a photo's edges show.
_SIZE_TOLERANCE = 1.0  # The log of a patch's size over that expected, at which it is no match.
_FURTHEST = 20  # Scene distances, at which a landmark is as good as infinitely far.
_MOST_RISE = 0.7  # Scene distances by which a photo may be higher or lower.
_PAIRS = np.triu_indices(_PAIRED, 1)


def resect(panorama: Keypoints, depths: Depths, photo: Keypoints) -> Course | None:
    """The pose that most matches agree on, at its true length; None if too few do."""
    known = np.flatnonzero(depths.guessed == 0)
    nearest, leads = np.zeros(len(depths.mean), np.int32), np.zeros(len(depths.mean), np.float32)
    nearest[known], _, leads[known] = nearest_codes(panorama.codes.take(known, 1), photo.codes)
    used = np.argsort(-leads, kind="stable")[: min((leads > CLEAR_LEAD).sum(), _COUNTED)]
    if len(used) < _FEWEST:
        return None
    here, there = levelling(panorama.zenith), levelling(photo.zenith)
    distances = 1 / np.maximum(depths.mean[used], np.float32(depths.typical / _FURTHEST))
    points = here.astype(np.float32) @ panorama.rays[:, used] * distances
    rays = there.astype(np.float32) @ photo.rays[:, nearest[used]]
    positions, yaws = _poses_from_pairs(points, rays)
    plausible = np.abs(positions[2]) * depths.typical < _MOST_RISE
    if not plausible.any():
        return None
    positions, yaws = positions[:, plausible], yaws[plausible]
    by_size = np.asarray(distances * panorama.sizes[used] / photo.sizes[nearest[used]], np.float32)
    scores = _scores(points, rays, by_size, positions, yaws)
    best = scores.argmax()
    if scores[best] < _FEWEST:
        return None
    pose = Pose3D.from_matrix(
        here.T @ positions[:, best], here.T @ Pose3D(yaw=float(yaws[best])).rotation @ there
    )
    matches = code_matches(panorama, photo, nearest, leads)
    found = solve(matches, depths, Prior.placed(pose), leeway=_TOLERANCE / 2)
    return Course(found.pose, float(scores[best] + found.inliers.sum()))


def _poses_from_pairs(points: Floats, rays: Floats) -> tuple[Floats, Floats]:
    """(3, poses) Positions, and yaws, from which two of the points lie along their rays.

    With distances s and t along rays a and b, s a - t b must be as long as the step between the
    points, and rise as much. That is a quadratic in s / t.
    """
    first, second = (each[_PAIRS[1] < points.shape[1]] for each in _PAIRS)
    step, a, b = points[:, first] - points[:, second], rays[:, first], rays[:, second]
    steep = step[2] ** 2 / (np.square(step).sum(axis=0) + 1e-9)
    square, middle, last = (
        a[2] ** 2 - steep,
        a[2] * b[2] - steep * (a * b).sum(axis=0),
        b[2] ** 2 - steep,
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(middle**2 - square * last)
        ratio = np.array([middle + root, middle - root]) / square
        seen = ratio * a[:, None] - b[:, None]
        further = np.linalg.norm(step, axis=0) / np.linalg.norm(seen, axis=0)
        side, pair = np.nonzero((ratio > 0) & (seen[2] * step[2] > 0) & (further > 0))
    seen, (x, y, z) = seen[:, side, pair], b[:, pair] * further[side, pair]
    yaws = np.arctan2(step[1, pair], step[0, pair]) - np.arctan2(seen[1], seen[0])
    cos, sin = np.cos(yaws), np.sin(yaws)
    return points[:, second[pair]] - np.array([cos * x - sin * y, sin * x + cos * y, z]), yaws


def _scores(
    points: Floats, rays: Floats, by_size: Floats, positions: Floats, yaws: Floats
) -> Floats:
    """For each pose, how many points lie along their rays, as far off as their sizes say."""
    x, y, z = points[:, None] - positions[..., None]
    cos, sin = np.cos(yaws)[:, None], np.sin(yaws)[:, None]
    distances = np.sqrt(x * x + y * y + z * z) + 1e-6
    along = (cos * x + sin * y) * rays[0] + (cos * y - sin * x) * rays[1] + z * rays[2]
    off = 2 * (1 - along / distances) / _TOLERANCE**2
    size = np.square(np.log(distances / by_size) / _SIZE_TOLERANCE)
    return np.asarray(np.maximum(1 - off - size, 0).sum(axis=1))
