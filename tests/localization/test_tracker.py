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
    # It rocks to either side of the line on which the two places are equally near.
    images = (rig.image(midway.compose(panoloc.Pose(0.012 * (-1) ** n, 0)), n) for n in range(16))
    assert len({tracker.update(image).place for image in images} - {None}) == 1


@pytest.mark.parametrize("method", ["fourier", "fourier-pca", "hog", "eigenspace", "attention"])
def test_every_method_tracks_and_a_repeated_frame_adds_nothing(drive, tmp_path, method):
    with panoloc.build(drive.frames[:120:2], tmp_path / "site.map", method=method) as site:
        assert np.median(misses(panoloc.Tracker(site), drive.frames[1:60:2])) < 0.3
        tracker = panoloc.Tracker(site)
        confidences = [tracker.update(drive.frames[125]).confidence for _ in range(20)]
    assert max(confidences) == pytest.approx(confidences[0])


def test_odometry_in_any_frame_smooths_the_pose(site, drive, other_day):
    """The robot creeps by fits and starts, which only its wheels can foretell."""
    rng, elsewhere = np.random.default_rng(0), panoloc.Pose(40, -7, 2)
    poses = [
        other_day[5].pose.compose(panoloc.Pose(x, 0.3)) for x in rng.uniform(0, 0.02, 30).cumsum()
    ]
    frames = list(Rig(drive.world, None, replace(CHANGED, noise=12)).frames(poses))

    def jitter(frames):
        tracker = panoloc.Tracker(site, min_confidence=0)
        off = [np.subtract(tracker.update(frame).pose, frame.pose)[:2] for frame in frames]
        return np.diff(off, axis=0).std()

    assert jitter([replace(f, odometry=elsewhere.compose(f.pose)) for f in frames]) < 0.85 * jitter(
        frames
    )


@pytest.fixture(scope="module")
def twice(drive, tmp_path_factory):
    """A straight drive of 30 places, in which the views of 10 to 14 come again as 17 to 21."""
    views = drive.frames[:50:2]
    views = [*views[:17], *views[10:15], *views[17:]]
    frames = [replace(view, pose=panoloc.Pose(0.3 * n, 0)) for n, view in enumerate(views)]
    path = tmp_path_factory.mktemp("twice") / "site.map"
    with panoloc.build(frames, path, method="fourier", forward=0, mirrored=False) as site:
        yield site, frames


def likeliest_after(site, frames):
    tracker = panoloc.Tracker(site, min_confidence=0)
    return [tracker.update(frame).place for frame in frames][-1]


def test_time_tells_how_far_the_robot_went_while_frames_were_dropped(twice):
    site, frames = twice
    timed = [replace(frame, time=n / 2) for n, frame in enumerate(frames)]
    assert likeliest_after(site, [*timed[:10], timed[18]]) == 18
    assert likeliest_after(site, [frame.image for frame in (*timed[:10], timed[18])]) == 11


def test_odometry_tells_look_alikes_apart(twice):
    site, frames = twice
    wheeled = [replace(frame, time=None, odometry=frame.pose) for frame in frames]
    assert likeliest_after(site, [*wheeled[:13], wheeled[17]]) == 17
    assert likeliest_after(site, [frame.image for frame in (*wheeled[:13], wheeled[17])]) == 10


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


def test_a_half_turn_between_two_frames_counts_against_the_place(site, other_day):
    """An aisle looks much the same both ways, so such a match is suspect."""
    image = other_day[21].image
    doubts = []
    for last in image, np.roll(image, image.shape[1] // 2, axis=1):
        tracker = panoloc.Tracker(site)
        misses(tracker, other_day[16:21])
        _, seen = panoloc.Locator(site).observe(tracker.read(last))
        doubts.append(tracker._facing(seen)[seen.evidence.argmax()])
    assert doubts[0] == 1 and doubts[1] < 0.1
