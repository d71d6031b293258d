"""Where a forward camera is on its trail: by the waypoints' views, and by its last frame.

Edges alone, such as a door's, fit a step aside or a step towards them as well as a turn. So the
fewer corners a match has, the more its position is held to what the last frame leads to.
"""

import math
from typing import NamedTuple

from panoloc.geometry import Pose
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.navigation.legs import Legs
from panoloc.navigation.motion import seconds_between
from panoloc.registration.pairs import Registration, register
from panoloc.registration.solver import ROLLED, PoseEstimate, Prior, solve

#: Aligned corners that tell a step aside from a turn.
CORNERS = 15.0
# Landmarks that must align for a pose to steer by: if nothing speaks against it, and in any case.
_ALIGNED, _CLEAR = 6.0, 14.0
_KNOWN_AGAIN = 3.0  # Aligned corners by which a trail that was lost is found again.
_AGREED = 0.15  # Radians and shares of the scene's distance.
_A_FRAME = 0.02  # The share of that distance that a creeping robot covers from frame to frame.
_CREEPING = 0.2  # The same share in a second, close before a wall.
_MOST_UNSEEN = 0.5  # How far the robot may go by reckoning alone.
_SURPRISE = 0.5  # Radians from the expected heading at which a match is some other wall.
_IN_VIEW = 0.7  # A waypoint that faces further aside, as a share of the view's width, is not tried.
_PASSED = 0.6  # Near things have left the view of a waypoint that is passed, so it counts for less.
_SOUGHT = 3  # Waypoints ahead that are tried when the nearest show nothing.


class Located(NamedTuple):
    """The robot's pose against the waypoint being approached, and the match that gives it.

    Attributes:
        waypoint: The one that was matched. None if the pose is reckoned from the last frame.
    """

    pose: Pose
    match: Registration
    waypoint: int | None = None


class ForwardPoses:
    """Waypoints are named by their positions in the trail, and `at` is the one last passed."""

    def __init__(self, site: Map, legs: Legs) -> None:
        self._site, self._legs = site, legs
        self._last: tuple[Query, Pose] | None = None
        self._unseen = 0.0
        self._was_lost = False

    def locate(self, query: Query, at: int) -> Located | None:
        """Where the waypoints show too little, as at a changed wall, it reckons a short way."""
        seen = self._by_waypoints(query, at)
        reckoned = None
        if not seen or seen.match.corners < CORNERS:
            reckoned = self._reckoned(query)
            seen = seen and self._steadied(seen, reckoned, at)
        if seen:
            self._unseen = 0.0
        elif reckoned and self._last:  # A bare wall shows too short a step, or none.
            least = _CREEPING * seconds_between(self._last[0].time, query.time)
            self._unseen += max(reckoned.match.estimate.parallax, least)
        located = seen or (reckoned if self._unseen < _MOST_UNSEEN else None)
        self._was_lost, self._last = located is None, None
        return located

    def remember(self, query: Query, robot: Pose) -> None:
        """The frame just located, and its pose against the waypoint that is now approached."""
        self._last = query, robot

    def is_bare(self, at: int) -> bool:
        """Whether a waypoint shows too little to be known again."""
        return len(self._site.keyframe(self._legs.places[at]).depths.mean) < 2 * _CLEAR

    def _by_waypoints(self, query: Query, passed: int) -> Located | None:
        legs, end = self._legs, len(self._legs.places) - 1
        coming = legs.after(passed)
        yaw = self._last[1].yaw + legs.between(passed, coming)[0].yaw if self._last else None
        at, best = passed, None
        for count in range(2 + _SOUGHT):
            while count > 1 and at < end and self.is_bare(at):
                at += 1
            expected = None if yaw is None else yaw - legs.between(passed, at)[0].yaw
            found = self._registered(query, at, expected)
            if found and (not best or found.aligned > _PASSED * best.match.aligned):
                best = Located(legs.seen_from(found.estimate.step, at, coming), found, at)
            if (count and best) or at == end:
                break
            at = legs.after(at)
        return best

    def _registered(self, query: Query, at: int, yaw: float | None) -> Registration | None:
        if yaw is not None and abs(yaw) > self._site.camera.extent.across * _IN_VIEW:
            return None
        found = query.register(self._site.keyframe(self._legs.places[at]), yaw)
        if self._was_lost and found.corners < _KNOWN_AGAIN:  # One door frame is like any other.
            return None
        if yaw is None:
            return found if found.aligned >= _CLEAR else None
        is_expected = abs(found.estimate.pose.yaw - yaw) < _SURPRISE
        return found if found.aligned >= _ALIGNED and is_expected else None

    def _reckoned(self, query: Query) -> Located | None:
        if not self._last:
            return None
        last, pose = self._last
        found = register(last.features, query.features)
        if found.aligned < _ALIGNED:
            return None
        estimate = _held_near(found.estimate, Pose(0.0, 0.0), _A_FRAME, ROLLED)
        return Located(pose.compose(estimate.step), found._replace(estimate=estimate))

    def _steadied(self, seen: Located, reckoned: Located | None, at: int) -> Located | None:
        """None for a faint match that the last frame speaks against."""
        assert seen.waypoint is not None
        legs, match, coming = self._legs, seen.match, self._legs.after(at)
        # With nothing to go by, a turn is a safer guess than a step aside: turning back leads the
        # robot to the line in either case.
        expected = self._last[1] if self._last else seen.pose._replace(y=0.0)
        expected = reckoned.pose if reckoned else expected
        there = legs.seen_from(expected, coming, seen.waypoint)
        estimate = _held_near(match.estimate, there, _A_FRAME * (match.corners + 1) / CORNERS)
        pose = legs.seen_from(estimate.step, seen.waypoint, coming)
        if reckoned and match.aligned < _CLEAR and math.hypot(*expected.step_to(pose)) > _AGREED:
            return None
        return seen._replace(pose=pose)


def _held_near(
    estimate: PoseEstimate, expected: Pose, sigma: float, aside: float = math.inf
) -> PoseEstimate:
    """The same matches, solved again with a prior on the position, but not on the turn."""
    far = 1 / estimate.depths.typical
    start = estimate.pose._replace(x=expected.x * far, y=expected.y * far, z=0.0)
    return solve(estimate.matches, estimate.depths, Prior(start, sigma, aside=aside))
