"""Metres for a map, from each thing that a user may know."""

import csv
import itertools
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image

import panoloc
from panoloc import Pose, simulation
from panoloc.errors import MapError


@pytest.fixture(scope="module")
def frames(drive):
    return drive.frames[:100:2]


@pytest.fixture(scope="module")
def shaped(frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("shaped") / "site.map"
    panoloc.build([replace(frame, pose=None) for frame in frames], path).close()
    return path


@pytest.fixture
def path(shaped, tmp_path):
    return shutil.copy(shaped, tmp_path)


def spots(poses):
    return np.array([complex(pose.x, pose.y) for pose in poses])


def rms(poses, frames, *, rigid=False):
    """Metres from the truth; if `rigid`, after the best turn and shift."""
    found, true = spots(poses), spots(frame.pose for frame in frames)
    if rigid:
        found, true = found - found.mean(), true - true.mean()
        found *= np.exp(1j * np.angle(np.vdot(found, true)))
    return math.sqrt(np.mean(abs(found - true) ** 2))


def poses_of(site):
    return [place.pose for place in site.places()]


def test_one_distance_gives_the_scale(path, frames):
    metres = frames[0].pose.distance_to(frames[-1].pose)
    with panoloc.align(path, distance=(0, len(frames) - 1, metres)) as site:
        assert rms(poses_of(site), frames, rigid=True) < 0.05


@pytest.mark.parametrize("every", [24, 1], ids=["three poses", "all poses"])
@pytest.mark.parametrize("columns", [2, 3], ids=["positions", "with yaw"])
def test_poses_give_the_frame_and_the_depths(path, frames, drive, tmp_path, every, columns):
    table = tmp_path / "poses.csv"
    with table.open("w", newline="") as file:
        rows = [(frame.name, *frame.pose[:columns]) for frame in frames[::every]]
        csv.writer(file).writerows([("filename", "x", "y", "yaw")[: columns + 1], *rows])
    with panoloc.align(path, poses=table) as site:
        assert rms(poses_of(site), frames) < 0.05
        between = drive.frames[1:99:14]
        assert rms([panoloc.Locator(site).locate(frame).pose for frame in between], between) < 0.05


def test_two_given_poses_side_by_side_do_not_set_the_scale(frames, tmp_path):
    clicked = {0: 0.0, 1: 0.1, 49: 0.0}  # Metres by which each is off.
    given = [
        replace(f, pose=f.pose.compose(Pose(clicked[n], 0, 0)) if n in clicked else None)
        for n, f in enumerate(frames)
    ]
    with panoloc.build(given, tmp_path / "site.map") as site:
        assert rms(poses_of(site), frames) < 0.3


def test_the_cameras_height_gives_the_scale(tmp_path):
    world = simulation.room()
    rig = simulation.Rig(world, simulation.Optics("equirect"))
    frames = list(rig.frames(world.tour(0.2)))
    panoloc.build([frame.image for frame in frames], tmp_path / "site.map").close()
    with panoloc.align(tmp_path / "site.map", camera_height=rig.optics.height) as site:
        ratio = spots(poses_of(site)).std() / spots(frame.pose for frame in frames).std()
    assert ratio == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"distance": (3, 3, 1.0)}, "at one spot"),
        ({"distance": (0, 9, -1.0)}, "positive number"),
        ({"distance": (0, 9, 1.0), "camera_height": 1.0}, "only one of"),
    ],
)
def test_a_bad_length_changes_nothing(path, known, message):
    with pytest.raises(MapError, match=message):
        panoloc.align(path, **known)
    with panoloc.Map.open(path) as site:
        assert not site.has_poses


def test_images_and_wheels_beat_the_wheels_alone(frames, tmp_path):
    rng, wheels = np.random.default_rng(0), [Pose(0, 0, 0)]
    for before, after in itertools.pairwise(frames):
        step = before.pose.step_to(after.pose)
        slipped = Pose(step.x * rng.normal(1, 0.04), step.y, step.yaw + rng.normal(0.01, 0.01))
        wheels.append(wheels[-1].compose(slipped))
    driven = [replace(f, pose=None, odometry=pose) for f, pose in zip(frames, wheels, strict=True)]
    with panoloc.build(driven, tmp_path / "site.map") as site:
        assert rms(poses_of(site), frames, rigid=True) < rms(wheels, frames, rigid=True) / 3


def test_images_and_gps_beat_gps_alone(frames, tmp_path):
    rng, metre = np.random.default_rng(0), 1 / 111_195
    noisy = spots(frame.pose for frame in frames) + rng.normal(0, 1, (len(frames), 2)) @ [1, 1j]
    for frame, spot in zip(frames, noisy + (100 + 100j), strict=True):
        exif, (north, east) = Image.Exif(), np.array([spot.imag, spot.real]) * metre * 3600
        exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (0, 0, north), 3: "E", 4: (0, 0, east)}
        Image.fromarray(frame.image).save(tmp_path / f"{frame.name}.jpg", exif=exif, quality=95)
    with panoloc.build(tmp_path, tmp_path / "site.map") as site:
        alone = rms([Pose(z.real, z.imag, 0) for z in noisy], frames, rigid=True)
        assert rms(poses_of(site), frames, rigid=True) < alone / 3


def test_a_stuck_compass_is_replaced(frames, tmp_path, caplog):
    stuck = [replace(frame, pose=frame.pose._replace(yaw=0.0)) for frame in frames]
    with panoloc.build(stuck, tmp_path / "site.map") as site:
        errors = [
            math.remainder(p.yaw - f.pose.yaw, math.tau)
            for p, f in zip(poses_of(site), frames, strict=True)
        ]
    assert np.quantile(np.abs(errors), 0.9) < 0.15
    assert "contradict the heading" in caplog.text


def test_photos_in_no_order_get_one_shape(floor, tmp_path):
    frames = [floor.frames[n] for n in np.random.default_rng(0).permutation(len(floor.frames))]
    panoloc.build([frame.image for frame in frames], tmp_path / "site.map").close()
    metres = frames[0].pose.distance_to(frames[1].pose)
    with panoloc.align(tmp_path / "site.map", distance=(0, 1, metres)) as site:
        assert rms(poses_of(site), frames, rigid=True) < 0.05
