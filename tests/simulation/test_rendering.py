import math
from dataclasses import replace

import numpy as np
import pytest

from panoloc.errors import CameraError, SourceError
from panoloc.geometry import Pose, Pose3D, wrap
from panoloc.simulation import (
    CHANGED,
    HAND_HELD,
    SCENES,
    Conditions,
    Optics,
    Rect,
    Rig,
    building,
    room,
    save,
)
from panoloc.simulation.builder import Builder
from panoloc.simulation.painting import Canvas
from panoloc.sources import read

STILL = Conditions(noise=0)
ROOM = room(1)


def marker_at(optics, x, y, z=1.0, pose=(0, 0, 0), conditions=STILL):
    """The pixel, from the image's centre (right, up), of a small red cube in a grey hall."""
    hall = Rect(-6, -6, 6, 6)
    site = Builder({"hall": hall}, [], [(0, 0), (1, 0)], np.random.default_rng(0))
    site.line(hall, (128, 128, 128), lambda wall, face: None)
    site.cover(hall, (128, 128, 128), (4, 4))
    site.box(Rect(x, y, x, y).grown(0.06), z - 0.06, z + 0.06, Canvas(1, 1, (255, 0, 0)))
    pose = Pose(*pose) if len(pose) == 3 else pose
    image = Rig(site.finish(), optics, conditions, colour=True).image(pose).astype(int)
    rows, columns = np.nonzero(image[..., 0] - image[..., 1] > 90)
    return columns.mean() - (image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2 - rows.mean()


@pytest.mark.parametrize("kind", ["panorama", "equirect"])
@pytest.mark.parametrize("x, y, z", [(3, 1, 1.5), (-2, -2, 0.4)])
def test_a_point_appears_at_its_bearing_and_elevation(kind, x, y, z):
    pose = Pose(0.5, -0.3, 0.4)
    bearing, elevation = (
        pose.bearing_to(Pose(x, y)),
        math.atan((z - 1) / pose.distance_to(Pose(x, y))),
    )
    expected = np.array([-bearing, elevation]) * 768 / math.tau
    assert marker_at(Optics(kind), x, y, z, pose) == pytest.approx(expected, abs=0.7)


def test_the_other_optics_put_the_robots_left_where_they_say():
    right, up = marker_at(Optics("mirror"), 2, 1)
    assert math.atan2(right, up) == pytest.approx(math.atan2(1, 2), abs=0.01)
    focal = 160 / math.tan(math.radians(40))
    assert marker_at(Optics("forward"), 2, 1, 1.4) == pytest.approx((-focal / 2, focal / 5), abs=1)
    aside = math.degrees(math.atan2(1, 2)) / 95 * 200
    assert marker_at(Optics("dual-fisheye"), 2, 1) == pytest.approx((-200 - aside, 0), abs=1)
    assert marker_at(Optics("dual-fisheye"), -2, 1) == pytest.approx((200 + aside, 0), abs=1)


def test_a_left_turn_moves_the_scene_to_higher_columns():
    rig = Rig(ROOM, conditions=STILL)
    before, after = rig.image(Pose(1, 1, 0.1)), rig.image(Pose(1, 1, 0.1 + math.pi / 2))
    assert np.abs(np.roll(before, 192, axis=1).astype(int) - after).mean() < 0.05


def test_mounting_turns_and_flips_the_image():
    plain = Rig(ROOM, conditions=STILL).image(Pose(1, 1, math.pi / 2)).astype(int)
    mounted = Rig(ROOM, Optics(turned=math.pi / 2, mirrored=True), STILL).image(Pose(1, 1, 0))
    assert np.abs(plain[:, ::-1] - mounted).mean() < 0.3


def test_tilt_bends_the_horizon_by_its_angle():
    tilted = Conditions(noise=0, tilt=math.radians(3))
    rises = [marker_at(Optics(), x, y, conditions=tilted)[1] for x, y in [(3, 0), (0, 3)]]
    assert math.hypot(*rises) * 360 / 768 == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("kind", ["panorama", "equirect", "mirror", "dual-fisheye", "forward"])
@pytest.mark.parametrize("pitch, roll", [(0.3, 0), (0, 0.78), (-0.55, -0.55)])
def test_a_leaning_camera_sees_a_point_where_its_rotation_puts_it(kind, pitch, roll):
    optics, pose = Optics(kind, turned=0.1), Pose3D(0.5, -0.3, 0.2, 2.0, pitch, roll)
    ahead = np.array([1.6, 0.6, -0.15])
    in_world = pose.position + pose.rotation @ ahead
    level = marker_at(optics, *ahead + np.array([0, 0, 1]))
    leaning = marker_at(optics, *in_world + np.array([0, 0, 1]), pose)
    assert leaning == pytest.approx(level, abs=1)


def test_a_hand_held_frame_is_the_picture_from_its_true_pose():
    rig = Rig(ROOM, conditions=replace(HAND_HELD, noise=0), seed=3)
    for frame in rig.frames(ROOM.tour(5.0)):
        assert frame.pose3d.z == pytest.approx(0.4, abs=0.03)
        assert np.array_equal(frame.image, Rig(ROOM, conditions=STILL).image(frame.pose3d))


def test_sway_is_smooth_and_reaches_its_angle():
    rig = Rig(ROOM, conditions=HAND_HELD)
    ups = np.array([rig.true_pose(Pose(1, 1), n / 30).rotation[2] for n in range(1800)])
    leans = np.degrees(np.arccos(ups[:, 2]))
    assert 7 < leans.min() < 12 and 23 < leans.max() <= 25
    assert np.linalg.norm(np.diff(ups, axis=0), axis=1).max() < math.radians(1)


def test_tilt_and_shake_stay_out_of_the_truth():
    pose = Pose3D(1, 1, 0.3, 0.5, 0.2, -0.1)
    [frame] = Rig(ROOM, conditions=Conditions(tilt=0.1, shake=0.1)).frames([pose])
    assert frame.pose3d == pose


def test_a_camera_above_the_ceiling_is_refused():
    with pytest.raises(CameraError, match="outside the world"):
        Rig(ROOM).image(Pose3D(1, 1, 1.7))


@pytest.mark.parametrize("day, more", [(CHANGED, ""), (HAND_HELD, ",z,pitch_deg,roll_deg")])
def test_saved_poses_have_lean_and_height_only_if_there_is_any(tmp_path, day, more):
    frames = list(Rig(ROOM, conditions=day).frames(ROOM.tour(5.0)))
    save(frames, tmp_path)
    assert (tmp_path / "poses.csv").read_text().startswith(f"filename,x,y,yaw_deg,label{more}\n")
    for saved, frame in zip(read(tmp_path, poses="auto"), frames, strict=True):
        assert saved.pose3d.step_to(frame.pose3d) == pytest.approx(Pose3D(), abs=1e-3)


@pytest.mark.parametrize("scene", ["room", "warehouse"])
def test_bare_walls_lose_their_edges_and_nothing_moves(scene):
    worlds = [SCENES[scene](1, bare=share) for share in (0, 0.5, 1)]
    edges = [np.abs(np.diff(world.atlas.grey.astype(int))).sum() for world in worlds]
    assert edges[0] > edges[1] > edges[2]
    assert np.array_equal(worlds[0].boxes, worlds[2].boxes)
    with pytest.raises(SourceError, match="from 0 to 1"):
        SCENES[scene](bare=50)


def test_distant_textures_do_not_alias():
    world = building(0)
    pose = world.tour()[0]
    quick, fine = (Rig(world, Optics(samples=n), STILL).image(pose).astype(int) for n in (1, 4))
    assert np.abs(quick - fine).mean() < 2


def test_a_seed_fixes_the_pictures():
    def picture(world, day):
        return Rig(room(world), conditions=CHANGED, seed=day).image(Pose(1, 1), 3.0)

    assert np.array_equal(picture(1, 1), picture(1, 1))
    assert not np.array_equal(picture(1, 1), picture(1, 2))
    assert not np.array_equal(picture(1, 1), picture(2, 1))


def test_each_condition_changes_the_picture():
    def difference(**changes):
        rig = Rig(ROOM, conditions=Conditions(**{"noise": 0} | changes))
        return rig.image(Pose(1, 1), 0).astype(int) - rig.image(Pose(1, 1), 2)

    assert not difference().any()
    assert difference(noise=4).std() == pytest.approx(4 * math.sqrt(2), rel=0.05)
    assert difference(people=2).any()
    assert difference(shake=0.02).any()
    usual, other = (Rig(ROOM, None, Conditions(light=n)).image(Pose(1, 1)) for n in (0, 1))
    assert np.abs(usual.astype(int) - other).mean() > 10


def test_frames_carry_the_truth():
    frames = list(Rig(ROOM, Optics(size=(256, 41))).frames(ROOM.tour(2.0), rate=5))
    assert frames[2].image.shape == (41, 256)
    assert (frames[2].time, frames[2].label) == (0.4, "room")
    assert wrap(frames[2].pose.yaw - ROOM.tour(2.0)[2].yaw) == 0


def test_an_unknown_camera_is_refused():
    with pytest.raises(CameraError, match="mirror"):
        Optics("pinhole")
