"""The service as a robot with no ROS uses it."""

import io
import json
import math
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

import panoloc
from panoloc import Pose
from panoloc.service.inbox import Inbox
from panoloc.simulation import Robot

MOUNT = Pose(0.2, 0.1)
SERVE = sys.executable, "-m", "panoloc", "serve"
PATIENT = "--timeout=3600"


def is_zero(drive):
    return (drive.speed, drive.turn_rate) == (0, 0)


@pytest.fixture
def moving(line, connect):
    client = connect(line.path)
    assert client.send("go_to", goal="küche", id=7)["reply"].id == 7
    assert client.show(line.rig.image(Pose(0.2, 0)))["drive"].speed > 0
    return client


def test_with_no_goal_it_locates_and_leaves_the_wheels_alone(line, connect):
    client, image = connect(line.path), line.rig.image(Pose(0.65, 0.05, 0.3))
    assert client.first["ready"].version == 1
    said = client.send("image", cv2.imencode(".png", image)[1].tobytes(), time=12.5)
    assert (said["state"].status, said["state"].place, said["state"].time) == ("idle", 3, 12.5)
    assert said["state"].pose == pytest.approx([0.65, 0.05, 0.3], abs=0.02)
    assert "drive" not in said and "drive" not in client.send("cancel")


@pytest.mark.parametrize("has_odometry", [True, False])
def test_a_camera_off_the_axis_gives_the_robots_pose_as_it_turns(line, connect, has_odometry):
    client = connect(line.path, camera_at=MOUNT)
    for count in range(24):
        pose = Pose(1.0, 0.0, panoloc.geometry.wrap(count * math.tau / 24))
        odometry = Pose(5, 5, 1).compose(pose) if has_odometry else None
        state = client.show(line.rig.image(pose.compose(MOUNT)), odometry=odometry)["state"]
        assert Pose(*state.pose).distance_to(pose) < 0.03


@pytest.mark.parametrize("mount", [MOUNT, Pose(-0.15, 0)])
def test_it_drives_within_its_limits_arrives_and_then_lets_go(line, connect, mount):
    client, robot = connect(line.path, camera_at=mount), Robot(line.rig.world, Pose(0.5, 0.1, 2.5))
    client.send("go_to", goal=[1.6, -mount.y, 0])
    for count in range(120):
        image = line.rig.image(robot.pose.compose(mount))
        said = client.show(image, time=count / 5, odometry=robot.odometry)
        assert 0 <= said["drive"].speed <= 0.3 and abs(said["drive"].turn_rate) <= 0.7
        robot.drive(said["drive"].speed, said["drive"].turn_rate, 0.2)
        if said["state"].status != "going":
            break
    assert said["state"].status == "arrived" and is_zero(said["drive"])
    assert robot.pose.distance_to(Pose(1.6, -mount.y)) < 0.25
    said = client.show(line.rig.image(Pose(0.2, 0)), time=99)
    assert said["state"].status == "arrived" and "drive" not in said


@pytest.mark.parametrize("cause", ["blank", "late", "future", "no_image", "bad_image"])
def test_it_stops_in_doubt_and_goes_on_afterwards(moving, line, clock, cause):
    image = line.rig.image(Pose(0.25, 0))
    if cause == "no_image":
        clock.seconds += 0.4
        assert moving.wait() == {}
        clock.seconds += 0.11
    said = {
        "blank": lambda: moving.show(0 * image),
        "late": lambda: moving.show(image, age=0.6),
        "future": lambda: moving.show(image, age=-0.6),
        "no_image": moving.wait,
        "bad_image": lambda: moving.send("image", b"not a JPEG"),
    }[cause]()
    assert is_zero(said["drive"])
    assert (said["state"].status, said["state"].reason) == ("lost", cause.replace("future", "late"))
    assert moving.show(line.rig.image(Pose(0.3, 0)))["drive"].speed > 0


@pytest.mark.parametrize(
    ("kind", "fields", "answer"),
    [
        ("cancel", {}, "stopped"),
        ("go_to", {"goal": "attic"}, "no place is labelled 'attic'"),
        ("go_to", {"goal": __file__}, "no place is labelled"),
        ("go_to", {"goal": 99}, "no place 99"),
        ("go_to", {"goal": [50, 50, 0]}, "no place is near"),
        ("go_to", {"gaol": 3}, "unknown field `gaol`"),
        ("follow", {"name": "rows"}, "no pass is called"),
        ("halt", {}, "makes no sense"),
        ("start_teaching", {}, "teaching"),
    ],
)
def test_a_cancel_or_a_refused_order_drops_the_goal(moving, line, kind, fields, answer):
    said = moving.send(kind, id="a", **fields)
    assert is_zero(said["drive"]) and answer in said["reply"].message and said["reply"].id == "a"
    assert said["reply"].ok == (kind in ("cancel", "start_teaching"))
    assert "drive" not in moving.show(line.rig.image(Pose(0.3, 0)))


def test_another_cameras_image_drops_the_goal_and_is_named_once(moving, line):
    square = line.rig.image(Pose(0, 0))[:, :128].copy()
    first, second = moving.show(square), moving.show(square)
    assert is_zero(first["drive"]) and "another camera" in first["reply"].message
    assert set(second) == {"state"} and second["state"].goal is None


def test_a_new_goal_turns_the_robot_round(moving, line):
    assert moving.send("go_to", goal=0)["state"].goal == "0"
    drive = moving.show(line.rig.image(Pose(0.4, 0)))["drive"]
    assert (drive.speed, abs(drive.turn_rate)) == (0, 0.7)


def test_the_present_place_is_labelled_and_can_be_a_goal_at_once(line, connect, tmp_path):
    client = connect(Path(shutil.copy(line.path, tmp_path)))
    assert "no fix" in client.send("label", name="=tap")["reply"].message
    client.show(line.rig.image(Pose(0.6, 0)))
    assert client.send("label", name="=tap")["reply"].message == "place 3 is '=tap'"
    assert client.send("go_to", goal="=tap")["reply"].ok


def saved(client):
    said = client.send("stop_teaching")
    while said.get("state") is None or said["state"].status == "saving":
        client.inbox.take(60)
        said = client.wait()
    return said["reply"]


def test_two_passes_are_taught_in_metres_with_a_label(line, connect, tmp_path):
    client = connect(tmp_path / "new.map")
    assert "teach a pass first" in client.send("go_to", goal=0)["reply"].message
    assert client.show(line.rig.image(Pose(0, 0)))["state"].reason == "no_map"
    client.send("start_teaching")
    assert "no usable image" in saved(client).message
    for start, name in (0, "dock"), (0.5, "door"):
        client.send("start_teaching")
        for pose in [Pose(start + 0.1 * n, 0) for n in range(20)]:
            assert client.show(line.rig.image(pose), odometry=pose)["state"].status == "teaching"
        assert "still teaching" in client.send("go_to", goal=0)["reply"].message
        assert client.send("label", name=name)["reply"].ok
        assert "in metres" in saved(client).message
    assert client.send("go_to", goal="door")["reply"].ok
    with panoloc.Map.open(tmp_path / "new.map") as site:
        dock, door = (site.place(site.find(name)[0]).pose for name in ("dock", "door"))
    assert dock.distance_to(door) == pytest.approx(0.5, abs=0.15)


def test_only_the_newest_image_waits_and_no_order_is_lost():
    records = [{"type": "image", "time": 1}, {"type": "cancel"}, {"type": "image", "time": 2}]
    inbox = Inbox(io.BytesIO("\n\n".join(map(json.dumps, records)).encode()))
    inbox.start()
    inbox._thread.join()
    assert [getattr(letter.record, "time", None) for letter in inbox.take(0)] == [None, 2]


def record(image, **fields):
    data = cv2.imencode(".png", image)[1].tobytes()
    return json.dumps({"type": "image", "bytes": len(data), **fields}).encode() + b"\n" + data


@pytest.mark.parametrize("has_map", [True, False])
def test_an_unknown_camera_is_refused_before_it_is_ready(line, tmp_path, has_map):
    path = line.path if has_map else tmp_path / "new.map"
    done = subprocess.run([*SERVE, path, "--camera", "bogus"], input=b"", capture_output=True)
    [message] = done.stderr.decode().splitlines()
    assert message.startswith("panoloc: bogus: no such camera or file; pass auto")
    assert (done.returncode, done.stdout) == (1, b"")


@pytest.mark.parametrize("camera", ["auto", "Dual_Fisheye", "fisheye:lens.yaml#cam1"])
def test_a_kind_or_a_file_is_taken_as_the_camera(line, connect, tmp_path, monkeypatch, camera):
    monkeypatch.chdir(tmp_path)
    Path("lens.yaml").touch()
    assert "ready" in connect(line.path, camera=camera).first


def test_a_stream_that_has_lost_its_place_ends_with_one_line_and_a_stop(line):
    given = b'{"type": "go_to", "goal": 9}\n' + record(line.rig.image(Pose(0, 0))) + b"\xff\xd8\n"
    done = subprocess.run([*SERVE, line.path, PATIENT], input=given, capture_output=True)
    drives = [said for said in map(json.loads, done.stdout.splitlines()) if "speed" in said]
    assert drives[0]["speed"] > 0 and drives[-1]["speed"] == 0
    assert done.returncode == 1 and b"should begin" in done.stderr.splitlines()[-1]
    assert b"Traceback" not in done.stderr


def test_a_pass_is_kept_when_the_service_is_ended_while_teaching(line, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*SERVE, tmp_path / "new.map"], **pipes) as service:
        service.stdin.write(b'{"type": "start_teaching"}\n')
        for count in range(10):
            service.stdin.write(record(line.rig.image(Pose(0.2 * count, 0)), time=count))
            service.stdin.flush()
            next(said for said in service.stdout if json.loads(said).get("time") == count)
        service.send_signal(signal.SIGTERM)
        assert service.wait() == 0
    with panoloc.Map.open(tmp_path / "new.map") as site:
        assert len(site) > 3


def test_the_manuals_client_runs(line, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/service.md").read_text("utf-8")
    shutil.copy(line.path, tmp_path / "site.map")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    panoloc.label("site.map", 5, "dock")
    robot = Robot(line.rig.world, Pose(0.3, 0))
    names = {
        "take_jpeg": lambda: cv2.imencode(".jpg", line.rig.image(robot.pose))[1].tobytes(),
        "set_motors": lambda speed, turn_rate: robot.drive(speed, turn_rate, 0.2),
    }
    # On a busy computer the usual timeout would pass, and the client would send an image twice.
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert '"serve", ' in code
    exec(code.replace('"serve", ', f'"serve", "{PATIENT}", '), names)
    assert robot.pose.distance_to(Pose(1, 0)) < 0.2
