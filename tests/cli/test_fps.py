import csv

import camera_scenes as scenes
import cv2
import pytest


def test_fps_gives_a_bare_stream_its_times(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = (scenes.panorama(scenes.sphere(seed)) for seed in range(5))
    jpegs = [cv2.imencode(".jpg", image)[1].tobytes() for image in images]
    (tmp_path / "run.mjpg").write_bytes(b"".join(jpegs[:3]))
    # Navigation stops at the goal, so that comes last.
    (tmp_path / "later.mjpg").write_bytes(b"".join([*jpegs[3:], jpegs[0]]))
    (tmp_path / "goal.jpg").write_bytes(jpegs[0])
    (tmp_path / "poses.csv").write_text("time,x,y,yaw\n0,0,0,0\n0.5,1,0,0\n1,2,0,0\n")
    build = ("build", "run.mjpg", "-o", "a.map", "--poses", "poses.csv", "--every-frame")
    assert command(*build, "--forward-deg", 0, "--not-mirrored", "--fps", 2).code == 0
    for start in ("locate", "a.map"), ("navigate", "--to", 0, "a.map"), ("home", "goal.jpg"):
        rows = csv.DictReader(command(*start, "later.mjpg", "--fps", 2).out.splitlines())
        assert [float(row["time"]) for row in rows] == [0, 0.5, 1]
    evaluate = "evaluate", "run.mjpg", "run.mjpg", "--method", "hog", *["--poses", "poses.csv"] * 2
    assert command(*evaluate, "--fps", 2).code == 0
    assert command(*evaluate).code == 1  # Frames with no times match no pose.


@pytest.mark.parametrize("rate", ["0", "-1", "nan", "inf"])
def test_fps_must_be_a_positive_number(command, rate):
    for start in ("attention",), ("unwrap", "-o", "out"):
        assert "above 0" in command(*start, "run.mjpg", "--fps", rate).err
