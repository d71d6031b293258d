"""What the robot is doing: orders and sights in, and how to drive out. In doubt, it stops."""

import math
import time
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

from panoloc.cameras.choose import check_camera_name
from panoloc.errors import BadFrameError, MapError, PanolocError
from panoloc.geometry import Pose
from panoloc.maps import Map, label
from panoloc.navigation import Navigator, Status, Step
from panoloc.navigation.motors import motor_command
from panoloc.phrases import counted
from panoloc.service import records
from panoloc.service.lesson import Lesson, rehearse_teaching
from panoloc.service.records import Drive, Reply, Request, State
from panoloc.service.settings import Settings
from panoloc.service.sight import ON_THE_AXIS, Sight

TEACHING, SAVING = "teaching", "saving"


class Fault(StrEnum):
    """Why there is no fix, where the image itself was not judged."""

    NO_IMAGE = "no_image"
    LATE = "late"
    BAD_IMAGE = "bad_image"
    NO_MAP = "no_map"


class Pilot:
    """Holds the map, the goal and the pass being taught.

    Attributes:
        state, drive: Each is replaced whenever there is something new to say.
        revision: Goes up whenever the map changes.
        replies: To orders, and other news. Whoever sends them empties the list.
        mount: The camera's pose on the robot, as last seen.
    """

    def __init__(self, path: Path, settings: Settings, wake: Callable[[], None]) -> None:
        """`wake` is called from another thread when `check` has work to do."""
        check_camera_name(settings.camera or None)
        self._path, self._settings, self._wake = path, settings, wake
        self.navigator: Navigator | None = None
        self.revision = 0
        self.replies: list[Reply] = []
        self.mount = settings.camera_at or ON_THE_AXIS
        self._lesson: Lesson | None = None
        self._goal: str | None = None
        self._has_arrived = False
        self._complaint = ""
        self._expires = math.inf
        self.drive = Drive()
        self.state = State(status=Status.IDLE, reason=Fault.NO_IMAGE)
        if path.exists():
            self._open()
        else:
            rehearse_teaching()
            self.replies.append(Reply(True, f"{path} is not there yet; teach a pass to make it"))

    @property
    def patience(self) -> float:
        """Seconds until `check` is due."""
        return max(self._expires - time.monotonic(), 0.0)

    def check(self) -> None:
        """Stop if images have ceased, and take up a map that has been saved."""
        if not self.patience:
            self._expires = math.inf
            self._stand(Fault.NO_IMAGE)
        if self._lesson and self._lesson.is_over:
            self._take_up(self._lesson)

    def obey(self, order: Request) -> None:
        try:
            self.replies.append(Reply(True, self._obeyed(order), order.id))
        except (PanolocError, OSError) as error:
            if isinstance(order, records.GoTo | records.Follow):
                self.refuse(str(error), order.id)
            else:
                self.replies.append(Reply(False, str(error), order.id))

    def refuse(self, message: str, number: int | str | None = None) -> None:
        """Whoever gave the order no longer wants the old goal, so that is dropped."""
        self._aim(None)
        self.replies.append(Reply(False, message, number))

    def see(self, sight_of: Callable[[], Sight]) -> None:
        """`sight_of` decodes an image, which may fail."""
        self._expires = time.monotonic() + self._settings.timeout
        try:
            self._see(sight_of())
        except PanolocError as error:
            # One damaged image passes. The wrong camera, or a damaged map, would not.
            if self._goal is not None and not isinstance(error, BadFrameError):
                self._aim(None)
            self._stand(Fault.BAD_IMAGE)
            self.complain(str(error))

    def complain(self, message: str) -> None:
        """Once, though every frame may give the same cause."""
        if message != self._complaint:
            self._complaint = message
            self.replies.append(Reply(False, message))

    def halt(self) -> None:
        self._aim(None)

    def close(self) -> None:
        """A pass that is being taught is kept."""
        if lesson := self._lesson:
            if lesson.is_recording:
                lesson.save(self._wake)
            lesson.wait()
        if self.navigator:
            self.navigator.map.close()
        if lesson and lesson.failure:
            raise lesson.failure

    def _obeyed(self, order: Request) -> str:
        match order:
            case records.GoTo(goal=goal):
                navigator = self._free_navigator()
                if isinstance(goal, tuple):
                    navigator.go_to(Pose(*goal).compose(self.mount))
                    self._aim("({:.2f}, {:.2f})".format(*goal))
                else:
                    navigator.map.find(goal)  # Text from outside never names a photo's file.
                    navigator.go_to(goal)
                    self._aim(str(goal))
                return f"going to {self._goal}"
            case records.Follow(name=name):
                self._free_navigator().follow(name, reverse=order.reverse, resume=order.resume)
                self._aim(f"pass {name}")
                return f"following {self._goal}"
            case records.Cancel():
                self._aim(None)
                return "stopped"
            case records.StartTeaching():
                if self._lesson:
                    raise MapError(f"still {self._status()}; wait until the status is idle")
                self._aim(None)
                self._lesson = Lesson(self._path, self._settings)
                self._stand(self.state.reason)
                return "teaching; drive the robot by hand"
            case records.StopTeaching():
                if not (self._lesson and self._lesson.is_recording):
                    raise MapError("no pass is being taught; start teaching first")
                self._lesson.save(self._wake)
                self._stand(None)
                return f"saving {self._path}"
            case records.Label(name=name):
                return self._labelled(name.strip())

    def _labelled(self, name: str) -> str:
        place, reason = self.state.place, self.state.reason
        if self._lesson and self._lesson.is_recording:
            if reason in (Fault.NO_IMAGE, Fault.BAD_IMAGE):
                raise MapError(f"this spot can't be labelled ({reason}); check the camera")
            self._lesson.label(name)
            return f"this spot will be {name!r}"
        self._free_navigator()
        if place is None:
            raise MapError(f"there is no fix ({reason}), so no place to label; move a little")
        label(self._path, place, name)
        self.revision += 1
        return f"place {place} is {name!r}"

    def _free_navigator(self) -> Navigator:
        if self._lesson:
            raise MapError(f"still {self._status()}; stop teaching, and wait for the status idle")
        if self.navigator is None:
            raise MapError(f"{self._path} is not there yet; teach a pass first")
        return self.navigator

    def _aim(self, goal: str | None) -> None:
        """Stand until the next frame shows the way."""
        if goal is None and self.navigator:
            self.navigator.cancel()
        self._stop()
        self._goal = goal
        self._has_arrived = False
        self._complaint = ""
        old = self.state
        status = self._status(Status.GOING if old.reason is None else Status.LOST)
        self.state = State(
            status=status, reason=old.reason, goal=goal, place=old.place, confidence=old.confidence
        )

    def _see(self, sight: Sight) -> None:
        lesson, navigator = self._lesson, self.navigator
        if lesson and not lesson.is_recording:
            return self._stand(None, sight.frame.time)  # The map is being written.
        if lesson:
            lesson.add(sight.from_camera)
        if navigator is None:
            return self._stand(None if lesson else Fault.NO_MAP, sight.frame.time)
        self.mount = sight.mount
        step = navigator.update(sight.from_camera)
        if step.status == Status.ARRIVED:
            # The goal is dropped, or the robot would drive back whenever it was moved.
            self.replies.append(Reply(True, f"arrived at {self._goal}"))
            self._aim(None)
            self._has_arrived = True
        return self._advise(sight, step)

    def _advise(self, sight: Sight, step: Step) -> None:
        fix, settings = step.fix, self._settings
        # An image from the future shows that the clocks disagree, and so its age is unknown.
        is_late = not abs(time.monotonic() - sight.taken) <= settings.timeout
        if is_late or step.status != Status.GOING:
            self._stop(fix.time)
        else:
            speeds = motor_command(step, settings.max_speed, settings.max_turn_rate)
            self.drive = Drive(*speeds, fix.time)
        pose, covariance = sight.robot_pose(fix)
        reason = step.reason or (None if step.status == Status.GOING else fix.reason)
        self.state = State(
            status=self._status(Status.LOST if is_late else step.status),
            reason=Fault.LATE if is_late else reason,
            time=fix.time,
            goal=self._goal,
            place=fix.place,
            confidence=float(fix.confidence),
            pose=pose and (float(pose.x), float(pose.y), float(pose.yaw)),
            covariance=covariance,
            bearing=None if is_late or step.bearing is None else float(step.bearing),
            remaining_m=None if step.remaining_m is None else float(step.remaining_m),
        )

    def _stand(self, reason: str | None, stamp: float | None = None) -> None:
        self._stop()
        self.state = State(status=self._status(), reason=reason, time=stamp, goal=self._goal)

    def _stop(self, stamp: float | None = None) -> None:
        """With no goal it says nothing, so that someone else can drive."""
        if self._goal is not None:
            self.drive = Drive(time=stamp)

    def _status(self, under_way: str = Status.LOST) -> str:
        if self._lesson:
            return TEACHING if self._lesson.is_recording else SAVING
        if self._goal is not None:
            return under_way
        return Status.ARRIVED if self._has_arrived else Status.IDLE

    def _take_up(self, lesson: Lesson) -> None:
        self._lesson = None
        try:
            if lesson.failure:
                raise lesson.failure
            site = self._open()
            scale = "in metres" if site.has_poses else "with no scale, so it gives no pose"
            places = counted(len(site), "place")
            self.replies.append(Reply(True, f"{self._path} has {places}, {scale}"))
            if (parts := len(set(site.graph.parts().tolist()))) > 1:
                self.complain(
                    f"no route joins its {parts} parts; teach a pass between them that follows "
                    "each for a metre or two"
                )
        except (PanolocError, OSError) as error:
            self.replies.append(Reply(False, str(error)))
        self._stand(None)

    def _open(self) -> Map:
        site, settings = Map.open(self._path), self._settings
        old = self.navigator
        self.navigator = Navigator(
            site,
            forward=settings.forward,
            mirrored=settings.mirrored,
            min_confidence=settings.min_confidence,
            camera=settings.camera,
        )
        if old:
            old.map.close()
        self.revision += 1
        return site
