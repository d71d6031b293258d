"""`export`."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from maps.trials import graph_map
from scipy.spatial.transform import Rotation

import panoloc
from panoloc import Pose, Pose3D
from panoloc.maps import Link
from panoloc.sources.geodesy import local_entry

POSES = [Pose3D(1, 2, 3, 0.5, -0.2, 0.1), None, Pose3D(-4, 5, 0, -3)]


@pytest.fixture
def path(tmp_path):
    links = [(2, Link(1, 1, 0.0, 0.0, 1.0))]
    return graph_map(tmp_path / "a.map", POSES, links, {0: "=café"}, "a.png")


def tum(command, path):
    result = command("export", path, "--format", "tum")
    return np.loadtxt(result.out.splitlines(), ndmin=2), result.err


def test_a_row_a_place(command, path):
    assert command("export", path).out.splitlines() == [
        "place,frame,label,part,x,y,z,yaw_deg,pitch_deg,roll_deg,unit",
        "0,a.png,'=café,1,1.0,2.0,3.0,28.65,-11.46,5.73,m",
        "1,a.png,,0,,,,,,,",
        "2,a.png,,0,-4.0,5.0,0.0,-171.89,0.0,0.0,m",
    ]
    rows = list(map(json.loads, command("export", path, "--format", "jsonl").out.splitlines()))
    assert (rows[0]["label"], rows[0]["z"], rows[1]["x"]) == ("=café", 3, None)


def test_tum_has_the_whole_pose_and_numbers_for_want_of_times(command, path):
    rows, said = tum(command, path)
    assert rows[:, :4].tolist() == [[0, 1, 2, 3], [2, -4, 5, 0]]
    angles = Rotation.from_quat(rows[:, 4:]).as_euler("ZYX")
    np.testing.assert_allclose(angles, [POSES[0][3:], POSES[2][3:]], atol=1e-6)
    assert "Left out 1 place" in said and "number" in said


def test_a_shape_with_no_scale_says_so_and_keeps_its_times(command, drive, tmp_path):
    frames = [replace(f, pose=None, time=100.0 + n) for n, f in enumerate(drive.frames[:16:2])]
    panoloc.build(frames, path := tmp_path / "a.map", thin=False).close()
    assert {row["unit"] for row in command("export", path).rows} == {"none"}
    rows, said = tum(command, path)
    assert rows[:, 0].tolist() == [*range(100, 108)] and "not metres" in said


@pytest.mark.parametrize("origin", [(48.2, 16.4), (-33.9, 179.999), (89.99, -70.0)])
def test_geojson_gives_back_the_positions_from_gps(command, tmp_path, origin):
    spots = [(origin[0] + north, origin[1] + east) for north, east in [(0, 0), (-0.08, 0.1)]]
    poses = [Pose(*local_entry(spot, None, origin).pose[:2]) for spot in spots]
    path = graph_map(tmp_path / "a.map", [*poses, None], [], {1: "caf\udce9"}, origin=origin)
    found = json.loads(command("export", path, "--format", "geojson").out)
    assert found["type"] == "FeatureCollection"
    for number, (feature, spot) in enumerate(zip(found["features"], spots, strict=True)):
        wanted = math.remainder(spot[1], 360), spot[0]
        assert feature["geometry"]["coordinates"] == pytest.approx(wanted, abs=1e-7)
        assert feature["properties"]["place"] == number


def test_what_a_map_lacks_is_refused(command, path, tmp_path):
    bare = graph_map(tmp_path / "bare.map", [None] * 2, [])
    for site, form, words in (
        (path, "geojson", "not from GPS"),
        (bare, "tum", "no place has a pose"),
    ):
        result = command("export", site, "--format", form)
        assert (result.code, result.out) == (1, "") and words in result.err
