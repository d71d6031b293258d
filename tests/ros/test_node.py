"""The node against real ROS 2. Set PANOLOC_ROS_PYTHON to a Python that has rclpy and colcon."""

import base64
import contextlib
import math
import os
import signal
import time
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from ros_graph import (
    PATIENCE,
    PYTHON,
    TAKEN,
    Peer,
    image_fields,
    install,
    placed,
    service_of,
    stamp,
    start_node,
)

import panoloc
from panoloc import Pose
from panoloc.service.ros_types import decode, encode
from panoloc.simulation import Rig, Robot, room

pytestmark = pytest.mark.skipif(not PYTHON, reason="PANOLOC_ROS_PYTHON is not set")

MOUNT = Pose(0.15, 0.05)
TICK = 0.2  # Simulated seconds a frame. The robot moves only when a frame has been answered.
SPEED, TURN_RATE = 0.4, 1.0
GIVEN = {
    "/panoloc/status": ("std_msgs/String", "latched"),
    "/panoloc/reason": ("std_msgs/String", "latched"),
    "/panoloc/place": ("std_msgs/Int32", "latched"),
    "/panoloc/map": ("visualization_msgs/MarkerArray", "latched"),
    "/panoloc/route": ("visualization_msgs/MarkerArray", "latched"),
    "/panoloc/pose": ("geometry_msgs/PoseWithCovarianceStamped", "usual"),
    "/diagnostics": ("diagnostic_msgs/DiagnosticArray", "usual"),
    "/tf": ("tf2_msgs/TFMessage", "usual"),
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("workspace"))


def planar(at, turn):
    return Pose(at["x"], at["y"], 2 * math.atan2(turn["z"], turn["w"]))


class RosRobot:
    """A simulated robot that publishes what it senses and obeys `cmd_vel`."""

    def __init__(self, peer, compressed, stamped):
        self.peer, self._compressed, self._stamped = peer, compressed, stamped
        self.body, self._rig = Robot(room(1), Pose(0, 0), slip=0.02), Rig(room(1))
        for topic, (kind, qos) in GIVEN.items():
            peer.tell("subscribe", topic, kind, qos)
        peer.tell("subscribe", "cmd_vel", f"geometry_msgs/Twist{'Stamped' * stamped}", "usual")
        taken = TAKEN | {"image": f"sensor_msgs/{'Compressed' * compressed}Image"}
        for topic, kind in taken.items():
            peer.tell(
                "advertise",
                topic,
                kind,
                "best effort" if compressed and topic == "image" else "usual",
            )
        peer.tell("advertise", "/tf_static", "tf2_msgs/TFMessage", "latched")
        joint = ((), "base_link"), "camera", ((MOUNT.x, MOUNT.y, 1.0), (0, 0, 0, 1))
        joints = encode("tf_static", transforms=[joint])
        peer.tell("publish", "/tf_static", base64.b64encode(joints).decode())
        peer.match(*taken, "/tf_static")
        assert peer.wait(lambda: self.status)

    @property
    def status(self):
        return (self.peer.last("/panoloc/status") or {}).get("data")

    @property
    def command(self):
        message = self.peer.last("cmd_vel")
        twist = message["twist"] if message and self._stamped else message
        return (twist["linear"]["x"], twist["angular"]["z"]) if twist else (0, 0)

    def sense(self):
        """Returns the image's stamp."""
        now, image = time.time(), self._rig.image(self.body.pose.compose(MOUNT))
        for seconds in now - 0.001, now:
            header = {"stamp": stamp(seconds), "frame_id": "odom"}
            pose = {"pose": placed(self.body.odometry)}
            self.peer.tell(
                "publish", "odom", {"header": header, "child_frame_id": "base_link", "pose": pose}
            )
        self.peer.tell("publish", "imu", {"header": header, "linear_acceleration": {"z": 9.8}})
        time.sleep(0.02)  # A real image reaches the node later than the odometry of its time.
        fields = image_fields(image, now)
        if self._compressed:
            data = base64.b64encode(cv2.imencode(".jpg", image)[1]).decode()
            fields = {"header": fields["header"], "format": "jpeg", "data": data}
        self.peer.tell("publish", "image", fields)
        return stamp(now)

    def answered(self, topic):
        """Send frames until one is answered on this topic. Best effort may lose any."""
        count = len(self.peer.heard[topic])
        for _ in range(PATIENCE):
            sent = self.sense()
            if self.peer.wait(lambda: len(self.peer.heard[topic]) > count, 1):
                return sent
        raise AssertionError(f"nothing came on {topic}")

    def order(self, topic, fields):
        self.peer.tell("publish", topic, fields)
        assert self.peer.wait(lambda: self.status in ("going", "lost"))

    def drive_to_goal(self, frames=300):
        for _ in range(frames):
            if self.status == "arrived":
                return
            self.answered("/panoloc/pose")
            self.body.drive(*self.command, TICK)

    def set_off(self, goal):
        self.order("/panoloc/goal", {"data": goal})
        for _ in range(20):
            self.answered("cmd_vel")
            if any(self.command):
                return
        raise AssertionError("the robot did not set off")

    def stops(self):
        return self.peer.wait(lambda: not any(self.command), 30)


@contextlib.contextmanager
def running(installed, path, *, compressed=False, stamped=False, drive=True, timeout=2):
    limits = {"max_speed": SPEED, "max_turn_rate": TURN_RATE, "timeout": timeout}
    node = start_node(
        installed, map=path, compressed=compressed, stamped=stamped, drive=drive, **limits
    )
    try:
        with Peer(installed[1]) as peer:
            yield node, RosRobot(peer, compressed, stamped)
    finally:
        node.terminate()
        node.wait()


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "line.map"
    poses = [Pose(0.2 * n, 0).compose(MOUNT) for n in range(10)]
    panoloc.build(Rig(room(1)).frames(poses), path).close()
    return path


def test_a_robot_is_taught_is_given_goals_arrives_and_stops_with_its_frames(installed, tmp_path):
    with running(installed, tmp_path / "site.map") as (node, robot):
        peer, body = robot.peer, robot.body
        assert not peer.call("/panoloc/stop_teaching")["success"]
        assert peer.call("/panoloc/start_teaching")["success"]
        spots = {}
        for label, speed, turn_rate, frames in [
            ("dock", 0, 0, 3),
            (None, 0.5, 0, 34),
            (None, 0, math.pi / 4, 10),
            ("desk", 0.5, 0, 18),
        ]:
            for _ in range(frames):
                body.drive(speed, turn_rate, TICK)
                robot.sense()
                time.sleep(0.03)
            if label:
                spots[label] = body.pose
                time.sleep(0.3)
                peer.tell("publish", "/panoloc/label", {"data": label})
                time.sleep(0.3)
        assert peer.call("/panoloc/stop_teaching")["success"]
        assert peer.wait(lambda: robot.status == "idle" and peer.last("/panoloc/map"))
        assert peer.heard["cmd_vel"] == []  # So a joystick could use the topic meanwhile.
        markers = peer.last("/panoloc/map")["markers"]
        assert {marker["text"] for marker in markers} == {"", "dock", "desk"}

        def located():
            sent = robot.answered("/panoloc/pose")
            assert peer.wait(lambda: peer.last("/panoloc/pose")["header"]["stamp"] == sent)
            return planar(*peer.last("/panoloc/pose")["pose"]["pose"].values())

        # The camera swings through 0.3 m, and the robot stays where it is.
        desk = located()
        for _ in range(8):
            body.drive(0, math.pi / 8, 1)
            assert located().distance_to(desk) < 0.06
        covariance = np.reshape(peer.last("/panoloc/pose")["pose"]["covariance"], (6, 6))
        assert np.linalg.eigvalsh(covariance).min() > 0

        robot.order("/panoloc/goal", {"data": "dock"})
        robot.drive_to_goal()
        assert robot.status == "arrived" and robot.stops()
        assert body.pose.compose(MOUNT).distance_to(spots["dock"].compose(MOUNT)) < 0.25
        assert any(route["markers"][0]["points"] for route in peer.heard["/panoloc/route"])
        here = located()
        robot.answered("/tf")
        (joint,) = decode("tf", base64.b64decode(peer.last("/tf"))).transforms
        assert (joint.header.frame_id, joint.child_frame_id) == ("map", "odom")
        correction = planar(vars(joint.transform.translation), vars(joint.transform.rotation))
        assert correction.compose(body.odometry).distance_to(here) < 0.03

        robot.order("goal_pose", {"header": {"frame_id": "map"}, "pose": placed(desk)})
        robot.drive_to_goal(frames=40)
        assert robot.status == "going" and body.pose.x > 1 and any(robot.command)
        assert robot.stops()  # No more frames come.
        assert peer.wait(lambda: peer.last("/panoloc/reason")["data"] == "no_image")
        assert peer.wait(lambda: peer.last("/diagnostics")["status"][0]["level"] == "Ag==")  # 2
        values = {v["key"]: v["value"] for v in peer.last("/diagnostics")["status"][0]["values"]}
        assert (values["camera_at"], values["odometry"]) == ("0.150, 0.050", "True")
        robot.drive_to_goal()
        assert body.pose.distance_to(spots["desk"]) < 0.25 and not body.collided
        twists = peer.heard["cmd_vel"]
        assert max(twist["linear"]["x"] for twist in twists) <= SPEED
        assert max(abs(twist["angular"]["z"]) for twist in twists) == TURN_RATE

        robot.set_off("dock")
        assert peer.call("/panoloc/cancel")["success"] and robot.stops()
        robot.set_off("dock")
        node.send_signal(signal.SIGINT)
        assert robot.stops() and node.wait() == 0


def test_the_wheels_stop_when_the_other_process_hangs_or_dies(installed, mapped):
    with running(installed, mapped, compressed=True, stamped=True, timeout=1) as (node, robot):
        robot.set_off("9")
        assert robot.peer.last("cmd_vel")["header"]["frame_id"] == "base_link"
        os.kill(service_of(node), signal.SIGSTOP)
        try:
            assert robot.stops()
        finally:
            os.kill(service_of(node), signal.SIGCONT)
        robot.set_off("9")
        os.kill(service_of(node), signal.SIGKILL)
        assert robot.stops() and node.wait() == 1


def test_it_drives_only_when_told_to(installed, mapped):
    with running(installed, mapped, drive=False) as (_, robot):
        robot.order("/panoloc/goal", {"data": "9"})
        for _ in range(5):
            robot.answered("/panoloc/pose")
        assert robot.status == "going" and robot.peer.last("/panoloc/place") == {"data": 0}
        assert robot.peer.heard["cmd_vel"] == []


def test_it_starts_with_nowhere_to_keep_its_log(installed, mapped):
    program, environment = installed
    below_a_file = {"ROS_LOG_DIR": str(mapped / "log")}
    node = start_node((program, environment | below_a_file), map=mapped)
    with node, Peer(environment) as peer:
        peer.tell("subscribe", "/panoloc/status", *GIVEN["/panoloc/status"])
        peer.wait(lambda: peer.last("/panoloc/status"))
        node.terminate()
    assert (peer.last("/panoloc/status"), node.returncode) == ({"data": "idle"}, 0)


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({}, "no map is named"),
        ({"map": "a.map", "drive": "'false'"}, "drive must be true or false"),
        ({"map": "a.map", "program": "/nowhere/panoloc"}, "set the parameter program"),
        ({"map": "a.map", "max_speed": -1}, "must be a number above 0"),
    ],
)
def test_a_bad_parameter_is_named(installed, parameters, said, capfd):
    assert start_node(installed, **parameters).wait(PATIENCE) == 1
    errors = capfd.readouterr().err
    assert said in errors and "Traceback" not in errors


def test_the_launch_file_is_installed_and_starts_the_node_that_is(installed):
    program = installed[0]
    launch = ElementTree.parse(program.parents[2] / "share/panoloc_ros/launch/panoloc.launch.xml")
    assert [launch.find("node").get(key) for key in ("pkg", "exec")] == list(program.parts[-2:])
