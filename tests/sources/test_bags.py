"""Bags as recorders leave them, and the poses, cameras and video in them."""

import math
import os
import shutil
import sqlite3
import struct
from contextlib import closing
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D
from panoloc.sources import bag_imu, one_recording, read
from panoloc.sources.bag_files import find_bag
from panoloc.sources.bag_index import Chunk
from panoloc.sources.bags import Bag
from panoloc.sources.recording import DEFINITIONS

KINDS = ["bag", "SQLITE3", "MCAP"]
STORES = {True: get_typestore(Stores.ROS1_NOETIC), False: get_typestore(Stores.ROS2_JAZZY)}
for each in STORES.values():
    for kind, text in DEFINITIONS.items():
        if kind not in each.types:
            each.register(get_types_from_msg(text, kind))


def build(store, kind, values):
    """A message from nested dictionaries. What they leave out is zero."""

    def field(node, detail, value):
        if node.name == "NAME":
            return build(store, detail, value or {})
        if node.name == "BASE":
            return value or ("" if detail[0] == "string" else 0)
        (inner, element), size = detail
        if inner.name == "NAME":
            return [build(store, element, each) for each in value]
        return np.asarray(np.zeros(size) if value is None else value, element[0])

    values = {name.lower(): value for name, value in values.items()}
    fields = store.fielddefs[kind][1]
    return store.types[kind](*(field(*how, values.get(name.lower())) for name, how in fields))


def stamp(time):
    return {"sec": int(time), "nanosec": round(time % 1 * 1e9)}


def message(topic, kind, time, **values):
    return topic, kind.replace("/", "/msg/"), time, {"header": {"stamp": stamp(time)}} | values


def write(path, kind, messages, packing=None):
    ros1 = kind == "bag"
    store = STORES[ros1]
    if ros1:
        writer = rosbag1.Writer(path := path.with_suffix(".bag"))
        writer.chunk_threshold = 3000
        if packing:
            writer.set_compression(rosbag1.Writer.CompressionFormat[packing])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[kind])
        if packing:
            writer.set_compression(rosbag2.CompressionMode[packing], rosbag2.CompressionFormat.ZSTD)
    with writer:
        links = {}
        for topic, name, time, values in sorted(messages, key=lambda each: each[2]):
            if topic not in links:
                links[topic] = writer.add_connection(topic, name, typestore=store)
            serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
            writer.write(links[topic], int(time * 1e9), serialize(build(store, name, values), name))
    return path


@pytest.fixture
def images(picture):
    """JPEGs at 4 Hz from 100 s on."""

    def make(numbers=range(12), topic="/cam"):
        jpegs = ((n, cv2.imencode(".jpg", picture(n)[..., ::-1])[1].ravel()) for n in numbers)
        kind = "sensor_msgs/CompressedImage"
        return [message(topic, kind, 100 + n / 4, format="jpeg", data=data) for n, data in jpegs]

    return make


@pytest.fixture
def numbers(number_of):
    return lambda source: [number_of(frame) for frame in source]


def parts_of(pose):
    return dict(zip("xyz", pose, strict=False)), dict(zip("xyzw", pose.quaternion, strict=True))


def posed(topic, time, pose):
    at, turn = parts_of(pose)
    values = {"position": at, "orientation": turn}
    return message(topic, "geometry_msgs/PoseStamped", time, pose=values)


def joint(topic, time, parent, child, pose):
    at, turn = parts_of(pose)
    each = {"header": {"stamp": stamp(time), "frame_id": parent}, "child_frame_id": child}
    each["transform"] = {"translation": at, "rotation": turn}
    return message(topic, "tf2_msgs/TFMessage", time, transforms=[each])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("kind", "packing"),
    [("bag", packing) for packing in (None, "BZ2", "LZ4")]
    + [(kind, packing) for kind in KINDS[1:] for packing in (None, "FILE", "MESSAGE")]
    + [("MCAP", "STORAGE")],
)
def test_any_packing_by_any_name_under_any_path(tmp_path, images, numbers, kind, packing):
    (tmp_path / "a").mkdir()
    name = write(tmp_path / "a/run", kind, images(), packing).name
    path = (tmp_path / "a").rename(tmp_path / os.fsdecode(b"50%25 #1?\xc3\xa9\xff")) / name
    for named in path, *(path.iterdir() if path.is_dir() else ()):
        assert numbers(read(named)) == list(range(12))


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("bag", "run_{0}.bag"),
        ("bag", "run_2026-01-01-10-00-{0:02}_{0}.bag"),
        ("SQLITE3", "run_{0}.db3"),
        ("MCAP", "{0}_run_2026_01_01-10_00_{0:02}.mcap"),
    ],
)
def test_a_split_recording(tmp_path, images, numbers, caplog, kind, pattern):
    (folder := tmp_path / "all").mkdir()

    def add(number, frames):
        path = write(tmp_path / f"p{number}", kind, images(frames))
        file = next(path.glob("p*")) if path.is_dir() else path
        return file.rename(folder / pattern.format(number))

    files = [add(9 + n, range(4 * n, 4 * n + 4)) for n in range(3)]
    assert find_bag(folder) == find_bag(files[1]) == files
    assert numbers(read(folder)) == list(range(12))
    assert [n for file in files for n in numbers(read(file))] == list(range(12))
    assert numbers(read(files[::-1])) == list(range(12))
    assert numbers(read([str(file) for file in files[1:]])) == list(range(4, 12))
    assert one_recording(files) and one_recording(files[:2])
    assert not any(map(one_recording, ([], files[::2], files[:1] * 2, [files[0], folder])))
    (empty := folder / pattern.format(12)).touch()
    assert (numbers(Bag(folder, None)), empty.name in caplog.text) == (list(range(12)), True)
    empty.unlink()
    later = add(12, range(400, 404))
    assert (find_bag(folder), find_bag(files[0]), find_bag(later)) == (None, files, [later])
    with pytest.raises(SourceError, match="consecutive files of one bag"):
        read([*files, later])


def test_stale_metadata_and_unknown_types(tmp_path, images, numbers):
    path = write(tmp_path / "run", "SQLITE3", [*images(), message("/s", "std_msgs/String", 100)])
    with closing(sqlite3.connect(path / "run.db3")) as database, database:
        database.execute("UPDATE message_definitions SET encoding = 'unknown'")
    metadata = (path / "metadata.yaml").read_text()
    for text in metadata.replace(": sqlite3", ': ""'), metadata.replace("run.db3", "old.db3"), "":
        (path / "metadata.yaml").write_text(text)
        assert numbers(read(path)) == list(range(12))


def test_a_listed_file_that_is_missing_is_named(tmp_path, images, caplog):
    path = write(tmp_path / "run", "MCAP", images())
    text = (path / "metadata.yaml").read_text().replace("- run.mcap", "- run.mcap\n  - next.mcap")
    (path / "metadata.yaml").write_text(text)
    assert len(list(read(path))) == 12
    assert "next.mcap is missing" in caplog.text


def test_a_later_file_borrows_static_transforms_from_the_first(tmp_path, images):
    drive = [joint("/tf", 100 + n / 4, "odom", "base", Pose3D(n)) for n in range(12)]
    write(tmp_path / "a_0", "bag", [joint("/tf_static", 100, "base", "eye", Pose3D(z=1))])
    path = write(tmp_path / "a_1", "bag", images() + drive)
    assert next(iter(read(path, poses="odom:eye"))).pose3d == Pose3D(z=1)


def test_a_write_ahead_log_is_read_and_left_alone(tmp_path, images):
    path, crashed = write(tmp_path / "run", "SQLITE3", images()), tmp_path / "crashed"
    with closing(sqlite3.connect(path / "run.db3")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; INSERT INTO messages (topic_id, timestamp, data) "
            "SELECT topic_id, timestamp + 1e10, data FROM messages"
        )
        shutil.copytree(path, crashed, ignore=shutil.ignore_patterns("*-shm", "*.yaml"))
    for folder in crashed, path:
        before = contents(folder)
        assert (len(list(read(folder))), contents(folder)) == (24, before)


@pytest.mark.parametrize("packing", [None, "LZ4"])
def test_a_ros1_bag_whose_recorder_was_killed(tmp_path, images, numbers, caplog, packing):
    data = write(tmp_path / "run", "bag", images(), packing).read_bytes()
    at = data.index(b"index_pos=") + 10
    data = data[:at] + bytes(8) + data[at + 8 : int.from_bytes(data[at : at + 8], "little")]
    (path := tmp_path / "crashed.bag.active").write_bytes(data[:-5])
    assert numbers(Bag(path, None)) == list(range(12))
    assert "ends early" in caplog.text
    assert "damaged" not in caplog.text
    if not packing:  # The last chunk is still open, so it says that it holds nothing.
        start = data.rindex(b"compression=")
        at = data.index(b"size=", start - 30) + 5
        data = data[:start] + data[start:].replace(data[at : at + 4], bytes(4), 2)
        path.write_bytes(data[: data.rindex(b"\xff\xd9")])
        assert numbers(Bag(path, None)) == list(range(11))


def test_an_mcap_without_chunks_or_an_end(tmp_path, images, numbers):
    data = (write(tmp_path / "run", "MCAP", images()) / "run.mcap").read_bytes()
    at = 8
    while data[at] != 6:
        at += 9 + struct.unpack_from("<Q", data, at + 1)[0]
    end = at + 9 + struct.unpack_from("<Q", data, at + 1)[0]
    for cut, count in (data[:end] + bytes(99), 12), (data[:at] + data[at + 49 : end - 9], 11):
        (tmp_path / "crashed.mcap").write_bytes(cut)
        assert numbers(read(tmp_path / "crashed.mcap")) == list(range(count))


def test_a_damaged_chunk_loses_only_its_own_frames(tmp_path, images):
    path = write(tmp_path / "run", "bag", images(), "BZ2")
    before, _, after = path.read_bytes().rpartition(b"BZh9")
    path.write_bytes(before + b"????" + after)
    source = read(path)
    assert 6 < len(list(source)) == 12 - source.skipped < 12


@pytest.mark.parametrize(
    ("topic", "step"), [("/goal_pose", 0.25), ("/initialpose", 0.25), ("/somewhere", 4)]
)
def test_only_a_topic_that_tracks_the_robot_is_taken_unasked(tmp_path, images, caplog, topic, step):
    others = images() + [posed(topic, 100 + n * step, Pose3D(9, n)) for n in range(12)]
    path = write(tmp_path / "a", "MCAP", others)
    assert not any(frame.pose for frame in read(path, poses="auto"))
    assert topic in caplog.text
    assert next(iter(read(path, poses=topic))).pose.x == 9
    drive = [posed("/stage/pose", 100 + n / 4, Pose3D(n)) for n in range(12)]
    path = write(tmp_path / "b", "MCAP", others + drive)
    assert [frame.pose.x for frame in read(path, poses="auto")] == pytest.approx(range(12))


def test_optical_poses(tmp_path, images):
    drive = [posed("/camera_pose", 100 + n / 4, Pose3D(z=n / 2)) for n in range(12)]
    *_, last = read(write(tmp_path / "run", "MCAP", images() + drive), poses="auto")
    assert last.pose3d == pytest.approx(Pose3D(5.5))


@pytest.mark.parametrize("kind", KINDS)
def test_tf(tmp_path, images, kind):
    drift, mount = Pose3D(5, 0, 0, math.pi / 2), Pose3D(0.2, 0, 1, 0, 0.3)
    lens = Pose3D(yaw=-math.pi / 2, roll=-math.pi / 2)
    tree = [joint("/tf_static", 1, "base_link", "camera", mount)]
    tree += [joint("/tf_static", 1, "camera", "optical", lens)]
    tree += [joint("/tf", 99.5 + n, "/map", "odom", drift) for n in range(5)]
    tree += [joint("/tf", 99.9 + n / 5, "odom", "base_link", Pose3D(n / 5)) for n in range(20)]
    path = write(tmp_path / "run", kind, images() + tree)
    for body in "camera", "optical":
        for frame in read(path, poses=f"map:{body}", odometry="odom:base_link"):
            assert frame.odometry == pytest.approx((frame.time - 99.9, 0, 0))
            right = 5, frame.time - 99.7, 1, math.pi / 2, 0.3, 0
            assert frame.pose3d == pytest.approx(right, abs=1e-6)
    for frames, cause in ("map:foot", "frames are: base_link, "), ("base_link:camera", "fixed"):
        with pytest.raises(SourceError, match=cause):
            read(path, poses=frames)


def test_satellite_fixes(tmp_path, images):
    def fix(n):
        place = {"latitude": 45 + n / 111132, "longitude": 7, "altitude": 300 + n}
        status = {"status": -1 if n in (0, 5) else 0}
        return message("/fix", "sensor_msgs/NavSatFix", 100 + n / 4, status=status, **place)

    path = write(tmp_path / "run", "MCAP", images() + [fix(n) for n in range(12)])
    frames = list(source := read(path, poses="auto"))
    assert source.origin == (45 + 1 / 111132, 7)
    assert [n for n, frame in enumerate(frames) if not frame.pose] == [0, 5]
    assert (frames[11].pose3d, frames[11].has_yaw) == (
        pytest.approx(Pose3D(0, 10), abs=0.01),
        False,
    )
    *_, last = read(path, poses="/fix", origin=(45, 7))
    assert last.pose.y == pytest.approx(11, abs=0.01)


@pytest.mark.parametrize("kind", ["bag", "MCAP"])
def test_camera_info_describes_the_images_as_recorded(tmp_path, images, kind):
    lens = {"k": [80, 0, 64, 0, 80, 32, 0, 0, 1], "p": [70, 0, 60, 0, 0, 70, 30, 0, 0, 0, 1, 0]}
    lens |= {"d": [0.1] * 4, "distortion_model": "equidistant", "width": 128, "height": 64}
    info = message("/a/camera_info", "sensor_msgs/CameraInfo", 99, binning_x=2, binning_y=2, **lens)
    topics = "/a/image_raw/compressed", "/a/image_rect_color/compressed", "/b/image_raw"
    path = write(tmp_path / "run", kind, [info, *(m for t in topics for m in images([0], t))])
    raw, flat, other = (read(path, topic=topic).sample(1)[0].camera_info for topic in topics)
    for info, right in (raw, (40, 0.1, "equidistant")), (flat, (35, 0, "plumb_bob")):
        k, d = (info.K, info.D) if kind == "bag" else (info.k, info.d)
        assert (k[0], d[0], info.distortion_model, info.width) == (*right, 64)
    assert other is None


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
def test_planar_yuv(picture, encoding):
    image = picture(20)
    stored = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv444p").to_ndarray()
    luma, chroma = stored[0], np.dstack(stored[1:])
    chroma = chroma if encoding == "nv24" else chroma[::2, ::2, :: 1 if encoding == "nv12" else -1]
    padded = [np.pad(p.reshape(len(p), -1), ((0, 0), (0, p[0].size // 8))) for p in (luma, chroma)]
    data = b"".join(plane.tobytes() for plane in padded)
    ros = SimpleNamespace(data=data, encoding=encoding, width=64, height=32, step=72)
    assert cv2.absdiff(next(iter(read(ros))).image, image).mean() < 2
    assert (next(iter(read(ros, grey=True))).image == luma).all()
    ros.data = data[:-1]
    with pytest.raises(SourceError, match="check the publisher"):
        list(read(ros))


@pytest.mark.parametrize(
    ("kind", "encoder", "name"),
    [
        ("foxglove_msgs/CompressedVideo", "libx264", "h264"),
        ("ffmpeg_image_transport_msgs/FFMPEGPacket", "libx265", "hevc;yuv420p;bgr8;bgr8"),
        ("sensor_msgs/CompressedImage", "libx264", "h264"),
    ],
)
def test_video_packets(tmp_path, picture, number_of, caplog, kind, encoder, name):
    codec = av.CodecContext.create(encoder, "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 64, 32, "yuv420p", Fraction(1, 4)
    settings = "keyint=8:min-keyint=8:scenecut=0:open-gop=0:bframes=2:qp=8"
    codec.options = {f"{encoder[3:]}-params": settings}
    pictures = [av.VideoFrame.from_ndarray(picture(n), "rgb24") for n in range(32)]
    for n, each in enumerate(pictures):
        each.pts = n
    packets = [packet for each in (*pictures, None) for packet in codec.encode(each)]
    messages = []
    for n, packet in enumerate(packets):
        shown = stamp(100 + packet.pts)
        values = {"format": name, "encoding": name, "data": list(bytes(packet))}
        values |= {"timestamp": shown, "header": {"stamp": shown}}
        messages.append(message("/cam", kind, 100 + n, **values))
    source = read(write(tmp_path / "run", "MCAP", messages[3:]))  # Recording began late.
    frames = list(source)
    assert [frame.time - 100 for frame in frames] == list(range(8, 32))
    assert all(abs(number_of(frame) + 100 - frame.time) <= 1 for frame in frames)
    assert "5 frames before the first key frame" in caplog.text
    assert [frame.time - 100 for frame in source.sample(3)] == [8, 16, 24]
    messages[12][3]["data"] = [0, 0, 0, 1, *[255] * 20]
    source = read(write(tmp_path / "spoiled", "MCAP", messages))
    frames = list(source)
    assert all(abs(number_of(frame) + 100 - frame.time) <= 1 for frame in frames)
    assert 24 <= len(frames) == 32 - source.skipped < 32


def imu(lean, *, mounting=None, frame="imu", topic="/imu", gives="both", rate=200):
    """From 99 to 104 s, on a robot whose pose is `lean(time)` and which shakes at 6 Hz."""
    for time in np.arange(99, 104, 1 / rate):
        pose = lean(time).compose(mounting or Pose3D())
        push = pose.rotation.T @ (2 * math.sin(math.tau * 6 * time), 0, 9.8)
        turn = {
            "both": pose,
            "accelerometer": Pose3D(),
            "north-east-down": Pose3D(roll=math.pi).compose(pose),
        }[gives]
        yield message(
            topic,
            "sensor_msgs/Imu",
            time,
            header={"stamp": stamp(time), "frame_id": frame},
            orientation=parts_of(turn)[1],
            linear_acceleration=dict(zip("xyz", push, strict=True)),
        )


def nodding(time):
    return Pose3D(yaw=time, pitch=0.1 * (time - 101.5), roll=0.1)


def assert_gravity(frames, lean):
    assert frames
    for frame in frames:
        assert frame.gravity == pytest.approx(9.8 * lean(frame.time).rotation[2], abs=0.1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gives", ["both", "accelerometer", "north-east-down"])
def test_gravity_is_turned_into_the_robots_frame(tmp_path, images, kind, gives):
    on_mast, in_mast = Pose3D(yaw=1.5), Pose3D(roll=2.0)
    static = [
        joint("/tf_static", 99, "r2/base_link", "mast", on_mast),
        joint("/tf_static", 99, "mast", "imu", in_mast),
    ]
    readings = imu(nodding, mounting=on_mast.compose(in_mast), gives=gives, rate=100)
    source = read(write(tmp_path / "run", kind, [*images(), *static, *readings]))
    assert_gravity([*source, *source.sample(2)], nodding)


@pytest.mark.parametrize(
    ("frame", "roll", "is_used"),
    [("imu", 0.1, True), ("imu", 1.5, False), ("base_link", 1.5, True)],
)
def test_an_imu_of_unknown_mounting_must_be_about_level(tmp_path, images, frame, roll, is_used):
    readings = imu(lambda time: Pose3D(roll=roll), frame=frame, rate=20)
    frames = list(read(write(tmp_path / "run", "bag", [*images(), *readings])))
    assert [frame.gravity is not None for frame in frames] == [is_used] * 12


def test_no_gravity_from_several_imus_or_in_a_dropout(tmp_path, images):
    readings = list(imu(nodding, rate=20))
    two = write(tmp_path / "two", "bag", [*images(), *readings, *imu(nodding, topic="/b", rate=5)])
    assert {frame.gravity for frame in read(two)} == {None}
    cut = write(tmp_path / "cut", "bag", images() + [each for each in readings if each[2] < 101])
    assert [frame.gravity is None for frame in read(cut)] == [False] * 5 + [True] * 7


def test_a_fast_imu_is_thinned_and_chunks_are_unpacked_once(tmp_path, images, monkeypatch):
    source = read(write(tmp_path / "run", "bag", [*images(), *imu(nodding, rate=400)], "LZ4"))
    source.sample(1)
    loaded, parsed = [], []
    load, parse = Chunk.load, bag_imu._measured
    monkeypatch.setattr(
        Chunk, "load", lambda chunk, file: loaded.append(chunk) or load(chunk, file)
    )
    monkeypatch.setattr(bag_imu, "_measured", lambda each: parsed.append(each) or parse(each))
    assert_gravity(list(source), nodding)
    assert len(parsed) < 250
    assert len(loaded) <= len(set(loaded)) + 1


def mcap_record(op, *parts):
    """Text gets its length before it."""
    content = b"".join(
        struct.pack("<I", len(part)) + part.encode() if isinstance(part, str) else part
        for part in parts
    )
    return struct.pack("<BQ", op, len(content)) + content


@pytest.mark.parametrize("in_summary", [(), ("channel",), ("schema",)])
def test_mcap_definitions_may_lie_in_any_earlier_chunk(tmp_path, images, numbers, in_summary):
    """As the `mcap` package writes them: when they are registered, and again only on request."""
    kind, store = "sensor_msgs/msg/CompressedImage", STORES[False]
    defined = {
        "schema": mcap_record(3, b"\1\0", kind, "ros2msg", ""),
        "channel": mcap_record(4, b"\1\0\1\0", "/cam", "cdr", ""),
    }

    def chunk(before, channel, time, data, compression=""):
        records = before + mcap_record(5, struct.pack("<HIQQ", channel, 0, time, time), data)
        head = struct.pack("<QQQI", time, time, len(records), 0)
        index = mcap_record(7, struct.pack("<HIQQ", channel, 16, time, len(before)))
        return mcap_record(6, head, compression, struct.pack("<Q", len(records)), records) + index

    def saved(compression):
        parts = [b"\x89MCAP0\r\n", mcap_record(1, "ros2", "")]
        parts.append(mcap_record(4, b"\2\0\0\0", "/notes", "json", ""))
        parts.append(chunk(b"".join(defined.values()), 2, 0, b"{}", compression))
        for time, (*_, values) in enumerate(images()):
            parts.append(
                chunk(b"", 1, time, bytes(store.serialize_cdr(build(store, kind, values), kind)))
            )
        parts += [*(defined[name] for name in in_summary), mcap_record(2, bytes(20)), parts[0]]
        (tmp_path / "run.mcap").write_bytes(b"".join(parts))
        return tmp_path / "run.mcap"

    assert numbers(read(saved(""))) == list(range(12))
    with pytest.raises(SourceError, match="compression, 'brotli', isn't supported"):
        read(saved("brotli"))
