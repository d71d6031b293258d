"""Notices a camera that has been turned on the robot since the map was made."""

import cmath
import math
from collections import deque

from panoloc.geometry import wrap
from panoloc.navigation.motion import CLEAR_STEP, STILL, Motion, course, length

# Steps that are kept, and that must be there. So a camera is caught within a sixth of the scene's
# distance, but one that has been found right outlasts a push or a short reverse.
_KEPT, _FEWEST = 8, 2
_STEADY = 0.9  # The length of their mean direction: they scatter by under 26 degrees.
_TURNED = math.radians(20)  # Less only puts the robot somewhat beside the line.
# A camera may sit this share of the scene's distance from the axle, and so swing out in a turn.
_LEVER = 0.15


class TravelWatch:
    """A turned camera sees every step go off to one side, by the same angle.

    Odometry says which way the robot went. Without it, only steps that were advised count, and
    those go forwards.
    """

    def __init__(self) -> None:
        self._seen = self._driven = STILL
        self._steps = deque[tuple[float, float]](maxlen=_KEPT)

    def see(self, motion: Motion, was_advised: bool) -> float | None:
        """The bearing at which the robot's front has turned out to lie; None if it is ahead."""
        if motion.seen and (motion.driven or was_advised):
            self._seen = self._seen.compose(motion.seen)
            self._driven = self._driven.compose(motion.driven or STILL)
        if length(self._seen) >= CLEAR_STEP:
            if length(self._driven) or not motion.driven:  # Or else it was carried.
                expected = course(self._driven) if motion.driven else 0.0
                swing = math.atan(_LEVER * abs(self._seen.yaw) / length(self._seen))
                self._steps.append((wrap(course(self._seen) - expected), swing))
            self._seen = self._driven = STILL
        if len(self._steps) < _FEWEST:
            return None
        mean = sum(cmath.rect(1, offset) for offset, _ in self._steps) / len(self._steps)
        least = _TURNED + min(swing for _, swing in self._steps)
        return cmath.phase(mean) if abs(mean) > _STEADY and abs(cmath.phase(mean)) > least else None
