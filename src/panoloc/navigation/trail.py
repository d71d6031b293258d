"""Steering along a row of places by parallax.

Distances here are shares of the distance to the scene, so they shrink where the way is narrow.
Points are complex numbers, x + iy, in the frame of the waypoint last passed.
"""

import cmath
import math
from collections import deque
from typing import NamedTuple

from panoloc.geometry import Pose, wrap
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.navigation.routes import links_along
from panoloc.parallax.motion import LEAST_SUPPORT, Motion, find_motion
from panoloc.parallax.patches import Panorama

# A shorter leg has too rough a direction, and a longer one is halved where places allow.
_SHORTEST_LEG, _USUAL_LEG, _LONGEST_LEG = 0.08, 0.18, 0.35
# The robot aims between these distances along the trail, as far as it can without a line that
# strays from the trail by more than `_CUT`.
_LEAST_AHEAD, _MOST_AHEAD, _CUT = 0.16, 0.6, 0.035
# How much nearer it aims for each unit that it is off the trail.
_WARINESS = 1.5
# The pace falls, down to a creep, as the point aimed at comes nearer than this.
_FULL_PACE_AHEAD, CREEP = 0.5, 0.3
# The end is reached within the first. The second does once it is abeam or behind, or where the
# match can't tell less from nothing; and the robot has left again only beyond it.
_ARRIVED, _CLOSE_ENOUGH = 0.035, 0.1
# A quick match of less than good support is tried again thoroughly. The least is below that for
# linking places, since the fix vouches for the place.
_GOOD_SUPPORT, _LEAST_SUPPORT = 0.3, 0.15
# A robot that seems to have passed more waypoints, or one by further, has been displaced.
_PASSED_AT_ONCE, _FURTHEST_PAST = 4, 0.45


class Aim(NamedTuple):
    """What one view says of the way on.

    Attributes:
        bearing: In the view.
        pace: From 0 to 1; low at bends, off the trail and near its end.
        next: The position in the trail's places of the one being approached.
        support: As in `Motion`; 0 for a forward camera.
        turn: The robot's own since the last view.
    """

    bearing: float
    pace: float
    next: int
    support: float
    arrived: bool
    turn: float | None = None


class _Waypoint(NamedTuple):
    at: int
    panorama: Panorama
    leg: Pose  # From the waypoint before.


class Trail:
    """Places to be passed in order. Only the few ahead are read, so a long trail costs no more."""

    def __init__(self, site: Map, places: list[int]) -> None:
        self._site, self.places = site, places
        self._ahead = deque([_Waypoint(0, self._panorama(0), Pose(0, 0))])
        self._yaw: float | None = None
        self._arrived = False

    @property
    def at(self) -> int:
        """The position of the place last passed."""
        return self._ahead[0].at

    def aim(self, query: Query) -> Aim | None:
        """None if the view is not of this part of the trail."""
        seen: dict[int, Motion] = {}
        yaw_before, turn = self._yaw, None
        for _ in range(_PASSED_AT_ONCE):
            points = self._points()
            found = self._locate(query, seen)
            if found is None:
                return None
            pose, support = found
            if turn is None and yaw_before is not None:
                turn = wrap(pose.yaw - yaw_before)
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
        end = seen.get(len(self.places) - 1)
        if end and end.support >= _LEAST_SUPPORT and end.parallax < _LEAST_AHEAD:
            is_past = len(points) == 2 and _foot(robot, *points) == points[1]
            will_do = self._arrived or is_past or end.parallax < 1.5 * end.error
            self._arrived = end.parallax < (_CLOSE_ENOUGH if will_do else _ARRIVED)
            return Aim(end.bearing_back, CREEP, next_at, end.support, self._arrived, turn)
        self._arrived = False
        target = _target(robot, points)
        pace = min(1.0, max(CREEP, abs(target - robot) / _FULL_PACE_AHEAD))
        return Aim(
            wrap(cmath.phase(target - robot) - pose.yaw), pace, next_at, support, False, turn
        )

    def _locate(self, query: Query, seen: dict[int, Motion]) -> tuple[Pose, float] | None:
        """The robot's pose, from the waypoints behind and ahead of it, and the support for that."""
        poses, weights, support = [], [], 0.0
        for count, waypoint in enumerate(list(self._ahead)[:2]):
            origin = waypoint.leg if count else Pose(0, 0)
            if waypoint.at not in seen:
                expected = None if self._yaw is None else self._yaw - origin.yaw
                seen[waypoint.at] = _sighted(waypoint.panorama, query.panorama, expected)
            motion = seen[waypoint.at]
            poses.append(origin.compose(motion.step))
            weights.append(motion.support**4 / (motion.parallax + 0.1))
            support = max(support, motion.support)
        if support < _LEAST_SUPPORT:
            return None
        best, other = (poses[0], poses[-1]) if weights[0] >= weights[-1] else poses[::-1]
        offset = best.step_to(other)
        if abs(offset.yaw) > 0.2 or math.hypot(offset.x, offset.y) > _USUAL_LEG:
            return best, support
        share = min(weights) / sum(weights)
        return best.compose(Pose(*(share * part for part in offset))), support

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
        end, stride = len(self.places) - 1, self._site.survey.stride
        while True:
            found = self._measured(last, min(last.at + stride, end))
            if stride == 1 or math.hypot(found.leg.x, found.leg.y) < _LONGEST_LEG:
                break
            stride //= 2
        while found.at < end and math.hypot(found.leg.x, found.leg.y) < _SHORTEST_LEG:
            found = self._measured(last, min(found.at + (stride + 1) // 2, end))
        return found

    def _measured(self, last: _Waypoint, at: int) -> _Waypoint:
        """By the views, which stay true where poses have drifted; failing them, by the links."""
        linked = Pose(0, 0)
        for link in links_along(self._site, self.places[last.at : at + 1]):
            step = cmath.rect(link.length, link.bearing)
            linked = linked.compose(Pose(step.real, step.imag, link.turn))
        panorama = self._panorama(at)
        motion = find_motion(last.panorama, panorama, turns=[linked.yaw])
        if motion.support >= LEAST_SUPPORT:
            return _Waypoint(at, panorama, motion.step)
        step = cmath.rect(_LONGEST_LEG, math.atan2(linked.y, linked.x))
        return _Waypoint(at, panorama, Pose(step.real, step.imag, linked.yaw))

    def _panorama(self, at: int) -> Panorama:
        return Panorama(self._site.view(self.places[at]))


def _sighted(place: Panorama, view: Panorama, expected_yaw: float | None) -> Motion:
    if expected_yaw is None:
        return find_motion(place, view)
    quick = find_motion(place, view, turns=[expected_yaw], thorough=False)
    if quick.support >= _GOOD_SUPPORT and abs(wrap(quick.step.yaw - expected_yaw)) < 0.5:
        return quick
    return max(quick, find_motion(place, view), key=lambda motion: motion.support)


def _has_passed(robot: complex, last: complex, waypoint: complex, after: complex) -> bool:
    foot = _foot(robot, last, waypoint)
    if foot == waypoint or abs(robot - waypoint) < _SHORTEST_LEG:
        return True
    inside_the_bend = abs(robot - _foot(robot, waypoint, after)) < abs(robot - foot)
    return inside_the_bend and abs(robot - waypoint) < _USUAL_LEG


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
