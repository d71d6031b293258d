import math

import camera_scenes as scenes
import cv2
import numpy as np
import pytest

from panoloc.cameras import KINDS, Camera, choose_camera
from panoloc.cameras.lenses import MODELS
from panoloc.cameras.projection import rays_towards

LENSES = {
    "equidistant": {"fov_deg": 200},
    "stereographic": {"fov_deg": 230, "inner": 30},
    "ocamcalib": {"parameters": [1.001, 0.002, -0.001, 162, 110, 8, 2], "inner": 30},
    "kannala-brandt": {"parameters": [120, 126, -0.03, 0.01, -0.002, 0.0001]},
    "omni": {"parameters": [300, 310, 1.4, -0.1, 0.02, 0.002, -0.001]},
    "pinhole": {"parameters": [250, 260, -0.3, 0.1, 0.002, -0.001, -0.01, 0.05, 0.01, 0.002]},
    "ds": {"parameters": [110, 105, -0.2, 0.58]},
    "eucm": {"parameters": [130, 135, 0.62, 1.1]},
}


def through(kind, model):
    lens = {"model": model, "outer": 195, "rotation_deg": [2, -3, 20], **LENSES[model]}
    columns = (199, 601) if kind == "dual-fisheye" else (199,)
    lenses = [lens | {"centre": [column, 202]} for column in columns]
    return {"kind": kind, "size": [400 * len(lenses), 400], "lenses": lenses}


CAMERAS = [
    {"kind": "panorama", "size": [720, 120]},
    {"kind": "equirect", "size": [720, 360]},
    {"kind": "equirect", "size": [400, 100], "covers_deg": [30, -20, 200], "middle_deg": 150},
    {"kind": "forward", "size": [320, 240]},
    {"kind": "forward", "size": [320, 240], "view_deg": [30, -10, 80]},
    *(through(kind, model) for kind in KINDS[2:] for model in LENSES),
]


def test_every_kind_and_model_is_tried():
    assert ({each["kind"] for each in CAMERAS}, set(LENSES)) == (set(KINDS), set(MODELS))


@pytest.mark.parametrize("fields", CAMERAS)
def test_rays_and_pixels_go_there_and_back(fields):
    turned = {} if fields["kind"] == "forward" else {"forward_deg": 60}
    camera = Camera.from_fields(fields | turned | {"mirrored": True})
    random = np.random.default_rng(0)
    rays = random.normal(size=(40, 50, 3))
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    column, row, seen = camera.project(rays)
    assert seen.sum() > 50
    assert np.abs(camera.unproject(column, row) - rays)[seen].max() < 1e-5

    x, y = random.uniform(-0.1, 1.1, (2, 1000))
    rays = camera.optics.unproject(x, y)
    known = np.isfinite(rays).all(axis=-1)
    assert 0.3 < known.mean() < 0.75
    assert np.linalg.norm(rays[known], axis=-1) == pytest.approx(1)
    if camera.kind == "dual-fisheye":  # Where the lenses overlap, a ray has two places.
        known &= (rays[:, 0] >= 0) == (x < 0.5)
    again = camera.optics.project(rays[known])
    assert again[2].all()
    assert np.abs(np.subtract(again[:2], (x[known], y[known]))).max() < 1e-6


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_robots_rays_land_where_its_views_look(mirrored):
    image = scenes.mirror(scenes.sphere())
    camera = choose_camera("mirror", [image]).mounted(1.0, mirrored)
    assert np.linalg.det(camera.body_from_camera) == pytest.approx(-1 if mirrored else 1)
    down, along = np.meshgrid(*((np.arange(n) + 0.5) / n for n in camera.shape), indexing="ij")
    top, bottom, _ = camera.extent
    rays = rays_towards((0.5 - along) * math.tau, top + down * (bottom - top))
    column, row, _ = camera.project(rays, size=(960, 720))
    large = cv2.resize(image, (960, 720))
    sampled = cv2.remap(large, np.float32(column), np.float32(row), cv2.INTER_LINEAR)
    assert np.abs(sampled.astype(int) - camera.view(image).image)[camera.mask].mean() < 2


def test_an_uncalibrated_forward_camera_is_a_pinhole_70_degrees_wide():
    camera = Camera.from_fields({"kind": "forward", "size": [320, 240]})
    assert camera.unproject(159.5, 119.5) == pytest.approx([1, 0, 0])
    assert camera.unproject(-0.5, 119.5) == pytest.approx(rays_towards(math.radians(35), 0))
    assert not camera.project([-1, 0, 0])[2]


def test_an_uncalibrated_forward_camera_is_shrunk_whole_whatever_it_is_compared_with():
    image = scenes.forward(scenes.sphere())
    camera = choose_camera("forward", [image])
    wider = Camera.from_fields({"kind": "forward", "size": [320, 240], "view_deg": [40, -40, 100]})
    for other in wider, camera.viewing_as(wider):
        assert other.extent == wider.extent
        assert np.array_equal(other.view(image).image, camera.view(image).image)


def test_a_mirror_that_faces_up_unwraps_upright(caplog):
    scene = scenes.sphere()
    image = scenes.mirror(scene[::-1, ::-1].copy())  # The whole rig, rolled over.
    with caplog.at_level("INFO", "panoloc.cameras"):
        choose_camera("auto", [image])
    assert 'camera="mirror-up"' in caplog.text
    fields = choose_camera("mirror-up", [image]).to_fields() | {"view_deg": None}
    fields["lenses"][0]["fov_deg"] = 230  # The scene has no level lines to show the horizon.
    camera = Camera.from_fields(fields)
    photo = choose_camera("equirect", [scene]).viewing_as(camera).view(scene)
    assert camera.mask.mean() > 0.95
    assert scenes.difference(camera.view(image), photo) < 2.5
