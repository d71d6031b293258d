"""Finding what is fixed to the camera: the robot, a mast, a lens's rim, text printed on a video."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.view import View, padded

type Marks = NDArray[np.bool_]

_FEWEST_VIEWS = 5
# Grey levels over two pixels at which an edge counts in full.
_CLEAR_EDGE = 10.0
# How nearly an edge must keep its place and direction in every view; and one that goes on from
# such an edge. An outline vanishes wherever the scene behind it is of the same grey.
_STEADY, _JOINED = 0.9, 0.6
# If more of the edges than this are steady, the robot hardly moved.
_MOST_STEADY = 0.75
# What lies far ahead stands still too, on a short drive straight on. The rest of the views then
# correlate by more than this, which a whole corridor's don't.
_MOST_ALIKE = 0.4
_UNRELATED = 0.1  # Views correlate by less than this only if they face many ways.
_LEVEL, _FLAT = 0.8, 0.99  # The cosines of twice 18 degrees of slope, and of twice 4.
_AHEAD = 0.25  # A robot goes towards a point within this share of its view's height of the middle.


def scene_mask(views: Sequence[View]) -> Marks | None:
    """False around edges that never move in these views; None if there are none.

    Such edges match at every place, and vote for "no motion".
    """
    if len(views) < _FEWEST_VIEWS:
        return None
    wraps = views[0].wraps
    edges = np.array([_edges(view) for view in views])
    direction = edges.mean(axis=0)
    presence = np.sum(abs(edges) >= _STEADY) / len(views)
    # Among few views, chance lines edges up more often.
    unsteadiness = (1 - abs(direction)) / min(1, len(views) / 20)
    steady = unsteadiness < 1 - _STEADY
    if not steady.any() or steady.sum() > _MOST_STEADY * presence:
        return None
    has_turned = _likeness(edges * (_around(steady, (5, 5), wraps) == 0)) < _UNRELATED
    telling = ~_may_be_scene(direction, wraps, has_turned)
    sure = steady & telling
    sure &= _around(sure, (5, 5), wraps) >= 4
    if not sure.any():
        return None
    # What lies among those, or is steady beside them, is part of the same thing.
    among = _around(_around(sure, (5, 13), wraps) == 0, (5, 13), wraps) == 0
    fixed = among | (steady & (_around(sure, (9, 21), wraps) > 0))
    if has_turned or not wraps:  # Or an outline might lead on along a corridor's skirting board.
        fixed = _joined(fixed, steady | (telling & (unsteadiness < 1 - _JOINED)))
    mask = np.asarray(_around(fixed, (3, 3), wraps) == 0)
    return mask if wraps or _likeness(edges * mask) < _MOST_ALIKE else None


def _likeness(edges: NDArray[np.complex64]) -> float:
    """The usual correlation between two of these views, less the means of rows, which no turn
    changes."""
    pairs = edges.view(np.float32).reshape(*edges.shape, 2)
    blurred = np.array([cv2.GaussianBlur(each, (0, 0), 2) for each in pairs])
    rows = (blurred - blurred.mean(axis=2, keepdims=True)).reshape(len(edges), -1)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    return float(np.median(rows @ rows.T))


def _edges(view: View) -> NDArray[np.complex64]:
    """Each pixel's gradient with its angle doubled, so that its sign is lost; at most 1 long."""
    image = padded(view.image.astype(np.float32), 1, view.wraps)
    across, down = image[1:-1, 2:] - image[1:-1, :-2], image[2:, 1:-1] - image[:-2, 1:-1]
    doubled = np.square(across + 1j * down)
    return np.asarray(doubled / np.maximum(abs(doubled), _CLEAR_EDGE**2) * view.mask, np.complex64)


def _may_be_scene(direction: NDArray[np.complex64], wraps: bool, has_turned: bool) -> Marks:
    """Edges that stand still because they run the way that the camera moves: a horizon as it turns,
    and a skirting board as it goes straight on."""
    if wraps:
        return np.asarray(direction.real <= -(_FLAT * abs(direction) if has_turned else _LEVEL))
    if has_turned:
        return np.zeros(direction.shape, bool)
    down, across = (np.arange(side) - (side - 1) / 2 for side in direction.shape)
    normal = np.angle(direction) / 2
    from_middle = across * np.cos(normal) + down[:, None] * np.sin(normal)
    return np.asarray(abs(from_middle) < _AHEAD * len(down))


def _joined(marks: Marks, others: Marks) -> Marks:
    """The marks, and those others that an unbroken run of them leads to."""
    parts = np.asarray(cv2.connectedComponents((marks | others).view(np.uint8))[1])
    return np.isin(parts, parts[marks])


def _around(marks: Marks, shape: tuple[int, int], wraps: bool) -> NDArray[np.float32]:
    """How many marks lie in a window around each pixel, across a panorama's seam too."""
    margin = shape[1]
    wide = padded(marks.astype(np.float32), margin, wraps)[margin:-margin]
    counts = cv2.boxFilter(wide, -1, shape[::-1], normalize=False)
    return np.asarray(counts[:, margin:-margin], np.float32)
