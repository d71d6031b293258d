"""A pose file's convention is not the camera's mounting."""

import math
from dataclasses import replace

import numpy as np
import pytest

import panoloc
from panoloc import Navigator, Pose
from panoloc.errors import CameraError, SourceError
from panoloc.geometry import wrap

CONVENTIONS = {
    "compass": lambda p: Pose(p.x, p.y, math.pi / 2 - p.yaw),
    "from y": lambda p: Pose(p.x, p.y, p.yaw - math.pi / 2),
    "any zero": lambda p: Pose(p.x, p.y, p.yaw + 0.7),
    "ned": lambda p: Pose(p.y, p.x, math.pi / 2 - p.yaw),
}


def posed(frames, convention, turned=0):
    """`turned` is in columns."""
    return [replace(f, image=np.roll(f.image, turned, 1), pose=convention(f.pose)) for f in frames]


@pytest.fixture
def frames(drive):
    return drive.frames[:90:3]


@pytest.mark.parametrize(
    ("name", "turned", "options"),
    [("compass", 0, {}), ("any zero", 250, {}), ("from y", 0, {"forward": 0})],
)
def test_travel_settles_forward(frames, tmp_path, name, turned, options):
    given, path = posed(frames, CONVENTIONS[name], turned), tmp_path / "site.map"
    panoloc.build(given[:24], path, **options).close()
    with panoloc.build(given[24:], path, append=True) as site:
        truth = {frame.name: frame.pose.yaw for frame in frames}
        assert len(site) > 24
        assert max(abs(wrap(p.pose.yaw - truth[p.frame])) for p in site.places()) < 0.08
        assert abs(Navigator(site, 4).update(given[0].image).bearing) < 0.15


def test_mirrored_axes_locate_but_steer_only_when_told(frames, tmp_path):
    given = posed(frames, CONVENTIONS["ned"])
    with panoloc.build(given, tmp_path / "site.map") as site:
        assert panoloc.Locator(site).locate(given[9]).pose.distance_to(given[9].pose) < 0.05
        with pytest.raises(CameraError, match="mirrored=True or mirrored=False"):
            Navigator(site, 4)
        turned_left = np.roll(frames[0].image, 64, 1)
        step = Navigator(site, 4, mirrored=False).update(turned_left)
        assert step.bearing == pytest.approx(-math.pi / 6, abs=0.15)
    with pytest.raises(SourceError, match="north-east-down"):
        panoloc.build(given, tmp_path / "told.map", mirrored=False)


def test_the_poses_of_a_turned_camera_leave_forward_in_doubt(frames, tmp_path):
    given = posed(frames, lambda p: p._replace(yaw=p.yaw + math.pi / 2), 192)
    with panoloc.build(given, tmp_path / "site.map") as site:
        assert wrap(site.place(3).pose.yaw - given[3].pose.yaw) == pytest.approx(0)
        with pytest.raises(CameraError, match="which way is forward"):
            Navigator(site, 4)


def test_a_grid_scanned_sideways_keeps_its_yaw(floor, tmp_path):
    columns = sorted(floor.frames, key=lambda frame: frame.pose)
    with panoloc.build(posed(columns, lambda p: p, 100), tmp_path / "site.map") as site:
        assert site.camera.mounting.knows_forward
        assert {place.pose.yaw for place in site.places()} == {0}
