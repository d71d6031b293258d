"""Which way is up: a photo's GPano tags, and what a program gives."""

import math

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from scipy.spatial.transform import Rotation

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.sources import as_frame, read


@pytest.fixture
def zenith_of(tmp_path, picture):
    def write_and_read(tags, suffix=".jpg"):
        xmp = f"<rdf:Description {tags}</rdf:Description>".encode()
        text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", xmp.decode())
        path = tmp_path / f"photo{suffix}"
        Image.fromarray(picture()).save(path, xmp=xmp, pnginfo=text, tiffinfo={700: xmp})
        [frame] = read(path)
        assert read(path).sample(1)[0].zenith == frame.zenith
        return frame.zenith

    return write_and_read


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif"])
def test_the_zenith_follows_googles_rotation(zenith_of, suffix):
    tags = (
        'GPano:PoseRollDegrees="-35.5" GPano:PoseHeadingDegrees="70" GPano:PosePitchDegrees="20">'
    )
    right, ahead, up = Rotation.from_euler("ZXY", [-70, 20, -35.5], degrees=True).as_matrix()[2]
    assert zenith_of(tags, suffix) == pytest.approx((ahead, -right, up))


def test_a_camera_that_looks_up_has_the_zenith_ahead(zenith_of):
    tags = "><GPano:PosePitchDegrees>30</GPano:PosePitchDegrees>"
    assert zenith_of(tags) == pytest.approx((0.5, 0, math.sqrt(0.75)))


@pytest.mark.parametrize("pitch, roll", [(0, "-0.0"), ("nan", 5), (5, "some"), (120, 0)])
def test_zeros_and_nonsense_give_no_zenith(zenith_of, pitch, roll):
    assert zenith_of(f'GPano:PosePitchDegrees="{pitch}" GPano:PoseRollDegrees="{roll}">') is None


def test_no_tags_give_no_zenith(zenith_of):
    assert zenith_of(">") is zenith_of('GPano:PoseHeadingDegrees="70">') is None


@pytest.mark.parametrize("field", ["gravity", "zenith"])
@pytest.mark.parametrize(
    "up", [(0, 0, 0), (0, 9.8), (0, math.nan, 1), (math.inf, 0, 1), "001", 9.8, np.eye(3)]
)
def test_what_points_nowhere_is_refused(picture, field, up):
    with pytest.raises(SourceError, match=f"{field} must be three finite numbers"):
        as_frame(Frame(picture(), **{field: up}))


def test_gravity_may_be_any_three_numbers(picture):
    assert as_frame(Frame(picture(), gravity=np.array([0, 1, 9]))).gravity == (0, 1, 9)
    ready = Frame(picture(), gravity=(0, 0, 9.8))
    assert as_frame(ready) is ready
