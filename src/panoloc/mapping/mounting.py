"""How the camera sits on the robot, from how the scene moves as the robot does."""

import logging
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import wrap
from panoloc.mapping.spool import Spool
from panoloc.parallax.motion import LEAST_PARALLAX, LEAST_SUPPORT, Motion, find_motion
from panoloc.parallax.patches import Panorama
from panoloc.sources.source import spread

log = logging.getLogger(__name__)
type Doubles = NDArray[np.float64]

_PAIRS, _FEWEST_PAIRS = 96, 3
# Radians within which a bearing, and a turn, mostly agree with the poses.
_BEARING_ERROR, _TURN_ERROR = 0.35, 0.15
# A mounting needs this share of pairs to agree, and a lead of this many pairs (or its square root
# in a larger sample) over the default.
_AGREEING, _LEAD = 0.4, 2.0
# A robot that takes this share of its steps in one direction is driving forwards.
_STRAIGHT = 0.6
# Smaller offsets are put down to errors in the poses and in the robot's steering.
_LEAST_OFFSET = math.radians(4)
_BENT = math.radians(25)
# Cameras whose images show left and right as they are, or by our convention.
_HANDED_KINDS = ("panorama", "equirect", "dual-fisheye", "forward")


class Pairs(NamedTuple):
    """Steps as the views show them, between positions in a list of shots."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    bearing: Doubles
    turn: Doubles
    parallax: Doubles
    support: Doubles

    def only(self, shots: NDArray[np.bool_]) -> Pairs:
        """Those between two of the marked shots."""
        both = shots[self.first] & shots[self.second]
        parts: list[NDArray[Any]] = [*self]
        return Pairs(*(part[both] for part in parts))


class Given(NamedTuple):
    """What the user has set, so that it is not worked out."""

    forward: bool = False
    handedness: bool = False
    yaw_sign: int | None = None


class Mounting(NamedTuple):
    """`forward` and `mirrored` are as in `View.remounted`. The rest are as in `Survey`."""

    forward: float = 0.0
    mirrored: bool = False
    yaw_sign: int = 1
    knows_forward: bool = True
    knows_handedness: bool = True


def sample_pairs(spool: Spool, shots: list[int], stride: int, poses: Doubles | None) -> Pairs:
    """Steps from a spread of shots: on along the pass and, with poses, across it."""
    steps = {(n, n + stride) for n in spread(max(0, len(shots) - stride), _PAIRS)}
    if poses is not None:
        for n in spread(len(shots), _PAIRS // 2):
            offsets = poses[:, :2] - poses[n, :2]
            apart = np.hypot(*offsets.T)
            reach = max(apart[max(n - stride, 0)], apart[min(n + stride, len(shots) - 1)])
            far_enough = np.flatnonzero(apart > 0.25 * np.fmin(reach, np.fmax.reduce(apart)))
            steps |= {(n, int(m)) for m in far_enough[np.argsort(apart[far_enough])[:3]]}
    found = [(a, b, motion_between(spool, shots[a], shots[b])) for a, b in sorted(steps)]
    rows = [
        (a, b, motion.bearing, motion.step.yaw, motion.parallax, motion.support)
        for a, b, motion in found
        if motion.support >= LEAST_SUPPORT and motion.parallax >= 2 * LEAST_PARALLAX
        if poses is None or np.hypot(*(poses[a, :2] - poses[b, :2])) > 0
    ]
    first, second, *rest = np.array(rows).reshape(-1, 6).T
    return Pairs(first.astype(np.intp), second.astype(np.intp), *rest)


def motion_between(spool: Spool, first: int, second: int) -> Motion:
    return find_motion(Panorama(spool[first].view), Panorama(spool[second].view))


def from_poses(pairs: Pairs, poses: Doubles, given: Given) -> Mounting:
    """The mounting and sign of yaw under which poses and views agree best."""
    start, end = poses[pairs.first], poses[pairs.second]
    course = np.arctan2(end[:, 1] - start[:, 1], end[:, 0] - start[:, 0])
    scores, offsets = {}, {}
    for side in (1,) if given.handedness else (1, -1):
        for sign in (given.yaw_sign,) if given.yaw_sign else (1, -1):
            misses = side * pairs.bearing - (course - sign * start[:, 2])
            offset = 0.0 if given.forward else _centre(misses)
            turns = side * pairs.turn - sign * (end[:, 2] - start[:, 2])
            score = _closeness(misses - offset, _BEARING_ERROR) * _closeness(turns, _TURN_ERROR)
            scores[side, sign], offsets[side, sign] = float(score.sum()), offset
    lead = max(_LEAD, 0.6 * math.sqrt(len(course)))
    side, sign = next(choice for choice in scores if scores[choice] >= max(scores.values()) - lead)
    default = Mounting(0.0, False, given.yaw_sign or 1, given.forward, given.handedness)
    if len(course) < _FEWEST_PAIRS:
        return default
    if scores[side, sign] < _AGREEING * len(course):
        if not given.forward:
            log.warning(
                "The poses contradict the images; check their axes, units and order, "
                "unless the images are too far apart to look alike."
            )
        elif (free := from_poses(pairs, poses, given._replace(forward=False))).knows_forward:
            degrees = math.degrees(free.forward)
            log.warning("The poses contradict the forward given, by %.0f degrees.", abs(degrees))
            return default._replace(knows_forward=False)
        return default
    handed = all(scores[side, sign] > lead + scores[c] for c in scores if c[0] != side)
    offset = offsets[side, sign]
    # A lopsided scene bends bearings, and along a single line those errors don't cancel.
    along_one_line = abs(np.exp(2j * course).mean()) ** 4
    least = max(_LEAST_OFFSET, _BEARING_ERROR / math.sqrt(len(course)), _BENT * along_one_line)
    return Mounting(offset * (abs(offset) > least), side < 0, sign, True, handed)


def from_travel(pairs: Pairs, poses: Doubles, stride: int, given: Given) -> Mounting:
    """A robot mostly drives forwards. Only positions can show which side is its left."""
    # Halfway through a turn, the robot faces along the step.
    courses = (pairs.bearing - pairs.turn / 2)[pairs.second == pairs.first + stride]
    forward = _centre(courses)
    enough = len(courses) >= _FEWEST_PAIRS
    if not enough or _closeness(courses - forward, _BEARING_ERROR).mean() < _STRAIGHT:
        return Mounting(knows_forward=given.forward, knows_handedness=given.handedness)
    if given.forward and abs(forward) > _BEARING_ERROR:
        log.warning(
            "The robot drove %.0f degrees left of the forward given.", math.degrees(forward)
        )
        return Mounting(knows_forward=False, knows_handedness=given.handedness)
    if not given.handedness and np.isfinite(poses[:, :2]).all():
        ahead = np.minimum(np.arange(len(poses)) + stride, len(poses) - 1)
        dx, dy = (poses[ahead, :2] - poses[np.maximum(ahead - 2 * stride, 0), :2]).T
        driven = np.column_stack([poses[:, :2], np.arctan2(dy, dx)])
        return from_poses(pairs, driven, given._replace(yaw_sign=1))
    forward *= not given.forward and abs(forward) > _LEAST_OFFSET
    if forward:
        log.info("Mounting: unless the robot drove forwards, pass --forward-deg.")
    return Mounting(forward, knows_handedness=given.handedness)


def announce(mounting: Mounting, kind: str) -> Mounting:
    """Tell the user what was found, and what was left at its default."""
    if mounting.mirrored:
        log.info(
            "Mounting: found --mirrored; left and right are swapped in the images, "
            "or else the poses' x and y are. The writing in `panoloc unwrap` shows which."
        )
    if mounting.forward:
        degrees = math.degrees(mounting.forward)
        log.info("Mounting: found --forward-deg %.0f.", degrees)
    if mounting.yaw_sign < 0:
        log.warning("The poses' yaw runs clockwise; the map keeps it counter-clockwise.")
    if not mounting.knows_forward:
        log.info(
            "Mounting: nothing shows which way is forward; the middle is taken (--forward-deg)."
        )
    if not mounting.knows_handedness:
        log.info(
            "Mounting: nothing shows if the images are mirror-imaged; taken as not (--mirrored)."
        )
    return mounting._replace(knows_handedness=mounting.knows_handedness or kind in _HANDED_KINDS)


def _closeness(angles: Doubles, error: float) -> Doubles:
    return np.asarray(np.exp(-0.5 * np.square(wrap(angles) / error)))


def _centre(angles: Doubles) -> float:
    """The middle of the largest cluster of angles."""
    if not len(angles):
        return 0.0
    weights = _closeness(angles[:, None] - angles, _BEARING_ERROR)
    return float(np.angle(weights[weights.sum(axis=1).argmax()] @ np.exp(1j * angles)))
