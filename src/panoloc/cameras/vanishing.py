"""How wide a forward camera sees, from the vanishing points of its straight edges.

Walls mostly meet at right angles. Their level edges vanish at two points on the horizon, and only
the true focal length puts those a right angle apart (Caprile and Torre, 1990). It is weak outdoors,
and where every view looks straight down a corridor; it then gives no answer.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.view import View

type Doubles = NDArray[np.float64]

_WIDTHS = np.radians(np.arange(30, 136, 5))
_BEARINGS = np.radians(np.arange(0, 180, 0.75))
# Where the upright edges may meet, as homogeneous points in half widths: ahead, left and up.
_ZENITHS = np.mgrid[-0.45:0.45:41j, -0.15:0.15:31j, 1:2].reshape(3, -1).T
_SHORTEST = 10  # Pixels.
_END_SIGMA = 1.0  # Pixels by which the ends of an edge may be off.
_BENT = 0.06  # Radians. No edge counts that misses its vanishing point by more, however short.
_ASIDE = 3  # Steps of `_WIDTHS` from the best width to the two that it is compared with.
_CLEARLY = 1.06  # How many times better than those it must fit.
_LEAST_LENGTH = 600  # Pixels of edges in all, which a few dozen views of a building exceed.


class _Edges(NamedTuple):
    """(2, n) Middles in half widths, left and up; (2, n) unit normals; (n,) lengths in pixels."""

    middles: Doubles
    normals: Doubles
    lengths: Doubles

    def aiming_at(self, points: Doubles) -> Doubles:
        """(points, n) From 0 to 1, for (points, 3) homogeneous ones."""
        way = points[:, 1:, None] - points[:, :1, None] * self.middles
        off = np.square((way * self.normals).sum(axis=1)) / (np.square(way).sum(axis=1) + 1e-12)
        return np.asarray(
            np.maximum(1 - off * (np.square(self.lengths / _END_SIGMA) + _BENT**-2), 0)
        )


def width_by_right_angles(views: Iterable[View]) -> float | None:
    """In radians. Of the views' own extent, only the proportions count."""
    fit = sum((_fit(_edges(view)) for view in views), np.zeros(len(_WIDTHS)))
    best = int(fit.argmax())
    if not _ASIDE <= best < len(fit) - _ASIDE or fit[best] < _LEAST_LENGTH:
        return None
    if fit[best] < _CLEARLY * fit[[best - _ASIDE, best + _ASIDE]].max():
        return None
    near = slice(best - 2, best + 3)
    return float(np.average(_WIDTHS[near], weights=np.square(fit[near] - fit[near].min())))


def _edges(view: View) -> _Edges:
    found = cv2.createLineSegmentDetector().detect(view.image)[0]
    size, tall = np.array(view.image.shape[::-1]), view.extent.tallness
    ends = np.reshape([] if found is None else found, (-1, 2, 2))
    column, row = ends.mean(axis=1).clip(0, size - 1).astype(int).T
    ends = (size - 1) / 2 - ends[view.mask[row, column]]
    lengths = np.hypot(*(ends[:, 1] - ends[:, 0]).T)
    ends = ends[lengths > _SHORTEST] * (2, 2 * tall) / size
    left, up = (ends[:, 1] - ends[:, 0]).T
    return _Edges(
        ends.mean(axis=1).T,
        np.array([-up, left]) / np.hypot(left, up),
        lengths[lengths > _SHORTEST],
    )


def _fit(edges: _Edges) -> Doubles:
    """For each width, the length of the edges that run along two level ways at right angles."""
    upright = edges.aiming_at(_ZENITHS)
    best = (upright @ edges.lengths * (1 - 0.2 * _ZENITHS[:, 0] ** 2)).argmax()
    others = _Edges(*(part[..., upright[best] < 0.1] for part in edges))
    fits = []
    for focal in 1 / np.tan(_WIDTHS / 2):
        up = _ZENITHS[best] * (focal, 1, 1)
        left = np.cross(up, (1, 0, 0))
        ahead = np.cross(left, up) / np.linalg.norm(up)
        level = np.outer(np.cos(_BEARINGS), ahead) + np.outer(np.sin(_BEARINGS), left)
        along = (others.aiming_at(level / (focal, 1, 1)) @ others.lengths).reshape(2, -1)
        fits.append(np.sqrt(along.prod(axis=0).max()))
    return np.array(fits)
