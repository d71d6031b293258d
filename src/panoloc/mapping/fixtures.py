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
_ALONG = 0.8  # The cosine of twice the 18 degrees within which an edge runs along a line.


def scene_mask(views: Sequence[View]) -> NDArray[np.bool_] | None:
    """False around edges that never move in these views; None if there are none.

    Such edges vote for "no motion", at every place. Those of the scene may stand still too, if they
    run the way that the robot goes, as the horizon and a skirting board do. They are kept.
    """
    if len(views) < _FEWEST_VIEWS:
        return None
    wraps = views[0].wraps
    direction = np.zeros(views[0].image.shape, np.complex64)
    presence = 0.0
    for view in views:
        image = _padded(view.image.astype(np.float32), 1, wraps)
        across = image[1:-1, 2:] - image[1:-1, :-2]
        doubled = np.square(across + 1j * (image[2:, 1:-1] - image[:-2, 1:-1]))
        edges = doubled / np.maximum(abs(doubled), _CLEAR_EDGE**2) * view.mask
        direction += edges / len(views)
        presence += float(np.sum(abs(edges) >= _STEADY)) / len(views)
    # Among few views, chance lines edges up more often.
    steady = abs(direction) > 1 - (1 - _STEADY) * min(1, len(views) / 20)
    telling = steady & (direction.real > -_ALONG)
    if not wraps:
        telling &= ~_points_ahead(direction)
    telling &= _around(telling, (5, 5), wraps) >= 4
    if not telling.any() or steady.sum() > _MOST_STEADY * presence:
        return None
    if not wraps and _middle(telling).any():  # The robot never turned, so these may be far things.
        return None
    # What lies among such edges, or is steady beside them, is part of the same thing.
    among = _around(_around(telling, (5, 13), wraps) == 0, (5, 13), wraps) == 0
    fixed = among | (steady & (_around(telling, (9, 21), wraps) > 0))
    return np.asarray(_around(fixed, (3, 3), wraps) == 0)


def _points_ahead(direction: NDArray[np.complex64]) -> NDArray[np.bool_]:
    """Which edges run towards the middle of a forward view, from their gradients' doubled angles."""
    down, across = (np.arange(side) - (side - 1) / 2 for side in direction.shape)
    outwards = np.exp(2j * np.arctan2(down[:, None], across))
    return np.asarray((direction / outwards).real < -_ALONG)


def _middle(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    rows, columns = marks.shape
    return marks[rows // 3 : -rows // 3, columns // 3 : -columns // 3]


def _padded(image: NDArray[np.float32], margin: int, wraps: bool) -> NDArray[np.float32]:
    wide = np.pad(image, ((0, 0), (margin, margin)), "wrap" if wraps else "edge")
    return np.pad(wide, ((margin, margin), (0, 0)), "edge")


def _around(marks: NDArray[np.bool_], shape: tuple[int, int], wraps: bool) -> NDArray[np.float32]:
    """How many marks lie in a window around each pixel, across a panorama's seam too."""
    margin = shape[1]
    padded = _padded(marks.astype(np.float32), margin, wraps)[margin:-margin]
    counts = cv2.boxFilter(padded, -1, shape[::-1], normalize=False)
    return np.asarray(counts[:, margin:-margin], np.float32)
