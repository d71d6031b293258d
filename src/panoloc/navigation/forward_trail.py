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
from panoloc.navigation.motion import seconds_between
from panoloc.navigation.trail import CLOSE_ENOUGH, CREEP, Aim

#: Distinct views that a turn before a bare wall may take.
BARE_STRETCH = 20.0
_AHEAD = 1.5  # Distinct views.
_LEAST_AHEAD = 0.1  # The point lies at least so far off, as in a turn on the spot.
_MOST_ASKEW = 0.3  # Radians off the taught heading, beyond which too much leaves the view.
_FULL_PACE_AHEAD = 0.3
_BEND = 0.5  # Radians of bearing at which the robot should only turn.
_SOME_CORNERS = 5.0  # Aligned ones, from which a match tells how far along the robot is.
# Without them, a leg takes this share of the time that it took to teach, within these limits.
# Seconds count at full pace. The share allows for a robot that is faster than its teacher.
_OF_TAUGHT, _LEG_SECONDS = 0.4, (0.08, 0.4)
_LEVEL_WITH = 0.01  # A waypoint is passed from so far before it.


class ForwardTrail:
    """Places to be passed in order, each about a distinct view from the last."""

    def __init__(self, site: Map, places: list[int]) -> None:
        self.places, self.at = places, 0
        self._legs = Legs(site, places)
        self._poses = ForwardPoses(site, self._legs)
        self.views = self._legs.views
        self._score = self._pace = 0.0
        self._driven = 0.0  # Seconds at full pace, since the waypoint last passed.
        self._time: float | None = None

    def aim(self, query: Query) -> Aim | None:
        """None if the view is not of this part of the trail."""
        located = self._poses.locate(query, self.at)
        if located is None:
            return None
        self._driven += self._pace * seconds_between(self._time, query.time)
        self._time = query.time
        is_seen, match = located.waypoint is not None, located.match
        is_measured = is_seen and match.corners >= _SOME_CORNERS
        robot = (self._passing if is_measured else self._passing_in_time)(located.pose)
        self._poses.remember(query, robot)
        coming, end = self._legs.after(self.at), len(self.places) - 1
        # Matching the last frame says nothing of whether this is the trail, or where its line is.
        self._score = match.score if is_seen else self._score
        bearing, pace = self._pursuit(robot, coming, match.corners if is_seen else None)
        self._pace = pace
        if coming < end:
            return Aim(bearing, pace, coming, self._score, False)
        # Past the end there is no way back, and none on.
        is_level = robot.x > -2 * _LEVEL_WITH
        # Reckoned from an earlier waypoint, the end may lie a whole leg further than it seems.
        left = max(
            math.hypot(robot.x, robot.y),
            match.estimate.parallax,
            CLOSE_ENOUGH * (located.waypoint != end),
        )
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
        while self._has_reached(robot):
            robot = self._moved_on(robot)
        return robot

    def _passing_in_time(self, robot: Pose) -> Pose:
        """The same, no sooner than it could have driven there. By edges alone a bend seems a turn
        on the spot, and the robot would cut the corner."""
        least, most = _LEG_SECONDS
        needed = min(max(_OF_TAUGHT * self._legs.seconds(self.at), least), most)
        if self._driven >= needed and self._has_reached(robot):
            robot = self._moved_on(robot)
        return robot._replace(x=min(robot.x, 0.0))

    def _has_reached(self, robot: Pose) -> bool:
        """Whether it is level with the waypoint that it approaches, unless that is the last."""
        legs = self._legs
        coming = legs.after(self.at)
        if coming == len(self.places) - 1 or robot.x < -_LEVEL_WITH:
            return False
        # In a turn on the spot, only the heading tells how far the robot has come.
        turn = legs.between(coming, legs.after(coming))[0].yaw
        short = _MOST_ASKEW if robot.x > 2 * _LEVEL_WITH else abs(turn) / 2
        return robot.x >= _LEAST_AHEAD or robot.yaw * math.copysign(1, turn) > -short

    def _moved_on(self, robot: Pose) -> Pose:
        self.at, self._driven = self._legs.after(self.at), 0.0
        return self._legs.seen_from(robot, self.at, self._legs.after(self.at))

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
