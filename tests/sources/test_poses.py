import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from panoloc.errors import SourceError
from panoloc.geometry import Pose, Pose3D, wrap
from panoloc.sources import read, tables, tum_line
from panoloc.sources.poses import Trajectory
from panoloc.sources.tables import parse_table

CLEAN = "filename,x,y,yaw,label\na.jpg,1.5,-2.25,0.5,küche\nb.jpg,3,4,-1,\n"


def poses(source, **options):
    return {frame.name: frame.pose for frame in read(source, **{"poses": "auto"} | options)}


def parsed(text):
    return parse_table("poses.csv", text.splitlines(keepends=True)).entries


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , ").replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("filename,x,y,yaw,label", "File Name,X (m),Y [m],Yaw_rad,LABEL"),
        "Tour of the lab, x and y by tape,,,\n\n" + CLEAN.replace("\nb", "\n,,,,\n\n# slow\nb"),
        "# " + CLEAN.replace("a.jpg", "C:\\tour\\A.JPG").replace("b.jpg", "b"),
        CLEAN + CLEAN,
        'label,y_mm,x_cm,n,yaw_deg,filename\nküche,-2250,150,"a\nb",28.64789,a.jpg\n'
        ",4000,300,,-57.29578,b.jpg",
    ],
)
def test_a_table_as_people_save_it(folder, text):
    root = folder("a.jpg", "b.jpg")
    (root / "Poses.CSV").write_bytes(text.encode())
    a, b = read(root, poses="auto")
    assert [*a.pose, *b.pose] == pytest.approx([1.5, -2.25, 0.5, 3, 4, -1])
    assert (a.label, b.label, a.has_yaw, a.odometry) == ("küche", "", True, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("filename,x,y\n", "no rows"),
        ("filename,x,y,x\na.jpg,1,2,3", "two columns are called x"),
        ("filename,x [ft],y\na.jpg,1,2", "line 2: x is in 'ft'"),
        ("title\n\nfilename,x,y\na.jpg,1,2\n\nb.jpg,one,2", "line 6: x is 'one'"),
        ("filename,x,y\na.jpg,inf,2", "line 2: x is 'inf'"),
        ("filename,x,y\na.jpg,1e200,2", "line 2: .*too far"),
        ("filename,x,y\na.jpg,1,5,2,5", "line 2: 5 cells under 3"),
        ('filename,x,y\na.jpg,"1,234",2', "line 2: .*decimals or thousands"),
        ("filename;x;y\na.jpg;1.234;2,5", "line 2: .*decimals or thousands"),
        ("filename,x,y,yaw\na.jpg,1,2,90", "line 2: .*yaw_deg"),
        ("x,y,filename\n1,2,b.jpg\n#DIV/0!,2,a.jpg", "line 3: x is '#DIV"),
        ("filename,x,y\n,1,2", "line 2: .*neither"),
        ('filename,x,y,label\na.jpg,1,2,"hall\nb.jpg,1,2,hall', "line 2: .*quote"),
        ("filename,x,y\na.jpg,1,2\na.jpg,1,3", "line 3: .*also on line 2"),
        ("filename,x,y\nz.jpg,1,2", "line 2: neither 'z.jpg'"),
        ("time,x,y\n1,1,2", "add a filename column"),
        ("1 0 0 0 0 0 0 1\n2 0 0 0 0", "line 2: .*cut short"),
        ("1 0 0 0 0 0 0 1\n2 0 0.1 -9 0 0 0 1", "optical frame"),
        ("time,x,y,z\n1,0,0,0\n2,1,0.1,9", "optical frame"),
        ("0 0 0 0 abc 0 0 1\n1 0 0 0 0 0 0 1", "line 1: qx is 'abc'"),
        ("0 0 0 0 0\n1 0 0 0 0 0 0 1", "line 1: .*cut short"),
        ("# poses\n0 0 0 0 0 0 1\n1 0 0 0 0 0 1", "line 2: neither TUM's 8"),
        ("1 2 3 4 5 6 7 8 9 10 11 12", "line 1: .*KITTI"),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n" * 2, "2 rows for 1 frame"),
        ("time,x,y\n1,0,0\n1,5,5", "line 3: .*same time"),
        ("filename,x,y,label\na.jpg,1,2,k\udcfcche", "UTF-8"),
    ],
)
def test_a_bad_table_names_its_fault(folder, text, cause):
    root = folder("1.000.jpg" if "same time" in cause else "a.jpg")
    (root / "poses.csv").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(SourceError, match=rf"poses\.csv.*{cause}"):
        read(root, poses="auto")
    assert list(poses(root, poses=None).values()) == [None]  # Unasked, it isn't even opened.


@pytest.mark.parametrize(
    "text",
    [
        "# format: timestamp tx ty tz qx qy qz qw\n1700000000.5 1 2 0 0 0 0 1",
        "# time, x, y, z, qx, qy, qz, qw\n1700000000.5\t1  2 0 0 0 0 1 ",
        "#timestamp x y z qw qx qy qz\n#1.5 9 9 9 1 0 0 0\n1700000000.5 1 2 0 1 0 0 0",
        "The time and x and y of a tour\ntime,x,y,yaw\n1700000000500,1,2,0",
        'time,x,y,yaw\n1700000000.5,"1,0","2,0",0',
    ],
)
def test_timed_tables(text):
    (entry,) = parsed(text)
    assert (entry.time, entry.pose, entry.has_yaw) == (1700000000.5, Pose3D(1, 2), True)


def test_table_limits(tmp_path, monkeypatch):
    with (tmp_path / "poses.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(SourceError, match="over the limit"):
        tables.read_table(tmp_path / "poses.csv")
    monkeypatch.setattr(tables, "MAX_ROWS", 1)
    (tmp_path / "poses.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(SourceError, match="line 2: over the limit"):
        tables.read_table(tmp_path / "poses.csv")


def test_no_image_gets_anothers_pose(folder, caplog):
    root = folder("a.jpg", "a.png", "b.jpg", "c.jpg", "d.jpg", "e.jpg", "other/e.jpg")
    rows = "a.jpg,1,2,\nc.jpg,NaN,2,0\nd.jpg,,,\nother/e.jpg,5,5,0\ngone.jpg,7,7,0"
    (root / "poses.csv").write_text("filename,x,y,yaw\n" + rows)
    first, *others = read(root, poses="auto")
    assert (first.pose, first.has_yaw) == (Pose(1, 2, 0), False)
    assert [frame.pose for frame in others] == [None] * 5
    assert "no pose for 5 of 6 frames; the first is 'a.png'" in caplog.text


def test_one_name_in_two_folders(folder):
    root = folder("a/1.jpg", "b/1.jpg")
    table = root / "all.csv"
    table.write_text("filename,x,y\n/old/b/1.jpg,2,0\na/1.jpg,1,0")
    assert [frame.pose.x for frame in read(root / "*/*.jpg", poses=table)] == [1, 2]
    (root / "b/poses.csv").write_text("filename,x,y\n1.jpg,9,0")
    assert [frame.pose for frame in read(root / "*/*.jpg", poses="auto")] == [None, Pose(9, 0)]
    with pytest.raises(SourceError, match="fits both"):
        read(root / "*/*.jpg", poses=root / "b/poses.csv")


def test_labels_alone_and_odometry_alone(folder):
    root = folder("a.jpg", "b.jpg")
    (root / "poses.csv").write_text("filename,label\na.jpg,=hall")
    assert [(f.pose, f.label) for f in read(root, poses="auto")] == [(None, "=hall"), (None, "")]
    (root / "wheels.csv").write_text(CLEAN, "utf-8")
    frame, _ = read(root, odometry=root / "wheels.csv")
    assert (frame.odometry, frame.pose, frame.label) == (Pose(1.5, -2.25, 0.5), None, "")
    with pytest.raises(SourceError, match="only a bag"):
        read(root, odometry="auto")


def test_bob_headings_are_compass_bearings(folder):
    root = folder("a.png")
    (root / "database_entries.csv").write_text(
        "Filename, Y [mm], X [mm], Z [mm], Heading [degrees]\na.png, 5634567891, 500, , 30"
    )
    assert poses(root)["a.png"] == pytest.approx((0.5, 5634567.891, math.radians(60)), abs=1e-6)


def test_cold_names_and_rooms(folder):
    name = "t1152903982.078005_x2.289920_y-0.274201_a0.002522.jpeg"
    root = folder(f"omni_cam/{name}", f"std_cam/{name}")
    (root / "localization").mkdir()
    (root / "localization/places.lst").write_text(f"{name} CR-A\n")
    (frame,) = read(root, topic="omni_cam", poses="auto")
    assert frame.pose == pytest.approx((2.28992, -0.274201, 0.002522))
    assert (frame.time, frame.label) == (1152903982.078005, "CR-A")


def test_vpr_names(folder):
    root = folder("@0543256.96@4178906.70@10@S@@@@@180@@@@@@.jpg", "@1@2@.jpg")
    short, full = read(root, poses="auto")
    assert full.pose == pytest.approx((543256.96, 4178906.7, -math.pi / 2))
    assert (short.pose, short.has_yaw) == (Pose(1, 2), False)
    with pytest.raises(SourceError, match="zones"):
        read(folder("@1@2@11@.jpg"), poses="auto")


def test_grid_names(folder):
    root = folder("cv_5_14_bw0.10.png", "map.png")
    for pattern in "cv_{x}_{y}_*", "*{x}_{y}*":
        assert list(poses(root, poses=pattern, spacing=0.5).values()) == [Pose(2.5, 7), None]
    with pytest.raises(SourceError, match="spacing="):
        read(root, poses="cv_{x}_{y}_*")
    with pytest.raises(SourceError, match="fits no name"):
        read(root, poses="im_{x}_{y}", spacing=1)


def photo(path, gps=None, pano=""):
    exif = Image.Exif()
    exif[0x8825] = gps or {}
    Image.new("L", (16, 8)).save(path, exif=exif)
    xmp = b"http://ns.adobe.com/xap/1.0/\0" + pano.encode()
    segment = b"\xff\xe1" + (len(xmp) + 2).to_bytes(2) + xmp
    path.write_bytes(b"\xff\xd8" + segment + path.read_bytes()[2:])


def test_gps(tmp_path):
    here = {1: "S", 2: (45, 0, 0), 3: "W", 4: (70, 0, 0)}
    photo(tmp_path / "0.jpg", {1: "N", 2: (0, 0, 0), 3: "E", 4: (0, 0, 0)})
    photo(tmp_path / "1.jpg", here | {16: "T", 17: 90})
    photo(tmp_path / "2.jpg", here | {2: (45, 0, 1), 16: "M", 17: 90})
    photo(tmp_path / "3.jpg", here | {4: (70, 0, 1)}, '<a GPano:PoseHeadingDegrees="0"/>')
    source = read(tmp_path, poses="auto")
    no_fix, first, south, west = source
    assert (source.origin, no_fix.pose, first.pose) == ((-45, -70), None, Pose(0, 0, 0))
    # At 45 degrees, a degree of latitude is 111,132 m and one of longitude 78,847 m.
    assert south.pose[:2] == pytest.approx((0, -111132 / 3600), abs=0.01)
    assert west.pose == pytest.approx((-78847 / 3600, 0, math.pi / 2), abs=0.01)
    assert not south.has_yaw
    assert poses(tmp_path / "3.jpg", origin=source.origin) == {"3.jpg": west.pose}


@pytest.mark.parametrize("form", ['GPano:{0}="{1}" ', "<GPano:{0}>{1}</GPano:{0}>"])
def test_a_partial_panorama_gives_its_crop(tmp_path, form):
    sizes = {"FullPanoWidth": 3600, "FullPanoHeight": 1800, "CroppedAreaTop": 600}
    sizes |= {"CroppedAreaImageWidth": 2700, "CroppedAreaImageHeight": 500}
    tags = {f"{name}Pixels": size for name, size in sizes.items()}
    tags["ProjectionType"] = "equirectangular"
    photo(tmp_path / "a.jpg", pano="".join(form.format(*tag) for tag in tags.items()))
    photo(tmp_path / "b.jpg")
    partial, plain = read(tmp_path).sample(2)
    assert (np.degrees(partial.crop), plain.crop) == (pytest.approx([30, -20, 270]), None)


def test_time_interpolates_the_short_way_but_bridges_no_gap(folder):
    root = folder("9.000.jpg", "10.250.jpg", "11.500.jpg", "20.000.jpg", "30.000.jpg", "31.000.jpg")
    rows = "10,0,0,170\n11,4,8,-170\n12,,,\n13,5,8,0\n14,6,8,0\n30,9,9,0"
    (root / "poses.csv").write_text("time,x,y,yaw_deg\n" + rows)
    between = pytest.approx((1, 2, math.radians(175)))
    assert list(poses(root).values()) == [None, between, None, None, Pose(9, 9), None]
    (root / "poses.csv").write_text("time,x,y\n1000,0,0\n1001,0,0")
    with pytest.raises(SourceError, match="one clock"):
        poses(root)


metres = st.floats(-1e7, 1e7)
any_pose = st.builds(Pose, metres, metres, st.floats(-math.pi, math.pi))


@given(st.lists(any_pose, min_size=1, max_size=5))
def test_tum_lines_read_back(path):
    lines = [tum_line(1.7e9 + n / 10, pose) for n, pose in enumerate(path)]
    assert all(len(line.split(" ")) == 8 for line in lines)
    trajectory = Trajectory("tum", parse_table("tum", ["# a comment", *lines]).entries)
    for n, pose in enumerate(path):
        found = trajectory("", 1.7e9 + n / 10).pose.planar
        assert found.distance_to(pose) < 1e-5
        assert abs(wrap(found.yaw - pose.yaw)) < 1e-6


@given(st.lists(any_pose, min_size=1, max_size=5), st.sampled_from(";\t|"))
def test_decimal_commas_read_as_points_do(path, separator):
    rows = [("filename", "x", "y", "yaw"), *(("a", *(f"{v:.5f}" for v in pose)) for pose in path)]
    clean = "\n".join(map(",".join, rows))
    assert parsed(clean.replace(",", separator).replace(".", ",")) == parsed(clean)


@given(
    st.sampled_from(["", CLEAN, "time;x;y;qx;qy;qz;qw\n", "1 0 0 0 0 0 0 1\n"]),
    st.lists(st.sampled_from([*',;"\n\t #-.\0é', "1", "1e308", "nan", "a.jpg"]), max_size=40),
)
def test_any_text_gives_finite_poses_or_our_error(start, pieces):
    try:
        entries = parsed(start + "".join(pieces))
    except SourceError as error:
        assert "\n" not in str(error)
    else:
        assert all(math.isfinite(value) for entry in entries for value in entry.pose or ())


def test_names_with_a_leading_space_or_a_backslash(folder):
    root = folder(" sp .jpg", "a\\b.jpg", "b.jpg")
    (root / "poses.csv").write_text("filename,x,y\n sp .jpg,1,0\na\\b.jpg,2,0\nold\\b.jpg,3,0")
    found = {name: pose.x for name, pose in poses(root).items()}
    assert found == {" sp .jpg": 1, "a\\b.jpg": 2, "b.jpg": 3}


def test_an_open_source_gives_its_poses_on_request_unless_opened_without(folder):
    root = folder("a.jpg", "b.jpg")
    (root / "poses.csv").write_text(CLEAN, encoding="utf-8")
    opened = read(root)
    assert poses(opened) == poses(root)
    assert [frame.pose for frame in read(opened)] == [None, None]
    assert set(poses(read(root, poses="none")).values()) == {None}


def test_a_list_of_folders_is_pointed_to_the_mapper(tmp_path):
    with pytest.raises(SourceError, match="add_source"):
        read([tmp_path, tmp_path])
