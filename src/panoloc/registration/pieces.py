"""The pose of a photo against a panorama.

The piece that it shows is cut out as a forward view, and registered like any other.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D, wrap
from panoloc.registration.depth import Depths
from panoloc.registration.far import Course, guided_pose
from panoloc.registration.features import Features
from panoloc.registration.landmarks import EDGES, RADIUS, Landmarks, detect
from panoloc.registration.levelling import levelling
from panoloc.registration.matches import Floats
from panoloc.registration.pairs import Registration, near_pose, refine, refine_again, register_near
from panoloc.registration.rendering import rendered_correlation
from panoloc.registration.solver import PoseEstimate, Prior, solve
from panoloc.view import Extent, Raster, View, pixel_at

# Where a focal length is only a guess: so many times shorter ones are tried; and its log's error.
_SHORTER = np.geomspace(0.66, 1.52, 9)
_GUESS_SIGMA = 0.25
_BETWEEN = 9  # Focal lengths that are interpolated for each one tried.
_LIKELIHOOD = 4.0  # Its log, for each inlier, as follows from the solver's kernel.
_WORTH_DRAWING = 3.0  # Aligned landmarks, which fix a pose.
_MORE = 80  # Landmarks that are sought in a piece.
_SLANT = 0.015  # The share by which a depth changes from pixel to pixel, on a wall seen aslant.


class Framing(NamedTuple):
    """Where a photo lies in a panorama.

    Attributes:
        zoom: How many times wider the panorama sees it.
        lift: Radians by which it sees it higher.
    """

    yaw: float
    zoom: float = 1.0
    lift: float = 0.0


def register_photo(
    panorama: Features, photo: Features, depths: Depths, framing: Framing
) -> Registration:
    """The photo's pose against the panorama. Only the landmarks of the piece take part."""
    turn = levelling(panorama.zenith).T @ Pose3D(yaw=framing.yaw).rotation @ levelling(photo.zenith)
    top, bottom, across = photo.view.extent
    top, bottom = (
        math.atan(framing.zoom * math.tan(edge) + framing.lift) for edge in (top, bottom)
    )
    extent = Extent(top, bottom, 2 * math.atan(framing.zoom * math.tan(across / 2)))
    view = panorama.view.resampled(Raster(extent, photo.view.raster.shape), turn.T)
    landmarks, own = _landmarks(view, (turn.T @ panorama.landmarks.rays).astype(np.float32), depths)
    piece = Features(view, Raster(extent, photo.search.shape), landmarks=landmarks)

    near = np.median(own.mean / landmarks.rays[0]) if len(landmarks) else 0.0
    far = 1 / max(float(near), depths.typical / 4)
    start = Pose3D((1 - framing.zoom) * far, 0.0, framing.lift * far)
    found = refine_again(
        piece, photo, register_near(piece, photo, near_pose(piece, photo, own, start=start))
    )
    found = found._replace(estimate=_turned(found.estimate, turn), rough=_turned(found.rough, turn))
    return _concluded(panorama, photo, found)


def register_resected(
    panorama: Features, photo: Features, depths: Depths, course: Course
) -> Registration:
    """The same from the pose that codes gave, which is `course` at its full length."""
    start = guided_pose(panorama.keypoints, photo.keypoints, depths, course.pose)
    # Every landmark with a measured depth is looked for where that pose puts it.
    start = start._replace(inliers=np.maximum(start.inliers, 1 - depths.guessed))
    found = refine_again(panorama, photo, refine(panorama, photo, start))
    return _concluded(panorama, photo, found)._replace(consensus=course.consensus)


def _concluded(panorama: Features, photo: Features, found: Registration) -> Registration:
    """With what the whole view says of it, and the doubt about a guessed focal length."""
    estimate = found.estimate
    if found.aligned < _WORTH_DRAWING:
        return found
    rendered = rendered_correlation(panorama.coarse, photo.coarse, estimate)
    shorter = 1.0
    if found.is_refined and photo.guesses_focal:
        estimate, shorter = _over_focal_lengths(estimate)
    return found._replace(estimate=estimate, rendered=rendered, shorter=shorter)


def _distance_ahead(estimate: PoseEstimate) -> float:
    """From a photo to what it matched, along its axis."""
    ahead, depths = estimate.pose.rotation[:, 0], estimate.fitted
    along = ahead @ estimate.matches.reference - depths * (ahead @ estimate.pose.position)
    inverse = np.average(depths / along.clip(0.05), weights=estimate.inliers + 1e-9)
    return 1 / max(float(inverse), estimate.depths.typical / 4)


def _landmarks(piece: View, rays: Floats, depths: Depths) -> tuple[Landmarks, Depths]:
    """The panorama's that lie in a piece. They are few, so more take the depth of the nearest."""
    height, width = piece.image.shape
    at = np.array(pixel_at(piece.raster.axes, *rays))
    inside = (at > RADIUS).all(axis=0) & (at[0] < width - RADIUS) & (at[1] < height - RADIUS)
    at, rays = at[:, inside], rays[:, inside]
    mean, sigma, guessed = (each[inside] for each in depths[1:])
    if (known := np.flatnonzero(guessed == 0)).size:
        more = detect([piece], [_MORE], EDGES)
        apart = np.hypot(more.columns[:, None] - at[0], more.rows[:, None] - at[1])
        new = apart.min(axis=1) > RADIUS
        apart = apart[new][:, known]
        nearest = known[apart.argmin(axis=1)]
        slant = _SLANT * apart.min(axis=1) * np.maximum(mean[nearest], depths.typical / 2)
        sigma = np.append(sigma, np.hypot(sigma[nearest], slant))
        mean = np.append(mean, mean[nearest])
        at = np.hstack([at, [more.columns[new], more.rows[new]]])
        rays = np.hstack([rays, more.rays[:, new]])
    columns, rows = np.rint(at).astype(np.int32)
    landmarks = Landmarks(columns, rows, 0 * rows, np.ascontiguousarray(rays), piece.raster.pixel)
    guessed = np.pad(guessed, (0, len(mean) - len(guessed)))
    return landmarks, Depths(depths.typical, mean, sigma.astype(np.float32), guessed)


def _over_focal_lengths(estimate: PoseEstimate) -> tuple[PoseEstimate, float]:
    """The mean pose over focal lengths, as each is likely, and how many times shorter the mean one
    is. Before a flat wall, a shorter one only moves the camera closer."""
    tries, logs, pose = [], [], estimate.pose
    far = _distance_ahead(estimate)
    for shorter in _SHORTER.tolist():
        start = pose.compose(Pose3D(x=far * (1 - 1 / shorter)))
        matches = estimate.matches.zoomed(shorter)
        tries.append(
            solve(matches, estimate.depths, Prior.placed(start), start, estimate.fitted, 0.03)
        )
        logs.append(
            _LIKELIHOOD * tries[-1].inliers.sum() - (math.log(shorter) / _GUESS_SIGMA) ** 2 / 2
        )
    # A good match fixes it far more finely than it was tried.
    rows = np.column_stack([logs, [each.pose for each in tries], _SHORTER])
    rows[:, 4] = pose.yaw + wrap(rows[:, 4] - pose.yaw)
    rows = cv2.resize(rows, None, fx=1, fy=_BETWEEN, interpolation=cv2.INTER_CUBIC)
    weights, poses = np.exp(rows[:, 0] - rows[:, 0].max()), rows[:, 1:7]
    best = tries[np.argmax(logs)]
    spread = np.zeros((6, 6))
    spread[:3, :3] = np.cov(poses[:, :3].T, aweights=weights, bias=True)
    pose = Pose3D(*np.average(poses, axis=0, weights=weights).tolist())
    shorter = float(np.average(rows[:, 7], weights=weights))
    return best._replace(pose=pose, covariance=best.covariance + spread), shorter


def _turned(estimate: PoseEstimate, turn: NDArray[np.float64]) -> PoseEstimate:
    """From the frame of a piece to that of its panorama."""
    both, pose = np.kron(np.eye(2), turn), estimate.pose
    return estimate._replace(
        pose=Pose3D.from_matrix(turn @ pose.position, turn @ pose.rotation),
        covariance=both @ estimate.covariance @ both.T,
        matches=estimate.matches._replace(reference=np.float32(turn) @ estimate.matches.reference),
    )
