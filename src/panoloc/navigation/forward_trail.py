"""Steering along places that a forward camera mapped, which the robot must go on facing.

It is pure pursuit of a point a few distinct views ahead. Those lie close together in a bend, so the
robot slows there and doesn't cut across. Lengths are shares of the scene's distance, which differs
much from one forward view to the next, so each is in that of the waypoint being approached.
"""

import bisect
import cmath
import math

from panoloc.geometry import Pose, wrap
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.navigation.forward_pose import CORNERS, ForwardPoses
from panoloc.navigation.legs import Legs
from panoloc.navigation.trail import CLOSE_ENOUGH, CREEP, Aim

#: Distinct views that a turn before a bare wall may take.
BARE_STRETCH = 20.0
_AHEAD = 1.5  # Distinct views.
_LEAST_AHEAD = 0.1  # The point lies at least so far off, as in a turn on the spot.
_MOST_ASKEW = 0.3  # Radians off the taught heading, beyond which too much leaves the view.
_FULL_PACE_AHEAD = 0.3
_BEND = 0.5  # Radians of bearing at which the robot should only turn.
_LEVEL_WITH = 0.01  # A waypoint is passed from so far before it.


class ForwardTrail:
    """Places to be passed in order, each about a distinct view from the last."""

    def __init__(self, site: Map, places: list[int]) -> None:
        self.places, self.at = places, 0
        self._legs = Legs(site, places)
        self._poses = ForwardPoses(site, self._legs)
        self.views = self._legs.views
        self._score = 0.0

    def aim(self, query: Query) -> Aim | None:
        """None if the view is not of this part of the trail."""
        located = self._poses.locate(query, self.at)
        if located is None:
            return None
        robot = self._passing(located.pose)
        self._poses.remember(query, robot)
        coming, end = self._legs.after(self.at), len(self.places) - 1
        # Matching the last frame says nothing of whether this is the trail, or where its line is.
        is_seen, match = located.waypoint is not None, located.match
        self._score = match.score if is_seen else self._score
        bearing, pace = self._pursuit(robot, coming, match.corners if is_seen else None)
        if coming < end:
            return Aim(bearing, pace, coming, self._score, False)
        # Past the end there is no way back, and none on.
        is_level = robot.x > -2 * _LEVEL_WITH
        # Reckoned from an earlier waypoint, the end may lie a whole leg further than it seems.
        left = max(math.hypot(robot.x, robot.y), CLOSE_ENOUGH * (located.waypoint != end))
        is_close = match.estimate.parallax < CLOSE_ENOUGH and match.corners >= CORNERS
        is_there = is_level and is_close and located.waypoint == end
        return Aim(bearing, 0.0 if is_level else CREEP, end, self._score, is_there, left)

    def turn_ahead(self, views: float) -> float:
        """Radians by which the trail turns within so many distinct views."""
        end = bisect.bisect(self.views, self.views[self.at] + views) - 1
        return sum(self._legs.step(at)[0].yaw for at in range(self.at, end))

    @property
    def ends_unseen(self) -> bool:
        """Whether the robot is near an end that shows too little to be known again."""
        return self.views[-1] - self.views[self.at] < BARE_STRETCH / 4 and self._poses.is_bare(-1)

    def _passing(self, robot: Pose) -> Pose:
        """Move on past the waypoints that it has reached. Gives its pose against the next."""
        legs = self._legs
        while (coming := legs.after(self.at)) < len(self.places) - 1 and robot.x >= -_LEVEL_WITH:
            # In a turn on the spot, only the heading tells how far the robot has come.
            turn = legs.between(coming, legs.after(coming))[0].yaw
            short = _MOST_ASKEW if robot.x > 2 * _LEVEL_WITH else abs(turn) / 2
            if robot.yaw * math.copysign(1, turn) <= -short:
                break
            robot = legs.seen_from(robot, coming, legs.after(coming))
            self.at = coming
        return robot

    def _pursuit(self, robot: Pose, coming: int, corners: float | None) -> tuple[float, float]:
        """The bearing and the pace. `corners` are those that a waypoint matched, if one did."""
        target, heading = self._target(robot, coming)
        way = target - complex(robot.x, robot.y)
        along = (way * cmath.rect(1, -heading)).real
        way += cmath.rect(max(_LEAST_AHEAD - along, 0.0), heading)
        # Only corners show how far aside the robot is.
        most = _MOST_ASKEW * min((corners or 0.0) / CORNERS, 1.0)
        askew = min(max(wrap(cmath.phase(way) - heading), -most), most)
        bearing = wrap(heading + askew - robot.yaw)
        pace = CREEP if corners is None else min(max(along / _FULL_PACE_AHEAD, CREEP), 1.0)
        return bearing, pace * max(1 - (bearing / _BEND) ** 2, 0.0)

    def _target(self, robot: Pose, coming: int) -> tuple[complex, float]:
        """The point to head for; and the heading taught halfway there."""
        leg, growth = self._legs.between(self.at, coming)
        left = min(max(-robot.x * growth / (math.hypot(leg.x, leg.y) + 1e-6), 0.0), 1.0)
        here = self.views[coming] - left * (self.views[coming] - self.views[self.at])
        target, _ = self._legs.pose_at(here + _AHEAD, coming)
        _, heading = self._legs.pose_at(here + _AHEAD / 2, coming)
        return target, heading
