import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.sources import as_frame, jpeg, read


def read_image(path):
    (frame,) = read(path)
    return frame.image


def names(source):
    return [frame.name for frame in source]


def encoded(image, **options):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("suffix", ["jpg", "JPEG", "png", "ppm", "tif", "TIFF", "bmp", "webp"])
def test_every_format_gives_rgb_or_grey(folder, picture, suffix):
    path = folder(f"кухня 台所/é.{suffix}") / f"кухня 台所/é.{suffix}"
    assert np.abs(read_image(path).astype(int) - picture()).mean() < 3
    (frame,) = read(path.parent, grey=True)
    assert np.abs(frame.image.astype(int) - cv2.cvtColor(picture(), cv2.COLOR_RGB2GRAY)).max() < 4


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_pixels_keep_their_contrast(tmp_path, suffix, bits):
    ramp = np.tile(np.arange(256), (4, 1))
    cv2.imwrite(str(tmp_path / f"a{suffix}"), (ramp << bits - 8).astype(np.uint16))
    image = read_image(tmp_path / f"a{suffix}")
    assert image.dtype == np.uint8
    assert np.abs(image - ramp).max() <= 1


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "1"])
def test_alpha_and_palettes(tmp_path, picture, mode):
    image = Image.fromarray(picture(30)).convert(mode)
    image.save(tmp_path / "a.png")
    got = np.atleast_3d(read_image(tmp_path / "a.png"))
    assert got.shape[2] in (1, 3)
    assert (got == np.array(image.convert("RGB"))).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_every_exif_orientation(tmp_path, picture, suffix):
    upright, exif = picture(), Image.Exif()
    across = upright.transpose(1, 0, 2)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [across, across[::-1], across[::-1, ::-1], across[:, ::-1]]
    for exif[0x0112], image in enumerate(stored, 1):
        Image.fromarray(image).save(tmp_path / f"a.{suffix}", exif=exif)
        assert np.abs(read_image(tmp_path / f"a.{suffix}").astype(int) - upright).mean() < 3


@pytest.mark.parametrize(
    ("orientation", "least", "shape"),
    [(1, (64, 32), (32, 64)), (1, (65, 8), (64, 128)), (1, (999, 9), (256, 512)),
     (6, (64, 32), (128, 64))],
)  # fmt: skip
def test_jpegs_shrink_no_further_than_asked(tmp_path, picture, orientation, least, shape):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (tmp_path / "a.jpg").write_bytes(encoded(picture(size=(512, 256)), exif=exif))
    source = read(tmp_path, grey=True)
    assert [got for _, got in source.prepared(lambda f: f.image.shape, least)] == [shape]
    assert source.sample(1)[0].image.size == 512 * 256


SENSOR = {"FocalLength": 18.0, "FocalPlaneXResolution": 2500.0, "ExifImageWidth": 6000}


@pytest.mark.parametrize(
    ("tags", "size", "focal"),
    [
        ({"FocalLengthIn35mmFilm": 36}, (60, 40), 1.0),
        ({"FocalLengthIn35mmFilm": 26}, (48, 64), 0.751),
        ({**SENSOR, "FocalPlaneResolutionUnit": 3}, (60, 40), 0.75),
        ({**SENSOR, "FocalLengthIn35mmFilm": 0}, (60, 40), 0.295),
        ({**SENSOR, "FocalPlaneXResolution": 72.0}, (60, 40), None),
        ({"FocalLength": 4.2}, (60, 40), None),
        ({"FocalLengthIn35mmFilm": 26}, (160, 40), None),
        ({}, (60, 40), None),
    ],
)
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_focal_length_from_exif(tmp_path, picture, tags, size, focal, suffix):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: tags[name] for name in tags})
    Image.fromarray(picture(size=size)).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    (frame,) = read(tmp_path)
    assert frame.focal == pytest.approx(focal, abs=0.001)


@pytest.mark.parametrize("focal", [0, 525.0, float("nan"), "0.7"])
def test_a_focal_length_must_be_a_share(picture, focal):
    with pytest.raises(SourceError, match="share of the image's longer side"):
        as_frame(Frame(picture(), focal=focal))


def test_natural_order_and_stray_files(folder):
    root = folder("image10.jpg", "Image2.PNG", "image1.jpg", "._image1.jpg", "thumbs.jpg/a.jpg")
    (root / "notes.txt").write_text("hello")
    source = read(root)
    assert names(source) == names(source) == ["image1.jpg", "Image2.PNG", "image10.jpg"]
    assert (source.count, source.is_recording, source.is_live) == (3, False, False)
    assert names(read(root / "image*.jpg")) == ["image1.jpg", "image10.jpg"]
    assert names(read([root / "image10.jpg", root / "image1.jpg"])) == ["image10.jpg", "image1.jpg"]
    assert read(source) is source


def test_times_in_names(folder):
    root = folder("1305031102.5.jpg", "1305031102.25.jpg", "1403636579500000000.png", "7.jpg")
    assert [f.time for f in read(root)] == [None, 1305031102.25, 1305031102.5, 1403636579.5]


def test_a_folder_with_brackets_is_no_glob(folder):
    assert names(read(folder("run [1]/a.jpg") / "run [1]")) == ["a.jpg"]


def test_cameras_folders_are_listed(folder):
    root = folder("omni/a.jpg", "cam0/data/b.jpg")
    with pytest.raises(SourceError, match=r"cam0, omni; .*topic="):
        read(root)
    assert names(read(root, topic="cam0")) == ["b.jpg"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "no JPEG"), ("gone", "no such"), ("*.jpg", "no image matches"), ("x" * 999, "check")],
    ids=["empty", "missing", "glob", "long"],
)
def test_nothing_to_read(tmp_path, name, cause):
    with pytest.raises(SourceError, match=cause):
        read(tmp_path / name)


def test_corrupt_frames_are_named_and_counted(folder, caplog):
    root = folder("0.jpg", "1.jpg", "2.png", "3.jpg", "4.jpg")
    (root / "0.jpg").write_bytes(b"")
    (root / "1.jpg").write_bytes((root / "1.jpg").read_bytes()[:-20])
    (root / "2.png").write_bytes((root / "2.png").read_bytes()[:-40])
    source = read(root)
    assert names(source) == names(source) == ["3.jpg", "4.jpg"]
    assert source.skipped == 3
    for text in "0.jpg: the image is empty", "1.jpg: the JPEG is cut short", "2.png", "3 of 5":
        assert text in caplog.text
    assert names(source.sample(1)) == ["3.jpg"]


def test_only_corrupt_frames_are_one_error(tmp_path, caplog):
    for name in "ab":
        (tmp_path / f"{name}.jpg").write_text("<html>")
    for attempt in list, lambda source: source.sample(3):
        with pytest.raises(SourceError, match=r"a\.jpg: not a JPEG"):
            attempt(read(tmp_path))
    assert not caplog.text


def test_too_many_pixels_are_refused_from_the_header(tmp_path, picture):
    header = b"IHDR" + struct.pack(">IIBBBBB", 30000, 30000, 8, 2, 0, 0, 0)
    png = bytearray(cv2.imencode(".png", picture())[1])
    png[12:33] = header + struct.pack(">I", zlib.crc32(header))
    jpg = encoded(picture()).replace(struct.pack(">BHH", 8, 32, 64), b"\x08" + b"\x75\x30" * 2)
    for data in png, jpg, b"P5 30000 30000 255 ":
        (tmp_path / "a.png").write_bytes(data)
        with pytest.raises(SourceError, match="30000x30000 pixels is over the limit"):
            read_image(tmp_path / "a.png")


def test_a_jpeg_folder_needs_no_heavy_import(folder):
    code = (
        "import sys; from panoloc.sources import read; list(read(sys.argv[1]));"
        "print({'scipy', 'rosbags', 'yaml', 'PIL', 'av'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, folder(*(f"{n}.jpg" for n in range(5)))]
    assert subprocess.check_output(command, text=True) == "set()\n"


NOISE = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
JPEGS = [
    encoded(NOISE),
    encoded(NOISE, progressive=True),
    encoded(NOISE, exif=b"Exif\0\0" + encoded(NOISE[:8])),  # A thumbnail ends as an image does.
]


@given(st.lists(st.sampled_from(JPEGS), max_size=4), st.integers(1, 3000))
def test_mjpeg_splits_alike_in_any_chunks(images, size):
    stream = b"".join(b"--boundary\r\n\r\n" + image + b"\r\n" for image in images)
    assert list(jpeg.split(stream[at : at + size] for at in range(0, len(stream), size))) == images


@given(st.sampled_from(JPEGS[:2]), st.integers(3, len(JPEGS[0]) - 3))
def test_mjpeg_recovers_after_a_broken_image(image, cut):
    assert list(jpeg.split([image[:cut], image, image, image]))[-2:] == [image, image]
