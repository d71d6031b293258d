"""A bearing for each frame, to a goal or along a taught pass."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from panoloc.cameras import CameraSpec
from panoloc.cameras.camera import checked_forward
from panoloc.errors import CameraError, MethodError, RouteError
from panoloc.frame import Frame
from panoloc.localization import MIN_CONFIDENCE, Tracker
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.maps.map import check_open
from panoloc.navigation.anchor import Anchor
from panoloc.navigation.journey import Journey
from panoloc.navigation.motion import Motions
from panoloc.navigation.mounting import (
    check_faces_ahead,
    check_forward,
    check_known,
    facing_forward,
    mounting_of,
)
from panoloc.navigation.plans import FollowPass, ToGoal
from panoloc.navigation.rehearsal import rehearse
from panoloc.navigation.routes import pass_places, places_of
from panoloc.navigation.step import Status, Step, Trouble
from panoloc.navigation.watches import Watches
from panoloc.phrases import option
from panoloc.sources import as_frame, read
from panoloc.threads import one_thread


class Navigator:
    """Leads one robot to a goal by the shortest way, or along a taught pass. It sees no obstacles.

    Args:
        goal: As for `go_to`. With neither this nor `follow`, it is idle, and only tracks.
        follow, reverse, resume: As for the method `follow`.
        forward, mirrored: The mounting, as for `build`. Needed where the map is in doubt.
        min_confidence, camera: As for `Tracker`.

    Raises:
        CameraError: On any order to move, while the mounting is in doubt.
        RouteError: For an unknown goal.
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
        self.map = site
        self.tracker = Tracker(site, min_confidence=min_confidence, camera=camera)
        self._camera, self._given = camera, (forward, mirrored)
        self._motions, self._anchor = Motions(), Anchor(site)
        self._last: Step | None = None
        self._kind = ""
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

    @property
    def places(self) -> list[int]:
        """The way as now planned, from the place last passed. Empty before the first fix."""
        return self._journey.places if self._journey else []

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
        camera = self.tracker.read.camera([frame])
        self._kind = self._kind or query.kind
        if query.kind != self._kind:
            raise CameraError(
                f"{frame.name or 'the frame'}: it is another camera's than those before it"
            )
        mounting = mounting_of(camera, *self._given)
        fix, seen = self.tracker.track(query, frame)
        motion = self._motions.to(frame, seen, mounting)
        is_anchored = self._anchor.holds(fix, seen, self.tracker.min_confidence)
        trouble = self._watches.see(query, fix, motion, self._last, camera, mounting)
        if trouble == Trouble.REMOUNTED:  # The heading would be the camera's, and not the robot's.
            fix = replace(fix, pose=None, pose3d=None, covariance=None, relative_yaw=None)
        fix = facing_forward(self.map, fix, mounting)

        if self._journey is None:
            self._last = Step(Status.IDLE, fix)
        elif trouble:
            self._last = Step.lost(fix, trouble)
        else:
            check_forward(self.map, mounting)
            self._last = self._journey.step(fix, seen, motion, mounting, is_anchored)
        return self._last

    def _begin(self, plan: ToGoal | FollowPass | None) -> None:
        """A new order is the user's word to try again, so it clears any trouble."""
        self._journey = Journey(self.map, plan) if plan else None
        self._watches, self._last = Watches(self.map), None

    def _check_steers(self) -> None:
        site = self.map
        if not site.keeps_views:
            remedy = option("keep_views", True)
            raise MethodError(
                f"{site.path}: this {site.method.name} map can't steer; build with {remedy}"
            )
        check_known(site, *self._given)
        if not site.camera.extent.wraps:
            check_faces_ahead(site)
