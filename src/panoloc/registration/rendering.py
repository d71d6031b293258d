"""What a photo should show, if its pose against a panorama is right.

A photo has few landmarks, and a door frame elsewhere aligns as many. So the whole panorama is drawn
from the photo's pose, through depths that are interpolated between the landmarks, and the two are
compared pixel by pixel. It is weak where near things stand before far ones.
"""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import LOG_LEVELS
from panoloc.registration.matches import Floats
from panoloc.registration.solver import PoseEstimate
from panoloc.view import Raster, View, every_ray, pixel_at

_UNMATCHED = 0.15  # The weight of a measured depth whose landmark didn't align, beside an inlier's.
_FEWEST = 3  # Landmarks, which fix a plane.
_GRID = 8  # Pixels between the spots at which a depth is interpolated.
_NEAR = 0.1  # Radians within which landmarks count about alike for a spot.
_FLAT = np.diag([1e-6, 0.003, 0.003])  # A weak prior that the surface faces the camera.
# Pixels. Finer detail than the first is noise and misalignment; coarser than the second, lighting.
_FINE, _COARSE = 1.0, 5.0
_FAINT = 0.03  # The contrast of a bare wall, in the log image.


def rendered_correlation(panorama: View, photo: View, estimate: PoseEstimate) -> float:
    """From -1 to 1, where both show the scene; 0 if too few depths are known there."""
    depths = _inverse_depths(photo.raster, estimate)
    if depths is None:
        return 0.0
    pose, rays = estimate.pose, every_ray(photo.raster)
    points = np.tensordot(pose.rotation, rays / rays[0], 1) + np.multiply.outer(
        pose.position, depths
    )
    columns, rows = np.array(pixel_at(panorama.raster.axes, *points), np.float32)
    image = cv2.remap(panorama.image, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    shown = cv2.remap(panorama.mask.view(np.uint8), columns, rows, cv2.INTER_NEAREST) * photo.mask
    ours, theirs = _details([np.asarray(image, np.uint8), photo.image], shown.astype(np.float32))
    return float(np.vdot(ours, theirs)) / math.sqrt(
        np.vdot(ours, ours) * np.vdot(theirs, theirs) + 1
    )


def _inverse_depths(raster: Raster, estimate: PoseEstimate) -> Floats | None:
    """Along the photo's axis, in which a plane's are linear; by moving least squares."""
    pose = estimate.pose
    seen = pose.rotation.T @ (estimate.matches.reference - np.outer(pose.position, estimate.fitted))
    weights = estimate.inliers + _UNMATCHED * (1 - estimate.depths.guessed)
    used = (weights > _UNMATCHED / 3) & (seen[0] > _NEAR)
    if used.sum() < _FEWEST:
        return None
    seen, known = seen[:, used] / seen[0, used], estimate.fitted[used] / seen[0, used]
    grid = every_ray(raster.scaled(1 / _GRID))
    spots = (grid / grid[0] * [[[0]], [[1]], [[1]]]).reshape(3, -1).T
    terms = seen - spots[..., None]  # (spots, 3, landmarks) One, and the offset from the spot.
    weights = weights[used] / np.square(np.square(terms[:, 1:]).sum(axis=1) + _NEAR**2)
    weighted = terms * (weights / weights.sum(axis=1, keepdims=True))[:, None]
    planes = np.linalg.solve(weighted @ terms.mT + _FLAT, weighted @ known[:, None])
    depths = planes[:, 0].clip(0).reshape(grid.shape[1:]).astype(np.float32)
    return np.asarray(cv2.resize(depths, raster.shape[::-1]), np.float32)


def _details(images: Iterable[NDArray[np.uint8]], shown: Floats) -> Iterator[Floats]:
    """Each band-passed, and with about the same contrast wherever there is any."""
    gains = {sigma: shown / (_blurred(shown, sigma) + 1e-6) for sigma in (_FINE, _COARSE)}
    for image in images:
        levels = LOG_LEVELS.take(image) * shown
        fine, coarse = (_blurred(levels, sigma) * gain for sigma, gain in gains.items())
        detail = fine - coarse
        yield np.asarray(detail / np.sqrt(_blurred(detail * detail, _COARSE) + _FAINT**2))


def _blurred(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)
