import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

import panoloc
from panoloc.errors import CameraError
from panoloc.geometry import wrap
from panoloc.simulation import CHANGED, HAND_HELD, Conditions, Optics, Rect, Rig, building, room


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
    assert all(fix.candidates and fix.reason == "unmapped" for fix in fixes)


def test_a_fix_has_its_time_and_a_covariance_and_no_reason(floor):
    for frame in floor.queries[:4]:
        fix = panoloc.Locator(floor.site).locate(frame)
        assert (fix.time, fix.reason, fix.pose3d.planar) == (frame.time, None, fix.pose)
        assert np.allclose(fix.covariance, fix.covariance.T)
        assert np.linalg.eigvalsh(fix.covariance).min() > 0
        assert abs(wrap(fix.pose.yaw - frame.pose.yaw)) < 4 * fix.covariance[5, 5] ** 0.5 < 0.1


@pytest.mark.parametrize("numbers", [(8, 9), (0, 9)], ids=["in a row", "apart"])
def test_one_view_at_two_spots_is_ambiguous_however_they_are_numbered(
    floor, drive, tmp_path, numbers
):
    frames = drive.frames[:32:4]
    for number, x in zip(numbers, (100, 200), strict=True):
        frames.insert(number, replace(floor.frames[5], pose=panoloc.Pose(x, 0), name=f"at {x}"))
    with panoloc.build(frames, tmp_path / "site.map") as site:
        fix = panoloc.Locator(site).locate(floor.rig.image(panoloc.Pose(1.1, 0.9, 1)))
    assert (fix.place, fix.reason) == (None, "ambiguous") and fix.confidence < 0.7
    assert {candidate.place for candidate in fix.candidates[:2]} == set(numbers)


def test_a_dense_pass_answers_as_well_after_a_sparse_one_as_before_it(floor, drive, tmp_path):
    line = drive.world.tour(0.03)[:70]
    passes = [f.image for f in floor.frames], [f.image for f in Rig(drive.world).frames(line)]
    queries = list(Rig(drive.world, None, CHANGED).frames(line[3::7]))
    for name, order in ("a.map", passes), ("b.map", passes[::-1]):
        panoloc.build(order[0], tmp_path / name).close()
        with panoloc.build(order[1], tmp_path / name, append=True) as site:
            assert all(panoloc.Locator(site).locate(query).place is not None for query in queries)


def test_floors_may_share_x_and_y(floor, tmp_path):
    def upstairs(frames):
        return [replace(f, pose=f.pose3d._replace(z=3.0), name=f"up {f.name}") for f in frames]

    rig = Rig(room(4))
    frames = floor.frames + upstairs(rig.frames(frame.pose for frame in floor.frames))
    queries = floor.queries[:3] + upstairs(rig.frames(frame.pose for frame in floor.queries[:3]))
    with panoloc.build(frames, tmp_path / "site.map") as site:
        edges = site.graph.edges
        assert len(site) == 24 and ((edges["start"] < 12) == (edges["end"] < 12)).all()
        for query in queries:
            assert panoloc.Locator(site).locate(query).pose3d.distance_to(query.pose3d) < 0.05


def test_a_hand_held_camera_gets_its_height_and_lean(floor, tmp_path):
    optics = Optics("equirect")
    frames = Rig(floor.world, optics).frames(floor.world.grid(0.7, Rect(0.7, 0.5, 2.1, 1.9)))
    poses = [panoloc.Pose(0.9 + 0.15 * n, 1.7 - 0.15 * n, n - 3) for n in range(7)]
    with panoloc.build(frames, tmp_path / "site.map") as site:
        for query in Rig(floor.world, optics, HAND_HELD).frames(poses, rate=0.4):
            off = query.pose3d.step_to(panoloc.Locator(site).locate(query).pose3d)
            assert math.hypot(*off[:3]) < 0.05 and math.hypot(*off[3:]) < math.radians(1)


def brightness_by_row(image):
    return cv2.resize(image, (1, 16), interpolation=cv2.INTER_AREA).ravel().astype(float)


@pytest.mark.parametrize("method", ["fourier", "hog", brightness_by_row])
def test_kept_views_give_any_method_poses_and_steering(floor, tmp_path, method):
    with panoloc.build(floor.frames, tmp_path / "site.map", method=method, keep_views=True) as site:
        metres, degrees, _ = errors(site, floor.queries[:6])
        assert metres.max() < 0.05 and degrees.max() < 0.5
        step = panoloc.Navigator(site, 3).update(floor.rig.image(panoloc.Pose(1.1, 0, 0.6)))
    assert step.bearing == pytest.approx(-0.6, abs=0.1)


def test_a_map_of_one_image_knows_it_and_nothing_else(floor, drive, tmp_path):
    with panoloc.build(floor.frames[:1], tmp_path / "one.map") as site:
        assert panoloc.Locator(site).locate(floor.frames[0]).place == 0
        assert panoloc.Locator(site).locate(drive.frames[0]).place is None


def test_another_resolution_is_taken_and_another_shape_refused(floor):
    frame = floor.queries[0]
    larger = replace(frame, image=cv2.resize(frame.image, None, fx=2.5, fy=2.5))
    assert errors(floor.site, [larger])[0][0] < 0.05
    with pytest.raises(CameraError, match=frame.name):
        panoloc.Locator(floor.site).locate(replace(frame, image=frame.image[:, :400]))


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
    """With so much hidden, the fix fails if landmarks that can't be seen count as misfits."""
    for query in floor.queries:
        blocked = query.image.copy()
        blocked[:, : blocked.shape[1] // 2] = 90
        assert panoloc.Locator(floor.site).locate(blocked).pose.distance_to(query.pose) < 0.1


def test_a_misspelt_camera_is_refused_before_any_frame(floor, tmp_path):
    with pytest.raises(panoloc.PanolocError, match="no such camera"):
        panoloc.Locator(floor.site, camera="miror")
    with pytest.raises(panoloc.PanolocError, match="no such camera"):
        panoloc.Mapper(tmp_path / "new.map", camera="miror")
