import math

import camera_scenes as scenes
import cv2
import numpy as np
import pytest

from panoloc.cameras import choose_camera
from panoloc.errors import CameraError
from panoloc.simulation import Optics, Rig, room

SCENES = [scenes.sphere(seed) for seed in range(3)]


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("kind", "take"),
    [
        ("panorama", scenes.panorama),
        ("panorama", lambda scene: scene[60:300]),
        ("equirect", lambda scene: scene),
        ("mirror", scenes.mirror),
        ("fisheye", lambda scene: scenes.fisheye(scene, "up")),
        ("dual-fisheye", scenes.dual_fisheye),
        ("forward", scenes.forward),
    ],
)
def test_auto_tells_cameras_apart_and_says_so(kind, take, count, caplog):
    with caplog.at_level("INFO", "panoloc.cameras"):
        assert choose_camera("auto", [take(scene) for scene in SCENES[:count]]).kind == kind
    assert f"Camera: {kind}," in caplog.text


@pytest.mark.parametrize(
    "image",
    [
        scenes.fisheye(SCENES[0], "down"),
        scenes.fisheye(SCENES[0], "ahead"),
        scenes.forward(SCENES[0], size=(400, 200)),
        np.zeros((240, 320), np.uint8),
        np.eye(3, dtype=np.uint8),
    ],
)
def test_where_it_cannot_tell_it_names_the_flag(image):
    with pytest.raises(CameraError, match="pass camera="):
        choose_camera("auto", [image])


def test_a_wide_strip_that_does_not_join_is_no_panorama():
    strips = [scenes.panorama(scene)[:, :560] for scene in SCENES]
    assert not choose_camera("auto", strips).optics.wraps


@pytest.mark.parametrize(
    ("centre", "size", "border"),
    [((130, 150), (420, 260), 0), ((400, 190), (640, 480), 0), ((200, 120), (330, 300), 255)],
)
def test_a_mirror_is_found_off_centre_cropped_or_padded(centre, size, border):
    image = np.pad(scenes.mirror(SCENES[0], centre, 170, size), 30, constant_values=border)
    (lens,) = choose_camera("auto", [image]).optics.lenses
    assert math.dist(lens.centre, np.add(centre, 30)) < 1.5
    assert lens.outer == pytest.approx(170, abs=2)
    assert lens.inner == pytest.approx(0.18 * 170, abs=3)


def test_a_mirrors_horizon_is_found_from_straight_lines():
    world = room()
    rig = Rig(world, Optics("mirror"))
    (lens,) = choose_camera("auto", [rig.image(p) for p in world.tour()[::4][:4]]).optics.lenses
    # The simulated mirror runs evenly from -75 degrees at its centre to 30 at its rim.
    assert math.degrees(lens.angle_at(lens.outer * 75 / 105)) == pytest.approx(90, abs=2.5)


@pytest.mark.parametrize("turns", [(0, 0), (1, 3), (3, 1), (1, 1)])
def test_padded_and_turned_lenses_come_out_upright(turns):
    image = np.pad(scenes.dual_fisheye(SCENES[0], turns), ((0, 50), (0, 0)))
    camera = choose_camera("auto", [image])
    assert camera.optics.lenses[0].parameters[0] == pytest.approx(196, abs=1.5)
    photo = choose_camera("equirect", [SCENES[0]]).view(SCENES[0])
    assert scenes.difference(camera.view(image), photo) < 3


def test_metadata_places_a_partial_panorama():
    part = SCENES[0][140:260, 180:540]
    camera = choose_camera("auto", [part], tuple(map(math.radians, (20, -40, 180))))
    assert camera.mask.mean() == pytest.approx(0.5, abs=0.01)
    photo = choose_camera("equirect", [SCENES[0]]).viewing_as(camera).view(SCENES[0])
    assert scenes.difference(camera.view(part), photo) < 1


def test_metadata_on_an_unstitched_frame_is_not_believed():
    hint = (math.pi / 2, -math.pi / 2, math.tau)
    assert choose_camera("auto", [scenes.dual_fisheye(SCENES[0])], hint).kind == "dual-fisheye"


def test_odd_and_blank_samples_are_outvoted():
    image = scenes.mirror(SCENES[0])
    samples = [cv2.resize(image, (99, 50)), 0 * image, image]
    assert choose_camera("Auto", samples).optics.size == (480, 360)


def test_a_named_kind_needs_its_rim():
    with pytest.raises(CameraError, match="no rim"):
        choose_camera("dual-fisheye", [SCENES[0]])
    with pytest.raises(CameraError, match="no such camera or file"):
        choose_camera("miror", [SCENES[0]])


def test_a_named_fisheye_with_no_rim_reaches_the_corners():
    image = scenes.fisheye(SCENES[0], "up", size=(400, 300), centre=(199.5, 149.5), radius=250)
    camera = choose_camera("fisheye", [image])
    photo = choose_camera("equirect", [SCENES[0]]).viewing_as(camera).view(SCENES[0])
    assert scenes.difference(camera.view(image), photo) < 2.5
