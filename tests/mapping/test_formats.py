"""One tour, saved in every way, gives maps that agree."""

import math

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import panoloc
from panoloc.geometry import wrap
from panoloc.simulation import Optics, Rig, room
from panoloc.sources import tum_line

WORLD = room()
TOUR = WORLD.tour(0.3)
QUERIES = [
    pose.compose(panoloc.Pose(0.1, 0.25 * (-1) ** n, n - 3)) for n, pose in enumerate(TOUR[::4])
]


def as_images(images, path):
    path.mkdir()
    lines = ["filename,x,y,yaw"]
    for n, (image, pose) in enumerate(zip(images, TOUR, strict=True)):
        cv2.imwrite(str(path / f"{n}.jpg"), image)
        lines.append(",".join(map(str, (f"{n}.jpg", *pose))))
    (path / "poses.csv").write_text("\n".join(lines))
    return "auto"


def as_video(images, path):
    size = images[0].shape[::-1]
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, size, isColor=False)
    for image in images:
        video.write(image)
    video.release()
    poses = path.with_suffix(".txt")
    poses.write_text("\n".join(tum_line(n / 10, pose) for n, pose in enumerate(TOUR)))
    return poses


def as_bag(images, path):
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    mcap = {"version": 9, "storage_plugin": rosbag2.StoragePlugin.MCAP}
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr

    def new(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, **mcap) as bag:
        kinds = {
            "/image": "sensor_msgs/msg/CompressedImage",
            "/pose": "geometry_msgs/msg/PoseStamped",
        }
        topics = [bag.add_connection(*topic, typestore=store) for topic in kinds.items()]
        for n, (image, (x, y, yaw)) in enumerate(zip(images, TOUR, strict=True), 1):
            header = new("std_msgs/Header", *[n] * ros1, new("builtin_interfaces/Time", n, 0), "")
            turn = new("geometry_msgs/Quaternion", 0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
            pose = new("geometry_msgs/Pose", new("geometry_msgs/Point", x, y, 0), turn)
            jpeg = cv2.imencode(".jpg", image)[1].ravel()
            for topic, fields in zip(topics, (("jpeg", jpeg), (pose,)), strict=True):
                message = store.types[topic.msgtype](header, *fields)
                bag.write(topic, n * 10**9, serialize(message, topic.msgtype))
    return "auto"


def mean_errors(kind, write, path):
    rig = Rig(WORLD, Optics(kind))
    poses = write([rig.image(pose) for pose in TOUR], path)
    with panoloc.build(path, path.with_suffix(".map"), poses=poses, thin=False) as site:
        assert site.camera.kind == kind
        found = [panoloc.Locator(site).locate(rig.image(pose)).pose for pose in QUERIES]
    pairs = zip(found, QUERIES, strict=True)
    return np.mean([(a.distance_to(b), abs(wrap(a.yaw - b.yaw))) for a, b in pairs], axis=0)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return mean_errors("panorama", as_images, tmp_path_factory.mktemp("plain") / "tour")


@pytest.mark.parametrize(
    ("kind", "write", "name"),
    [
        ("equirect", as_images, "tour"),
        ("mirror", as_video, "tour.mp4"),
        ("dual-fisheye", as_images, "tour"),
        ("panorama", as_bag, "tour.bag"),
        ("panorama", as_bag, "tour"),
    ],
)
def test_each_is_within_twice_the_error_of_plain_panoramas(plain, tmp_path, kind, write, name):
    metres, radians = mean_errors(kind, write, tmp_path / name)
    print(kind, name, metres, radians, plain)
    # Video compression leaves a few millimetres, however exact the plain case is.
    assert metres < max(2 * plain[0], 0.005) < 0.06
    assert radians < max(2 * plain[1], 0.001) < 0.02
