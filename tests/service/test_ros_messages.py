"""What the service makes of ROS's messages, with no ROS installed."""

import math
from unittest import mock

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from panoloc import Pose, Pose3D
from panoloc.service.records import FromRos
from panoloc.service.ros_input import RosInput, as_stamp
from panoloc.service.ros_types import TYPES, encode, store
from panoloc.service.settings import Settings
from panoloc.sources import bag_imu

NOW = 1_800_000_000.0
MOUNT = Pose(0.3, -0.1)


def placed(pose):
    pose = pose if isinstance(pose, Pose3D) else Pose3D.level(pose)
    return pose[:3], pose.quaternion


def planar(at, turn):
    return Pose(at.x, at.y, 2 * math.atan2(turn.z, turn.w))


def image(pixels, stamp):
    height, width = pixels.shape
    shape = {"height": height, "width": width, "step": width}
    return encode("image", header=(stamp, "lens"), encoding="mono8", data=pixels.ravel(), **shape)


def odometry(pose, time, child="base_link"):
    header = as_stamp(time), "odom"
    return encode("odom", header=header, child_frame_id=child, pose=(placed(pose),))


def joints(*given):
    return encode("tf_static", transforms=[(((), a), b, placed(pose)) for a, b, pose in given])


@pytest.fixture
def node(line, connect, clock):
    client = connect(line.path, ros=True)
    client.pass_on = lambda topic, data, now=NOW: client.send(
        "ros", data, topic=topic, now=now, sent=clock.seconds
    )
    return client


@pytest.fixture
def sensors():
    found = RosInput(Settings(max_speed=1, max_turn_rate=1, timeout=1, min_confidence=0.9))
    found.give = lambda topic, data, now=NOW: found.take(FromRos(topic, now, 0), data)
    blank = np.zeros((4, 4), np.uint8)
    found.at = lambda time, name="": (
        found.sight(FromRos("image", time, 0, name), image(blank, as_stamp(time))).frame
    )
    return found


@pytest.mark.parametrize("distribution", ["JAZZY", "KILTED", "LYRICAL"])
def test_every_distribution_lays_the_messages_out_alike(distribution):
    other, kinds = get_typestore(Stores[f"ROS2_{distribution}"]), set(TYPES.values())
    assert [kind for kind in kinds if other.hash_rihs01(kind) != store().hash_rihs01(kind)] == []


def test_the_pose_is_the_robots_at_the_images_stamp_and_tf_corrects_the_odometry(node, line):
    robot, drift = Pose(0.7, 0.1, 1.0), Pose(3, -2, 0.5)
    optical = Pose3D(0, 0, 0, -math.pi / 2, 0, -math.pi / 2)
    node.pass_on("tf_static", joints(("base_link", "mast", Pose3D(*MOUNT[:2], 1.0))))
    node.pass_on("tf_static", joints(("mast", "lens", optical)))
    for seconds, ahead in (-0.05, -0.03), (0.05, 0.03):
        node.pass_on("odom", odometry(drift.compose(Pose(ahead, 0)), NOW + seconds))
    pixels = line.rig.image(robot.compose(MOUNT))
    said = node.pass_on("image", image(pixels, (int(NOW), 123)), NOW + 0.1)

    header, found = said["/pose"].header, said["/pose"].pose
    assert (header.stamp.sec, header.stamp.nanosec, header.frame_id) == (NOW, 123, "map")
    assert planar(found.pose.position, found.pose.orientation) == pytest.approx(robot, abs=0.02)
    covariance = found.covariance.reshape(6, 6)
    assert np.allclose(covariance, covariance.T) and np.linalg.eigvalsh(covariance).min() > 0
    assert covariance[0, 0] < 0.01 < covariance[2, 2]
    (joint,) = said["/tf"].transforms
    correction = planar(joint.transform.translation, joint.transform.rotation)
    assert (joint.header.frame_id, joint.child_frame_id) == ("map", "odom")
    assert correction.compose(drift) == pytest.approx(robot, abs=0.02)

    said = node.pass_on("image", image(0 * pixels, as_stamp(NOW + 0.2)), NOW + 0.2)
    assert (said["/place"].data, said["/reason"].data) == (-1, "blank") and "/pose" not in said
    assert said["/tf"].transforms[0].transform == joint.transform


def test_an_old_stamp_stops_the_robot_and_shows_in_the_diagnostics(node, line, clock):
    pixels = line.rig.image(Pose(0.2, 0))
    node.pass_on("goal", encode("goal", data=" Küche\n"))
    said = node.pass_on("image", image(pixels, ()))  # A stamp of zero means now.
    assert said["drive"].speed > 0 and said["/status"].data == "going"
    assert said["/route"].markers[0].points[-1].x == pytest.approx(2)
    clock.seconds += 1
    said = node.pass_on("image", image(pixels, as_stamp(NOW + 0.1)), NOW + 1)
    (diagnosis,) = said["/diagnostics"].status
    assert (said["drive"].speed, diagnosis.level, diagnosis.message) == (0, 2, "lost: late")
    said = node.pass_on("goal", encode("goal", data=""))
    assert said["/status"].data == "idle" and said["/route"].markers[0].action == 3


def test_the_map_is_drawn_at_the_start(node):
    markers = {marker.ns: marker for marker in node.first["/map"].markers}
    assert len(markers["places"].points) == 11 and len(markers["links"].points) >= 20
    assert (markers["labels"].text, markers["labels"].pose.position.x) == ("Küche", 2)


def test_a_goal_in_another_frame_and_a_damaged_message_are_refused(node):
    def goal(frame):
        return encode("goal_pose", header=((), frame), pose=placed(Pose(1, 0)))

    assert node.pass_on("goal_pose", goal("map"))["reply"].ok
    said = node.pass_on("goal_pose", goal("odom"))
    assert "give it in 'map'" in said["reply"].message and said["/status"].data == "idle"
    for topic in "odom", "image", "goal", "tf_static":
        assert "damaged" in node.pass_on(topic, b"\0\1\0\0\xff")["reply"].message


def test_odometry_is_matched_to_the_stamp_or_left_out(sensors):
    sensors.give("tf_static", joints(("footprint", "base_link", Pose3D(0.5, 0, 0.1))))
    for count in range(3):
        sensors.give("odom", odometry(Pose(count, 0), NOW + count / 10, "footprint"))
    assert sensors.at(NOW + 0.05).odometry == pytest.approx((1.0, 0, 0), abs=1e-4)
    assert sensors.at(NOW + 0.25).odometry == pytest.approx((3.0, 0, 0), abs=1e-4)
    assert sensors.at(NOW - 1).odometry is sensors.at(NOW + 1).odometry is None
    for count in range(2):  # The clock is set back.
        sensors.give("odom", odometry(Pose(7, 0), NOW - 60 + count / 10))
    assert sensors.at(NOW - 59.95).odometry.x == pytest.approx(7)


def test_an_imu_on_its_side_is_used_once_tf_says_so(sensors):
    reading = encode("imu", header=(as_stamp(NOW), "imu"), linear_acceleration=(0, 9.8, 0))
    sensors.give("imu", reading)
    assert sensors.at(NOW).gravity is None
    sensors.give("tf_static", joints(("base_link", "imu", Pose3D(roll=math.pi / 2))))
    assert sensors.at(NOW).gravity == pytest.approx((0, 0, 9.8))
    assert sensors.at(NOW + 1).gravity is None


def test_the_imu_is_judged_once_a_second_and_followed_at_every_image(sensors, monkeypatch):
    monkeypatch.setattr(bag_imu, "usual_up", judge := mock.Mock(wraps=bag_imu.usual_up))
    assert sensors.at(NOW).gravity is None
    for count in range(16):
        time, lean = NOW + count / 8, Pose3D(roll=0.01 * (count + 1))
        fields = {"orientation": lean.quaternion, "linear_acceleration": (0, 0, 9.8)}
        sensors.give("imu", encode("imu", header=(as_stamp(time), "imu"), **fields), time)
        _, left, up = sensors.at(time).gravity
        assert math.atan2(left, up) == pytest.approx(lean.roll)
    assert judge.call_count == 2


def test_camera_info_describes_the_topics_own_pixels(sensors):
    k, p = [400, 0, 320, 0, 400, 240, 0, 0, 1], [380, 0, 320, 0, 0, 380, 240, 0, 0, 0, 1, 0]
    sensors.give("camera_info", encode("camera_info", width=640, height=480, d=[0.1], k=k, p=p))
    assert sensors.at(NOW, "/camera/image_raw").camera_info.k[0] == 400
    assert sensors.at(NOW, "/camera/image_rect").camera_info.k[0] == 380
