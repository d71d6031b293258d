import functools
import math

import camera_scenes as scenes
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panoloc.cameras import Camera, choose_camera
from panoloc.errors import CameraError
from panoloc.view import FORWARD_SHAPE, PANORAMA_SHAPE

TAKE = {
    "panorama": scenes.panorama,
    "equirect": lambda scene: scene,
    "mirror": scenes.mirror,
    "fisheye": lambda scene: scenes.fisheye(scene, "up"),
    "fisheye-down": lambda scene: scenes.fisheye(scene, "down"),
    "dual-fisheye": scenes.dual_fisheye,
    "forward": scenes.forward,
}
ALL_ROUND = [kind for kind in TAKE if kind != "forward"]
every_kind = pytest.mark.parametrize("kind", TAKE)


@functools.cache
def rig(kind):
    image = TAKE[kind](scenes.sphere())
    camera = choose_camera(kind, [image])
    if kind == "mirror":  # The scene has no straight level lines to show the horizon.
        fields = camera.to_fields()
        fields["lenses"][0]["fov_deg"] = 230
        del fields["view_deg"]
        camera = Camera.from_fields(fields)
    return camera, image


@pytest.mark.parametrize("kind", ALL_ROUND)
def test_every_camera_sees_what_a_360_photo_does(kind):
    camera, image = rig(kind)
    photo = rig("equirect")[0].viewing_as(camera).view(scenes.sphere())
    view = camera.view(image)
    assert view.image.shape == PANORAMA_SHAPE
    assert view.extent == photo.extent
    assert scenes.difference(view, photo) < 2.5
    assert scenes.difference(scenes.remounted(view, 0, True), photo) > 10


def test_rows_that_a_camera_cannot_see_are_masked():
    mask = rig("fisheye")[0].viewing_as(rig("equirect")[0]).mask
    half = len(mask) // 2
    assert mask[: half - 2].all()
    assert not mask[half + 1 :].any()


def test_forward_and_all_round_do_not_mix():
    assert rig("forward")[0].mask.shape == FORWARD_SHAPE
    with pytest.raises(CameraError, match="can't be compared"):
        rig("forward")[0].viewing_as(rig("mirror")[0])
    with pytest.raises(CameraError, match="can't be turned"):
        rig("forward")[0].remounted(1.0, False)


@given(st.integers(0, PANORAMA_SHAPE[1]))
def test_rolling_the_image_rolls_the_view(columns):
    image = cv2.resize(rig("panorama")[1], (1800, 192))
    camera = choose_camera("panorama", [image])
    turn = columns / PANORAMA_SHAPE[1]
    shift = np.float32([[1, 0, turn * 1800], [0, 1, 0]])
    rolled = cv2.warpAffine(image, shift, (1800, 192), borderMode=cv2.BORDER_WRAP)
    expected = scenes.remounted(camera.view(image), turn * math.tau, False)
    assert np.abs(camera.view(rolled).image.astype(int) - expected.image).max() <= 6


@pytest.mark.parametrize("kind", ["panorama", "equirect", "forward"])
@pytest.mark.parametrize("period", [2.2, 3.0, 4.7])
def test_fine_stripes_do_not_alias(kind, period):
    stripes = 128 + 100 * np.sin(np.arange(3000) * math.tau / period)
    image = np.tile(stripes.astype(np.uint8), (400 if kind == "panorama" else 1500, 1))
    assert choose_camera(kind, [image]).view(image).image[:, 2:-2].std() < 8  # Of 70.


def test_noise_in_a_mirror_is_averaged_not_sampled():
    camera, image = rig("mirror")
    noise = np.random.default_rng(0).normal(0, 30, (1440, 1920))
    large = cv2.resize(image, (1920, 1440))
    noisy = camera.view(np.clip(large + noise * (large > 20), 0, 255).astype(np.uint8))
    assert scenes.difference(noisy, camera.view(large)) < 3.5


@settings(max_examples=10)
@given(st.lists(st.tuples(st.floats(-7, 7), st.booleans()), max_size=3))
def test_remounting_a_camera_is_remounting_its_views(mountings):
    camera, image = rig("mirror")
    camera = camera.masked(np.tile(np.arange(PANORAMA_SHAPE[1]) > 40, (PANORAMA_SHAPE[0], 1)))
    view = camera.view(image)
    for mounting in mountings:
        camera, view = camera.remounted(*mounting), scenes.remounted(view, *mounting)
    for twin in camera, Camera.from_fields(camera.to_fields()):
        assert np.array_equal(twin.view(image).image, view.image)
        assert np.array_equal(twin.mask, view.mask)
    assert not camera.mounting.knows_forward


@every_kind
@pytest.mark.parametrize("scale", [1, 2.3])
def test_masked_pixels_have_no_effect(kind, scale):
    camera, image = rig(kind)
    drawn = np.full_like(image, 255)
    drawn[:, : image.shape[1] // 3] = 0
    masked = Camera.from_fields(camera.with_mask_image(drawn).to_fields())
    assert 0.3 < masked.mask.mean() < camera.mask.mean() - 0.1
    image = cv2.resize(image, None, fx=scale, fy=scale)
    painted = image.copy()
    painted[:, : int(drawn.shape[1] // 3 * scale)] ^= 128
    assert np.array_equal(masked.view(painted).image, masked.view(image).image)
    assert scenes.difference(masked.view(image), camera.view(image)) < 0.5


def test_a_mask_may_be_painted_on_a_photograph():
    camera, image = rig("panorama")
    painted = image.copy()
    painted[:, :180] = 0
    assert camera.with_mask_image(painted).mask.mean() == pytest.approx(0.75, abs=0.01)
    with pytest.raises(CameraError, match="hides everything"):
        camera.with_mask_image(0 * image)
    with pytest.raises(CameraError, match="draw it over"):
        camera.with_mask_image(image.T)


@every_kind
def test_any_pixel_format_gives_the_same_view(kind):
    camera, image = rig(kind)
    colour = np.dstack([image] * 3)
    forms = [colour, np.dstack([colour, 0 * image]), image[..., None], np.asfortranarray(image)]
    forms += [image.astype(np.uint16) * 257, image / 255, np.float32(colour), image.astype(int)]
    for form in forms:
        assert np.array_equal(camera.view(form).image, camera.view(image).image)


@every_kind
def test_least_size_loses_little(kind):
    small, image = rig(kind)
    large = cv2.resize(image, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC)
    camera = small if small.optics.lenses else choose_camera(kind, [large])
    assert camera.least_size[0] < large.shape[1] / 2
    reduced = cv2.resize(large, camera.least_size, interpolation=cv2.INTER_AREA)
    assert scenes.difference(camera.view(reduced), camera.view(large)) < 1.5


@every_kind
def test_blank_frames_fit_and_other_shapes_do_not(kind):
    camera, image = rig(kind)
    for level in 0, 128, 255:
        view = camera.view(np.full_like(image, level))
        assert np.abs(view.image[view.mask].astype(int) - level).max() <= 2
    with pytest.raises(CameraError, match="times as wide as high"):
        camera.view(image[:, : image.shape[1] * 3 // 4])


def test_another_camera_of_the_same_shape_is_refused():
    for camera, image in ("mirror", "forward"), ("dual-fisheye", "equirect"):
        with pytest.raises(CameraError, match="dark surround"):
            rig(camera)[0].view(rig(image)[1])
    with pytest.raises(CameraError, match="two fisheye circles"):
        rig("equirect")[0].view(rig("dual-fisheye")[1])


@pytest.mark.parametrize(
    "junk",
    [None, "a.png", np.zeros(5), np.zeros((0, 0)), np.zeros((3, 120, 720)), np.array([["a"]])],
)
def test_what_is_no_image_is_refused(junk):
    with pytest.raises(CameraError):
        rig("panorama")[0].view(junk)


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from(["panorama", "equirect", "forward"]))
def test_tiny_images_give_views(width, height, kind):
    image = np.full((height, width), 90, np.uint8)
    view = choose_camera(kind, [image]).view(image)
    assert (view.image == 90).all()


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=4,
)


@pytest.mark.parametrize("kind", ["panorama", "mirror"])
@given(data=st.data())
def test_a_damaged_description_gives_a_camera_or_our_error(kind, data):
    fields = rig(kind)[0].to_fields() | {"mask": None, "forward_deg": 0}
    part = data.draw(st.sampled_from([fields, *fields.get("lenses", [])]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(JUNK)
    try:
        camera = Camera.from_fields(fields)
    except CameraError:
        return
    assert camera.mask.any()


def test_a_picture_has_no_specks_where_two_lenses_meet():
    lenses = [
        {"model": "equidistant", "fov_deg": 180, "centre": [column, 511.6], "outer": 512}
        for column in (511.7, 1535.6)
    ]
    camera = Camera.from_fields({"kind": "dual-fisheye", "size": [2048, 1024], "lenses": lenses})
    assert not camera.mask.all()
    assert camera.picture(np.full((1024, 2048), 200, np.uint8)).min() > 150
