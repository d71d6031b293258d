"""Finding what is fixed to the camera: the robot, a mast, a mirror's stalk."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.view import View

_FEWEST_VIEWS = 5
# Grey levels over two pixels at which an edge counts in full.
_CLEAR_EDGE = 10.0
# How nearly an edge must keep its place and direction in every view.
_STEADY = 0.9
# If more of the edges than this are steady, the robot hardly moved.
_MOST_STEADY = 0.75


def scene_mask(views: Sequence[View]) -> NDArray[np.bool_] | None:
    """False around edges that never move in these panoramas; None if there are none.

    Such edges vote for "no turn". Level ones, such as the horizon, don't, and are kept.
    """
    if len(views) < _FEWEST_VIEWS or not views[0].wraps:
        return None
    direction = np.zeros(views[0].image.shape, np.complex64)
    presence = 0.0
    for view in views:
        image = np.pad(view.image.astype(np.float32), ((1, 1), (0, 0)), "edge")
        across = (np.roll(image, -1, axis=1) - np.roll(image, 1, axis=1))[1:-1]
        doubled = np.square(across + 1j * (image[2:] - image[:-2]))
        edges = doubled / np.maximum(abs(doubled), _CLEAR_EDGE**2) * view.mask
        direction += edges / len(views)
        presence += float(np.sum(abs(edges) >= _STEADY)) / len(views)
    # Among few views, chance lines edges up more often.
    steady = abs(direction) > 1 - (1 - _STEADY) * min(1, len(views) / 20)
    upright = (steady & (direction.real > -0.8)).astype(np.uint8)
    upright &= _around(upright, (5, 5)) >= 4
    if not upright.any() or steady.sum() > _MOST_STEADY * presence:
        return None
    # What lies among upright edges, or is steady beside them, is part of the same thing.
    among = _around(_around(upright, (5, 13)) == 0, (5, 13)) == 0
    fixed = among | (steady & (_around(upright, (9, 21)) > 0))
    return np.asarray(_around(fixed, (3, 3)) == 0)


def _around(marks: NDArray[np.generic], shape: tuple[int, int]) -> NDArray[np.float32]:
    """How many marks lie in a window around each pixel, across the seam too."""
    margin = shape[1]
    padded = np.pad(marks.astype(np.float32), ((0, 0), (margin, margin)), "wrap")
    counts = cv2.boxFilter(padded, -1, shape[::-1], normalize=False)
    return np.asarray(counts[:, margin:-margin], np.float32)
