"""A bearing for each frame, to a goal or along a taught pass."""

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from panoloc.cameras import CameraSpec
from panoloc.cameras.camera import checked_forward
from panoloc.errors import MethodError, RouteError
from panoloc.frame import Frame
from panoloc.geometry import Pose, wrap
from panoloc.localization import MIN_CONFIDENCE, Fix, Tracker
from panoloc.localization.query import Query
from panoloc.localization.verification import Observation
from panoloc.maps import Map
from panoloc.maps.map import check_open
from panoloc.navigation.closer_look import CloserLook
from panoloc.navigation.forward_trail import ForwardTrail
from panoloc.navigation.mounting import MirrorWatch, check_known, mounting_of
from panoloc.navigation.plans import FollowPass, ToGoal
from panoloc.navigation.rehearsal import rehearse
from panoloc.navigation.routes import links_along, pass_places, places_of
from panoloc.navigation.step import Status, Step, Trouble
from panoloc.navigation.trail import CREEP, Aim, Trail
from panoloc.phrases import option
from panoloc.sources import as_frame, read
from panoloc.threads import one_thread

# A fix is on the trail if it lies within so many distinct views of the stretch of it that runs from
# so many views behind the robot to so many ahead.
_BESIDE, _BACK, _ON = 3, 3, 6
# With no fix, the robot goes a little further if the trail's own views match with this inlier
# score. A forward camera needs this confidence in a place of the trail instead.
_SURE_SCORE, _LIKELY = 0.25, 0.25
_AS_GOOD = 0.85  # The trail matches as well as the fix does, from this share of its inlier score.
# Radians of bearing beyond which the robot should only turn.
_TURN_ON_THE_SPOT = math.radians(50)


class Navigator:
    """Leads one robot to a goal by the shortest way, or along a taught pass. It sees no obstacles.

    Args:
        goal: As for `go_to`. With neither this nor `follow`, it is idle, and only tracks.
        follow, reverse, resume: As for the method `follow`.
        forward, mirrored: The mounting, as for `build`. Needed where the map is in doubt.
        min_confidence, camera: As for `Tracker`.

    Raises:
        CameraError: On any order to move, while the mounting is in doubt.
        RouteError: For an unknown goal; and from `update`, if no way leads there.
    """

    def __init__(
        self,
        site: Map,
        goal: Any = None,
        *,
        follow: str | int | None = None,
        reverse: bool = False,
        resume: bool = False,
        forward: float | None = None,
        mirrored: bool | None = None,
        min_confidence: float = MIN_CONFIDENCE,
        camera: CameraSpec | None = None,
    ) -> None:
        check_open(site)
        if follow is None and (reverse or resume):
            raise RouteError("reverse and resume need a pass to follow")
        if goal is not None and follow is not None:
            raise RouteError("give either a goal or a pass to follow, not both")
        if forward is not None:
            checked_forward(forward)
        self.map, self.tracker = site, Tracker(site, min_confidence=min_confidence, camera=camera)
        self._camera, self._given, self._watch = camera, (forward, mirrored), MirrorWatch()
        self._odometry: Pose | None = None
        self._begin(None)
        if goal is not None:
            self.go_to(goal)
        elif follow is not None:
            self.follow(follow, reverse=reverse, resume=resume)
        rehearse(site)

    def go_to(self, goal: Any) -> None:
        """Take the shortest way there, from the next frame on. A refused order changes nothing.

        Args:
            goal: A label, a place's number, a photo, or a `Pose` in the map's frame, which means
                the nearest place.
        """
        self._check_steers()
        self._begin(ToGoal(self.map, places_of(self.map, goal, self._camera)))

    def follow(self, name: str | int, *, reverse: bool = False, resume: bool = False) -> None:
        """Drive the pass with this name or number whole, from its start.

        Args:
            reverse: Drive it from its end to its start.
            resume: Take it up wherever the robot is on it.
        """
        site, all_round = self.map, self.map.camera.extent.wraps
        self._check_steers()
        if reverse and not all_round:
            raise RouteError(
                f"{site.path}: a forward camera repeats a pass only as taught; teach the way back"
            )
        places = pass_places(site, name)[:: -1 if reverse else 1]
        self._begin(FollowPass(site, places, resume or not all_round))

    def cancel(self) -> None:
        """Drop the goal, and go on tracking."""
        self._begin(None)

    def _check_steers(self) -> None:
        site, all_round = self.map, self.map.camera.extent.wraps
        if not (site.keeps_views if all_round else site.method.name == "edges"):
            remedy = option("keep_views", True) if all_round else option("method", "edges")
            raise MethodError(
                f"{site.path}: this {site.method.name} map can't steer; build with {remedy}"
            )
        check_known(site, *self._given)

    def _begin(self, plan: ToGoal | FollowPass | None) -> None:
        self._plan = plan
        self._trail: Trail | ForwardTrail | None = None
        self._metres: list[float] = []
        self._advised, self._last_sure = 0.0, 0
        self._reached: int | None = None
        self._closer_look = CloserLook(self.map)

    @property
    def places(self) -> list[int]:
        """The way as now planned, from the place last passed. Empty before the first fix."""
        return self._trail.places[self._trail.at :] if self._trail else []

    def update(self, frame: Any) -> Step:
        """`frame` is a grey or RGB array, a ROS image message, or a Frame, maybe with odometry."""
        frame = as_frame(frame)
        return self._step(frame, self.tracker.read(frame))

    def run(self, source: Any) -> Iterator[tuple[Frame, Step]]:
        """Each frame of whatever `read` takes, with its advice."""
        for frame, query in self.tracker.read.ahead(read(source, grey=True), lambda query: query):
            yield frame, self._step(frame, query)

    @one_thread
    def _step(self, frame: Frame, query: Query) -> Step:
        fix, seen = self.tracker.track(query, frame)
        before, self._odometry = self._odometry, frame.odometry
        advised, self._advised = self._advised, 0.0
        if self._plan is None:
            return Step(Status.IDLE, fix)
        mounting = mounting_of(self.map, self.tracker.read.camera([frame]), *self._given)
        if self._stays_arrived(fix, seen):
            return self._arrived(fix)
        aim = None if query.blank else self._aim(seen, fix)
        if aim is None or self._trail is None:
            glimpse = self._closer_look.bearing(seen, fix)
            if glimpse is None:
                return Step(Status.LOST, fix, reason=fix.reason or Trouble.ASTRAY)
            bearing = mounting.bearing(glimpse)
            return Step(Status.GOING, fix, bearing, _paced(CREEP, bearing))
        self._closer_look.forget()
        if aim.turn is not None:
            turned = wrap(self._odometry.yaw - before.yaw) if before and self._odometry else None
            self._watch.see(mounting.side * aim.turn, turned, advised)
        places, has_poses = self._trail.places, self.map.has_poses
        self._plan.note_remaining(len(places) - 1 - self._trail.at)
        if aim.arrived:
            self._reached = places[-1]
            return self._arrived(fix)
        self._advised = bearing = mounting.bearing(aim.bearing)
        pace = _paced(aim.pace, bearing)
        metres = self._metres[-1] - self._metres[self._trail.at] if has_poses else None
        remaining = len(places) - aim.next
        return Step(Status.GOING, fix, bearing, pace, places[aim.next], remaining, metres)

    def _stays_arrived(self, fix: Fix, seen: Observation) -> bool:
        """Until the robot is seen elsewhere."""
        if self._reached is None:
            return False
        if self.map.has_geometry:
            if fix.place is None or fix.place not in self.map.graph.around(self._reached, 0.99):
                self._reached = None
        elif fix.place is not None and not _looks_like(self.map, self._reached, seen):
            self._reached = self._trail = None
        return self._reached is not None

    def _arrived(self, fix: Fix) -> Step:
        metres = 0.0 if self.map.has_poses else None
        return Step(Status.ARRIVED, fix, None, 0.0, None, 0, metres)

    def _aim(self, seen: Observation, fix: Fix) -> Aim | None:
        """Keep to the trail while it is in sight and the fix doesn't speak against it."""
        query = seen.query
        if fix.place is None:
            aim = self._aim_in_doubt(query, fix)
            return None if aim is None or aim.arrived else aim
        trail = self._trail
        if trail:
            near, around = (
                set(_stretch(trail, -_BACK, _ON)),
                self.map.graph.around(fix.place, _BESIDE).tolist(),
            )
            aim = trail.aim(query)
            if aim and (_rivals_the_fix(aim, seen) or not near.isdisjoint(around)):
                self._last_sure = trail.at
                return aim
        return self._replanned(fix.place).aim(query)

    def _aim_in_doubt(self, query: Query, fix: Fix) -> Aim | None:
        """A little further, if this looks like where the robot ought to be."""
        trail = self._trail
        if trail and trail.views[trail.at] > trail.views[self._last_sure] + _ON:
            return None
        if self.map.has_geometry:
            aim = trail.aim(query) if trail else None
            return aim if aim and aim.score >= _SURE_SCORE else None
        assert self._plan
        # A forward camera seldom gets sure standing still, but a pass is begun at its start.
        expected = _stretch(trail, 0, _ON) if trail else self._plan.expected(_ON / 2)
        if fix.confidence < _LIKELY or fix.candidates[0].place not in expected:
            return None
        return (trail or self._replanned(fix.candidates[0].place)).aim(query)

    def _replanned(self, place: int) -> Trail | ForwardTrail:
        assert self._plan
        places, self._last_sure = self._plan.way_from(place), 0
        self._trail = (Trail if self.map.has_geometry else ForwardTrail)(self.map, places)
        if self.map.has_poses:
            lengths = (link.length for link in links_along(self.map, places))
            self._metres = list(itertools.accumulate(lengths, initial=0.0))
        return self._trail


def _stretch(trail: Trail | ForwardTrail, first: float, last: float) -> list[int]:
    """The trail's places between two numbers of distinct views from the robot."""
    start, end = (bisect.bisect_left(trail.views, trail.views[trail.at] + n) for n in (first, last))
    return trail.places[start:end]


def _looks_like(site: Map, goal: int, seen: Observation) -> bool:
    """Whether a forward view fits the goal or a place beside it about as well as any other.

    Such a camera can't lead back a robot that has rolled a little past. And a loop ends where it
    began, so a fix at the start must not send the robot round again.
    """
    likeness, beside = seen.ranking.likeness, site.graph.around(goal, _BESIDE)
    best = likeness[np.isin(seen.ranking.places, beside)].max(initial=0)
    return bool(best >= _AS_GOOD * likeness.max())


def _rivals_the_fix(aim: Aim, seen: Observation) -> bool:
    """Two visits to a spot may be unlinked; replanning from the other can lead in circles."""
    return aim.score >= _AS_GOOD * max(
        (each.found.score for each in seen.hypotheses.values()), default=1
    )


def _paced(pace: float, bearing: float) -> float:
    return pace * max(0.0, 1 - (bearing / _TURN_ON_THE_SPOT) ** 2)
