"""A forward camera's width, depths and shape."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import panoloc
from panoloc import Frame, Pose, Pose3D
from panoloc.cameras import Camera, Projection
from panoloc.errors import CameraError
from panoloc.geometry import wrap
from panoloc.simulation import CHANGED, Optics, Rig, building, room, warehouse


@pytest.fixture(scope="module")
def lap(tmp_path_factory):
    """Round a room, by a camera that is 80 degrees wide."""
    world = room()
    poses = world.tour(0.1)
    frames = list(Rig(world, Optics("forward")).frames(poses))
    with panoloc.build(frames, tmp_path_factory.mktemp("lap") / "site.map", thin=True) as site:
        yield SimpleNamespace(world=world, poses=poses, frames=frames, site=site)


def degrees_wide(site):
    return math.degrees(site.camera.extent.across)


def places_truth(lap, site):
    true = {frame.name: frame.pose for frame in lap.frames}
    return np.array([true[place.frame] for place in site.places()])


def test_turns_show_the_width(lap):
    assert degrees_wide(lap.site) == pytest.approx(80, abs=1.5)


def test_exif_gives_it_and_a_straight_drive_leaves_the_guess(lap, tmp_path):
    few = [Frame(frame.image) for frame in lap.frames[:3]]
    with panoloc.build(few, tmp_path / "guess.map") as site:
        assert degrees_wide(site) == pytest.approx(70)
    with panoloc.build([replace(frame, focal=0.5) for frame in few], tmp_path / "exif.map") as site:
        assert degrees_wide(site) == pytest.approx(90)


def test_a_pose_is_measured_beside_the_line_on_another_day(lap):
    rig, locator = Rig(lap.world, Optics("forward"), CHANGED, seed=1), panoloc.Locator(lap.site)
    poses = [pose.compose(Pose(0.04, 0.15, 0.1)) for pose in lap.poses[3::9]]
    fixes = [(locator.locate(rig.image(pose)).pose, pose) for pose in poses]
    off = [(fix.distance_to(true), abs(wrap(fix.yaw - true.yaw))) for fix, true in fixes if fix]
    assert len(off) >= 0.7 * len(poses) and (np.median(off, axis=0) < (0.04, 0.015)).all()


def test_right_angles_show_the_width_and_the_images_a_shape(lap, tmp_path):
    frames = [replace(frame, pose=None) for frame in lap.frames]
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        assert degrees_wide(site) == pytest.approx(80, abs=3)
        assert not site.shape_parts().any()
        seen, true = (
            site.place_table().cameras[:, :2] @ (1, 1j),
            places_truth(lap, site)[:, :2] @ (1, 1j),
        )
    seen, true = seen - seen.mean(), true - true.mean()
    off = seen * np.vdot(seen, true) / np.vdot(seen, seen) - true
    assert np.sqrt(np.mean(abs(off) ** 2)) < 0.03 * abs(np.diff(true)).sum()


@pytest.mark.parametrize("has_wheels", [False, True])
def test_odometry_carries_the_shape_past_a_bare_wall(lap, tmp_path, caplog, has_wheels):
    rng, frames = np.random.default_rng(0), []
    for number, frame in enumerate(lap.frames[:60]):
        wall = np.linspace(120, 160, 320) + rng.normal(0, 2, (240, 320))
        image = wall.astype(np.uint8) if 25 <= number < 32 else frame.image
        frames.append(Frame(image, name=frame.name, odometry=frame.pose if has_wheels else None))
    with panoloc.build(frames, tmp_path / "site.map", thin=True, camera="forward") as site:
        assert not site.graph.parts().any()
        assert site.shape_parts().any() == ("parts" in caplog.text) == (not has_wheels)
        if has_wheels:
            true, last = places_truth(lap, site), site.place(len(site) - 1).pose
            assert site.place(0).pose.distance_to(last) == pytest.approx(
                math.dist(true[0, :2], true[-1, :2]), rel=0.1
            )


def test_maps_that_worked_out_other_widths_merge(lap, tmp_path):
    panoloc.build(lap.frames[:3], tmp_path / "start.map").close()
    with panoloc.merge([lap.site.path, tmp_path / "start.map"], tmp_path / "both.map") as site:
        assert len(site.passes()) == 2 and not site.graph.parts().any()


@pytest.mark.parametrize(("corridor", "is_joined"), [("west", True), ("middle", False)])
def test_a_route_crosses_to_the_same_corridor_but_not_to_its_twin(tmp_path, corridor, is_joined):
    world = building(5)

    def up(name, seed):
        area = world.rooms[f"{name} corridor"]
        poses = [
            Pose((area.x0 + area.x1) / 2, y, math.pi / 2) for y in np.arange(area.y0, area.y1, 0.25)
        ]
        return [Frame(Rig(world, Optics("forward"), seed=seed).image(pose)) for pose in poses]

    first = up("west", 0)
    with panoloc.build(first + up(corridor, 1), tmp_path / "site.map") as site:
        steps = [link.to - place for place in range(len(site)) for link in site.links(place)]
        assert (max(steps) > len(site) / 3) == is_joined


def test_a_goal_that_looks_like_the_place_before_it_is_not_reached_there(tmp_path):
    """These shelves repeat at about the map's spacing, so the step between seems to be none."""
    world, optics = warehouse(5014), Optics("forward")
    tour = world.tour(1.5)[:31]
    with panoloc.build(Rig(world, optics, seed=5014).frames(tour), tmp_path / "aisles.map") as site:
        navigator, rig = panoloc.Navigator(site, goal=8), Rig(world, optics, seed=5015)
        steps = [navigator.update(Frame(rig.image(tour[7], n), time=n / 2)) for n in range(30)]
    assert steps[-1].fix.place == 7
    assert "arrived" not in {step.status for step in steps}


def misses(site, frames, images):
    """Metres and radians, for each fifth frame."""
    locator = panoloc.Locator(site, min_confidence=0)
    fixes = [locator.locate(image).pose for image in images[1::5]]
    return np.abs([frame.pose.step_to(fix) for frame, fix in zip(frames[1::5], fixes, strict=True)])


def test_a_compass_heading_is_told_from_a_yaw(lap, tmp_path, caplog):
    frames = [replace(f, pose=f.pose._replace(yaw=math.pi / 2 - f.pose.yaw)) for f in lap.frames]
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        assert np.median(misses(site, lap.frames, [f.image for f in frames]), axis=0).max() < 0.02
    assert "clockwise" in caplog.text


def test_a_camera_that_hangs_upside_down_locates_but_must_be_told_to_steer(lap, tmp_path):
    frames = [replace(frame, image=frame.image[::-1, ::-1]) for frame in lap.frames]
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        assert site.camera.mounting.mirrored
        assert np.median(misses(site, lap.frames, [f.image for f in frames]), axis=0).max() < 0.02
        with pytest.raises(CameraError, match="mirror-imaged"):
            panoloc.Navigator(site, 5)
        panoloc.Navigator(site, 5, mirrored=True)


@pytest.fixture(scope="module")
def looking_down(lap):
    """The same lap, with poses that don't tell of the camera's pitch."""
    rig = Rig(lap.world, Optics("forward"))
    return [
        replace(frame, image=rig.image(Pose3D.level(frame.pose)._replace(pitch=0.35)))
        for frame in lap.frames
    ]


def test_a_camera_that_looks_down_is_found_to(lap, looking_down, tmp_path):
    with panoloc.build(looking_down, path := tmp_path / "site.map", thin=True) as site:
        assert degrees_wide(site) == pytest.approx(80, abs=2)
        assert site.place(3).pose3d.pitch == pytest.approx(0.35, abs=0.04)
        off = misses(site, lap.frames, [frame.image for frame in looking_down])
        assert np.median(off, axis=0).max() < 0.015
    assert not lap.site.place_table().cameras[:, 4].any()

    # One more view can't show the pitch itself.
    aside = lap.poses[20].compose(Pose(0, 0, 1.5))
    image = Rig(lap.world, Optics("forward")).image(Pose3D.level(aside)._replace(pitch=0.35))
    with panoloc.build([Frame(image, pose=aside)], path, append=True) as site:
        assert site.place(len(site) - 1).pose3d[:5] == pytest.approx(
            (aside.x, aside.y, 0, wrap(aside.yaw), 0.35), abs=0.04
        )


def test_odometry_holds_the_shape_of_a_camera_that_looks_down(lap, looking_down, tmp_path):
    frames = [replace(frame, pose=None, odometry=frame.pose) for frame in looking_down]
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        seen, true = site.place_table().cameras[:, :3], places_truth(lap, site)[:, :2]
    assert abs(pdist(seen) - pdist(true)).max() < 0.2 and np.ptp(seen[:, 2]) < 0.1


@pytest.mark.parametrize("facing", [math.pi / 2, math.pi])
def test_a_camera_that_faces_aside_or_backwards_is_not_steered_by(lap, tmp_path, facing):
    poses = [pose.compose(Pose(0, 0, facing)) for pose in lap.poses[:70]]
    frames = Rig(lap.world, Optics("forward")).frames(poses)
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        navigator = panoloc.Navigator(site)
        with pytest.raises(CameraError, match="didn't face the way"):
            navigator.go_to(5)


def test_the_floor_keeps_the_scale_from_drifting(tmp_path):
    world = building(3)
    tour = world.tour(0.1)[:230]
    frames = [
        Frame(f.image, name=f.name, focal=0.596) for f in Rig(world, Optics("forward")).frames(tour)
    ]
    with panoloc.build(frames, tmp_path / "site.map", thin=True, camera_height=1.0) as site:
        names = [frame.name for frame in frames]
        spots = np.array([(*p.pose[:2], *tour[names.index(p.frame)][:2]) for p in site.places()])
    for stretch in np.array_split(np.diff(spots, axis=0), 3):
        mapped, true = np.linalg.norm(stretch.reshape(-1, 2, 2), axis=2).sum(axis=0)
        assert mapped == pytest.approx(true, rel=0.12)


def test_a_portrait_video_is_guessed_to_be_narrower(lap, tmp_path):
    with panoloc.build([f.image[:, 70:250] for f in lap.frames[:3]], tmp_path / "site.map") as site:
        assert math.degrees(2 * site.camera.extent.top) == pytest.approx(70)


@pytest.mark.parametrize(
    ("columns", "camera", "focal"),
    [
        (slice(None), "forward", None),
        (slice(40, 280), Camera.of(Projection.forward((240, 180), 0.795)), None),
        (slice(40, 280), None, 0.795),
    ],
    ids=["wide-screen", "a longer lens by its file", "a longer lens by EXIF"],
)
def test_another_forward_camera_keeps_its_own_angles(lap, columns, camera, focal):
    rig, locator = Rig(lap.world, Optics("forward")), panoloc.Locator(lap.site, camera=camera)
    poses = [pose.compose(Pose(0.04, 0.1, 0.05)) for pose in lap.poses[3::9]]
    frames = [Frame(rig.image(pose)[30:210, columns], focal=focal) for pose in poses]
    fixes = [(locator.locate(frame).pose, pose) for frame, pose in zip(frames, poses, strict=True)]
    errors = [fix.distance_to(pose) for fix, pose in fixes if fix]
    assert len(errors) > 0.7 * len(poses)
    assert np.median(errors) < 0.05
