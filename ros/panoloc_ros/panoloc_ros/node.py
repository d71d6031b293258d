"""The node. Messages pass through it as bytes, and `panoloc serve` decides everything."""

import functools
import itertools
import queue
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logging_directory
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu
from std_msgs.msg import Int32, String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from panoloc_ros import parameters
from panoloc_ros.stream import VERSION, Stream
from panoloc_ros.wheels import Wheels

_USUAL = QoSProfile(depth=10)
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_NEWEST_RELIABLY = QoSProfile(depth=1)
# These hear a publisher of either reliability.
_SENSOR = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# Each of several publishers sends its fixed transforms once.
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

# The stream knows each topic by the last word of its name.
_TAKEN = (
    (CameraInfo, "camera_info", _NEWEST),
    (Odometry, "odom", _SENSOR),
    (Imu, "imu", _SENSOR),
    (TFMessage, "/tf_static", _STATIC),
    (PoseStamped, "goal_pose", _USUAL),
    (String, "~/goal", _USUAL),
    (String, "~/follow", _USUAL),
    (String, "~/label", _USUAL),
)
_GIVEN = (
    (PoseWithCovarianceStamped, "~/pose", _USUAL),
    (TFMessage, "/tf", _USUAL),
    (String, "~/status", _LATCHED),
    (String, "~/reason", _LATCHED),
    (Int32, "~/place", _LATCHED),
    (DiagnosticArray, "/diagnostics", _USUAL),
    (MarkerArray, "~/map", _LATCHED),
    (MarkerArray, "~/route", _LATCHED),
)
_ORDERS = ("cancel", "start_teaching", "stop_teaching")
_MATCH_PERIOD = 1.0  # Seconds between looks at how the camera publishes.
_REPLY_WAIT = 5.0  # Seconds. An order takes milliseconds.
_TICK = 0.02  # Seconds between looks at the watchdog and at signals.
_LAST_WORD = 0.2  # Seconds for the last zero to reach the wheels before the node is gone.


class Relay:
    """Three threads: one reads from ROS, one reads from panoloc, and the main one keeps watch."""

    def __init__(self, node):
        self._node, (self._own, command) = node, parameters.read(node)
        self._wheels = Wheels(node, self._own["stamped"]) if self._own["drive"] else None
        self._publishers = {
            _key(topic): node.create_publisher(kind, topic, qos) for kind, topic, qos in _GIVEN
        }
        self._executor = SingleThreadedExecutor()
        self._replies, self._numbers = queue.SimpleQueue(), itertools.count()
        self._camera = self._camera_qos = None
        self._is_asked_to_stop = False
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, self._on_signal)
        try:
            self._stream = Stream(command)
        except OSError as error:
            raise parameters.ParameterError(
                f"{command[0]}: {error.strerror}; set the parameter program to panoloc's full path"
            ) from None
        self._threads = [threading.Thread(target=self._listen, daemon=True)]

    def run(self):
        """Until a signal comes, which gives True, or anything fails."""
        self._threads[0].start()
        try:
            while not self._is_asked_to_stop and all(t.is_alive() for t in self._threads):
                time.sleep(_TICK)
                if self._wheels:
                    self._wheels.watch()
        finally:
            if self._wheels:
                self._wheels.lock()
            status = self._stream.end()
            self._threads[0].join()
            self._executor.shutdown()
            time.sleep(_LAST_WORD)
        if not self._is_asked_to_stop:
            self._node.get_logger().error(f"panoloc has ended, with exit status {status}")
        return self._is_asked_to_stop and status <= 0

    def _on_signal(self, *_):
        self._is_asked_to_stop = True

    def _listen(self):
        try:
            for record, data in self._stream.records():
                kind = record["type"]
                if kind == "drive" and self._wheels:
                    self._wheels.drive(record["speed"], record["turn_rate"])
                elif kind == "ros":
                    self._publishers[record["topic"]].publish(data)
                elif kind == "reply":
                    self._on_reply(record)
                elif kind == "ready" and not self._begin(record):
                    return
        finally:
            if self._wheels:
                self._wheels.lock()

    def _begin(self, ready):
        """Nothing is taken before now, so no order waits while panoloc compiles."""
        node = self._node
        if ready["version"] != VERSION:
            node.get_logger().error(
                "panoloc has another version; build this package from its clone"
            )
            return False
        if self._wheels:
            self._wheels.timeout, self._wheels.frame = ready["timeout"], ready["base_frame"]
        self._match_camera()
        node.create_timer(
            _MATCH_PERIOD, self._match_camera, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        for kind, topic, qos in _TAKEN:
            node.create_subscription(kind, topic, self._passing(_key(topic)), qos, raw=True)
        for order in _ORDERS:
            node.create_service(Trigger, f"~/{order}", functools.partial(self._on_call, order))
        self._executor.add_node(node)
        spinner = threading.Thread(target=self._executor.spin, daemon=True)
        spinner.start()
        self._threads.append(spinner)
        name, does = node.resolve_topic_name("image"), "drives" if self._wheels else "only advises"
        node.get_logger().info(f"Ready for {name}. It {does}.")
        return True

    def _match_camera(self):
        """Reliably where the camera allows, since best effort may lose every large image."""
        node, name = self._node, self._node.resolve_topic_name("image")
        offered = [each.qos_profile.reliability for each in node.get_publishers_info_by_topic(name)]
        qos = _NEWEST if ReliabilityPolicy.BEST_EFFORT in offered else _NEWEST_RELIABLY
        if self._camera and self._camera_qos is qos:
            return
        if self._camera:
            node.destroy_subscription(self._camera)
        kind, key = (CompressedImage, "compressed") if self._own["compressed"] else (Image, "image")
        self._camera = node.create_subscription(
            kind, "image", self._passing(key, name), qos, raw=True
        )
        self._camera_qos = qos

    def _passing(self, topic, name=""):
        clock = self._node.get_clock()

        def on_message(data):
            times = {"now": clock.now().nanoseconds / 1e9, "sent": time.monotonic()}
            self._stream.send({"type": "ros", "topic": topic, "name": name, **times}, data)

        return on_message

    def _on_call(self, order, _, response):
        number = next(self._numbers)
        self._stream.send({"type": order, "id": number})
        try:
            while (reply := self._replies.get(timeout=_REPLY_WAIT))["id"] != number:
                pass
            response.success, response.message = reply["ok"], reply["message"]
        except queue.Empty:
            response.success, response.message = False, "panoloc has not answered; see its log"
        return response

    def _on_reply(self, reply):
        if reply["id"] is not None:
            self._replies.put(reply)
        # rclpy allows each line of code only one severity.
        if reply["ok"]:
            self._node.get_logger().info(reply["message"])
        else:
            self._node.get_logger().error(reply["message"])


def _key(topic):
    return topic.rpartition("/")[2]


def _log_arguments():
    """rclpy won't start if it can't write its log file, so on a read-only computer it has none."""
    try:
        folder = Path(get_logging_directory())
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # The second if the user has no home.
        return ["--ros-args", "--disable-external-lib-logs"]
    return []


def main():
    # rclpy's own handlers would close the publishers before the last zero could be sent.
    rclpy.init(args=sys.argv + _log_arguments(), signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("panoloc")
    try:
        sys.exit(0 if Relay(node).run() else 1)
    except parameters.ParameterError as error:
        sys.exit(f"panoloc: {error}")
    finally:
        node.destroy_node()
        rclpy.shutdown()
