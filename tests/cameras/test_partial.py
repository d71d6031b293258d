import camera_scenes as scenes
import numpy as np
import pytest
from PIL import Image

from panoloc import read
from panoloc.cameras import Camera, camera_of, choose_camera
from panoloc.errors import CameraError

SCENE = scenes.sphere()


def save_crop(path, left, width):
    sizes = {"FullPanoWidth": 720, "FullPanoHeight": 360, "CroppedAreaImageWidth": width}
    sizes |= {"CroppedAreaImageHeight": 200, "CroppedAreaTop": 90, "CroppedAreaLeft": left}
    tags = " ".join(f'GPano:{name}Pixels="{size}"' for name, size in sizes.items())
    xmp = f'<rdf:Description GPano:ProjectionType="equirectangular" {tags}/>'.encode()
    Image.fromarray(np.roll(SCENE, -left, 1)[90:290, :width]).save(path, quality=98, xmp=xmp)


@pytest.mark.parametrize(
    ("left", "width"), [(0, 600), (60, 600), (500, 400), (-100, 400), (0, 720), (200, 720)]
)
def test_a_crop_keeps_its_place_in_the_whole_panorama(tmp_path, left, width):
    save_crop(tmp_path / "a.jpg", left, width)
    frames = read(tmp_path).sample(1)
    camera = Camera.from_fields(camera_of("auto", frames).to_fields())
    assert camera.mask.mean() == pytest.approx(width / 720, abs=0.01)
    whole = choose_camera("equirect", [SCENE]).viewing_as(camera).view(SCENE)
    assert scenes.difference(camera.view(frames[0].image), whole) < 1


def test_crops_of_different_parts_are_not_one_camera(tmp_path):
    save_crop(tmp_path / "a.jpg", 0, 400)
    save_crop(tmp_path / "b.jpg", 100, 400)
    with pytest.raises(CameraError, match=r"b\.jpg: its GPano crop"):
        camera_of("auto", read(tmp_path).sample(2))


@pytest.mark.parametrize("count", [3, 6])
def test_a_narrow_strip_whose_ends_do_not_join_is_no_whole_circle(count, caplog):
    strips = [np.roll(SCENE, 100 * n, 1)[130:215, :540] for n in range(count)]
    assert not choose_camera("auto", strips).optics.wraps
    assert "ends don't join" in caplog.text
    assert choose_camera("panorama", strips).optics.wraps


def test_a_whole_strip_stays_one_wherever_its_seam_falls():
    strip = SCENE[150:220] * (1 + 0.4 * np.sin(np.linspace(0, 2 * np.pi, 720)))
    strip[12:, 100:172] = 30
    strip = np.random.default_rng(0).normal(strip, 5).clip(0, 255).astype(np.uint8)
    for shift in [*range(0, 720, 7), -100, -172]:
        assert choose_camera("auto", [np.roll(strip, shift, 1)]).kind == "panorama"
