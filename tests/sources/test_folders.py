import numpy as np
import pytest
from PIL import Image

from panoloc.errors import SourceError
from panoloc.sources import read
from panoloc.sources.reading import files_read


def test_media_that_is_passed_over_is_named(folder, caplog):
    root = folder("1.jpg", "2.jpg", "3.jpg", "more/4.jpg")
    for name in "4.DNG", "clip.mov", "notes.txt":
        (root / name).write_bytes(b"?")
    assert read(root).count == read(root / "*.*").count == 3
    endings = [message.partition("there: ")[2] for message in caplog.messages]
    assert endings == ["4.DNG, clip.mov, more/", "4.DNG, clip.mov"]


def test_photos_that_need_converting(tmp_path):
    (tmp_path / "a.dng").write_bytes(b"?")
    for path in tmp_path, tmp_path / "a.dng":
        with pytest.raises(SourceError, match=r"AVIF images?; convert"):
            read(path)


def test_avif_is_read_upright(tmp_path, picture, caplog):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture()).save(tmp_path / "1.avif")
    Image.fromarray(np.rot90(picture())).save(tmp_path / "2.avif", exif=exif)
    (tmp_path / "3.avif").write_bytes((tmp_path / "1.avif").read_bytes()[:-30])
    assert [np.abs(f.image - picture().astype(int)).mean() < 3 for f in read(tmp_path)] == [1, 1]
    assert "3.avif" in caplog.text
    assert read(tmp_path, grey=True).sample(1)[0].image.shape == (32, 64)


@pytest.mark.parametrize("stray", ["0.png", "3a.jpg", "plan.png"])
def test_a_stray_of_another_shape_is_skipped_and_named(folder, picture, caplog, stray):
    root = folder(*(f"{n}.jpg" for n in range(1, 7)))
    Image.fromarray(picture(size=(40, 40))).save(root / stray)
    source = read(root)
    assert {frame.image.shape for frame in [*source.sample(9), *source]} == {(32, 64, 3)}
    assert source.skipped == 1
    assert f"{stray}: it is 40x40, of another shape" in caplog.text


def test_mixed_shapes_other_sizes_and_turned_files_are_no_strays(folder, picture):
    root = folder(*(f"{n}.jpg" for n in range(6)))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture())).save(root / "turned.jpg", exif=exif)
    Image.fromarray(picture(size=(128, 64))).save(root / "large.jpg")
    assert len(list(read(root))) == 8
    for name in "ab":
        Image.fromarray(picture(size=(40, 40))).save(root / f"{name}.jpg")
    assert len(list(read(root))) == 10


def test_the_files_read_include_those_of_poses(folder):
    root = folder("cam/a.jpg")
    (root / "localization").mkdir()
    others = [root / "localization/places.lst", root / "cam/poses.csv"]
    for path in others:
        path.touch()
    for source in root, root / "cam", root / "cam/a.jpg":
        assert set(files_read(source, None)) == {root / "cam/a.jpg", *others}
