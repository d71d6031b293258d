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
from panoloc.registration.depth import Depths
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
_MOST_UNSEEN = 0.5  # How far the robot may go by reckoning alone; or it may turn by a radian.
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
            step = reckoned.match.estimate
            self._unseen += max(step.parallax, least, abs(step.pose.yaw) * _MOST_UNSEEN)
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
        """By the waypoints behind and ahead, or else by the next few that show anything."""
        legs, end = self._legs, len(self._legs.places) - 1
        at, best = passed, None
        for count in range(2 + _SOUGHT):
            while count > 1 and at < end and self.is_bare(at):
                at += 1
            seen = self._by_waypoint(query, passed, at)
            # One further on may be in sight from beside the trail, with no way to it.
            if seen and (count < 2 or abs(seen.match.estimate.step.y) < _AGREED):
                best = best if best and seen.match.aligned <= _PASSED * best.match.aligned else seen
            if (count and best) or at == end:
                break
            at = legs.after(at)
        if best and best.match.corners < CORNERS and at < end:
            # So faint a match may not show that its waypoint was passed, but the next one does.
            seen = self._by_waypoint(query, passed, legs.after(at))
            if seen and seen.match.corners > best.match.corners + _KNOWN_AGAIN:
                return seen
        return best

    def _by_waypoint(self, query: Query, passed: int, at: int) -> Located | None:
        legs, coming, yaw = self._legs, self._legs.after(passed), None
        if self._last:
            yaw = legs.seen_from(self._last[1], coming, at).yaw
            if abs(yaw) > self._site.camera.extent.across * _IN_VIEW:
                return None
        found = query.register(self._site.keyframe(legs.places[at]), yaw)
        if found.aligned < (_CLEAR if yaw is None else _ALIGNED):
            return None
        if yaw is not None and abs(found.estimate.pose.yaw - yaw) >= _SURPRISE:
            return None
        if self._was_lost and found.corners < _KNOWN_AGAIN:  # One door frame is like any other.
            return None
        return Located(legs.seen_from(found.estimate.step, at, coming), found, at)

    def _reckoned(self, query: Query) -> Located | None:
        if not self._last:
            return None
        last, pose = self._last
        found = register(last.features, query.features)
        if found.aligned < _ALIGNED:
            return None
        # Firm guesses, or the depths would give way to the prior, and leave too short a step.
        guessed = found.estimate._replace(depths=Depths.unknown(last.features.landmarks.rays))
        estimate = _held_near(guessed, Pose(0.0, 0.0), _A_FRAME, ROLLED)
        step = estimate.step._replace(x=max(estimate.step.x, 0.0))  # It is never told to reverse.
        return Located(pose.compose(step), found._replace(estimate=estimate))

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
    start = estimate.prior.grounded(estimate.pose._replace(x=expected.x * far, y=expected.y * far))
    prior = Prior(start, sigma, aside=aside, up=estimate.prior.up)
    return solve(estimate.matches, estimate.depths, prior)
