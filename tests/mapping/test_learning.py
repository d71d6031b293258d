"""What `build` works out for itself."""

import logging
import math
from dataclasses import replace

import numpy as np
import pytest

import panoloc
from panoloc.cameras import Camera
from panoloc.errors import CameraError
from panoloc.geometry import wrap


def remounted(frames, degrees, mirrored):
    order, shift = -1 if mirrored else 1, round(degrees / 360 * 768)
    return [replace(f, image=np.roll(f.image[:, ::order], shift, axis=1)) for f in frames]


def worst(site, queries):
    fixes = [(panoloc.Locator(site).locate(frame.image).pose, frame.pose) for frame in queries]
    return max(max(pose.distance_to(true), abs(wrap(pose.yaw - true.yaw))) for pose, true in fixes)


@pytest.mark.parametrize(("degrees", "mirrored"), [(100, False), (0, True), (-140, True)])
def test_poses_show_the_mounting(floor, tmp_path, degrees, mirrored):
    with panoloc.build(remounted(floor.frames, degrees, mirrored), tmp_path / "site.map") as site:
        assert site.camera.mounting.mirrored == mirrored
        assert worst(site, remounted(floor.queries, degrees, mirrored)) < 0.08


def test_clockwise_yaw_is_found_and_told(drive, tmp_path, caplog):
    frames = [replace(f, pose=f.pose._replace(yaw=-f.pose.yaw)) for f in drive.frames[:120:3]]
    with panoloc.build(frames, tmp_path / "site.map") as site:
        assert worst(site, drive.frames[1:115:12]) < 0.08
    assert "clockwise" in caplog.text


def test_a_straight_run_keeps_the_default_and_says_so(floor, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    line = floor.rig.frames(panoloc.Pose(x, 1) for x in np.arange(0, 3.1, 0.4))
    with panoloc.build(line, tmp_path / "site.map") as site:
        assert (site.camera.mounting.forward, site.camera.mounting.mirrored) == (0, False)
    assert "mirrored=True" in caplog.text


@pytest.mark.parametrize("mirrored", [None, True])
def test_without_poses_forward_is_the_way_of_travel(drive, tmp_path, mirrored):
    images = [frame.image for frame in remounted(drive.frames[:120:2], 100, mirrored)]
    with panoloc.build(images, tmp_path / "site.map", mirrored=mirrored) as site:
        assert site.camera.mounting.knows_forward
        assert abs(math.degrees(site.camera.mounting.forward)) == pytest.approx(100, abs=3)
        driven = [link.bearing for links in site.all_links() for link in links if link.driven > 0]
        assert abs(np.median(driven)) < 0.05


def test_a_given_mounting_is_not_second_guessed(floor, tmp_path, caplog):
    frames = remounted(floor.frames, 90, mirrored=False)
    with panoloc.build(frames, tmp_path / "site.map", forward=0, mirrored=False) as site:
        assert (site.camera.mounting.forward, site.camera.mounting.mirrored) == (0, False)
        with pytest.raises(CameraError, match="which way is forward"):
            panoloc.Navigator(site, 0)
    assert "contradict the forward given, by 90" in caplog.text


def test_a_camera_that_gives_only_its_handedness_has_its_forward_found(floor, tmp_path):
    camera = Camera.of(floor.site.camera.optics).mounted(mirrored=False)
    frames, queries = (remounted(each, 100, False) for each in (floor.frames, floor.queries))
    with panoloc.build(frames, tmp_path / "site.map", camera=camera) as site:
        assert worst(site, queries) < 0.1
        fix = panoloc.Locator(site, camera=camera).locate(queries[0])
        assert fix == panoloc.Locator(site).locate(queries[0])


def test_one_pose_without_yaw_leaves_the_others_theirs(floor, tmp_path):
    frames = list(floor.frames)
    frames[5] = replace(frames[5], pose=frames[5].pose._replace(yaw=2), has_yaw=False)
    with panoloc.build(frames, tmp_path / "site.map") as site:
        misses = [
            wrap(p.pose.yaw - f.pose.yaw) for p, f in zip(site.places(), floor.frames, strict=True)
        ]
        assert site.camera.mounting.knows_forward
    assert abs(misses.pop(5)) < 0.2 and np.abs(misses).max() < 1e-9


@pytest.mark.parametrize("mirrored", [False, True])
def test_positions_without_yaw_get_it_from_the_images(drive, tmp_path, mirrored):
    frames = [replace(f, pose=f.pose._replace(yaw=0), has_yaw=False) for f in drive.frames[:120:3]]
    with panoloc.build(remounted(frames, 0, mirrored), tmp_path / "site.map") as site:
        assert worst(site, remounted(drive.frames[1:115:12], 0, mirrored)) < 0.1


def test_a_wrong_pose_is_named_and_kept(floor, tmp_path, caplog):
    frames = list(floor.frames)
    frames[5], frames[6] = (replace(frames[a], pose=frames[b].pose) for a, b in ((5, 6), (6, 5)))
    frames[0] = replace(frames[0], pose=None)
    with panoloc.build(frames, tmp_path / "site.map") as site:
        unposed, *posed = (place.pose for place in site.places())
    assert posed == [frame.pose for frame in frames[1:]]
    assert unposed == pytest.approx(floor.frames[0].pose, abs=0.05)
    assert "contradict their images" in caplog.text


def test_a_place_that_no_pose_reaches_is_told(floor, drive, tmp_path, caplog):
    frames = [*floor.frames, replace(drive.frames[0], pose=None)]
    with panoloc.build(frames, tmp_path / "site.map") as site:
        assert site.place(12).pose is None
    assert "no pose for 1 place." in caplog.text


def test_what_is_fixed_to_the_camera_is_ignored(floor, tmp_path):
    def with_mast(frame):
        image = frame.image.copy()
        image[:, 120:200] = 255 * (np.arange(80) // 10 % 2)
        return replace(frame, image=image)

    with panoloc.build(map(with_mast, floor.frames), tmp_path / "site.map") as site:
        assert not site.camera.mask[:, 62:98].any()
        assert site.camera.mask.mean() > 0.8
        assert worst(site, map(with_mast, floor.queries)) < 0.1


def test_the_self_test_is_told_and_kept(floor, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with panoloc.build(floor.frames, tmp_path / "site.map") as site:
        assert 0 < site.header.self_test_error < 0.1
        assert f"median error {site.header.self_test_error:.3f} m" in caplog.text


def test_naming_the_maps_own_camera_keeps_its_mounting(floor, tmp_path):
    with panoloc.build(remounted(floor.frames, 90, True), tmp_path / "site.map") as site:
        query = remounted(floor.queries, 90, True)[0]
        for camera in "Panorama", Camera.of(site.camera.optics):
            fix = panoloc.Locator(site, camera=camera).locate(query)
            assert fix == panoloc.Locator(site).locate(query)


def test_a_flag_that_repeats_the_camera_file_changes_nothing(floor, tmp_path):
    camera = floor.site.camera.mounted(math.pi / 2, mirrored=True)
    options = {"camera": camera, "mirrored": True, "forward": math.pi / 2}
    with panoloc.build(floor.frames[:2], tmp_path / "site.map", **options) as site:
        assert (site.camera.mounting.forward, site.camera.mounting.mirrored) == (
            pytest.approx(math.pi / 2),
            True,
        )


def test_poses_that_never_move_are_refused_and_millimetres_are_queried(floor, tmp_path, caplog):
    def scaled(by):
        return [replace(f, pose=panoloc.Pose(by * f.pose.x, by * f.pose.y)) for f in floor.frames]

    with pytest.raises(panoloc.PanolocError, match="all give one position"):
        panoloc.build(scaled(0), tmp_path / "site.map")
    panoloc.build(scaled(1000), tmp_path / "site.map").close()
    assert "are they in metres" in caplog.text


def test_identical_images_are_mapped_with_a_warning(floor, tmp_path, caplog):
    with panoloc.build([floor.frames[0].image] * 6, tmp_path / "same.map") as site:
        assert len(site) == 6
    assert "nearly the same view" in caplog.text
