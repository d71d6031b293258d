"""Notices wheels that turn while the view stands, and a view that moves while the wheels stand."""

import math

from panoloc.geometry import Pose
from panoloc.navigation.motion import CLEAR_STEP, STILL, Motion, length
from panoloc.navigation.step import Trouble

# The two are compared whenever one has gone so far, as a share of the scene's distance, or has
# turned by so many radians. That is well beyond what a delay of 300 ms between them accounts for.
_FAR, _TURN = 2 * CLEAR_STEP, 0.8
_LEAST_SHARE = 0.2  # Of the one's motion, the other must show this. Slip alone takes far less off.
_TIMES = 2  # Comparisons in a row that must fail, since one may be a bump or a jump in odometry.
# Metres to the scene, while nothing tells: the far side of a yard. Too far only delays the alarm.
_FURTHEST = 20.0
_REST = 2.0  # Seconds with no comparison, after which a robot that was carried has been put down.


class OdometryWatch:
    """The trouble lasts until the two agree on a step. A robot that was carried may try once more.

    Args:
        in_metres: The map's unit is the metre. Otherwise the odometry itself gives that unit.
    """

    def __init__(self, in_metres: bool) -> None:
        self._in_metres = in_metres
        self._unit = 1.0 if in_metres else None
        self._seen = self._driven = STILL
        self._failures, self._seconds = 0, 0.0
        self._was_carried = self._has_retried = False

    def see(self, motion: Motion) -> Trouble | None:
        self._seconds += motion.seconds
        if motion.seen and motion.driven and motion.distance:
            self._seen = self._seen.compose(motion.seen)
            self._driven = self._driven.compose(motion.driven)
            self._compare(motion.distance)
        has_rested = self._was_carried and self._seconds > _REST
        if self._failures >= _TIMES and has_rested and not self._has_retried:
            self._failures, self._has_retried = 0, True
        return Trouble.ODOMETRY if self._failures >= _TIMES else None

    def _compare(self, distance: float) -> None:
        metres = self._unit * distance if self._unit else _FURTHEST
        seen = _size(self._seen, 1.0)
        driven = _size(self._driven, metres)
        if max(seen, driven) < 1:
            return
        # With no unit, wheels that have turned at all may be right.
        self._was_carried = driven < _LEAST_SHARE * seen and bool(self._unit or driven == 0)
        if self._was_carried or seen < _LEAST_SHARE * driven:
            self._failures += 1
        else:
            self._failures, self._has_retried = 0, False
            if not self._in_metres and length(self._seen) >= _FAR and abs(self._seen.yaw) < _FAR:
                self._unit = length(self._driven) / (length(self._seen) * distance)
        self._seen, self._driven, self._seconds = STILL, STILL, 0.0


def _size(step: Pose, distance: float) -> float:
    """1 for a motion that is just large enough to compare."""
    return math.hypot(length(step) / distance / _FAR, step.yaw / _TURN)
