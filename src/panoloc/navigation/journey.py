"""One order being carried out: from each fix to a way, and from the way to a bearing."""

import bisect
import itertools
import logging
import math

from panoloc.cameras import Mounting
from panoloc.errors import RouteError
from panoloc.localization import Fix
from panoloc.localization.verification import Observation
from panoloc.maps import Map
from panoloc.navigation.arrival import Arrival
from panoloc.navigation.closer_look import CloserLook
from panoloc.navigation.forward_trail import BARE_STRETCH, ForwardTrail
from panoloc.navigation.groping import Groping
from panoloc.navigation.motion import Motion
from panoloc.navigation.patience import Patience
from panoloc.navigation.plans import FollowPass, ToGoal
from panoloc.navigation.routes import links_along
from panoloc.navigation.step import Status, Step, Trouble
from panoloc.navigation.trail import CREEP, Aim, Trail
from panoloc.registration.pairs import VIEW_STEP

log = logging.getLogger(__name__)

# A fix is on the trail if it lies within so many distinct views of the stretch of it that runs from
# so many views behind the robot to so many ahead.
_BESIDE, _BACK, _ON = 3, 3, 6
# With no fix, the robot goes a little further if the trail's own views match with this inlier
# score.
_SURE_SCORE = 0.25
# Distinct views from the goal within which it stays arrived. A forward camera can't lead it back.
_AT_GOAL = 0.99, 2.5
_BLIND_VIEWS = 3.5  # Distinct views that a forward camera may creep on for, seeing nothing.
_ON_A_LINE = 0.3  # Of a place's landmarks, more than this align in a view from its own line.
_AS_GOOD = 0.85  # The trail matches as well as the fix does, from this share of its inlier score.
# Radians of bearing beyond which the robot should only turn.
_TURN_ON_THE_SPOT = math.radians(50)
# Seconds, and shares of the scene's distance, that the robot may go with no fix, all told. That
# lets it go on along the trail and then take a closer look, at a creep.
_DOUBT_SECONDS, _DOUBT_DISTANCE = 60.0, 2.5


class Journey:
    """The way to one goal, and how far the robot has come on it."""

    def __init__(self, site: Map, plan: ToGoal | FollowPass) -> None:
        self._site, self._plan = site, plan
        self._trail: Trail | ForwardTrail | None = None
        self._metres: list[float] = []
        self._last_sure = 0
        self._reached: int | None = None
        self._cut_off: set[int] = set()
        self._passed: set[tuple[int, int]] = set()
        self._closer_look, self._arrival = CloserLook(site), Arrival(site)
        self._groping = Groping()
        self._doubt = Patience(_DOUBT_SECONDS, _DOUBT_DISTANCE)

    @property
    def places(self) -> list[int]:
        return self._trail.places[self._trail.at :] if self._trail else []

    def step(
        self, fix: Fix, seen: Observation, motion: Motion, mounting: Mounting, is_anchored: bool
    ) -> Step:
        """`is_anchored` is from `Anchor`."""
        if self._reached is not None:
            if fix.place is not None and fix.place in self._site.graph.around(
                self._reached, _AT_GOAL[seen.query.kind == "forward"]
            ):
                return self._arrived(fix)
            if fix.place is None:  # A robot that has arrived doesn't set off on a doubt.
                return Step.lost(fix)
            self._reached = self._trail = None
            self._arrival.leave()
        if fix.place is None and self._doubt.spent >= 1:
            return Step.lost(fix)

        aim = None if seen.query.blank else self._aim(seen, fix)
        if aim and self._trail:
            self._closer_look.forget()
            step = self._along(self._trail, aim, fix, seen, motion, mounting, is_anchored)
        else:
            trouble = Trouble.UNREACHABLE if fix.place in self._cut_off else None
            step = self._off_the_trail(fix, seen, motion, mounting) or Step.lost(fix, trouble)
        if step.status == Status.GOING and fix.place is None:
            self._doubt.spend(motion)
        return step

    def _off_the_trail(
        self, fix: Fix, seen: Observation, motion: Motion, mounting: Mounting
    ) -> Step | None:
        """A way to get it in sight again, if there is one."""
        if seen.query.kind == "panorama":
            glimpse = self._closer_look.bearing(seen, fix)
            advice = None if glimpse is None else (mounting.bearing(glimpse), CREEP)
        else:
            trail = self._trail if isinstance(self._trail, ForwardTrail) else None
            if trail and trail.ends_unseen:
                return Step.lost(fix, Trouble.UNVERIFIED)
            near, far = (
                mounting.side * trail.turn_ahead(views) if trail else 0.0
                for views in (_BLIND_VIEWS, BARE_STRETCH)
            )
            advice = None if seen.query.blank else self._groping.advice(motion, near, far)
        if advice is None:
            return None
        bearing, pace = advice
        return Step(Status.GOING, fix, bearing, _paced(pace, bearing), is_looking_round=not pace)

    def _along(
        self,
        trail: Trail | ForwardTrail,
        aim: Aim,
        fix: Fix,
        seen: Observation,
        motion: Motion,
        mounting: Mounting,
        is_anchored: bool,
    ) -> Step:
        places = trail.places
        left = len(trail.places) - 1 - trail.at
        self._plan.note_remaining(left)
        # Only a fix on new ground renews patience, or the robot could go to and fro for ever.
        is_progress = fix.place is not None and (places[trail.at], left) not in self._passed
        self._groping.note(mounting.bearing(aim.bearing), places[trail.at], is_progress)
        if is_progress:
            self._passed.add((places[trail.at], left))
            self._doubt.renew()

        if trail.views[-1] - trail.views[trail.at] > _BESIDE and aim.left is None:
            self._arrival.leave()
        elif self._arrival.is_there(aim, motion):
            if fix.place is None or not self._arrival.is_verified(
                aim, places[-1], seen, is_anchored
            ):
                return Step.lost(fix, fix.reason or Trouble.UNVERIFIED)
            self._reached = places[-1]
            return self._arrived(fix)
        elif self._arrival.is_overdue:
            return Step.lost(fix, Trouble.UNSETTLED)

        bearing = mounting.bearing(aim.bearing)
        remaining = len(places) - aim.next
        pace = _paced(aim.pace, bearing)
        metres = self._metres_left(trail, aim.next, fix) if self._site.has_poses else None
        return Step(Status.GOING, fix, bearing, pace, places[aim.next], remaining, metres)

    def _metres_left(self, trail: Trail | ForwardTrail, coming: int, fix: Fix) -> float:
        """From the robot's pose; with none, from the place last passed."""
        there = self._site.place(trail.places[coming]).pose
        if fix.pose and there:
            return self._metres[-1] - self._metres[coming] + fix.pose.distance_to(there)
        return self._metres[-1] - self._metres[trail.at]

    def _arrived(self, fix: Fix) -> Step:
        return Step(Status.ARRIVED, fix, None, 0.0, None, 0, 0.0 if self._site.has_poses else None)

    def _aim(self, seen: Observation, fix: Fix) -> Aim | None:
        """Keep to the trail while it is in sight and the fix doesn't speak against it."""
        query, trail = seen.query, self._trail
        if fix.place is None:
            aim = self._aim_in_doubt(seen)
            return None if aim is None or aim.arrived else aim
        if trail:
            around = self._site.graph.around(fix.place, _BESIDE).tolist()
            is_beside = not set(_stretch(trail, -_BACK, _ON)).isdisjoint(around)
            aim = trail.aim(query)
            if aim and (is_beside or _rivals_the_fix(aim, seen)):
                self._last_sure = trail.at
                return aim
            if query.kind == "forward" and not (is_beside or _is_on_a_line(seen)):
                return None
        trail = self._replanned(fix.place)
        return trail.aim(query) if trail else None

    def _aim_in_doubt(self, seen: Observation) -> Aim | None:
        """A little further, if this looks like where the robot ought to be."""
        trail = self._trail
        most = _ON if self._site.camera.extent.wraps else BARE_STRETCH
        if trail and trail.views[trail.at] > trail.views[self._last_sure] + most:
            return None
        aim = trail.aim(seen.query) if trail else None
        if aim and seen.query.kind == "forward":  # It matches poorly at best, so it need only lead.
            return aim if _rivals_the_fix(aim, seen) else None
        return aim if aim and aim.score >= _SURE_SCORE else None

    def _replanned(self, place: int) -> Trail | ForwardTrail | None:
        """None if no way leads from there. An error would end the loop that stops the motors."""
        if place in self._cut_off:
            return None
        try:
            places = self._plan.way_from(place)
        except RouteError as error:
            if not self._cut_off:
                log.warning("%s", error)
            self._cut_off.add(place)
            return None
        self._trail = (Trail if self._site.camera.extent.wraps else ForwardTrail)(
            self._site, places
        )
        self._last_sure = 0
        if self._site.has_poses:
            lengths = (link.length for link in links_along(self._site, places))
            self._metres = list(itertools.accumulate(lengths, initial=0.0))
        return self._trail


def _stretch(trail: Trail | ForwardTrail, first: float, last: float) -> list[int]:
    """The trail's places between two numbers of distinct views from the robot."""
    start, end = (bisect.bisect_left(trail.views, trail.views[trail.at] + n) for n in (first, last))
    return trail.places[start:end]


def _is_on_a_line(seen: Observation) -> bool:
    """A forward camera that looks round knows places from across the room, with no way to them."""
    return any(
        each.found.aligned >= _ON_A_LINE * len(each.keyframe.depths.mean) > 0
        and each.found.estimate.parallax < VIEW_STEP
        for each in seen.hypotheses.values()
    )


def _rivals_the_fix(aim: Aim, seen: Observation) -> bool:
    """Two visits to a spot may be unlinked; replanning from the other can lead in circles."""
    return aim.score >= _AS_GOOD * max(
        (each.found.score for each in seen.hypotheses.values()), default=1
    )


def _paced(pace: float, bearing: float) -> float:
    return pace * max(0.0, 1 - (bearing / _TURN_ON_THE_SPOT) ** 2)
