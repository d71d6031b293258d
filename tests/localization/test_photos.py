"""Ordinary photos, and a forward camera's frames, in a map of panoramas."""

import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

import panoloc
from panoloc import Frame, Locator, Navigator, Pose, Pose3D
from panoloc.evaluation.trials import drive
from panoloc.geometry import wrap
from panoloc.registration.rendering import rendered_correlation
from panoloc.simulation import Optics, Rig, Robot, building, room

#: The simulator's forward camera is 80 degrees wide.
FOCAL = 0.5 / math.tan(math.radians(40))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    world = room()
    tour, path = world.tour(0.25), tmp_path_factory.mktemp("home") / "site.map"
    rig, rng = Rig(world, Optics("forward", (640, 480))), np.random.default_rng(0)
    poses = [
        Pose3D(pose.x + 0.1, pose.y - 0.1, 0.0, rng.uniform(-3, 3), *rng.uniform(-0.12, 0.12, 2))
        for pose in tour[2::4][:10]
    ]
    with panoloc.build(Rig(world, Optics("equirect")).frames(tour), path) as site:
        yield SimpleNamespace(
            world=world, site=site, poses=poses, images=list(map(rig.image, poses))
        )


def misses(fixes, poses):
    """Metres and radians, for those with a fix."""
    pairs = [(fix.pose3d, pose) for fix, pose in zip(fixes, poses, strict=True) if fix.pose]
    return np.array(
        [
            (seen.planar.distance_to(true.planar), np.abs(wrap(np.subtract(seen, true)[3:])).max())
            for seen, true in pairs
        ]
    )


def test_a_photo_gets_its_full_pose_with_no_flag(home):
    fixes = [Locator(home.site).locate(Frame(image, focal=FOCAL)) for image in home.images]
    off = misses(fixes, home.poses)
    assert len(off) >= 8 and (np.median(off, axis=0) < (0.04, 0.01)).all()
    assert (off < (0.3, 0.1)).all()


def test_a_focal_length_that_nothing_tells_is_worked_out(home):
    off = misses(list(map(Locator(home.site).locate, home.images)), home.poses)
    # Taking the usual 70 degrees for 80 would put it back by a fifth of the way to the wall.
    assert len(off) >= 7 and np.median(off[:, 0]) < 0.15


def test_each_photo_of_a_folder_may_have_its_own_camera(home, command, tmp_path):
    for number, image in enumerate(home.images):
        cut = image[:, 140:500] if number % 2 else image  # A portrait, through a longer lens.
        exif = Image.Exif()
        film = FOCAL * 640 / math.hypot(*cut.shape[:2]) * math.hypot(36, 24)
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = round(film)
        Image.fromarray(cut).save(tmp_path / f"{number}.jpg", exif=exif, quality=90)
    rows = command("locate", home.site.path, tmp_path).rows
    assert len(rows) == len(home.poses)
    off = [
        (n % 2, math.dist((float(row["x"]), float(row["y"])), home.poses[n][:2]))
        for n, row in enumerate(rows)
        if row["x"]
    ]
    assert {kind for kind, _ in off} == {0, 1} and np.median([metres for _, metres in off]) < 0.12


def test_a_lone_portrait_is_no_stray_and_shows_in_the_report(home, command, tmp_path):
    folder, page = tmp_path / "photos", tmp_path / "photos.html"
    folder.mkdir()
    for number, image in enumerate(home.images[:5]):
        Image.fromarray(image[:, 140:500] if number == 3 else image).save(folder / f"{number}.png")
    for options in (), ("--report", page):
        assert len(command("locate", home.site.path, folder, *options).rows) == 5
    assert "3.png" in page.read_text(encoding="utf-8")


def test_a_bare_wall_is_ambiguous_and_another_site_unmapped(home):
    shade = np.linspace(150, 180, 640) + np.random.default_rng(0).normal(0, 2, (480, 640))
    assert Locator(home.site).locate(shade.astype(np.uint8)).reason == "ambiguous"
    world = building(seed=4)
    for frame in Rig(world, Optics("forward")).frames(world.tour(3.0)[:5]):
        assert Locator(home.site).locate(replace(frame, pose=None)).place is None


@pytest.mark.parametrize(("start", "goal"), [(2, 9), (9, 2)])
def test_a_forward_camera_drives_either_way_in_a_map_of_panoramas(home, start, goal):
    here, there = (home.site.place(number).pose for number in (start, goal))
    robot = Robot(
        home.world, here._replace(yaw=here.yaw + math.pi * (goal < start)).compose(Pose(0, 0.1))
    )
    *_, (_, last) = drive(Navigator(home.site, goal), robot, Rig(home.world, Optics("forward")), 40)
    assert last.status == "arrived" and robot.pose.distance_to(there) < 0.4


def test_the_panorama_drawn_from_a_photos_pose_matches_only_that_photo(home):
    locator, own, others = Locator(home.site), [], []
    queries = [locator.read(Frame(image, focal=FOCAL)) for image in home.images]
    for query, other in itertools.pairwise(queries):
        fix, seen = locator.observe(query)
        if fix.pose:
            best = max(seen.hypotheses.values(), key=lambda each: each.evidence)
            own.append(best.found.rendered)
            panorama, photo = best.keyframe.features.coarse, other.features.coarse
            others.append(rendered_correlation(panorama, photo, best.found.estimate))
    assert np.median(own) > 0.7 and np.median(others) < 0.3
