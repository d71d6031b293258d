import math

import cv2
import numpy as np
import pytest

from panoloc.cameras import camera_of
from panoloc.frame import Frame
from panoloc.geometry import Pose3D
from panoloc.registration.capture import capture, search_raster
from panoloc.registration.levelling import UP, direction, find_zenith, levelling
from panoloc.simulation import Optics, Rig, room


def degrees_between(one, other):
    return math.degrees(math.acos(min(np.dot(one, other), 1)))


def leaning(degrees, towards):
    lean = math.radians(degrees)
    return Pose3D(pitch=lean * math.cos(towards), roll=lean * math.sin(towards))


@pytest.mark.parametrize("degrees", [0, 10, 30])
def test_upright_edges_show_the_zenith(seen, degrees):
    for towards in 0.3, 2.0, 4.0:
        pose = leaning(degrees, towards)
        assert degrees_between(find_zenith(seen(pose, "equirect").view), pose.rotation[2]) < 1.5


def test_levelling_turns_up_to_the_top_about_a_level_axis():
    up = direction(np.array([0.3, -0.4, 1.0]))
    rotation, axis = levelling(up), np.cross(up, UP)
    assert np.allclose(rotation @ up, UP) and np.allclose(rotation @ axis, axis)
    assert np.allclose(rotation @ rotation.T, np.eye(3))


@pytest.mark.parametrize("kind", ["panorama", "equirect", "dual-fisheye"])
def test_every_camera_whose_elevations_are_known_is_levelled(kind):
    rig, level = Rig(room(), Optics(kind)), Pose3D(1.7, 1.2)
    camera, pose = (
        camera_of(kind, [Frame(rig.image(level))]),
        leaning(28, 0),
    )
    raster = search_raster(camera)
    captured = capture(camera, rig.image(level.compose(pose)), raster)
    assert degrees_between(captured.rotation.T @ captured.zenith, pose.rotation[2]) < 1.5
    ours, upright = captured.view, camera.view(rig.image(level), raster)
    both = ours.mask & upright.mask
    assert np.corrcoef(ours.image[both], upright.image[both])[0, 1] > 0.85
    # Only this one sees a band, part of which has leaned out of sight.
    assert (ours.mask.mean() < 0.95) == (kind == "panorama")


@pytest.mark.parametrize("seed", range(4))
def test_where_nothing_is_upright_only_a_sensor_levels(seed):
    blobs = np.random.default_rng(seed).integers(0, 256, (40, 80), np.uint8)
    image = cv2.resize(blobs, (768, 384), interpolation=cv2.INTER_LANCZOS4)
    camera = camera_of("equirect", [Frame(image)])
    raster = search_raster(camera)
    assert np.array_equal(
        capture(camera, image, raster).view.image, camera.view(image, raster).image
    )
    up = direction(leaning(20, 1).rotation[2])
    assert degrees_between(capture(camera, image, raster, known=up).up, up) < 0.01
