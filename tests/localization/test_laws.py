"""What must hold of a locator, whatever its method."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import panoloc
from panoloc.geometry import wrap
from panoloc.methods import METHODS
from panoloc.simulation import save

NAMES = [name for name, entry in METHODS.items() if not entry.needs]
MASKED = np.s_[70:, 100:260]


def row_profile(image):
    return image.mean(axis=1)


@pytest.fixture(scope="module", params=[*NAMES, row_profile], ids=str)
def site(request, floor, tmp_path_factory):
    mask = np.full_like(floor.frames[0].image, 255)
    mask[MASKED] = 0
    path = tmp_path_factory.mktemp("laws") / "site.map"
    with panoloc.build(floor.frames, path, method=request.param, mask=mask) as site:
        yield site


@pytest.fixture(scope="module", params=NAMES)
def unmasked(request, floor, tmp_path_factory):
    path = tmp_path_factory.mktemp("laws") / "site.map"
    with panoloc.build(floor.frames, path, method=request.param) as site:
        yield site


def always(site):
    return panoloc.Locator(site, min_confidence=0)


@given(place=st.integers(0, 11), columns=st.integers(0, 767))
def test_rolling_changes_the_heading_and_not_the_place(unmasked, floor, place, columns):
    # A single window is only as sure as its own columns, so it is rolled by whole ones.
    columns -= columns % (12 if unmasked.method.name == "attention" else 1)
    fix = always(unmasked).locate(np.roll(floor.frames[place].image, columns, axis=1))
    assert fix.place == place
    tolerance = 0.3 if unmasked.method.name == "edges" else 3.5
    assert abs(wrap(fix.relative_yaw - columns / 768 * math.tau)) < math.radians(tolerance)
    assert wrap(fix.pose.yaw - fix.relative_yaw) == pytest.approx(0, abs=1e-6)


def test_a_batch_equals_its_singles(site, floor, tmp_path):
    save(floor.queries, tmp_path / "queries")
    singles = [always(site).locate(frame) for frame in floor.queries]
    assert [fix for _, fix in always(site).run(tmp_path / "queries")] == singles
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(always(site).locate, floor.queries)) == singles


def test_opening_again_changes_nothing(site, floor):
    method = None if site.method.name in METHODS else row_profile
    with panoloc.Map.open(site.path, method) as again:
        for frame in floor.queries[:4]:
            assert always(again).locate(frame) == always(site).locate(frame)


@given(seed=st.integers(0, 2**32 - 1), query=st.integers(0, 11))
def test_masked_pixels_have_no_effect(site, floor, seed, query):
    image = floor.queries[query].image.copy()
    image[MASKED] = np.random.default_rng(seed).integers(0, 256, image[MASKED].shape)
    assert always(site).locate(image) == always(site).locate(floor.queries[query].image)


@given(level=st.integers(0, 255))
def test_a_blank_image_gives_no_nan_and_no_fix(site, floor, level):
    blank = np.full_like(floor.frames[0].image, level)
    assert panoloc.Locator(site).locate(blank).place is None
    assert panoloc.Tracker(site).update(blank).place is None
    forced = always(site).locate(blank)
    assert forced.confidence == 0
    assert np.isfinite([forced.place, *forced.pose, forced.uncertainty]).all()


def test_a_covered_lens_gives_no_fix(site, floor):
    noise = np.random.default_rng(0).normal(12, 3, floor.frames[0].image.shape)
    assert panoloc.Locator(site).locate(noise.clip(0).astype(np.uint8)).confidence < 0.5


def test_the_truth_of_queries_changes_no_answer(site, floor):
    told, untold = panoloc.Tracker(site, min_confidence=0), panoloc.Tracker(site, min_confidence=0)
    for frame in floor.queries[:4]:
        assert told.update(frame) == untold.update(replace(frame, pose=None, label=""))
