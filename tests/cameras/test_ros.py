import array
import math
from types import SimpleNamespace

import camera_scenes as scenes
import cv2
import numpy as np
import pytest
import yaml

from panoloc import Frame
from panoloc.cameras import camera_of, choose_camera
from panoloc.errors import CameraError

SCENE = scenes.sphere()
PHOTO = scenes.forward(SCENE)
K = [250.0, 0, 159.5, 0, 252.0, 119.5, 0, 0, 1]
TERMS = {
    "plumb_bob": [-0.2, 0.05, 0.002, -0.001, 0.01],
    "rational_polynomial": [0.3, -0.1, 0.002, -0.001, 0.01, 0.5, -0.05, 0.02],
    "equidistant": [-0.03, 0.01, -0.002, 0.001],
}
OST = """image_width: 320
image_height: 240
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [190.7, 0.     , 159.5,
         0.   , 190.7  , 119.5,
         0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


def message(**changes):
    fields = {"width": 320, "height": 240, "k": np.array(K), "d": array.array("d", [0] * 5)}
    roi = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0, do_rectify=False)
    fields |= {"distortion_model": "plumb_bob", "binning_x": 0, "binning_y": 0, "roi": roi}
    return SimpleNamespace(**fields | changes)


def load(folder, text, image=PHOTO, prefix=""):
    (folder / "ost.yaml").write_text(text)
    return choose_camera(f"{prefix}{folder / 'ost.yaml'}", [image])


def test_ros_yaml_gives_a_forward_camera_of_its_width(tmp_path):
    camera = load(tmp_path, OST)
    assert camera.kind == "forward"
    assert math.degrees(camera.extent.across) == pytest.approx(80, abs=0.3)


@pytest.fixture(scope="module")
def uncalibrated():
    return choose_camera("auto", [PHOTO]).to_fields()


@pytest.mark.parametrize("model", TERMS)
def test_every_spelling_projects_as_opencv_does(tmp_path, model):
    matrix, terms, zero = np.reshape(K, (3, 3)), np.array([TERMS[model]]), np.zeros(3)
    file = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    written = {"image_width": 320, "image_height": 240, "camera_matrix": matrix}
    written |= {"distortion_coefficients": terms, "fisheye_model": int(model == "equidistant")}
    for name, value in written.items():
        file.write(name, value)
    ros1 = {"width": 320, "height": 240, "distortion_model": model, "K": K, "D": TERMS[model]}
    cameras = [
        load(tmp_path, file.releaseAndGetString()),
        load(tmp_path, yaml.dump(ros1) + "---\n"),
        choose_camera(SimpleNamespace(**ros1), [PHOTO]),
        choose_camera(message(distortion_model=model, d=terms[0]), [PHOTO]),
        camera_of("auto", [Frame(PHOTO, camera_info=SimpleNamespace(**ros1))]),
    ]
    optical = np.random.default_rng(0).normal([0, 0, 5], 1, (50, 1, 3))
    optical /= np.linalg.norm(optical, axis=-1, keepdims=True)
    opencv = cv2.fisheye if model == "equidistant" else cv2
    expected = opencv.projectPoints(optical, zero, zero, matrix, terms)[0][:, 0]
    rays = optical[:, 0, [2, 0, 1]] * [1, -1, -1]
    for camera in cameras:
        assert np.transpose(camera.project(rays)[:2]) == pytest.approx(expected)


def test_a_binned_region_sees_what_those_pixels_of_the_sensor_do():
    roi = SimpleNamespace(x_offset=40, y_offset=20, width=240, height=200)
    image = cv2.resize(PHOTO[20:220, 40:280], (120, 100))
    binned = choose_camera(message(binning_x=2, binning_y=2, roi=roi), [image])
    whole = choose_camera(message(), [PHOTO])
    assert binned.unproject(10, 30) == pytest.approx(whole.unproject(60.5, 80.5))


@pytest.mark.parametrize(
    "changes",
    [
        {"k": [0] * 9, "width": 0, "height": 0, "distortion_model": "", "d": []},
        {"k": [1, 0, 0, 0, 1, 0, 0, 0, 1]},
        {"k": [1, 0, 160, 0, 1, 120, 0, 0, 1]},
        {"k": [250, 0, 20, 0, 250, 20, 0, 0, 1]},
        {"k": [math.nan] * 9},
        {"d": [-50, 0, 0, 0, 0]},
        {"width": 640},
        {"width": 0},
        {"distortion_model": "double_sphere"},
    ],
)
def test_a_recorded_placeholder_changes_nothing(changes, uncalibrated):
    camera = camera_of("auto", [Frame(PHOTO, camera_info=message(**changes))])
    assert camera.to_fields() == uncalibrated


@pytest.mark.parametrize(
    "image", [scenes.mirror(SCENE), scenes.fisheye(SCENE, "up"), scenes.panorama(SCENE), SCENE]
)
def test_a_message_never_makes_an_all_round_camera_forward(image):
    height, width = image.shape
    info = message(width=width, height=height, k=[400, 0, width / 2, 0, 400, height / 2, 0, 0, 1])
    expected = choose_camera("auto", [image]).to_fields()
    assert camera_of("auto", [Frame(image, camera_info=info)]).to_fields() == expected
    assert choose_camera(info, [image]).to_fields() == expected


def test_an_equidistant_calibration_serves_an_upward_fisheye():
    focal, image = 190 / (math.pi / 2), scenes.fisheye(SCENE, "up")
    k = [focal, 0, 199.5, 0, focal, 199.5, 0, 0, 1]
    info = message(width=400, height=400, k=k, distortion_model="equidistant")
    camera = choose_camera(info, [image])
    photo = choose_camera("equirect", [SCENE]).viewing_as(camera).view(SCENE)
    assert scenes.difference(camera.view(image), photo) < 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OST.replace("plumb_bob", "plumbob"), "`distortion_model` must be one of plumb_bob"),
        (OST.replace("image_width", "image_widht"), "lacks `image_width`"),
        (OST.replace("190.7,", "190,7,"), "`camera_matrix` must be a list of 9 numbers, not 10"),
        (OST.replace("159.5", "cx"), r"`camera_matrix`, `data\[2\]` must be a number"),
        (OST.replace("distortion_model", "#").replace("[0, 0,", "[0.1,"), "either lens"),
        (OST.replace("240", "180"), "for 320x180 images"),
    ],
    ids=range(6),
)
def test_a_mistake_names_the_field(tmp_path, text, cause):
    with pytest.raises(CameraError, match=rf"ost\.yaml: .*{cause}"):
        load(tmp_path, text)


def test_what_is_no_camera_is_refused():
    with pytest.raises(CameraError, match="can't be made from int"):
        choose_camera(5, [PHOTO])
