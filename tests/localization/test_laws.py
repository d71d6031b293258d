"""What must hold of a locator, whatever its camera and its method."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import panoloc
from panoloc.cameras import Camera, Projection
from panoloc.geometry import Pose, wrap
from panoloc.methods import METHODS
from panoloc.simulation import Optics, Rig, room, save

NAMES = [name for name, entry in METHODS.items() if not entry.needs]
KINDS = ["panorama", "equirect", "mirror", "dual-fisheye", "forward"]
GRID = [Pose(x, y) for y in (0.5, 1.5) for x in (0.5, 1.5, 2.5)]


def row_profile(image):
    return image.mean(axis=1)


CASES = [(kind, "edges") for kind in KINDS]
CASES += [("panorama", method) for method in (*NAMES, row_profile) if method != "edges"]


@functools.cache
def shots(kind):
    """The frames of the grid, and queries that each lie clearly nearest to one of them."""
    rig, turn = Rig(room(), Optics(kind)), 0.03 if kind == "forward" else 1.1
    beside = [pose.compose(Pose(0.1, -0.06, turn * (n - 2))) for n, pose in enumerate(GRID)]
    return rig, list(rig.frames(GRID)), list(rig.frames(beside))


@pytest.fixture(
    scope="module", params=CASES, ids=lambda c: f"{c[0]}-{getattr(c[1], '__name__', c[1])}"
)
def case(request, tmp_path_factory):
    kind, method = request.param
    rig, frames, queries = shots(kind)
    mask = np.full_like(frames[0].image, 255)
    rows, columns = mask.shape
    mask[rows * 11 // 20 :, columns // 8 : columns // 3] = 0
    # So few views can't show how wide a forward camera sees.
    camera = Camera.of(Projection.forward((columns, rows), 0.596)) if kind == "forward" else kind
    options = {"camera": camera, "method": method, "mask": mask}
    with panoloc.build(frames, tmp_path_factory.mktemp("laws") / "site.map", **options) as site:
        yield SimpleNamespace(site=site, rig=rig, frames=frames, queries=queries, options=options)


@pytest.fixture(scope="module", params=NAMES)
def unmasked(request, floor, tmp_path_factory):
    path = tmp_path_factory.mktemp("laws") / "site.map"
    with panoloc.build(floor.frames, path, method=request.param) as site:
        yield site


def always(site):
    return panoloc.Locator(site, min_confidence=0)


def assert_same_answers(case, other):
    for query in case.queries:
        ours, theirs = always(case.site).locate(query), always(other).locate(query)
        assert case.site.place(ours.place).frame == other.place(theirs.place).frame
        assert ours.pose.distance_to(theirs.pose) < (0.02 if other.camera.extent.wraps else 0.05)
        assert abs(wrap(ours.pose.yaw - theirs.pose.yaw)) < 0.02


@given(place=st.integers(0, 11), columns=st.integers(0, 767))
def test_rolling_changes_the_heading_and_not_the_place(unmasked, floor, place, columns):
    # A single window is only as sure as its own columns, so it is rolled by whole ones.
    columns -= columns % (12 if unmasked.method.name == "attention" else 1)
    fix = always(unmasked).locate(np.roll(floor.frames[place].image, columns, axis=1))
    assert fix.place == place
    tolerance = 0.3 if unmasked.method.name == "edges" else 3.5
    assert abs(wrap(fix.relative_yaw - columns / 768 * math.tau)) < math.radians(tolerance)
    assert wrap(fix.pose.yaw - fix.relative_yaw) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("case", CASES[: len(KINDS)], ids=KINDS, indirect=True)
def test_turning_the_camera_turns_the_pose_and_keeps_the_place(case):
    is_round = case.site.camera.extent.wraps
    here = GRID[1].compose(Pose(0.1, 0.05)) if is_round else GRID[1]
    before = always(case.site).locate(case.rig.image(here))
    for turn in (-2.5, 0.4, 1.7) if is_round else (-0.1, 0.1):
        fix = always(case.site).locate(case.rig.image(here.compose(Pose(0, 0, turn))))
        assert fix.place == before.place == 1
        assert fix.pose.distance_to(before.pose) < 0.03
        assert abs(wrap(fix.pose.yaw - before.pose.yaw - turn)) < (0.01 if is_round else 0.04)


def test_renumbering_the_places_changes_no_answer(case, tmp_path):
    frames = [case.frames[n] for n in (4, 0, 5, 2, 1, 3)]
    with panoloc.build(frames, tmp_path / "site.map", **case.options) as other:
        assert_same_answers(case, other)


# The other methods learn from the first pass, as their papers do.
@pytest.mark.parametrize("case", CASES[: len(KINDS)], ids=KINDS, indirect=True)
def test_the_order_of_passes_changes_no_answer(case, tmp_path):
    options = case.options | {"forward": 0, "mirrored": False}
    panoloc.build(case.frames[3:], tmp_path / "site.map", **options).close()
    with panoloc.build(case.frames[:3], tmp_path / "site.map", append=True) as other:
        assert_same_answers(case, other)


def test_a_batch_equals_its_singles(case, tmp_path):
    save(case.queries, tmp_path / "queries")
    images = [frame.image for frame in case.queries]
    singles = [always(case.site).locate(image) for image in images]
    assert [fix for _, fix in always(case.site).run(tmp_path / "queries")] == singles
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(always(case.site).locate, images)) == singles


def test_opening_again_changes_nothing(case):
    method = None if case.site.method.name in METHODS else row_profile
    with panoloc.Map.open(case.site.path, method) as again:
        for frame in case.queries[:3]:
            assert always(again).locate(frame) == always(case.site).locate(frame)


def test_masked_pixels_have_no_effect(case):
    rng, hidden = np.random.default_rng(0), case.options["mask"] == 0
    for query in case.queries:
        image = query.image.copy()
        image[hidden] = rng.integers(0, 256, hidden.sum())
        assert always(case.site).locate(image) == always(case.site).locate(query.image)


def test_a_blank_image_gives_no_nan_and_no_fix(case):
    for level in 0, 1, 90, 255:
        blank = np.full_like(case.frames[0].image, level)
        for fix in (
            panoloc.Locator(case.site).locate(blank),
            panoloc.Tracker(case.site).update(blank),
        ):
            assert (fix.place, fix.reason) == (None, "blank")
        forced = always(case.site).locate(blank)
        assert forced.confidence == 0
        assert np.isfinite([forced.place, *forced.pose3d, *forced.covariance.flat]).all()


def test_a_covered_lens_gives_no_fix(case):
    noise = np.random.default_rng(0).normal(12, 3, case.frames[0].image.shape)
    assert panoloc.Locator(case.site).locate(noise.clip(0).astype(np.uint8)).confidence < 0.5


def test_the_truth_of_queries_changes_no_answer(case):
    misled, untold = (panoloc.Tracker(case.site, min_confidence=0) for _ in range(2))
    for frame in case.queries[:3]:
        false = replace(frame, pose=panoloc.Pose3D(9, 9, 1, 2, 0.3, -0.3), label="attic")
        assert misled.update(false) == untold.update(replace(frame, pose=None, label=""))
