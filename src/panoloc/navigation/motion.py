"""How the robot has moved, by its images and by its odometry.

Two frames that were verified against one keyframe give the step between them at no further cost.
"""

import math
from typing import NamedTuple

from panoloc.cameras import Mounting
from panoloc.frame import Frame
from panoloc.geometry import Pose, wrap
from panoloc.localization.verification import Hypothesis, Observation
from panoloc.registration.pairs import CHANCE_SCORE, LEAST_PARALLAX

#: A step has a clear direction from this share of the scene's distance on.
CLEAR_STEP = 5 * LEAST_PARALLAX
# A keyframe gives steps from this inlier score on, if that is also this share of the best one's.
# In an aisle, a poorer match may be a shelf further on, or half a turn round.
_CLEAR_SCORE, _OF_THE_BEST = 2 * CHANCE_SCORE, 0.7
# Seconds. Frames with no times count as ten a second, which lies between the usual 5 and 30. A
# longer gap than the second figure is a pause, in which no advice was being followed.
_UNTIMED, _LONGEST_GAP = 0.1, 1.0
STILL = Pose(0.0, 0.0)


class Motion(NamedTuple):
    """From one frame to the next, in the robot's frame. None stands for unknown.

    Attributes:
        seen: By the images, in shares of the scene's distance.
        driven: By odometry, in metres.
        distance: To the scene, in the unit of the map.
    """

    seconds: float
    seen: Pose | None = None
    driven: Pose | None = None
    distance: float | None = None


class Motions:
    """Gives each frame's motion since the one before."""

    def __init__(self) -> None:
        self._hypotheses: dict[int, Hypothesis] = {}
        self._odometry: Pose | None = None
        self._time: float | None = None

    def to(self, frame: Frame, seen: Observation, mounting: Mounting) -> Motion:
        seconds, self._time = seconds_between(self._time, frame.time), frame.time

        odometry = frame.odometry if all(map(math.isfinite, frame.odometry or ())) else None
        driven = self._odometry.step_to(odometry) if self._odometry and odometry else None
        self._odometry = odometry

        best = max((each.found.score for each in seen.hypotheses.values()), default=0.0)
        least = max(_CLEAR_SCORE, _OF_THE_BEST * best)
        clear = (each for each in seen.hypotheses.values() if each.found.score >= least)
        before = self._hypotheses
        now = {each.keyframe.place.number: each for each in clear}
        self._hypotheses = now
        pairs = [(before[place].found, now[place].found) for place in now if place in before]
        if not pairs:
            return Motion(seconds, None, driven)
        start, end = (each.estimate for each in max(pairs, key=lambda p: p[0].score * p[1].score))
        step = start.step.step_to(end.step)
        if abs(step.yaw) > math.pi / 2:  # No robot turns so fast, so one match is half-turned.
            return Motion(seconds, None, driven)
        bearing = mounting.bearing(math.atan2(step.y, step.x))
        far = length(step)
        step = Pose(far * math.cos(bearing), far * math.sin(bearing), mounting.side * step.yaw)
        return Motion(seconds, step, driven, 1 / end.depths.typical)


def seconds_between(before: float | None, after: float | None) -> float:
    """For how long the advice for one frame was followed, given its time and the next one's."""
    gap = 0.0 if before is None or after is None else after - before
    return min(gap, _LONGEST_GAP) if gap > 0 else _UNTIMED


def length(step: Pose) -> float:
    return math.hypot(step.x, step.y)


def course(step: Pose) -> float:
    """The direction of travel, from the robot's front. Halfway round an arc, it is the chord's."""
    return wrap(math.atan2(step.y, step.x) - step.yaw / 2)
