import cv2
import numpy as np
import pytest

from panoloc.sources import as_frame, read

SCENE = np.random.default_rng(0).integers(0, 256, (240, 64))


@pytest.mark.parametrize("stuck", [np.s_[0, 0], np.s_[7]], ids=["pixel", "row"])
@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_stuck_pixels_cost_no_contrast(stuck, dtype):
    image = (SCENE * 4).astype(dtype)
    image[stuck] = 65535
    right = SCENE.copy()
    right[stuck] = 255
    for frame in as_frame(image), *read(image):
        assert np.abs(frame.image - right).max() <= 1


@pytest.mark.parametrize("kind", ["list", "folder"])
def test_a_dark_frame_stays_dark_wherever_it_comes(tmp_path, kind):
    gains = [1, 1, 16, 1]
    images = [(SCENE * gain).astype("u2") for gain in gains] + [np.full(SCENE.shape, 65535, "u2")]
    for number, image in enumerate(images):
        cv2.imwrite(str(tmp_path / f"{number}.png"), image)
    source = read(images if kind == "list" else tmp_path)
    assert [frame.image.max() for frame in source] == [16, 16, 254, 16, 255]


def test_an_iterator_keeps_the_greatest_depth_so_far():
    images = (SCENE * gain for gain in (1.0, 1 / 255, 16.0, 1.0))
    assert [frame.image.max() for frame in read(images)] == [255, 1, 254, 16]


def test_a_frame_deeper_than_the_sample_is_not_clipped():
    images = [(SCENE * (1 if number else 16)).astype("u2") for number in range(40)]
    assert np.abs(next(iter(read(images))).image - SCENE).max() <= 1
