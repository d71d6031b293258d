"""The checks on each frame that come before any steering."""

import logging
import math

from panoloc.cameras import Camera, Mounting
from panoloc.geometry import wrap
from panoloc.localization import Fix
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.navigation.mirror_watch import MirrorWatch
from panoloc.navigation.motion import Motion
from panoloc.navigation.odometry_watch import OdometryWatch
from panoloc.navigation.step import Status, Step, Trouble
from panoloc.navigation.stream_watch import StreamWatch
from panoloc.navigation.travel_watch import TravelWatch
from panoloc.phrases import option

log = logging.getLogger(__name__)


class Watches:
    def __init__(self, site: Map) -> None:
        self._stream = StreamWatch()
        self._odometry = OdometryWatch(site.has_poses)
        self._travel, self._mirror = TravelWatch(), MirrorWatch()
        self._has_warned = False

    def see(
        self,
        query: Query,
        fix: Fix,
        motion: Motion,
        last: Step | None,
        camera: Camera,
        mounting: Mounting,
    ) -> Trouble | None:
        """`last` is the advice for the frame before, and `mounting` is from `mounting_of`."""
        was_going = last is not None and last.status == Status.GOING
        if trouble := self._stream.see(query, motion, was_going):
            return trouble
        if fix.place is None:  # A view that fits nowhere well can seem to jump about.
            motion = motion._replace(seen=None)
        if last and last.bearing is not None:
            self._mirror.see(motion, last.bearing)
        trouble = self._odometry.see(motion)
        front = self._travel.see(motion, last is not None and last.pace > 0)
        # A narrow view measures a step aside too roughly for this.
        if front is None or not mounting.knows_forward or query.kind != "panorama":
            return trouble
        if not self._has_warned:
            self._has_warned = True
            forward = wrap(front + mounting.forward + mounting.side * camera.mounting.forward)
            log.warning(
                "The robot doesn't move the way that its camera faces. If the camera has been "
                "turned, the front is now about %.0f degrees left of the middle; pass %s.",
                math.degrees(forward),
                option("forward"),
            )
        return Trouble.REMOUNTED
