"""Steering along a row of places, by the robot's pose against their views.

Every distance here is a share of the distance to the scene. So the robot keeps closer to the line
where the way is narrow, and the map needs no scale. Points are complex numbers, x + iy, in the
frame of the waypoint last passed.
"""

import bisect
import cmath
import math
from collections import deque
from typing import NamedTuple

from panoloc.geometry import Pose, wrap
from panoloc.localization.query import Query
from panoloc.maps import Keyframe, Map
from panoloc.navigation.routes import links_along, views_along
from panoloc.registration.pairs import CHANCE_SCORE, VIEW_STEP, Registration, register

# Waypoints are chosen so that legs lie between these lengths. A shorter leg's direction is too
# rough to steer by, and a longer one's far end is hard to match.
_SHORTEST_LEG, _LONGEST_LEG = 0.08, 2 * VIEW_STEP
# The robot aims at a point of the trail between these distances ahead.
_LEAST_AHEAD, _MOST_AHEAD = 0.16, 0.6
_CUT = 0.035  # The straight line to that point may cut a bend by this much.
_WARINESS = 1.5  # The point comes this much nearer for each unit that the robot is off the trail.
#: The least pace while going. It is full when the robot aims as far ahead as the second figure.
CREEP, _FULL_PACE_AHEAD = 0.3, 0.5
_ARRIVED = 0.035  # The robot has arrived this near the end.
CLOSE_ENOUGH = 0.1  # So it has this near, if it has gone past the end or had arrived before.
# A robot that seems to pass more waypoints in one frame, or one at this distance, was carried.
_PASSED_AT_ONCE, _FURTHEST_PAST = 4, 0.45
_LEAST_SCORE = 1.25 * CHANCE_SCORE  # A low bar will do, since the fix vouches for the place.


class Aim(NamedTuple):
    """What one view says of the way on.

    Attributes:
        bearing: In the view.
        pace: From 0 to 1; low at bends, off the trail and near its end.
        next: The position in the trail's places of the one being approached.
        score: The inlier score of the view against the trail's.
        left: The way to the trail's end, once the robot heads straight for it.
    """

    bearing: float
    pace: float
    next: int
    score: float
    arrived: bool
    left: float | None = None


class _Waypoint(NamedTuple):
    at: int
    keyframe: Keyframe
    leg: Pose  # From the waypoint before.


class Trail:
    """Places to be passed in order. Only the few ahead are read, so a long trail costs no more."""

    def __init__(self, site: Map, places: list[int]) -> None:
        self._site, self.places = site, places
        self.views = views_along(site, places)
        self._ahead = deque([_Waypoint(0, site.keyframe(places[0]), Pose(0, 0))])
        self._yaw: float | None = None
        self._arrived = False

    @property
    def at(self) -> int:
        """The position of the place last passed."""
        return self._ahead[0].at

    def aim(self, query: Query) -> Aim | None:
        """None if the view is not of this part of the trail."""
        seen: dict[int, Registration] = {}
        for _ in range(_PASSED_AT_ONCE):
            points = self._points()
            found = self._locate(query, seen)
            if found is None:
                return None
            pose, score = found
            robot, self._yaw = complex(pose.x, pose.y), pose.yaw
            if len(points) < 3 or not _has_passed(robot, *points[:3]):
                break
            if abs(robot - points[1]) > _FURTHEST_PAST:
                return None
            self._ahead.popleft()
            self._yaw = wrap(pose.yaw - self._ahead[0].leg.yaw)
        else:
            return None

        next_at = self._ahead[min(1, len(self._ahead) - 1)].at
        last = seen.get(len(self.places) - 1)
        if last and last.score >= _LEAST_SCORE and (end := last.estimate).parallax < _LEAST_AHEAD:
            is_past = len(points) == 2 and _foot(robot, *points) == points[1]
            will_do = (
                self._arrived or is_past or end.parallax < 1.5 * end.error * end.depths.typical
            )
            self._arrived = end.parallax < (CLOSE_ENOUGH if will_do else _ARRIVED)
            return Aim(end.bearing_back, CREEP, next_at, last.score, self._arrived, end.parallax)
        self._arrived = False
        target = _target(robot, points)
        pace = min(1.0, max(CREEP, abs(target - robot) / _FULL_PACE_AHEAD))
        return Aim(wrap(cmath.phase(target - robot) - pose.yaw), pace, next_at, score, False)

    def _locate(self, query: Query, seen: dict[int, Registration]) -> tuple[Pose, float] | None:
        """The robot's pose by the waypoints behind and ahead, and their best inlier score."""
        poses, weights, score = [], [], 0.0
        for count, waypoint in enumerate(list(self._ahead)[:2]):
            origin = waypoint.leg if count else Pose(0, 0)
            if waypoint.at not in seen:
                expected = None if self._yaw is None else self._yaw - origin.yaw
                seen[waypoint.at] = query.register(waypoint.keyframe, expected)
            found = seen[waypoint.at]
            poses.append(origin.compose(found.estimate.step))
            weights.append(found.score**4 / (found.estimate.parallax + 0.1) + 1e-12)
            score = max(score, found.score)
        if score < _LEAST_SCORE:
            return None
        best, other = (poses[0], poses[-1]) if weights[0] >= weights[-1] else poses[::-1]
        offset = best.step_to(other)
        if abs(offset.yaw) > 0.2 or math.hypot(offset.x, offset.y) > VIEW_STEP:
            return best, score
        share = min(weights) / sum(weights)
        return best.compose(Pose(*(share * part for part in offset))), score

    def _points(self) -> list[complex]:
        """The waypoints, as far ahead as the robot may aim."""
        pose, points, length = Pose(0, 0), [0j], 0.0
        while length < _MOST_AHEAD:
            if len(points) == len(self._ahead):
                if self._ahead[-1].at == len(self.places) - 1:
                    break
                self._ahead.append(self._waypoint_after(self._ahead[-1]))
            pose = pose.compose(self._ahead[len(points)].leg)
            points.append(complex(pose.x, pose.y))
            length += abs(points[-1] - points[-2]) if len(points) > 2 else 0
        return points

    def _waypoint_after(self, last: _Waypoint) -> _Waypoint:
        """The next place that is a proper leg away, however dense the map is here."""
        end, views = len(self.places) - 1, 1.0
        while True:
            found = self._measured(last, self._on_from(last.at, views))
            if found.at == last.at + 1 or math.hypot(found.leg.x, found.leg.y) < _LONGEST_LEG:
                break
            views /= 2
        while found.at < end and math.hypot(found.leg.x, found.leg.y) < _SHORTEST_LEG:
            found = self._measured(last, self._on_from(found.at, views / 2))
        return found

    def _on_from(self, at: int, views: float) -> int:
        """The furthest position within so many distinct views of one, or else the next."""
        return max(at + 1, bisect.bisect(self.views, self.views[at] + views * 1.001) - 1)

    def _measured(self, last: _Waypoint, at: int) -> _Waypoint:
        """By the views, which stay true where poses have drifted; failing them, by the links."""
        linked = Pose(0, 0)
        for link in links_along(self._site, self.places[last.at : at + 1]):
            step = cmath.rect(link.length, link.bearing)
            linked = linked.compose(Pose(step.real, step.imag, link.turn))
        keyframe = self._site.keyframe(self.places[at])
        found = register(
            last.keyframe.features, keyframe.features, last.keyframe.depths, linked.yaw
        )
        if found.score >= CHANCE_SCORE:
            return _Waypoint(at, keyframe, found.estimate.step)
        step = cmath.rect(_LONGEST_LEG, math.atan2(linked.y, linked.x))
        return _Waypoint(at, keyframe, Pose(step.real, step.imag, linked.yaw))


def _has_passed(robot: complex, last: complex, waypoint: complex, after: complex) -> bool:
    foot = _foot(robot, last, waypoint)
    if foot == waypoint or abs(robot - waypoint) < _SHORTEST_LEG:
        return True
    inside_the_bend = abs(robot - _foot(robot, waypoint, after)) < abs(robot - foot)
    return inside_the_bend and abs(robot - waypoint) < VIEW_STEP


def _target(robot: complex, points: list[complex]) -> complex:
    """The point of the trail to head for. Only the trail is known to be free, so a robot that is
    off it gets back first, and one at a bend doesn't cut across."""
    foot = _foot(robot, *points[:2]) if len(points) > 1 else points[0]
    reach = max(_LEAST_AHEAD, _MOST_AHEAD - _WARINESS * abs(robot - foot))
    target, along, passed = foot, 0.0, list[complex]()
    for point in points[1:]:
        while target != point:
            left = abs(point - target)
            further = point if left <= _CUT else target + (point - target) * _CUT / left
            along += min(left, _CUT)
            strays = any(abs(bend - _foot(bend, foot, further)) > _CUT for bend in passed)
            if along > reach or (strays and along > _LEAST_AHEAD):
                return target
            target = further
        passed.append(point)
    return target


def _foot(point: complex, start: complex, end: complex) -> complex:
    """The nearest point of a segment."""
    share = ((point - start) / (end - start)).real if end != start else 1.0
    return end if share >= 1 else start + max(share, 0.0) * (end - start)
