"""The pose of a photo against a panorama that lies far from it.

A photo shows too little for the consensus that panoramas use. So its codes are matched with the
landmarks whose depths are known, and three of those fix a pose (perspective-three-point).
"""

import cv2
import numpy as np

from panoloc.geometry import Pose3D
from panoloc.registration.depth import Depths
from panoloc.registration.keypoints import CLEAR_LEAD, Keypoints, nearest_codes
from panoloc.registration.levelling import levelling

_FEWEST, _MOST = 5, 40  # Matches: two more than fix a pose; and as many as are ever mostly right.
_SAMPLES = 200  # Enough to draw four right matches, where four in ten are.
_TOLERANCE = 0.015  # Radians: a corner's error, and what a guessed focal length adds.
_FURTHEST = 20  # Scene distances, at which a landmark is as good as infinitely far.
_MOST_LEAN = 0.4  # Radians off the lean that the photo's edges show.
_FROM_BODY = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]], float)  # OpenCV's: right, down, ahead.


def resect(panorama: Keypoints, depths: Depths, photo: Keypoints) -> tuple[Pose3D, int] | None:
    """The pose that most matches agree on, and how many do; None if no pose is plausible."""
    nearest, _, leads = nearest_codes(photo.codes, panorama.codes)
    used = np.flatnonzero(leads > CLEAR_LEAD)
    used = used[depths.guessed[nearest[used]] == 0]
    used = used[np.argsort(-leads[used], kind="stable")[:_MOST]]
    if len(used) < _FEWEST:
        return None
    inverse = np.maximum(depths.mean[nearest[used]], depths.typical / _FURTHEST)
    points = panorama.rays[:, nearest[used]] / inverse
    seen = -photo.rays[1:, used] / photo.rays[0, used]
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points.T.astype(float), seen.T.astype(float), np.eye(3), np.zeros(4),
        iterationsCount=_SAMPLES, reprojectionError=_TOLERANCE, flags=cv2.SOLVEPNP_AP3P,
    )  # fmt: skip
    if not found or not np.isfinite(shift).all():
        return None
    back = np.asarray(cv2.Rodrigues(turn)[0], float).T
    rotation, position = back @ _FROM_BODY, -(back @ shift).ravel()
    upright = (levelling(panorama.zenith) @ rotation @ photo.zenith)[2]
    if upright < np.cos(_MOST_LEAN) or np.linalg.norm(position) * depths.typical > _FURTHEST:
        return None
    return Pose3D.from_matrix(position.tolist(), rotation), len(inliers)
