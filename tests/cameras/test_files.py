import math

import camera_scenes as scenes
import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from panoloc.cameras import Camera, choose_camera
from panoloc.cameras.lenses import Lens
from panoloc.cli import make_app
from panoloc.errors import CameraError, PanolocError

SCENE = scenes.sphere()
MIRROR = scenes.mirror(SCENE)
BOB = """%YAML:1.0
---
unwrapper:
   centre: [ 5.208e-01, 5.278e-01 ]
   inner: 0.1
   outer: 4.722e-01
   offsetDegrees: 90
   flip: 1
"""
OURS = "kind: panorama\nsize: [720, 120]\ncovers_deg: [30, -30, 360]\nforward_deg: 45.0\n"


def load(folder, text, image, prefix="", suffix=""):
    (folder / "camera.txt").write_bytes(text.encode())
    return choose_camera(f"{prefix}{folder / 'camera.txt'}{suffix}", [image])


def error_against_photo(camera, image, forward=0.0):
    photo = choose_camera("equirect", [SCENE]).viewing_as(camera).view(SCENE)
    stored = Camera.from_fields(camera.to_fields())
    return scenes.difference(stored.view(image), scenes.remounted(photo, forward, False))


def ocamcalib():
    angles = np.linspace(-1.4, 0.5, 99)
    radii = 170 * np.tan((angles + np.pi / 2) / 2) / np.tan(np.radians(57.5))
    inverse = " ".join(map(str, np.polyfit(angles, radii, 7)[::-1]))
    return f"#direct\n\n3 -54 0 0.005\n#inverse\n8 {inverse} \n190 250\n1 0 0\n360 480\n"


def kalibr(fov, radius, **more):
    focal = radius / math.radians(fov / 2)
    return {
        "camera_model": "pinhole",
        "intrinsics": [focal, focal, 199.5, 199.5],
        "distortion_model": "equidistant",
        "distortion_coeffs": [0, 0, 0, 0],
        "resolution": [400, 400],
        **more,
    }


def test_ocamcalib(tmp_path):
    camera = load(tmp_path, ocamcalib(), MIRROR)
    assert (camera.kind, camera.mounting.knows_forward) == ("mirror", False)
    assert error_against_photo(camera, MIRROR) < 2


def test_bob(tmp_path):
    camera = load(tmp_path, BOB, MIRROR)
    assert camera.mounting.knows_forward
    assert error_against_photo(camera, MIRROR, math.pi / 2) < 2


def test_kalibr_pair_is_a_dual_fisheye(tmp_path):
    apart = np.diag([-1, 1, -1, 1]).tolist()
    text = yaml.dump({"cam0": kalibr(196, 198), "cam1": kalibr(196, 198, T_cn_cnm1=apart)})
    image = scenes.dual_fisheye(SCENE)
    assert error_against_photo(load(tmp_path, text, image), image) < 2


def test_kalibr_asks_which_camera_and_which_way(tmp_path):
    text = yaml.dump({"cam0": kalibr(150, 190), "cam1": kalibr(180, 190)})
    image = scenes.fisheye(SCENE, "down")
    with pytest.raises(CameraError, match="FILE#cam0"):
        load(tmp_path, text, image)
    with pytest.raises(CameraError, match="KIND:FILE"):
        load(tmp_path, text, image, suffix="#cam1")
    assert error_against_photo(load(tmp_path, text, image, "fisheye-down:", "#cam1"), image) < 2


def test_a_calibrated_forward_camera_knows_its_width(tmp_path):
    pinhole = {"camera_model": "pinhole", "intrinsics": [250, 250, 159.5, 119.5]}
    image = scenes.forward(SCENE)
    camera = load(tmp_path, yaml.dump({"cam0": pinhole | {"resolution": [320, 240]}}), image)
    assert camera.extent.across == pytest.approx(2 * math.atan(160 / 250), abs=0.01)
    assert scenes.difference(camera.view(image), choose_camera("forward", [image]).view(image)) < 2


def test_lens_models_agree_with_opencv_and_each_other():
    rays = np.random.default_rng(0).normal([0, 0, 4], 1, (50, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    matrix, zero = np.array([[300.0, 0, 9], [0, 310, 7], [0, 0, 1]]), np.zeros(3)
    terms = (-0.1, 0.02, 0.003, -0.002)

    def pixels(model, *parameters):
        return np.transpose(Lens(model, (300, 310, *parameters), (9, 7), 999).project(rays)[:2])

    plain = cv2.projectPoints(rays, zero, zero, matrix, np.array(terms))[0]
    wide = cv2.fisheye.projectPoints(rays[:, None], zero, zero, matrix, np.array(terms))[0]
    assert pixels("omni", 0, *terms) == pytest.approx(plain[:, 0])
    assert pixels("kannala-brandt", *terms) == pytest.approx(wide[:, 0])
    assert pixels("ds", 0.7, 0) == pytest.approx(pixels("omni", 0.7, 0, 0, 0, 0))
    assert pixels("ds", 0, 0.6) == pytest.approx(pixels("eucm", 0.6, 1))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + OURS.replace("\n", "\r\n"),
        OURS.upper(),
        *(OURS.replace("45.0", number) for number in ("4.5e1", "045", "+.45e2", "'45'")),
    ],
)
def test_our_file_as_people_type_it(tmp_path, text):
    image = scenes.panorama(SCENE)
    assert load(tmp_path, text, image).to_fields() == load(tmp_path, OURS, image).to_fields()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OURS.replace("forward_deg", "foward_deg"), "no field 'foward_deg'"),
        (OURS.replace("45.0", "45,5"), "`forward_deg` must be a number"),
        (OURS.replace("[30, -30", "[-30, 30"), "top above bottom"),
        (OURS.replace("120]", "360]"), "times as wide as high"),
        (OURS + "\tmirrored: true", "line 5"),
        (OURS + "forward_deg: 10", "`forward_deg` is given twice"),
        (OURS + "mask: gone.png", "gone.png"),
        (ocamcalib(), "for 480x360 images"),
        (ocamcalib().replace("190 250", "190,5 250"), "line 6"),
        (OURS.replace("45.0", ".nan"), "`forward_deg` must be a number of at least -360"),
        (OURS.replace("720, ", ""), "`size` must be a list of length 2, not 1"),
        (OURS.replace("size", "#"), "lacks `size`"),
        (OURS.replace("panorama", "mirror") + "lenses: [{Center: 1}]", "lens has no field 'center"),
        ("", "not a camera file"),
        ("#" * 300_000, "too large"),
    ],
    ids=range(15),
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(CameraError, match=rf"camera\.txt: .*{cause}"):
        load(tmp_path, text, scenes.panorama(SCENE))


@given(data=st.data())
def test_a_garbled_file_gives_a_camera_or_our_error(tmp_path, data):
    text = data.draw(
        st.sampled_from([BOB, OURS, ocamcalib(), yaml.dump({"cam0": kalibr(99, 190)})])
    )
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + data.draw(st.text("-09e.[:&*! \n", max_size=3)) + text[at + 1 :]
    try:
        camera = load(tmp_path, text, np.zeros((36, 48), np.uint8))
    except CameraError:
        return
    assert camera.mask.any()


def test_unwrap_writes_a_camera_file_that_gives_the_same_panoramas(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "a.png", "a.bmp":
        cv2.imwrite(str(tmp_path / "in" / name), MIRROR)
    mask = np.full_like(MIRROR, 255)
    mask[:, :150] = 0
    cv2.imwrite(str(tmp_path / "mask.png"), mask)

    def unwrap(folder, *options):
        arguments = ["unwrap", tmp_path / "in", "-o", tmp_path / folder, *options]
        result = CliRunner().invoke(make_app(), list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0
        return [cv2.imread(line.split(",")[1], 0) for line in result.stdout.splitlines()[1:]]

    first = unwrap("one", "--forward-deg", 90, "--mirrored", "--mask", tmp_path / "mask.png")
    assert len(list((tmp_path / "one/panoramas").iterdir())) == 2
    assert 0.05 < np.mean(first[0] == 0) < 0.3
    assert cv2.imread(str(tmp_path / "one/preview.png")).shape[1] == 1280
    assert np.array_equal(unwrap("two", "--camera", tmp_path / "one/camera.yaml"), first)
    camera = choose_camera(tmp_path / "two/camera.yaml", [MIRROR])
    assert (camera.mounting.forward, camera.mounting.mirrored) == (pytest.approx(math.pi / 2), True)
    assert camera.mounting.knows_forward

    with pytest.raises(PanolocError, match="--overwrite"):
        unwrap("one")
    assert not np.array_equal(unwrap("one", "--overwrite"), first)
    assert not choose_camera(tmp_path / "one/camera.yaml", [MIRROR]).mounting.knows_forward


def test_one_part_of_the_mounting_does_not_settle_the_other(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), MIRROR)
    for flag, known in ("--mirrored", (False, True)), ("--forward-deg=90", (True, False)):
        arguments = ["unwrap", tmp_path / "a.png", "-o", tmp_path / "out", "--overwrite", flag]
        assert CliRunner().invoke(make_app(), list(map(str, arguments))).exit_code == 0
        camera = choose_camera(tmp_path / "out/camera.yaml", [MIRROR])
        assert (camera.mounting.knows_forward, camera.mounting.knows_handedness) == known
