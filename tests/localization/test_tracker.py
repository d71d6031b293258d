import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import panoloc
from panoloc.localization.smoothing import Smoother
from panoloc.simulation import CHANGED, Rig

MAPPED = 140


@pytest.fixture(scope="module")
def site(drive, tmp_path_factory):
    path = tmp_path_factory.mktemp("tracked") / "site.map"
    with panoloc.build(drive.frames[:MAPPED], path, thin=True) as site:
        yield site


@pytest.fixture(scope="module")
def other_day(drive):
    return list(Rig(drive.world, None, CHANGED).frames(frame.pose for frame in drive.frames))


def misses(tracker, frames):
    """Metres from each frame to its place; infinite where there is no answer."""
    places = [tracker.update(frame.image).place for frame in frames]
    return np.array(
        [
            np.inf if place is None else tracker.map.place(place).pose.distance_to(frame.pose)
            for place, frame in zip(places, frames, strict=True)
        ]
    )


@pytest.mark.parametrize("step", [1, 6, -2])
def test_it_follows_at_any_speed_and_backwards(site, other_day, step):
    assert misses(panoloc.Tracker(site), other_day[:MAPPED][::step][:40])[1:].max() < 0.5


def test_it_recovers_from_being_carried(site, other_day):
    apart = misses(panoloc.Tracker(site), other_day[:10] + other_day[100:110])
    assert apart[13:].max() < 0.5
    assert not (np.isfinite(apart) & (apart > 1)).any()


def test_it_says_unknown_off_the_map(site, other_day, floor):
    apart = misses(panoloc.Tracker(site), other_day[:10] + floor.frames[:5] + other_day[10:14])
    assert np.isinf(apart[10:15]).all()
    assert apart[16:].max() < 0.5


def test_a_standing_robot_keeps_its_place(site, drive):
    rig, tracker = Rig(drive.world, None, CHANGED), panoloc.Tracker(site)
    a, b = site.place(20).pose, site.place(21).pose
    midway = panoloc.Pose((a.x + b.x) / 2, (a.y + b.y) / 2, a.yaw)
    assert len({tracker.update(rig.image(midway, time)).place for time in range(25)} - {None}) == 1


@pytest.mark.parametrize("method", ["fourier", "fourier-pca", "hog", "eigenspace", "attention"])
def test_every_method_tracks_and_a_repeated_frame_adds_nothing(drive, tmp_path, method):
    with panoloc.build(drive.frames[:120:2], tmp_path / "site.map", method=method) as site:
        assert np.median(misses(panoloc.Tracker(site), drive.frames[1:60:2])) < 0.3
        tracker = panoloc.Tracker(site)
        confidences = [tracker.update(drive.frames[125]).confidence for _ in range(20)]
    assert max(confidences) == pytest.approx(confidences[0])


def test_odometry_in_any_frame_smooths_the_pose(site, other_day):
    tracker, elsewhere = panoloc.Tracker(site), panoloc.Pose(40, -7, 2)
    frames = [replace(f, odometry=elsewhere.compose(f.pose), pose=None) for f in other_day[:50]]
    fixes = [tracker.update(frame) for frame in frames]
    tracked = [fix.pose.distance_to(f.pose) for fix, f in zip(fixes, other_day, strict=False)]
    single = [panoloc.Locator(site).locate(f).pose.distance_to(f.pose) for f in other_day[:50]]
    assert np.mean(tracked) < np.mean(single)


def test_smoothing_lowers_noise_and_does_not_lag():
    rng, smoother = np.random.default_rng(0), Smoother()
    noise = rng.normal(0, 0.05, (300, 2))
    poses = [panoloc.Pose(0.05 * n + dx, dy) for n, (dx, dy) in enumerate(noise)]
    covariance = np.eye(6) * 0.05**2 / 2
    fixes = [panoloc.Fix(1.0, 0).at(panoloc.Pose3D.level(pose), covariance, 0) for pose in poses]
    smoothed = np.array([smoother.update(fix, None).pose[:2] for fix in fixes])
    off = smoothed - np.outer(np.arange(300), (0.05, 0))
    assert abs(off[:, 0].mean()) < 0.01
    assert off.std() < 0.95 * noise.std()


def test_memory_stays_flat(site, other_day):
    tracker, sizes = panoloc.Tracker(site), []
    tracemalloc.start()
    for _ in range(3):
        misses(tracker, other_day[:40])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 20_000
