"""From the pilot's state to ROS's messages."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from panoloc.geometry import Pose, Pose3D
from panoloc.service.markers import Markers
from panoloc.service.pilot import TEACHING, Fault, Pilot
from panoloc.service.records import State, ToRos, packed
from panoloc.service.ros_input import RosInput, as_stamp
from panoloc.service.ros_types import encode, store
from panoloc.service.settings import Settings
from panoloc.service.sight import ON_THE_AXIS, PLANAR

_UNMEASURED = 1e6  # The variance of z, roll and pitch, so that no filter believes their zeros.
_DIAGNOSTICS_PERIOD = 1.0  # Seconds, as with ROS's own diagnostic_updater.
_OK, _WARN, _ERROR = range(3)

type _Message = tuple[str, dict[str, Any]]


class RosOutput:
    def __init__(self, settings: Settings, pilot: Pilot, sensors: RosInput) -> None:
        self._settings, self._pilot, self._sensors = settings, pilot, sensors
        self._state: State | None = None
        self._latched: dict[str, object] = {}
        self._correction: Pose | None = None
        self._markers: Markers | None = None
        self._revision = 0
        self._route: list[int] = []
        self._diagnosed = -np.inf
        self._error = ""
        store()

    def news(self) -> list[bytes]:
        """The records for whatever has changed since the last call."""
        encoded = ((topic, encode(topic, **fields)) for topic, fields in self._messages())
        return [packed(ToRos(topic, len(data)), data) for topic, data in encoded]

    def _messages(self) -> Iterator[_Message]:
        pilot, state = self._pilot, self._pilot.state
        for reply in pilot.replies:
            self._error = "" if reply.ok else reply.message
        if state is not self._state:
            self._state = state
            if state.time is not None:
                yield from self._poses(state)
            yield from self._changes(state)
        yield from self._drawings()
        if time.monotonic() - self._diagnosed >= _DIAGNOSTICS_PERIOD:
            self._diagnosed = time.monotonic()
            yield "diagnostics", {"status": [self._diagnosis(state)]}

    def _poses(self, state: State) -> Iterator[_Message]:
        sensors, settings = self._sensors, self._settings
        if state.pose and state.covariance:
            pose = Pose(*state.pose)
            covariance = np.eye(6) * _UNMEASURED
            covariance[PLANAR] = np.reshape(state.covariance, (3, 3))
            header = sensors.stamp, settings.map_frame
            yield "pose", {"header": header, "pose": (_placed(pose), covariance.ravel())}
            if odometry := sensors.last and sensors.last.frame.odometry:
                self._correction = pose.compose(odometry.step_to(ON_THE_AXIS))
        # With no fix the last correction stands, and odometry carries the robot on (REP 105).
        if self._correction and settings.publish_tf and sensors.odom_frame and state.time:
            # Dated ahead, as AMCL does, so that a look-up at the present time succeeds.
            header = as_stamp(state.time + settings.timeout), settings.map_frame
            yield "tf", {"transforms": [(header, sensors.odom_frame, _placed(self._correction))]}

    def _changes(self, state: State) -> Iterator[_Message]:
        place = -1 if state.place is None else state.place
        reason = state.reason or ""
        for topic, value in {"place": place, "reason": reason, "status": state.status}.items():
            if self._latched.get(topic) != value:
                self._latched[topic] = value
                yield topic, {"data": value}

    def _drawings(self) -> Iterator[_Message]:
        navigator = self._pilot.navigator
        if navigator is None or not navigator.map.has_poses:
            return
        if self._markers is None or self._revision != self._pilot.revision:
            self._revision = self._pilot.revision
            self._markers = Markers(navigator.map, self._settings.map_frame)
            yield "map", {"markers": self._markers.of_map()}
        if (route := navigator.places) != self._route:
            self._route = route
            yield "route", {"markers": self._markers.of_route(route)}

    def _diagnosis(self, state: State) -> dict[str, Any]:
        sight = self._sensors.last
        mount = sight.mount if sight and self._sensors.knows_mount else None
        values = {
            "status": state.status,
            "reason": state.reason,
            "goal": state.goal,
            "place": state.place,
            "confidence": f"{state.confidence:.3f}",
            "remaining_m": None if state.remaining_m is None else f"{state.remaining_m:.1f}",
            "odometry": bool(sight and sight.frame.odometry),
            "gravity": bool(sight and sight.frame.gravity),
            "camera_at": f"{mount.x:.3f}, {mount.y:.3f}" if mount else None,
            "last_error": self._error,
        }
        if state.reason in (Fault.NO_IMAGE, Fault.LATE, Fault.BAD_IMAGE):
            level = _ERROR
        else:
            level = _WARN if state.reason and state.status != TEACHING else _OK
        return {
            "level": level,
            "name": "panoloc",
            "message": ": ".join(filter(None, (state.status, state.reason))),
            "hardware_id": "camera",
            "values": [(key, "" if value is None else str(value)) for key, value in values.items()],
        }


def _placed(pose: Pose) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The fields of ROS's `Pose`, and of its `Transform`."""
    return (pose.x, pose.y, 0.0), Pose3D.level(pose).quaternion
