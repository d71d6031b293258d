"""Steering along places that a forward camera mapped, which the robot must go on facing.

It is pure pursuit of a point a few distinct views ahead. Those lie close together in a bend, so the
robot slows there and doesn't cut across. Lengths are shares of the scene's distance, which differs
much from one forward view to the next, so each is in that of the waypoint being approached.
"""

import bisect
import cmath
import itertools
import math
from typing import NamedTuple

from panoloc.geometry import Pose, wrap
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.navigation.legs import Legs
from panoloc.navigation.trail import CLOSE_ENOUGH, CREEP, Aim
from panoloc.registration.features import Features
from panoloc.registration.pairs import Registration, register

_AHEAD = 1.5  # Distinct views.
_LEAST_AHEAD = 0.1  # The point lies at least so far off, as in a turn on the spot.
_MOST_ASKEW = 0.3  # Radians off the taught heading, beyond which too much leaves the view.
_FULL_PACE_AHEAD = 0.3
_BEND = 0.5  # Radians of bearing at which the robot should only turn.
# Landmarks that must align for a pose to steer by: if nothing speaks against it, and in any case.
_ALIGNED, _CLEAR = 6.0, 14.0
_CORNERS = 15.0  # Aligned corners that tell a step aside from a turn.
_KNOWN_AGAIN = 3.0  # Aligned corners by which a trail that was lost is found again.
_AGREED = 0.15  # Radians and shares of the scene's distance.
_MOST_UNSEEN = 0.5  # How far the robot may go by reckoning alone.
BARE_STRETCH = 20.0  # Distinct views that a turn before a bare wall may take.
_SURPRISE = 0.5  # Radians from the expected heading at which a match is some other wall.
_LEVEL_WITH = 0.01  # A waypoint is passed from so far before it.
_SOUGHT = 3  # Waypoints ahead that are tried when the nearest show nothing.


class _Located(NamedTuple):
    """The robot's pose against the waypoint being approached, and the match that gives it.

    Attributes:
        waypoint: The one that was matched. None if the pose is reckoned from the last frame.
    """

    pose: Pose
    match: Registration
    waypoint: int | None = None

    def is_at(self, waypoint: int) -> bool:
        """Whether that waypoint itself was matched, from close by and on more than edges."""
        return (
            self.waypoint == waypoint
            and self.match.estimate.parallax < CLOSE_ENOUGH
            and self.match.corners >= _CORNERS
        )


class ForwardTrail:
    """Places to be passed in order, each about a distinct view from the last."""

    def __init__(self, site: Map, places: list[int]) -> None:
        self._site, self.places, self.at = site, places, 0
        self._legs = Legs(site, places)
        self.views = self._legs.views
        self._yaw: float | None = None
        self._last: tuple[Features, Pose] | None = None
        self._unseen = self._score = 0.0
        self._was_lost = False

    def aim(self, query: Query) -> Aim | None:
        """None if the view is not of this part of the trail."""
        end = len(self.places) - 1
        located = self._locate(query)
        self._was_lost = located is None
        if located is None:
            self._yaw = self._last = None
            return None
        # Matching the last frame says nothing of whether this is the trail.
        if located.waypoint is not None:
            self._score = located.match.score
        robot = self._passing(located.pose)
        coming = self._legs.after(self.at)
        self._yaw = robot.yaw + self._legs.between(self.at, coming)[0].yaw
        self._last = query.features, robot
        bearing, pace = self._pursuit(robot, coming)
        if coming < end:
            return Aim(bearing, pace, coming, self._score, False)
        # Past the end there is no way back, and none on.
        is_level = robot.x > -2 * _LEVEL_WITH
        # Reckoned from an earlier waypoint, the end may lie a whole leg further than it seems.
        left = max(math.hypot(robot.x, robot.y), CLOSE_ENOUGH * (located.waypoint != end))
        is_there = is_level and located.is_at(end)
        return Aim(bearing, 0.0 if is_level else CREEP, end, self._score, is_there, left)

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

    def _pursuit(self, robot: Pose, coming: int) -> tuple[float, float]:
        """The bearing and the pace."""
        target, heading = self._target(robot, coming)
        way = target - complex(robot.x, robot.y)
        along = max((way * cmath.rect(1, -heading)).real, 0.0)
        way += cmath.rect(max(_LEAST_AHEAD - along, 0.0), heading)
        askew = min(max(wrap(cmath.phase(way) - heading), -_MOST_ASKEW), _MOST_ASKEW)
        bearing = wrap(heading + askew - robot.yaw)
        pace = CREEP if self._unseen else min(max(along / _FULL_PACE_AHEAD, CREEP), 1.0)
        return bearing, pace * max(1 - (bearing / _BEND) ** 2, 0.0)

    @property
    def turn_ahead(self) -> float:
        """Radians by which the trail turns, as far as the robot could go on unseen."""
        end = bisect.bisect(self.views, self.views[self.at] + BARE_STRETCH) - 1
        return sum(
            self._legs.step(*pair)[0].yaw
            for pair in itertools.pairwise(self.places[self.at : end + 1])
        )

    def _locate(self, query: Query) -> _Located | None:
        """Where the waypoints show too little, as at a changed wall, it reckons a short way."""
        seen = self._by_waypoints(query)
        reckoned = None if seen and seen.match.aligned >= _CLEAR else self._reckoned(query)
        if seen and reckoned and math.hypot(*reckoned.pose.step_to(seen.pose)) > _AGREED:
            seen = None
        self._unseen = (
            0.0 if seen else self._unseen + (reckoned.match.estimate.parallax if reckoned else 0)
        )
        return seen or (reckoned if self._unseen < _MOST_UNSEEN else None)

    def _by_waypoints(self, query: Query) -> _Located | None:
        at, best = self.at, None
        for count in range(2 + _SOUGHT):
            while count > 1 and at < len(self.places) - 1 and self._is_bare(at):
                at += 1
            found = self._registered(query, at)
            # Near things have left the view of one that is passed, so it counts for less.
            if found and (not best or found.aligned > 0.6 * best[0].aligned):
                best = found, at
            if (count and best) or at == len(self.places) - 1:
                break
            at = self._legs.after(at)
        if best is None:
            return None
        found, at = best
        # Edges alone, such as a door's, fit a step aside as well as a turn. A turn is the safer
        # guess: turning back leads the robot to the line in either case.
        x, y, yaw = found.estimate.step
        doubtful = y * max(1 - found.corners / _CORNERS, 0.0)
        pose = Pose(x, y - doubtful, yaw + doubtful)
        return _Located(self._legs.seen_from(pose, at, self._legs.after(self.at)), found, at)

    @property
    def ends_unseen(self) -> bool:
        """Whether the robot is near an end that shows too little to be known again."""
        return self.views[-1] - self.views[self.at] < BARE_STRETCH / 4 and self._is_bare(-1)

    def _is_bare(self, at: int) -> bool:
        return len(self._site.keyframe(self.places[at]).depths.mean) < 2 * _CLEAR

    def _reckoned(self, query: Query) -> _Located | None:
        if not self._last:
            return None
        features, pose = self._last
        found = register(features, query.features)
        return (
            _Located(pose.compose(found.estimate.step), found) if found.aligned >= _CLEAR else None
        )

    def _registered(self, query: Query, at: int) -> Registration | None:
        expected = None if self._yaw is None else self._yaw - self._legs.between(self.at, at)[0].yaw
        if expected is not None and abs(expected) > self._site.camera.extent.across * 0.7:
            return None
        found = query.register(self._site.keyframe(self.places[at]), expected)
        if self._was_lost and found.corners < _KNOWN_AGAIN:  # One door frame is like any other.
            return None
        is_expected = expected is None or abs(found.estimate.pose.yaw - expected) < _SURPRISE
        return (
            found
            if found.aligned >= (_CLEAR if expected is None else _ALIGNED) and is_expected
            else None
        )

    def _target(self, robot: Pose, coming: int) -> tuple[complex, float]:
        """The point to head for; and the heading taught halfway there."""
        leg, growth = self._legs.between(self.at, coming)
        left = min(max(-robot.x * growth / (math.hypot(leg.x, leg.y) + 1e-6), 0.0), 1.0)
        here = self.views[coming] - left * (self.views[coming] - self.views[self.at])
        return self._legs.pose_at(here + _AHEAD, coming)[0], self._legs.pose_at(
            here + _AHEAD / 2, coming
        )[1]
