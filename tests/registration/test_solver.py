"""The solver and the consensus, on made-up matches whose truth is known."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from panoloc.geometry import Pose3D, wrap
from panoloc.registration.consensus import consensus
from panoloc.registration.depth import Depths
from panoloc.registration.matches import PEAKS, SCORE, VAR_LEFT, VAR_UP, Matches, X, Z
from panoloc.registration.solver import Prior, solve

COUNT, SIGMA = 150, 0.003
STEP = Pose3D(0.5, -0.3, 0.0, 0.2, 0.03, -0.02)
NO_PRIOR = Prior(position=100.0, height=100.0, yaw=100.0, tilt=100.0)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=0)


def scene(rng, across=math.tau):
    """Rays, and the inverse depths of points 2 to 6 m along them."""
    left, up = rng.uniform(-across / 2, across / 2, COUNT), rng.uniform(-0.5, 0.5, COUNT)
    rays = np.array([np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)])
    return rays, 1 / rng.uniform(2, 6, COUNT)


def seen_from(pose, rays, depths):
    return unit(pose.rotation.T @ (rays / depths - pose.position[:, None]))


def noisy(rays, rng):
    return unit(rays + rng.normal(0, SIGMA, rays.shape))


def matched(rays, *peaks):
    seen = np.zeros((PEAKS, 7, COUNT), np.float32)
    seen[:, [VAR_LEFT, VAR_UP]] = SIGMA**2
    for k, peak in enumerate(peaks):
        seen[k, SCORE], seen[k, X : Z + 1] = 1 - 0.1 * k, peak
    return Matches(rays.astype(np.float32), seen)


def known(depths, sigma=1e-5):
    return Depths.of(0.3, depths, np.full(COUNT, sigma))


def moved(pose, by):
    """By the six errors that a covariance is of."""
    turn = Rotation.from_rotvec(by[3:]).as_matrix()
    return Pose3D.from_matrix(pose.position + by[:3], turn @ pose.rotation)


def miss(found, true):
    turn = Rotation.from_matrix(found.rotation @ true.rotation.T).as_rotvec()
    return np.append(found.position - true.position, turn)


@pytest.mark.parametrize("across", [math.tau, 1.4], ids=["all-round", "forward"])
@pytest.mark.parametrize("sigma", [1e-5, 0.03], ids=["exact depths", "rough depths"])
def test_the_jacobians_are_those_of_finite_differences(across, sigma):
    """They show in the covariance, which is the inverse of J' W J."""
    rays, depths = scene(np.random.default_rng(0), across)
    true = STEP._replace(z=0.2)
    found = solve(matched(rays, seen_from(true, rays, depths)), known(depths, sigma), NO_PRIOR)
    assert abs(miss(found.pose, true)).max() < 1e-3

    def predicted(change):
        return seen_from(moved(true, change[:6]), rays, depths + change[6:]).ravel()

    steps = 1e-6 * np.eye(6 + COUNT)
    jacobian = np.column_stack([predicted(step) - predicted(-step) for step in steps]) / 2e-6
    prior = np.diag([0] * 6 + [sigma**-2] * COUNT)
    expected = np.linalg.inv(jacobian.T @ jacobian / SIGMA**2 + prior)[:6, :6]
    ratios = np.linalg.eigvals(np.linalg.solve(expected, found.covariance)).real
    assert ratios == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("sigma", [1e-5, 0.03], ids=["exact depths", "rough depths"])
def test_the_covariance_is_the_scatter_of_noisy_matches(sigma):
    rng = np.random.default_rng(0)
    rays, depths = scene(rng)
    whitened = []
    for _ in range(300):
        matches = matched(rays, noisy(seen_from(STEP, rays, depths), rng))
        found = solve(matches, known(depths + rng.normal(0, sigma, COUNT), sigma), NO_PRIOR)
        whitened.append(
            np.linalg.solve(np.linalg.cholesky(found.covariance), miss(found.pose, STEP))
        )
    assert np.sqrt(np.mean(np.square(whitened), axis=0)) == pytest.approx(1, abs=0.25)


def test_outliers_are_no_inliers_and_move_nothing():
    rng = np.random.default_rng(0)
    rays, depths = scene(rng)
    seen, is_false = noisy(seen_from(STEP, rays, depths), rng), np.arange(COUNT) % 2 == 0
    seen[:, is_false] = unit(seen + rng.uniform(-0.4, 0.4, seen.shape))[:, is_false]
    found = solve(matched(rays, seen), known(depths), Prior())
    assert abs(miss(found.pose, STEP)).max() < 0.005
    assert found.inliers[~is_false].mean() > 0.7 and found.inliers[is_false].mean() < 0.02
    assert found.score == pytest.approx(found.inliers.mean(), abs=1e-4)


def test_a_repeated_pattern_is_matched_by_its_second_peak():
    rays, depths = scene(np.random.default_rng(0))
    seen = seen_from(STEP, rays, depths)
    repeated = np.arange(COUNT) % 3 == 0
    beside = np.where(repeated, Pose3D(yaw=0.3).rotation @ seen, seen)
    found = solve(matched(rays, beside, seen), known(depths), Prior())
    assert found.inliers[repeated].min() > 0.8


def test_level_ground_is_a_prior_that_a_true_height_overrules():
    rng = np.random.default_rng(0)
    rays, depths = scene(rng)
    raised = STEP._replace(z=0.4)
    found = solve(
        matched(rays, noisy(seen_from(raised, rays, depths), rng)), known(depths), Prior()
    )
    assert found.pose.z == pytest.approx(0.4, abs=0.01) and found.score > 0.7

    # Far landmarks hardly show a height, and then the prior holds it.
    far = depths / 100
    matches = matched(rays, noisy(seen_from(STEP, rays, far), rng))
    held, free = (solve(matches, known(far), prior) for prior in (Prior(), NO_PRIOR))
    assert held.covariance[2, 2] < free.covariance[2, 2] / 10
    assert abs(held.pose.z) < abs(free.pose.z) / 3


def test_unknown_depths_give_the_direction_and_no_length():
    rng = np.random.default_rng(0)
    rays, depths = scene(rng)
    matches = matched(rays, noisy(seen_from(STEP, rays, depths), rng))
    found = solve(matches, Depths.unknown(matches.reference), Prior())
    assert found.bearing == pytest.approx(math.atan2(STEP.y, STEP.x), abs=0.02)
    assert found.error > 0.3 * found.parallax
    shown = found.information > np.median(found.information)
    metres = math.hypot(*STEP[:3]) / found.parallax
    assert np.median(abs(found.measured / metres / depths - 1)[shown]) < 0.05


@pytest.mark.parametrize("step", [Pose3D(1.2, -0.8, 0, 2.5), Pose3D(-1.0, 0.6, 0.7, -1.0)])
def test_consensus_finds_a_long_step_among_false_matches(step):
    rng = np.random.default_rng(0)
    rays, depths = scene(rng)
    seen = noisy(seen_from(step, rays, depths), rng)
    growth = 1 / np.square(rays - depths * step.position[:, None]).sum(axis=0)

    def agreed(false_share):
        theirs = np.where(rng.random(COUNT) < false_share, scene(rng)[0], seen)
        arrays = (part.astype(np.float32) for part in (rays, theirs, growth, np.ones(COUNT)))
        return consensus(*arrays, 0.02)

    score, yaw, way = agreed(0.6)
    assert abs(wrap(yaw - step.yaw)) < 0.03 and way @ unit(step.position) > math.cos(0.08)
    assert score > 4 * agreed(1.0)[0]


@pytest.mark.parametrize("longer", [0.5, 1.5])
def test_depths_still_point_at_their_matches_after_the_length_has_changed(longer):
    rays, depths = scene(np.random.default_rng(0))
    there = seen_from(STEP, rays, depths)
    start, fitted = STEP.scaled(longer), (depths / longer).astype(np.float32)
    guess = Depths.unknown(rays.astype(np.float32), 0.3)
    found = solve(matched(rays, there), guess, Prior(start), start, fitted, leeway=0.0009)
    assert abs(math.log(found.parallax / (longer * 0.3 * math.hypot(*STEP[:3])))) > 0.1
    predicted = seen_from(found.pose, rays, found.fitted + 1e-9)
    assert np.median(np.linalg.norm(predicted - there, axis=0)) < SIGMA
