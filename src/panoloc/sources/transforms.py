"""The pose of one tf frame in another, over time."""

from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import batched
from typing import Any, NamedTuple

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D
from panoloc.sources.messages import message_time
from panoloc.sources.poses import Entry, Trajectory, timed_entry
from panoloc.sources.recording import Recording

TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


class Joint(NamedTuple):
    """A child frame in its parent, as one topic gives it."""

    parent: str
    child: str
    topic: str


def _is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


class Transforms:
    """The tree of frames in a recording; or, with none, the fixed joints that are added."""

    def __init__(self, recording: Recording | None = None) -> None:
        self._path = recording.path if recording else "tf"
        # Time, position and quaternion in turn. A robot sends millions, and most aren't needed.
        self._joints: dict[Joint, array[float]] = defaultdict(lambda: array("d"))
        if recording:
            for topic in recording.topics_of(TF_TYPES):
                self._add(recording, topic)

    def add_static(self, recording: Recording) -> None:
        """Take only the fixed joints. They are sent once, so a split bag's first file has them."""
        for topic in filter(_is_static, recording.topics_of(TF_TYPES)):
            self._add(recording, topic)

    def set_static(self, message: Any) -> None:
        """Take a running robot's fixed joints. Each replaces what was known of its child."""
        children = {each.child_frame_id.lstrip("/") for each in message.transforms}
        for joint in [joint for joint in self._joints if joint.child in children]:
            del self._joints[joint]
        self._add_message(message, 0.0, "tf_static")

    def _add(self, recording: Recording, topic: str) -> None:
        for message, recorded in recording.messages(topic):
            if message:
                self._add_message(message, recorded, topic)

    def _add_message(self, message: Any, recorded: float, topic: str) -> None:
        for each in message.transforms:
            names = each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")
            at, turn = each.transform.translation, each.transform.rotation
            self._joints[Joint(*names, topic)].extend(
                (message_time(each) or recorded, at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w)
            )

    def _entries(self, joint: Joint) -> list[Entry]:
        """Without those that hold NaN or no rotation, which tf drops too."""
        rows = batched(self._joints[joint], 8, strict=True)
        entries = (timed_entry(time, x, y, z, (a, b, c, d)) for time, x, y, z, a, b, c, d in rows)
        if sound := [entry for entry in entries if entry.pose and entry.has_yaw]:
            return sound
        raise SourceError(f"{self._path}: tf has no valid pose of {joint.child}; name a pose topic")

    def poses(self, world: str, body: str) -> list[Entry]:
        """At the times of the joint between them that is sent most often."""
        chain = self._chain(world, body)
        fixed = {joint: self._entries(joint)[-1] for joint, _ in chain if _is_static(joint.topic)}
        moving = {
            joint: Trajectory(str(self._path), self._entries(joint))
            for joint, _ in chain
            if joint not in fixed
        }
        if not moving:
            raise SourceError(
                f"{self._path}: {body} is fixed to {world}; name a frame of the world first, "
                "as in map:base_link"
            )
        entries = []
        for time in max((trajectory.times for trajectory in moving.values()), key=len):
            steps = []
            for joint, is_down in chain:
                found = moving[joint]("", time) if joint in moving else fixed[joint]
                if found.pose:
                    steps.append(found.pose if is_down else found.pose.inverse())
            pose = reduce(Pose3D.compose, steps) if len(steps) == len(chain) else None
            entries.append(Entry(pose, time=time))
        return entries

    def mounting(self, sensor: str, bodies: Sequence[str]) -> Pose3D | None:
        """A sensor's pose in the first of `bodies`, in any namespace, that it is joined to."""
        frames = sorted({sensor, *(name for joint in self._joints for name in joint[:2])})
        for body in (f for name in bodies for f in frames if name in (f, f.rpartition("/")[2])):
            with suppress(SourceError):
                pose = Pose3D()
                for joint, is_down in self._chain(body, sensor):
                    step = self._entries(joint)[-1].pose or Pose3D()
                    pose = pose.compose(step if is_down else step.inverse())
                return pose
        return None

    def _chain(self, world: str, body: str) -> list[tuple[Joint, bool]]:
        """The joints on the way, and for each whether the way leads from parent to child."""
        ways: dict[str, list[tuple[Joint, bool]]] = {world: []}
        waiting = deque([world])
        while waiting:
            frame = waiting.popleft()
            for joint in self._joints:
                other = joint.child if joint.parent == frame else joint.parent
                if frame in joint[:2] and other not in ways:
                    ways[other] = [*ways[frame], (joint, joint.parent == frame)]
                    waiting.append(other)
        if body not in ways:
            frames = ", ".join(sorted({name for joint in self._joints for name in joint[:2]})[:40])
            remedy = f"its frames are: {frames}" if frames else "record /tf and /tf_static"
            raise SourceError(f"{self._path}: tf doesn't lead from {world} to {body}; {remedy}")
        for joint, _ in ways[body]:
            for rival in self._joints:
                if rival.child == joint.child and rival != joint:
                    raise SourceError(
                        f"{self._path}: tf puts {joint.child} both in {joint.parent}, on "
                        f"{joint.topic}, and in {rival.parent}, on {rival.topic}; name a pose topic"
                    )
        return ways[body]
