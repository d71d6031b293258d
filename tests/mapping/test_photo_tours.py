"""Panoramas 1.5 to 2 m apart, through corridors and rooms, in any order."""

from types import SimpleNamespace

import numpy as np
import pytest

import panoloc
from panoloc.simulation import Optics, Rig, corridor, warehouse


@pytest.fixture(scope="module")
def tour(drive, tmp_path_factory):
    rng, world, spots = np.random.default_rng(0), drive.world, []
    for pose in (frame.pose for frame in drive.frames):
        if all(pose.distance_to(other) >= 1.5 for other in spots):
            spots.append(pose._replace(yaw=rng.uniform(-3, 3)))
    rig = Rig(world, Optics("equirect", (1024, 512)))
    frames = list(rig.frames(spots[n] for n in rng.permutation(len(spots))))
    with panoloc.build(frames, tmp_path_factory.mktemp("tour") / "site.map") as site:
        yield SimpleNamespace(site=site, world=world, rig=rig, frames=frames)


def test_photos_between_the_shots_are_located(tour, drive):
    poses = [frame.pose for frame in drive.frames[3::4]]
    between = [p for p in poses if min(p.distance_to(f.pose) for f in tour.frames) > 0.6][:10]
    fixes = [panoloc.Locator(tour.site).locate(tour.rig.image(pose)) for pose in between]
    misses = [f.pose.distance_to(true) for f, true in zip(fixes, between, strict=True) if f.pose]
    assert len(misses) >= 8 and np.median(misses) < 0.05 and max(misses) < 0.3


def test_a_shot_is_located_from_the_others_alone(tour):
    locator = panoloc.Locator(tour.site)
    fixes = [
        locator.locate_query(locator.read(f), np.array([n])) for n, f in enumerate(tour.frames)
    ]
    pairs = zip(fixes, tour.frames, strict=True)
    misses = [fix.pose.distance_to(frame.pose) for fix, frame in pairs if fix.pose]
    assert len(misses) > len(fixes) / 2 and np.median(misses) < 0.1 and max(misses) < 0.5


def test_no_link_goes_through_a_wall(tour):
    links = [(a, link.to) for a, links in enumerate(tour.site.all_links()) for link in links]
    poses = [place.pose for place in tour.site.places()]
    assert [(a, b) for a, b in links if not tour.world.sees(poses[a], poses[b])] == []
    assert len({a for a, _ in links}) >= 0.8 * len(poses)


def test_a_photo_from_elsewhere_gets_no_fix(tour, floor):
    rig = Rig(floor.world, tour.rig.optics)
    for query in floor.queries[:3]:
        assert panoloc.Locator(tour.site).locate(rig.image(query.pose)).reason == "unmapped"


def test_ordinary_photos_are_located_between_the_shots(tour, drive):
    rig, locator = Rig(tour.world, Optics("forward")), panoloc.Locator(tour.site)
    poses = [frame.pose for frame in drive.frames[5::16]]
    fixes = [locator.locate(rig.image(pose)) for pose in poses]
    misses = [f.pose.distance_to(true) for f, true in zip(fixes, poses, strict=True) if f.pose]
    assert len(misses) > len(poses) / 2 and np.median(misses) < 0.1 and max(misses) < 1


def test_photos_in_order_along_a_narrow_aisle_stay_joined(tmp_path):
    world = warehouse(seed=0)
    images = [Rig(world).image(pose) for pose in world.tour(0.4)[:30]]
    with panoloc.build(images, tmp_path / "site.map") as site:
        assert not site.shape_parts().any()


def test_doors_that_repeat_do_not_stretch_a_corridor(tmp_path):
    """Every few steps, this corridor looks as if the camera had hardly moved."""
    world = corridor(5020)
    rig, spots = Rig(world, seed=5020), world.tour(1.5)[:15]
    between = [spot.compose(panoloc.Pose(0.2, 0.2)) for spot in spots[6:12]]
    with panoloc.build(rig.frames(spots), tmp_path / "corridor.map", camera="panorama") as site:
        fixes = [panoloc.Locator(site).locate(rig.image(pose)) for pose in between]
    misses = [f.pose.distance_to(true) for f, true in zip(fixes, between, strict=True) if f.pose]
    assert len(misses) >= 4 and max(misses) < 0.5
