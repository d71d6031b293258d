"""What keeps the scale of a forward camera's map from running away.

A step's length is carried on by the landmarks that the steps before and after it both see. A
forward camera has few, and none in a turn before a wall, so about one length in seven is simply
wrong. But whoever carries or drives a camera keeps to about one pace, and one height above
the floor.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from panoloc.mapping import pose_graph
from panoloc.mapping.pose_graph import UNKNOWNS, Doubles, Nodes, Term
from panoloc.mapping.scale import drops
from panoloc.maps.graph import Numbers
from panoloc.registration.depth import Depths
from panoloc.registration.landmarks import Landmarks

# Standard errors, from real and rendered videos: of a step's direction and of its length, as shares
# of it; of its turn, as a share of that and its length; and of the log of a growth.
_ACROSS, _ALONG, _TURN, _GROWTH = 0.03, 0.15, 0.06, 0.05
_SETTLED = 0.005  # Of a growth from then on, or the scale would swell to close a loop.
_PACE = 0.3  # Of the log of the pace, from one step to any other.
_HEIGHT = 0.15  # The same of the camera's height, as a keyframe's landmarks show it.
_FEWEST_BELOW, _ON_FLOOR = 5, 0.9  # Of so many below the camera, that quantile lies on the floor.
_LAGS = 1, 3, 9, 27, 81  # Steps that are compared lie so many apart.
_MOVING = 0.01  # Of the scene's distance. A shorter step is a turn on the spot, which has no pace.


def steadied(
    ends: Numbers,
    steps: Nodes,
    covariance: Doubles,
    frames: Numbers,
    known: Nodes,
    seen: Iterable[tuple[Landmarks, Depths]],
) -> tuple[Nodes, Doubles]:
    """The edges' steps and covariance, with the growths that they, pace and height agree on.

    Args:
        frames: How many each edge took to drive; 0 for one that wasn't driven.
        seen: What each keyframe shows.
    """
    lengths = np.linalg.norm(steps.positions, axis=1)
    turns = np.sqrt(np.maximum(3 - steps.rotations.trace(axis1=1, axis2=2), 0))
    looser = covariance.copy()
    looser[:, :3, :3] += _ALONG**2 * steps.positions[:, :, None] * steps.positions[:, None]
    looser[:, range(3), range(3)] += np.square(_ACROSS * lengths)[:, None]
    looser[:, range(3, 6), range(3, 6)] += np.square(_TURN * np.hypot(turns, lengths))[:, None]
    looser[:, 6, 6] = _SETTLED**2
    terms = [_growths(ends, steps.scales, covariance[:, 6, 6] + _GROWTH**2)]

    moving = np.flatnonzero((frames > 0) & (lengths > _MOVING) & (covariance[:, 0, 0] < 1))
    moving = moving[np.argsort(ends[moving, 0], kind="stable")]
    terms += _constant(ends[moving, 0], np.log(lengths[moving] / frames[moving]), _PACE)
    if len(moving):
        terms += _constant(*_heights(seen, _up(steps.positions[moving])), _HEIGHT)
    free = np.zeros((len(known.scales), UNKNOWNS), bool)
    free[1:, 6] = True
    scales = pose_graph.optimised(known, terms, free).scales
    return steps._replace(scales=scales[ends[:, 1]] - scales[ends[:, 0]]), looser


def _constant(numbers: Numbers, logs: Doubles, sigma: float) -> Iterator[Term]:
    """That one length is about the same everywhere, given its log in some keyframes' own units."""
    for lag in (lag for lag in _LAGS if lag < len(numbers)):
        pairs = np.column_stack([numbers[:-lag], numbers[lag:]])
        yield _growths(pairs, logs[:-lag] - logs[lag:], np.full(len(pairs), len(_LAGS) * sigma**2))


def _up(steps: Doubles) -> Doubles:
    """In the views of a camera that may look down, but travels level."""
    climb = np.median(np.arctan2(steps[:, 2], abs(steps[:, 0])))
    return np.array([-np.sin(climb), 0, np.cos(climb)])


def _heights(seen: Iterable[tuple[Landmarks, Depths]], up: Doubles) -> tuple[Numbers, Doubles]:
    """The keyframes that see the floor, and the log of their height above it."""
    heights = {}
    for at, (landmarks, depths) in enumerate(seen):
        below = drops(landmarks, depths, up)[0]
        if len(below) >= _FEWEST_BELOW:
            heights[at] = np.quantile(below, _ON_FLOOR) * depths.typical
    return np.array(list(heights), np.intp), np.log(list(heights.values()))


def _growths(ends: Numbers, growths: Doubles, variances: Doubles) -> Term:
    count = len(ends)
    information = np.zeros((count, UNKNOWNS, UNKNOWNS))
    information[:, 6, 6] = 1 / variances
    measured = Nodes(np.zeros((count, 3)), np.broadcast_to(np.eye(3), (count, 3, 3)), growths)
    return pose_graph.relative(ends, measured, information, np.full(count, 0.4))
