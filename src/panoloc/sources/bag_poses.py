"""The poses in a bag: pose topics, odometry, satellite fixes and tf."""

import logging
import re

import numpy as np

from panoloc.sources.axes import to_ros_axes
from panoloc.sources.geodesy import Degrees, local_entry
from panoloc.sources.poses import Entry, timed_entry
from panoloc.sources.recording import Recording

log = logging.getLogger(__name__)

ODOMETRY_TYPES = ("nav_msgs/msg/Odometry",)
POSE_TYPES = (
    *ODOMETRY_TYPES,
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)
FIX_TYPES = ("sensor_msgs/msg/NavSatFix",)
# Words in the names of topics that say where the robot should be, or where something else is.
NOT_THE_ROBOT = re.compile(
    r"(?<![a-z])(goal|initial|target|setpoint|waypoint|desired|clicked|cmd|command|carrot|lookahead"
    r"|marker|aruco|apriltag|tag|object|detect|dock|person|tool|tcp|gripper|effector)"
    r"(s|ed|ions?|pose)?(?![a-z])"
)
MAX_TRACKING_STEP = 3.0  # Seconds. AMCL, the slowest tracker, speaks every 0.25 m: about 1 s.
FEWEST_POSES = 5  # Fewer may be clicks, however quick.


def tracking_topics(recording: Recording, types: tuple[str, ...], images: str) -> list[str]:
    """The topics that, by their names and rates, follow the robot while it takes `images`."""
    topics = recording.topics_of(types)
    if not topics:
        return []
    fewest = min(FEWEST_POSES, recording.count(images))
    longest = max(MAX_TRACKING_STEP, 1.5 * _usual_step(recording, images))
    return [
        topic
        for topic in topics
        if not NOT_THE_ROBOT.search(topic.lower())
        and recording.count(topic) >= fewest
        and _usual_step(recording, topic) <= longest
    ]


def _usual_step(recording: Recording, topic: str) -> float:
    steps = np.diff(recording.times(topic))
    return float(np.median(steps)) / 1e9 if len(steps) else 0.0


def topic_entries(recording: Recording, topic: str, name: str) -> list[Entry]:
    entries, frame = [], ""
    for message, time in recording.messages(topic):
        if message is None:
            entries.append(Entry(time=time))
            continue
        pose = getattr(message.pose, "pose", message.pose)
        at = pose.position
        turn = pose.orientation
        frame = getattr(message, "child_frame_id", "")
        entries.append(timed_entry(time, at.x, at.y, at.z, (turn.x, turn.y, turn.z, turn.w)))
    return to_ros_axes(name, entries, is_optical="optical" in frame)  # As REP 103 names them.


def fix_entries(
    recording: Recording, topic: str, origin: Degrees | None
) -> tuple[list[Entry], Degrees | None]:
    """Positions east and north of `origin`, or else of the first fix, and that origin."""
    entries = []
    for message, time in recording.messages(topic):
        entry = Entry()
        # Below 0 is STATUS_NO_FIX or STATUS_UNKNOWN. Some drivers send 0, 0 until their first fix.
        if message and message.status.status >= 0:
            position = message.latitude, message.longitude
            if any(position) and abs(position[0]) <= 90 and abs(position[1]) <= 360:
                origin = origin or position
                entry = local_entry(position, None, origin)
        entries.append(entry._replace(time=time))
    return entries, origin
