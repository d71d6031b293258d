"""Photos as phones save them."""

import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from panoloc.sources import read


def save_heic(path, image, orientation=1, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (52.0, 0, 0), 3: "E", 4: (4.0, 0, 0)})
    photo = pillow_heif.from_pillow(Image.fromarray(image))
    photo.save(path, exif=exif.tobytes(), quality=90, **options)


def test_a_turned_photo_in_tiles_is_read_with_its_exif(tmp_path, picture):
    upright = picture(size=(96, 128))
    save_heic(tmp_path / "IMG_1.HEIC", np.rot90(upright), orientation=6, tile_size=64)
    assert b"grid" in (tmp_path / "IMG_1.HEIC").read_bytes()
    source = read(tmp_path, poses="auto")
    (frame,) = source
    assert np.abs(frame.image.astype(int) - upright).mean() < 3
    assert (frame.focal, source.origin) == (pytest.approx(0.751, abs=0.001), (52, 4))
    assert next(iter(read(tmp_path, grey=True))).image.shape == (128, 96)


def test_converted_copies_win_and_damage_is_named(folder, picture, caplog):
    root = folder("1.jpg")
    for number in 1, 2, 3, 4:
        save_heic(root / f"{number}.heic", picture(number))
    data = (root / "2.heic").read_bytes()
    (root / "3.heic").write_bytes(data[: data.index(b"mdat") + 20])
    (root / "4.heic").write_bytes(data[:100])
    assert [frame.name for frame in read(root)] == ["1.jpg", "2.heic"]
    assert "Skipped 3.heic" in caplog.text and "Skipped 4.heic" in caplog.text


WITHOUT_DECODER = """
import sys
sys.modules["pillow_heif"] = None
import panoloc
for source in ".", "1.heic", "*.heic", ["1.heic", "2.heic"]:
    try:
        list(panoloc.read(source))
    except panoloc.PanolocError as error:
        print(error)
"""


def test_without_the_decoder_one_line_says_what_to_do(tmp_path, picture):
    save_heic(tmp_path / "1.heic", picture())
    for name in "2.heic", "3.heic", "1.mov":
        (tmp_path / name).hardlink_to(tmp_path / "1.heic")
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_DECODER], cwd=tmp_path, text=True)
    assert ["'panoloc[heic]', or convert" in line for line in said.splitlines()] == [True] * 4
