"""Barrel distortion, from frames that a known lens has bent."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

import panoloc
from panoloc import Frame
from panoloc.cameras import Camera, Projection
from panoloc.cameras.barrel import find_barrel
from panoloc.errors import CameraError
from panoloc.simulation import Optics, Rig, room


def bent(image, k):
    """A pinhole's image as a lens with this distortion shows it, with no dark corner."""
    height, width = image.shape[:2]
    rows, columns = np.indices((height, width))
    x, y = (columns - (width - 1) / 2) / (width / 2), (rows - (height - 1) / 2) / (width / 2)
    gain = (1 - k * (1 + (height / width) ** 2)) / (1 - k * (x * x + y * y)) * width / 2
    at = np.float32([x * gain + (width - 1) / 2, y * gain + (height - 1) / 2])
    return cv2.remap(image, *at, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)


@pytest.fixture(scope="module")
def frames():
    world = room()
    return list(Rig(world, Optics("forward", (480, 360))).frames(world.tour(0.15)))


@pytest.mark.parametrize("k", [0.0, 0.15, 0.3])
def test_edges_show_it(frames, k):
    assert find_barrel(bent(frame.image, k) for frame in frames[::6]) == pytest.approx(k, abs=0.03)


def test_noise_and_blanks_show_none():
    noise = np.random.default_rng(0).integers(256, size=(12, 240, 320), dtype=np.uint8)
    assert find_barrel(noise) == find_barrel(0 * noise) == 0


@pytest.mark.parametrize("size", [(320, 240), (240, 320)])
def test_rays_lead_back_to_their_pixels_and_the_view_is_full(size):
    camera = Camera.of(replace(Projection.flat("forward", size), barrel=0.25))
    pixels = np.random.default_rng(0).uniform(0.2, 0.8, (2, 20)) * np.c_[size].T
    assert np.array(camera.project(camera.unproject(*pixels))[:2]) == pytest.approx(pixels)
    assert camera.mask.all()
    assert Camera.from_fields(camera.to_fields()).optics.barrel == 0.25


@pytest.mark.parametrize(("kind", "barrel"), [("equirect", 0.1), ("forward", 0.9), ("forward", -1)])
def test_an_impossible_one_is_refused(kind, barrel):
    with pytest.raises(CameraError, match="barrel"):
        Camera.from_fields({"kind": kind, "size": [320, 160], "barrel": barrel})


def test_a_map_keeps_it_and_gives_true_headings(frames, tmp_path):
    wide = [replace(frame, image=bent(frame.image, 0.25)) for frame in frames]
    panoloc.build(wide[::2], tmp_path / "site.map", camera="forward").close()
    with panoloc.Map.open(tmp_path / "site.map") as site:
        assert site.camera.optics.barrel == pytest.approx(0.25, abs=0.03)
        fixes = [(panoloc.Locator(site).locate(Frame(f.image)).pose, f.pose) for f in wide[1::6]]
    turns = [abs(math.remainder(fix.yaw - true.yaw, math.tau)) for fix, true in fixes if fix]
    assert len(turns) > 0.7 * len(fixes) and np.median(turns) < 0.01


def test_a_camera_that_nothing_is_known_of_takes_the_maps_lens():
    mapped = Camera.of(replace(Projection.flat("forward", (320, 240)), barrel=0.25))
    assert (
        Camera.of(Projection.flat("forward", (640, 480))).viewing_as(mapped).optics.barrel == 0.25
    )
    assert Camera.of(Projection.forward((640, 480), 0.5)).viewing_as(mapped).optics.barrel == 0
