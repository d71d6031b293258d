import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

import panoloc
from panoloc.errors import CameraError
from panoloc.geometry import wrap
from panoloc.simulation import Conditions, Optics, Rig, building


def errors(site, queries, **options):
    """Metres, degrees and stated uncertainty of each query."""
    locator = panoloc.Locator(site, **options)
    fixes = [(locator.locate(frame.image), frame.pose) for frame in queries]
    return np.array(
        [
            (
                fix.pose.distance_to(true),
                math.degrees(abs(wrap(fix.pose.yaw - true.yaw))),
                fix.uncertainty,
            )
            for fix, true in fixes
        ]
    ).T


def test_poses_fall_between_the_places(floor):
    metres, degrees, stated = errors(floor.site, floor.queries)
    assert metres.mean() < 0.03
    assert degrees.mean() < 0.3
    assert (metres < 3 * stated).all()
    assert stated.max() < 0.15


def test_poses_hold_under_tilt_and_other_light(floor):
    rig = Rig(floor.world, None, Conditions(light=1, noise=3, tilt=math.radians(4)))
    metres, degrees, _ = errors(floor.site, list(rig.frames(q.pose for q in floor.queries)))
    assert metres.mean() < 0.05
    assert degrees.mean() < 0.6


def test_poses_fall_beside_a_single_line(floor, tmp_path):
    line = floor.rig.frames(panoloc.Pose(x, 1) for x in np.arange(0, 3.1, 0.5))
    beside = list(floor.rig.frames(panoloc.Pose(x, y, 1) for x in (1, 2.2) for y in (0.5, 1.5)))
    with panoloc.build(line, tmp_path / "line.map") as site:
        assert errors(site, beside)[0].max() < 0.08


def test_a_pass_whose_poses_disagree_does_not_bend_the_other(floor, tmp_path):
    first = list(floor.rig.frames(panoloc.Pose(x, 0.5) for x in np.arange(0, 3.1, 0.4)))
    second = floor.rig.frames(panoloc.Pose(x, 1.5) for x in np.arange(0, 3.1, 0.4))
    drifted = [replace(f, pose=f.pose._replace(x=f.pose.x + 0.5, y=f.pose.y - 0.4)) for f in second]
    near_first = list(floor.rig.frames(panoloc.Pose(x, 0.7, x) for x in (0.6, 1.4, 2.2)))
    with panoloc.build(first + drifted, tmp_path / "site.map") as site:
        assert errors(site, near_first)[0].max() < 0.08


def test_without_parallax_the_pose_is_the_places_own_and_says_so(floor, tmp_path):
    with panoloc.build(floor.frames, tmp_path / "site.map", method="fourier") as site:
        fix = panoloc.Locator(site, min_confidence=0).locate(floor.queries[0])
        assert fix.pose[:2] == site.place(fix.place).pose[:2]
        assert 1 <= round(fix.uncertainty, 3) <= math.sqrt(2)  # To its neighbours on the grid.
        similarities = [candidate.similarity for candidate in fix.candidates]
        assert similarities == sorted(similarities, reverse=True)


def test_a_map_without_poses_gives_a_place_and_a_heading(floor, tmp_path):
    with panoloc.build([frame.image for frame in floor.frames], tmp_path / "site.map") as site:
        fix = panoloc.Locator(site).locate(floor.rig.image(panoloc.Pose(1.1, 1.1, 0.5)))
    assert floor.frames[fix.place].pose[:2] == (1, 1)
    assert fix.relative_yaw == pytest.approx(0.5, abs=0.02)
    assert (fix.pose, fix.uncertainty) == (None, None)


def test_somewhere_else_gets_no_answer(floor, drive):
    fixes = [panoloc.Locator(floor.site).locate(frame) for frame in drive.frames[::8]]
    assert {(fix.place, fix.pose, fix.relative_yaw) for fix in fixes} == {(None, None, None)}
    assert all(fix.candidates for fix in fixes)


def test_a_map_of_one_image_knows_it_and_nothing_else(floor, drive, tmp_path):
    with panoloc.build(floor.frames[:1], tmp_path / "one.map") as site:
        assert panoloc.Locator(site).locate(floor.frames[0]).place == 0
        assert panoloc.Locator(site).locate(drive.frames[0]).place is None


def test_another_resolution_is_taken_and_another_shape_refused(floor):
    frame = floor.queries[0]
    larger = replace(frame, image=cv2.resize(frame.image, None, fx=2.5, fy=2.5))
    assert errors(floor.site, [larger])[0][0] < 0.05
    with pytest.raises(CameraError, match=frame.name):
        panoloc.Locator(floor.site).locate(replace(frame, image=frame.image[:, :200]))


def test_a_360_photo_is_located_in_a_map_of_panoramas(floor):
    photos = Rig(floor.world, Optics("equirect")).frames(q.pose for q in floor.queries[:4])
    assert errors(floor.site, list(photos), camera="equirect")[0].max() < 0.08


def test_a_forward_camera_gives_the_place_and_a_small_turn(tmp_path):
    world = building(seed=2)
    rig, poses = Rig(world, Optics("forward")), world.tour(0.6)[:30]
    with panoloc.build(rig.frames(poses), tmp_path / "site.map", camera="forward") as site:
        for turn in -0.15, 0.15:
            fix = panoloc.Locator(site).locate(
                rig.image(poses[12].compose(panoloc.Pose(0, 0, turn)))
            )
            assert fix.place == 12
            assert fix.relative_yaw == pytest.approx(turn, abs=0.06)


def test_mistakes_in_calls_raise_our_error(floor, tmp_path):
    for mistake in (
        lambda: panoloc.Locator(str(floor.site.path)),
        lambda: panoloc.Tracker(floor.site, min_confidence=90),
        lambda: panoloc.Navigator(str(floor.site.path), 0),
        lambda: panoloc.route(str(floor.site.path), 0, 1),
        lambda: panoloc.merge(str(floor.site.path), tmp_path / "both.map"),
        lambda: panoloc.Homing(floor.frames[0], min_confidence=90),
        lambda: floor.site.place(None),
        lambda: panoloc.build(floor.frames, tmp_path / "site.map", poses=np.zeros((12, 3))),
    ):
        with pytest.raises(panoloc.PanolocError):
            mistake()


def test_a_glint_does_not_black_out_a_float_image(floor):
    locator, image = panoloc.Locator(floor.site), floor.queries[0].image
    floats = image / 255
    floats[3, 5] = 40
    assert locator.locate(floats).pose.distance_to(locator.locate(image).pose) < 0.01


def test_a_blank_part_of_the_view_is_not_held_against_a_place(floor):
    locator, image = panoloc.Locator(floor.site), floor.queries[0].image
    blocked = image.copy()
    blocked[:, : image.shape[1] // 5] = 90
    assert locator.locate(blocked).pose.distance_to(floor.queries[0].pose) < 0.1
