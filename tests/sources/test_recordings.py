import math
import sqlite3

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from panoloc.errors import SourceError
from panoloc.sources import read

EPOCH = 1_700_000_000


@pytest.fixture
def video(tmp_path, picture):
    def write(name, codec, count=50):
        writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter_fourcc(*codec), 10, (64, 32))
        for number in range(count):
            writer.write(picture(number)[..., ::-1].copy())
        writer.release()
        return tmp_path / name

    return write


@pytest.mark.parametrize(("name", "codec"), [("12:30 é.MP4", "mp4v"), ("run.avi", "MJPG")])
def test_video(video, name, codec, caplog, capfd):
    source = read(path := video(name, codec))
    assert (source.count, source.is_recording, source.is_live) == (50, True, False)
    frames = list(source)
    assert [frame.name for frame in frames] == [f"{name}#{n}" for n in range(50)]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 10)
    assert frames[0].image[..., 0].mean() > 150  # Red.
    for sampled, index in zip(source.sample(2), (12, 37), strict=True):
        assert (sampled.name, sampled.time) == (frames[index].name, frames[index].time)
        assert (sampled.image == frames[index].image).all()
    grey = read(path, grey=True)
    for frame, colour in zip(grey, frames, strict=True):
        assert cv2.absdiff(frame.image, cv2.cvtColor(colour.image, cv2.COLOR_RGB2GRAY)).mean() < 2
    assert {got for _, got in grey.prepared(lambda f: f.image.shape, (17, 4))} == {(16, 32)}
    assert (caplog.text, capfd.readouterr().err) == ("", "")


def test_sampling_a_long_video_seeks(video):
    source = read(video("run.mp4", "mp4v", 200))
    frames = {frame.name: frame.image for frame in source}
    assert [(f.image == frames[f.name]).all() for f in source.sample(3)] == [True] * 3


def test_a_video_cut_short(video, caplog):
    mp4, avi = video("run.mp4", "mp4v"), video("run.avi", "MJPG")
    for path in mp4, avi:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SourceError, match=r"run\.mp4: .*cut short"):
        read(mp4)
    assert 10 < len(list(read(avi))) < 30
    assert "run.avi: the video seems cut short" in caplog.text
    assert read(avi).sample(4)


def test_a_damaged_frame_shifts_no_name_or_time(video, caplog):
    path = video("run.avi", "MJPG")
    parts = path.read_bytes().split(b"\xff\xd8\xff")
    parts[21] = bytes(parts[21].index(b"00dc")) + parts[21][parts[21].index(b"00dc") :]
    path.write_bytes(b"\xff\xd8\xff".join(parts))
    source = read(path)
    times = {frame.name: frame.time for frame in source}
    assert times == pytest.approx({f"run.avi#{n}": n / 10 for n in range(50) if n != 20})
    assert source.skipped == 1
    assert "run.avi#20" in caplog.text


def test_video_poses_by_time_or_name(video, tmp_path):
    path, table = video("run.mp4", "mp4v"), tmp_path / "poses.csv"
    table.write_text("time,x,y\n0,0,0\n5,50,0")
    assert [f.pose.x for f in read(path, poses=table)] == pytest.approx(range(50))
    assert [f.pose.x for f in read(tmp_path, poses="auto")] == pytest.approx(range(50))
    assert not any(frame.pose for frame in read(path, poses="auto"))
    table.write_text("filename,x,y\nrun.mp4#3,7,0")
    assert [f.name for f in read(path, poses=table) if f.pose] == ["run.mp4#3"]
    for text, cause in (f"time,x,y\n{EPOCH},0,0", "one clock"), ("filename,x,y\na,0,0", "no row"):
        table.write_text(text)
        with pytest.raises(SourceError, match=cause):
            read(path, poses=table)


@pytest.fixture
def bag(tmp_path, picture):
    """Writes 20 images at 10 Hz, and between them poses that move 1 m/s and turn 1 rad/s."""

    def write(kind, topics=("/raw", "/odom")):
        ros1 = kind == "bag"
        store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        path = tmp_path / ("run.bag" if ros1 else "run")

        def new(name, *fields):
            return store.types[name.replace("/", "/msg/")](*fields)

        def message(topic, number, time):
            stamp = new("builtin_interfaces/Time", EPOCH + int(time), round(time % 1 * 1e9))
            header = new("std_msgs/Header", *[number] * ros1, stamp, "")
            if topic == "/raw":
                pixels = picture(number).ravel()
                return new("sensor_msgs/Image", header, 32, 64, "rgb8", 0, 192, pixels)
            if topic == "/jpeg":
                data = cv2.imencode(".jpg", picture(number)[..., ::-1])[1].ravel()
                return new("sensor_msgs/CompressedImage", header, "rgb8; jpeg compressed", data)
            turn = new("geometry_msgs/Quaternion", 0, 0, math.sin(time / 2), math.cos(time / 2))
            pose = new("geometry_msgs/Pose", new("geometry_msgs/Point", time, 2, 0), turn)
            if topic == "/pose":
                return new("geometry_msgs/PoseStamped", header, pose)
            twist = new("geometry_msgs/Twist", *[new("geometry_msgs/Vector3", 0, 0, 0)] * 2)
            pose = new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
            twist = new("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
            return new("nav_msgs/Odometry", header, "", pose, twist)

        if ros1:
            writer, serialize = rosbag1.Writer(path), store.serialize_ros1
        else:
            plugin = rosbag2.StoragePlugin[kind]
            writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
            serialize = store.serialize_cdr
        with writer:
            types = {topic: message(topic, 0, 0).__msgtype__ for topic in topics}
            links = {t: writer.add_connection(t, types[t], typestore=store) for t in topics}
            for number in range(20):
                for order, topic in enumerate(topics):
                    time = number / 10 + (0.03 if "sensor" in types[topic] else 0)
                    recorded = (EPOCH + 500) * 10**9 + number * 10**8 + order  # Another clock.
                    data = serialize(message(topic, number, time), types[topic])
                    writer.write(links[topic], recorded, data)
        return path

    return write


@pytest.mark.parametrize("kind", ["bag", "SQLITE3", "MCAP"])
@pytest.mark.parametrize("topics", [("/raw", "/odom"), ("/jpeg", "/pose")])
def test_bags(bag, number_of, kind, topics):
    path = bag(kind, topics)
    source = read(path, poses="auto")
    *frames, last = source
    assert (source.count, source.is_recording, last.name) == (20, True, f"{path.name}#19")
    assert [number_of(frame) for frame in frames] == list(range(19))
    for number, frame in enumerate(frames):
        time = number / 10 + 0.03
        assert (frame.time - EPOCH, *frame.pose) == pytest.approx((time, time, 2, time), abs=1e-5)
    assert last.pose is None  # It came after the last pose.
    assert [number_of(frame) for frame in source.sample(2)] == [5, 15]
    assert [number_of(frame) for frame in source.sample(5)] == [2, 6, 10, 14, 18]
    assert next(iter(read(path))).pose is None
    if path.is_dir():
        (storage,) = path.glob("run*")
        assert len(list(read(storage))) == 20
        (path / "metadata.yaml").unlink()
        assert len(list(read(path))) == 20


def test_a_folder_of_split_bags_is_one_source_but_two_recordings_are_not(bag, tmp_path):
    bag("bag").rename(tmp_path / "run_0.bag").copy(tmp_path / "run_1.bag")
    assert read(tmp_path).count == 40
    bag("bag").rename(tmp_path / "other.bag")
    with pytest.raises(SourceError, match=r"holds the recordings other\.bag, run_0"):
        read(tmp_path)


def test_several_topics_are_listed(bag):
    path = bag("MCAP", ("/raw", "/jpeg", "/odom", "/pose"))
    with pytest.raises(SourceError, match="topic= with one of /jpeg, /raw"):
        read(path)
    with pytest.raises(SourceError, match="poses= with one of /odom, /pose"):
        read(path, topic="/raw", poses="auto")
    with pytest.raises(SourceError, match="no pose topic /gone"):
        read(path, topic="/raw", poses="/gone")
    frame = next(iter(read(path, topic="raw", odometry="auto")))
    assert (frame.odometry.y, frame.pose) == (2, None)


def test_an_old_bag_without_definitions_and_with_a_bad_message(bag, caplog):
    path = bag("SQLITE3", ("/raw",))
    with sqlite3.connect(path / "run.db3") as database:
        database.execute("DELETE FROM message_definitions")
        database.execute("UPDATE messages SET data = substr(data, 1, 50) WHERE id = 4")
    database.close()
    source = read(path, poses="auto")
    assert (len(list(source)), source.skipped) == (19, 1)
    assert "run#3" in caplog.text


@pytest.mark.parametrize("kind", ["bag", "SQLITE3", "MCAP"])
def test_a_bag_cut_short(bag, kind):
    path = bag(kind)
    (storage,) = path.glob("run*") if path.is_dir() else [path]
    storage.write_bytes(storage.read_bytes()[:60_000])
    with pytest.raises(SourceError, match="damaged or cut short"):
        list(read(path))
