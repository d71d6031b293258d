"""All six degrees of freedom, in whichever axes and format they come."""

import math
import struct

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D
from panoloc.sources import read, tum_line
from panoloc.sources.file_poses import pose_files
from panoloc.sources.rotations import between
from panoloc.sources.tables import parse_table

LEAN = math.radians(30)
# The optical frame in the camera's own, as REP 103's users write it: rpy = -pi/2, 0, -pi/2.
LENS = Pose3D(yaw=-math.pi / 2, roll=-math.pi / 2)


def walk(turn=0.0, slope=0.0, pitch=0.0, roll=0.0, yaw=0.0, wobble=0.0, count=40):
    """Steps of 0.25 m that turn through `turn` in all."""
    random, at, poses = np.random.default_rng(0), np.zeros(3), []
    for heading in yaw + np.linspace(0, turn, count):
        poses.append(Pose3D(*at, *random.normal((heading, pitch, roll), wobble)))
        at = at + 0.25 * np.array([math.cos(heading), math.sin(heading), math.tan(slope)])
    return poses


def through_tum(poses):
    return [e.pose for e in parse_table("t", [tum_line(n, p) for n, p in enumerate(poses)]).entries]


def assert_same(found, poses, within=1e-4):
    for a, b in zip(found, poses, strict=True):
        assert a.distance_to(b) < within
        assert abs(a.rotation - b.rotation).max() < within


WALKS = [
    {},
    {"turn": 6},
    {"turn": 0.8},
    {"yaw": -math.pi / 2},
    {"pitch": LEAN, "wobble": 0.03},
    {"pitch": -LEAN, "turn": 3},
    {"roll": LEAN, "turn": 6},
    {"roll": -LEAN},
    {"slope": 0.7, "pitch": LEAN},
    {"slope": -0.7, "pitch": LEAN, "turn": 9, "wobble": 0.1},
]


@pytest.mark.parametrize("how", [*WALKS, {"roll": math.pi, "turn": 3}, {"slope": 1.4, "turn": 6}])
def test_poses_with_z_up_stay_as_they_are(how):
    assert_same(through_tum(walk(**how)), walk(**how))


@pytest.mark.parametrize("how", WALKS)
def test_an_optical_orientation_in_a_level_world(how):
    assert_same(through_tum([pose.compose(LENS) for pose in walk(**how)]), walk(**how))


@pytest.mark.parametrize("how", [*WALKS[:3], *WALKS[4:7], {"pitch": LEAN, "turn": 6}])
def test_a_world_that_is_the_first_optical_frame_is_levelled(how):
    poses = walk(**how)
    first = poses[0].compose(LENS)
    found = through_tum([first.step_to(pose.compose(LENS)) for pose in poses])
    steps = [[path[0].planar.step_to(p.planar) for p in path] for path in (found, poses)]
    assert np.array(steps[0])[:, :2] == pytest.approx(np.array(steps[1])[:, :2], abs=0.1)
    assert max(abs(pose.z) for pose in found) < 0.4


@pytest.mark.parametrize("turn", [0, 6])
def test_opengl_axes_are_refused(turn):
    eye = Pose3D(yaw=-math.pi / 2, roll=math.pi / 2)  # x right, y up, z backwards.
    with pytest.raises(SourceError, match="optical frame"):
        through_tum([eye.step_to(pose.compose(eye)) for pose in walk(turn)])


def test_poses_between_turn_about_one_axis():
    random = np.random.default_rng(0)
    for a, b in ((Pose3D(*random.normal(0, 2, 6)) for _ in "ab") for _ in range(20)):
        right = Slerp([0, 1], Rotation.from_matrix([a.rotation, b.rotation]))(0.3).as_matrix()
        position = 0.7 * a.position + 0.3 * b.position
        assert_same([between(a, b, 0.3)[0]], [Pose3D.from_matrix(position, right)], 1e-9)


def test_height_and_lean_in_a_table(folder, caplog):
    root = folder("a.jpg")

    def pose(header, row):
        (root / "poses.csv").write_text(f"filename,x,y,{header}\na.jpg,1,2,{row}")
        return next(iter(read(root, poses="auto"))).pose3d

    whole = pytest.approx((1, 2, 3, math.pi / 2, LEAN, -LEAN))
    assert pose("z_cm,yaw_deg,pitch_deg,Roll [deg]", "300,90,30,-30") == whole
    assert pose("z,yaw,pitch,roll", f"3,{math.pi / 2},{LEAN},{-LEAN}") == whole
    assert not caplog.text
    assert pose("yaw_deg,pitch", "0,1.2") == pose("yaw,pitch", "0,12") == Pose3D(1, 2)
    assert "pitch may be in degrees" in caplog.text


def test_kitti_goes_by_row(folder):
    poses = walk(turn=2, count=12)
    root = folder(*(f"image_0/{n:06}.png" for n in range(12)))
    seen = [LENS.step_to(pose.compose(LENS)) for pose in poses]
    np.savetxt(root / "00.txt", [np.c_[p.rotation, p.position].ravel() for p in seen], "%e")
    assert_same([frame.pose3d for frame in read(root, poses=root / "00.txt")], poses)


def test_euroc_is_moved_from_the_body_to_the_camera(folder, caplog):
    poses, times = walk(turn=2, count=4), [1403636579763555584 + n * 10**8 for n in range(4)]
    root = folder(*(f"cam0/data/{time}.png" for time in times))
    camera = Pose3D(-0.02, -0.06, 0.01, math.pi / 2)  # On a body whose x is up.
    (root / "truth").mkdir()
    rows = ["#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], "]
    rows[0] += "q_RS_y [], q_RS_z [], v_RS_R_x [m s^-1]"
    for time, pose in zip(times, poses, strict=True):
        body = pose.compose(LENS).compose(camera.inverse())
        rows.append(",".join(map(str, (time, *body[:3], *np.roll(body.quaternion, 1), 0))))
    (table := root / "truth/data.csv").write_text("\n".join(rows))
    assert not any(frame.has_yaw for frame in read(root, poses=table))
    assert "only its positions" in caplog.text
    for name, mount in ("cam0", camera), ("truth", Pose3D()):
        matrix = np.r_[np.c_[mount.rotation, mount.position].ravel(), 0, 0, 0, 1].tolist()
        (root / name / "sensor.yaml").write_text(f"%YAML:1.0\nT_BS:\n  data: {matrix}")
    assert_same([frame.pose3d for frame in read(root, poses=table)], poses)


@pytest.mark.parametrize("name", ["images.txt", "images.bin"])
def test_colmap_is_inverted_levelled_and_scaled(folder, name):
    poses, world = walk(turn=5, pitch=0.3, count=12), Pose3D(1, 2, 3, 0.4, 1.1, 2.5)
    root = folder(*(f"a {n}.jpg" for n in range(12)))
    text, binary = "# Image list with two lines of data per image:\n", struct.pack("<Q", 12)
    for n, pose in reversed(list(enumerate(poses))):
        seen = pose.compose(LENS).step_to(world)
        numbers = *np.roll(seen.quaternion, 1), *seen.position / 2
        text += f"{n} {' '.join(map(str, numbers))} 1 a {n}.jpg\n{'1.5 2.5 -1' * (n % 2)}\n"
        binary += struct.pack("<I7dI", n, *numbers, 1) + f"a {n}.jpg\0".encode()
        binary += struct.pack("<Q2dq", 1, 1.5, 2.5, -1)
    (root / name).write_bytes(text.encode() if name.endswith("txt") else binary)
    with pytest.raises(SourceError, match=r"no scale.*spacing="):
        read(root, poses=root / name)
    found = [frame.pose3d for frame in read(root, poses=root / name, spacing=2)]
    assert_same(*([path[0].step_to(pose) for pose in path] for path in (found, poses)))
    assert np.array(found)[:, 4:] == pytest.approx(np.array(poses)[:, 4:], abs=1e-3)


@pytest.mark.parametrize("timed", [False, True])
def test_a_bob_video_goes_by_row(tmp_path, picture, timed):
    video = cv2.VideoWriter(str(tmp_path / "db.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 5, (64, 32))
    for n in range(6):
        video.write(picture(n))
    video.release()
    rows = [["X [mm]", "Y [mm]", "Z [mm]", "Heading [degrees]", "Timestamp [ms]"]]
    rows += [[""] * 5 if n == 2 else [f"{n}000", "0", "10", "90", f"{n * 250}"] for n in range(6)]
    table = tmp_path / "database_entries.csv"
    table.write_text("\n".join(", ".join(row[: 4 + timed]) for row in rows))
    assert [f.pose and f.pose.x for f in read(tmp_path, poses="auto")] == [0, 1, None, 3, 4, 5]
    assert pose_files(tmp_path) == [table]


def test_timed_poses_need_a_clock(tmp_path, picture):
    stream, table = tmp_path / "run.mjpg", tmp_path / "p.csv"
    stream.write_bytes(b"".join(cv2.imencode(".jpg", picture(n))[1].tobytes() for n in range(6)))
    table.write_text("time,x,y,yaw\n0,0,0,0\n1,5,0,0")
    for use in "poses", "odometry":
        with pytest.raises(SourceError, match=r"stores no times.*fps="):
            read(stream, **{use: table})
    assert [f.pose.x for f in read(stream, poses=table, fps=5)] == pytest.approx(range(6))
