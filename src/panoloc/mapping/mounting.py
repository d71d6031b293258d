"""How the camera sits on the robot, from how the scene moves as the robot does."""

import logging
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Mounting
from panoloc.errors import SourceError
from panoloc.geometry import wrap
from panoloc.mapping.measurements import CLEAR_SCORE
from panoloc.mapping.neighbours import along, usual_spacing
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.selection import Selection, features_of
from panoloc.mapping.spool import Spool
from panoloc.phrases import option
from panoloc.registration.pairs import (
    CHANCE_SCORE,
    LEAST_PARALLAX,
    Registration,
    register,
    register_far,
)
from panoloc.sources.source import spread

log = logging.getLogger(__name__)
type Doubles = NDArray[np.float64]
# For each side of the images and each sign of the poses' yaw.
type _ByChoice = dict[tuple[int, int], float]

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
_CRABBING = math.radians(10)  # The direction of travel may lie so far from a robot's front.
# Cameras whose images show left and right as they are, or by our convention.
_HANDED_KINDS = ("panorama", "equirect", "dual-fisheye", "forward")


class Steps(NamedTuple):
    """Steps as the views show them, between candidates in the spool.

    Attributes:
        driven: The second is one distinct view on from the first.
    """

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    driven: NDArray[np.bool_]
    bearing: Doubles
    turn: Doubles

    def only(self, candidates: NDArray[np.bool_]) -> Steps:
        """Those between two of the marked candidates."""
        both = candidates[self.first] & candidates[self.second]
        parts: list[NDArray[Any]] = [*self]
        return Steps(*(part[both] for part in parts))


def find(
    spool: Spool, passes: Sequence[Selection], yaw_sign: int | None
) -> tuple[Mounting, int, float]:
    """How the spool's views must be mounted again, and the poses' yaw's sign and offset."""
    poses = spool.poses()[:, (0, 1, 3)]
    given = spool.camera.mounting._replace(forward=0.0, mirrored=False)
    is_narrow = not spool.camera.extent.wraps
    given = given._replace(knows_forward=given.knows_forward or is_narrow)
    steps = _sample_steps(spool, passes, poses)
    has_yaw = np.isfinite(poses[:, 2])
    if (
        2 * has_yaw.sum() > np.isfinite(poses[:, 0]).sum()
        and len(steps.only(has_yaw).first) >= _FEWEST_PAIRS
    ):
        mounting, sign, offset = _from_both(steps.only(has_yaw), poses, given, yaw_sign)
    else:
        mounting = _from_travel(steps, passes, poses, given)
        sign = yaw_sign or 1
        offset = 0.0
    if is_narrow:  # It shows its direction of travel too roughly for less than a right angle.
        mounting = mounting._replace(forward=0.0, knows_forward=True)
        offset = offset if offset == _squared(offset) else 0.0
    # No image can tell a mirrored camera from mirrored axes, and only one of them swaps the turns.
    is_handed = mounting.knows_handedness or spool.camera.kind in _HANDED_KINDS
    _announce(
        mounting._replace(knows_handedness=is_handed) if is_narrow else mounting, sign, offset
    )
    knows_handedness = given.knows_handedness or (is_handed and not mounting.mirrored)
    return mounting._replace(knows_handedness=knows_handedness), sign, offset


def pose_between(spool: Spool, sparse: bool, pair: tuple[int, int]) -> Registration:
    first, second = (features_of(spool, number, sparse=sparse) for number in pair)
    return register_far(first, second) if sparse else register(first, second)


def is_step(found: Registration) -> bool:
    least = CHANCE_SCORE if found.consensus is None else CLEAR_SCORE
    return found.score >= least and found.estimate.parallax >= 2 * LEAST_PARALLAX


def _sample_steps(spool: Spool, passes: Sequence[Selection], poses: Doubles) -> Steps:
    """From a spread of keyframes: on along their pass and, with poses, across it."""
    rows = []
    total = sum(len(chosen.numbers) for chosen in passes)
    for chosen in passes:
        numbers = np.array(chosen.numbers)
        count = -(-_PAIRS * len(chosen.numbers) // total // (1 + chosen.is_sparse))
        onward = list(along(chosen.numbers, chosen.views, [0.999]))
        pairs = {onward[at]: True for at in spread(len(onward), count)}
        spacing = usual_spacing(poses[numbers, :2], chosen.views)
        for at in spread(len(numbers), count // 2):
            apart = np.hypot(*(poses[numbers, :2] - poses[numbers[at], :2]).T)
            far_enough = np.flatnonzero(apart > spacing / 4)
            for other in numbers[far_enough[np.argsort(apart[far_enough])[:3]]].tolist():
                pairs.setdefault((chosen.numbers[at], other), False)
        ordered = sorted(pairs)
        for pair, found in zip(
            ordered,
            in_parallel(partial(pose_between, spool, chosen.is_sparse), ordered),
            strict=True,
        ):
            if is_step(found) and np.hypot(*(poses[pair[0], :2] - poses[pair[1], :2])) != 0:
                rows.append((*pair, pairs[pair], found.estimate.bearing, found.estimate.pose.yaw))
    first, second, driven, bearing, turn = np.array(rows).reshape(-1, 5).T
    return Steps(first.astype(np.intp), second.astype(np.intp), driven > 0, bearing, turn)


def _from_poses(
    steps: Steps, poses: Doubles, given: Mounting, yaw_sign: int | None
) -> tuple[Mounting, int]:
    """The mounting and sign of yaw under which poses and views agree best."""
    scores, offsets = _fits(steps, poses, given, yaw_sign)
    course = _courses(steps, poses)
    lead = max(_LEAD, 0.6 * math.sqrt(len(course)))
    side, sign = next(choice for choice in scores if scores[choice] >= max(scores.values()) - lead)
    if scores[side, sign] < _AGREEING * len(course):
        if given.knows_handedness:
            _check_axes(steps, poses, given, yaw_sign)
        if not given.knows_forward:
            log.warning("The poses contradict the images; check their axes, units and order.")
        elif (
            free := _from_poses(steps, poses, given._replace(knows_forward=False), yaw_sign)[0]
        ).knows_forward:
            log.warning(
                "The poses contradict the forward given, by %.0f degrees.",
                abs(math.degrees(free.forward)),
            )
            given = given._replace(knows_forward=False)
        return given, yaw_sign or 1
    handed = all(scores[side, sign] > lead + scores[c] for c in scores if c[0] != side)
    offset = offsets[side, sign]
    # A lopsided scene bends bearings, and along a single line those errors don't cancel.
    least = max(_LEAST_OFFSET, _BEARING_ERROR / math.sqrt(len(course)), _BENT * _in_line(course))
    return Mounting(offset * (abs(offset) > least), side < 0, True, handed), sign


def _fits(
    steps: Steps, poses: Doubles, given: Mounting, yaw_sign: int | None
) -> tuple[_ByChoice, _ByChoice]:
    """About how many steps agree with the poses, and the forward with which they do."""
    start = poses[steps.first]
    end = poses[steps.second]
    course = _courses(steps, poses)
    scores, offsets = {}, {}
    for side in (1,) if given.knows_handedness else (1, -1):
        for sign in (yaw_sign,) if yaw_sign else (1, -1):
            misses = side * steps.bearing - (course - sign * start[:, 2])
            offset = 0.0 if given.knows_forward else _centre(misses)
            turns = side * steps.turn - sign * (end[:, 2] - start[:, 2])
            score = _closeness(misses - offset, _BEARING_ERROR) * _closeness(turns, _TURN_ERROR)
            scores[side, sign] = float(score.sum())
            offsets[side, sign] = offset
    return scores, offsets


def _from_both(
    steps: Steps, poses: Doubles, given: Mounting, yaw_sign: int | None
) -> tuple[Mounting, int, float]:
    """As `_from_poses`, with what must be added to their yaw.

    To poses alone, a yaw that counts from north looks just like a turned camera. The direction of
    travel tells them apart.
    """
    travel, yaws = _travel(steps), poses[steps.first, 2]
    # A gantry scans a grid without ever turning, so its travel says nothing.
    is_scan = _in_line(yaws / 2) > 0.9 and _in_line(_courses(steps, poses)) < 0.5
    if travel is None or is_scan or (given.knows_forward and abs(travel) > _BEARING_ERROR):
        return *_from_poses(steps, poses, given, yaw_sign), 0.0
    mounting, sign = _from_poses(steps, poses, given._replace(knows_forward=False), yaw_sign)
    if not mounting.knows_forward:
        return given, sign, 0.0
    offset = wrap((0.0 if given.knows_forward else mounting.side * travel) - mounting.forward)
    if not mounting.forward and abs(offset) > _BENT:
        # The poses may be those of a camera that is turned, or of a robot that drove backwards.
        log.warning("The robot drove %.0f degrees left of its poses' yaw.", math.degrees(offset))
        return mounting._replace(knows_forward=False), sign, 0.0
    square = _squared(offset)
    offset = square if abs(wrap(offset - square)) < _CRABBING else offset * bool(mounting.forward)
    forward = wrap(mounting.forward + offset)
    forward *= not given.knows_forward and abs(forward) > _LEAST_OFFSET
    return mounting._replace(forward=forward), sign, offset


def _squared(angle: float) -> float:
    """The nearest right angle, which is what conventions differ by."""
    return wrap(round(angle / (math.pi / 2)) * math.pi / 2)


def _check_axes(steps: Steps, poses: Doubles, given: Mounting, yaw_sign: int | None) -> None:
    """Poses that fit only the mirror images of the views would make a map of wrong positions."""
    flipped = steps._replace(bearing=-steps.bearing, turn=-steps.turn)
    scores, _ = _fits(flipped, poses, given._replace(knows_forward=False), yaw_sign)
    if (
        max(scores.values()) >= _STRAIGHT * len(steps.first) > 0
        and _in_line(_courses(steps, poses)) < 0.5
    ):
        raise SourceError(
            "the poses are mirror images of what the camera saw, as with north-east-down axes; "
            f"negate their y and yaw, or leave out {option('mirrored', True)} "
            f"and {option('mirrored', False)}"
        )


def _from_travel(
    steps: Steps, passes: Sequence[Selection], poses: Doubles, given: Mounting
) -> Mounting:
    """A robot mostly drives forwards. Only positions can show which side is its left."""
    if (forward := _travel(steps)) is None:
        return given
    if given.knows_forward and abs(forward) > _BEARING_ERROR:
        log.warning(
            "The robot drove %.0f degrees left of the forward given.", math.degrees(forward)
        )
        return given._replace(knows_forward=False)
    if not given.knows_handedness and np.isfinite(poses[:, :2]).all():
        driven = poses.copy()
        for _, numbers, views, *_ in passes:
            before, after = (
                np.array(numbers)[views.searchsorted(views + by).clip(0, len(views) - 1)]
                for by in (-1.001, 0.999)
            )
            dx, dy = (poses[after, :2] - poses[before, :2]).T
            driven[numbers, 2] = np.arctan2(dy, dx)
        return _from_poses(steps, driven, given, 1)[0]
    forward *= not given.knows_forward and abs(forward) > _LEAST_OFFSET
    if forward:
        log.info("Mounting: unless the robot drove forwards, pass %s.", option("forward"))
    return given._replace(forward=forward, knows_forward=True)


def _travel(steps: Steps) -> float | None:
    """The bearing at which the robot mostly drove, if there is one."""
    # Halfway through a turn, the robot faces along the step.
    courses = (steps.bearing - steps.turn / 2)[steps.driven]
    if len(courses) < _FEWEST_PAIRS:
        return None
    forward = _centre(courses)
    return forward if _closeness(courses - forward, _BEARING_ERROR).mean() >= _STRAIGHT else None


def _courses(steps: Steps, poses: Doubles) -> Doubles:
    """The direction of each step, in the frame of the poses."""
    dx, dy = (poses[steps.second, :2] - poses[steps.first, :2]).T
    return np.asarray(np.arctan2(dy, dx))


def _in_line(courses: Doubles) -> float:
    """1 for steps along a single line, and near 0 for those that cover an area."""
    return float(abs(np.exp(2j * courses).mean()) ** 4)


def _announce(mounting: Mounting, yaw_sign: int, yaw_offset: float) -> None:
    """Tell the user what was found, and what was left at its default."""
    mirrored = option("mirrored", True)
    if mounting.mirrored:
        log.warning(
            "Mounting: found %s; left and right are swapped in the images, or else in the poses' "
            "axes. The writing in `panoloc unwrap` shows which. To steer, pass that or %s.",
            mirrored,
            option("mirrored", False),
        )
    if mounting.forward:
        log.info(
            "Mounting: the front is %.0f degrees left of the middle (%s).",
            math.degrees(mounting.forward),
            option("forward"),
        )
    if yaw_sign < 0:
        log.warning("The poses' yaw runs clockwise; the map keeps it counter-clockwise.")
    if yaw_offset:
        log.warning(
            "The robot drove %.0f degrees left of the poses' yaw; the map keeps the way it drove.",
            math.degrees(yaw_offset),
        )
    if not mounting.knows_forward:
        log.info(
            "Mounting: assuming that the middle of the image is forward. If not, pass %s.",
            option("forward"),
        )
    if not (mounting.knows_handedness or mounting.mirrored):
        log.info(
            "Mounting: assuming that the images are not mirrored. If they are, pass %s.", mirrored
        )


def _closeness(angles: Doubles, error: float) -> Doubles:
    return np.asarray(np.exp(-0.5 * np.square(wrap(angles) / error)))


def _centre(angles: Doubles) -> float:
    """The middle of the largest cluster of angles."""
    if not len(angles):
        return 0.0
    weights = _closeness(angles[:, None] - angles, _BEARING_ERROR)
    return float(np.angle(weights[weights.sum(axis=1).argmax()] @ np.exp(1j * angles)))
