"""Image files and odd arrays to 8-bit grey or RGB pixels."""

import importlib.util
import io
import os
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
lazy from PIL import ExifTags, ImageOps
lazy from PIL.AvifImagePlugin import AvifImageFile
lazy from PIL.BmpImagePlugin import BmpImageFile
lazy from PIL.ImageFile import ImageFile
lazy from PIL.JpegImagePlugin import JpegImageFile
lazy from PIL.PngImagePlugin import PngImageFile
lazy from PIL.PpmImagePlugin import PpmImageFile
lazy from PIL.TiffImagePlugin import TiffImageFile
lazy from PIL.WebPImagePlugin import WebPImageFile
lazy from pillow_heif import HeifImageFile

from panoloc import pixels
from panoloc.errors import BadFrameError
from panoloc.pixels import MAX_SIDE, Pixels, Size
from panoloc.sources import jpeg

# The decoder's wheels are under the GPL, so only a user who asks for the extra gets them.
READS_HEIC = importlib.util.find_spec("pillow_heif") is not None
HEIC_SUFFIXES = (".heic", ".heif", ".hif")
HEIC_REMEDY = "run pip install 'panoloc[heic]', or convert to JPEG, as with heif-convert"
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")  # ISO/IEC 23008-12, annex B.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".pgm", ".ppm", ".pnm"),
    *(".tif", ".tiff", ".bmp", ".webp", ".avif"),
    *(HEIC_SUFFIXES if READS_HEIC else ()),
)
IMAGE_FORMATS = "JPEG, PNG, PGM, PPM, TIFF, BMP, WebP or AVIF"
MAX_PIXELS = 1 << 28  # Twice a 16K panorama.
MAX_FILE_BYTES = 1 << 30
REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


class Decoding(NamedTuple):
    """How to decode a frame.

    Attributes:
        grey: The caller can do without colour.
        least_size: It can do without pixels beyond this (width, height).
        to_8_bits: Scales deeper pixels as the rest of their source's are scaled.
    """

    grey: bool = False
    least_size: tuple[int, int] | None = None
    to_8_bits: Callable[[Pixels], Pixels] = pixels.to_8_bits


def file_bytes(path: str) -> bytes:
    try:
        with io.FileIO(path) as file:  # OpenCV can't open paths in every script.
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise BadFrameError("the file is over the limit of 1 GiB; shrink the image")
            return file.readall()
    except OSError as error:
        raise BadFrameError(f"{error.strerror}; check the path") from None


def decode(data: bytes, decoding: Decoding) -> Pixels:
    """An encoded image. A JPEG is decoded at 1/2, 1/4 or 1/8 of its size where that is enough."""
    flags = cv2.IMREAD_GRAYSCALE if decoding.grey else cv2.IMREAD_ANYCOLOR
    if not data.startswith(jpeg.START):
        file = open_header(io.BytesIO(data))
        check_size(*file.size)
        if file.format in ("AVIF", "HEIF"):
            return _decode_by_pillow(file, decoding.grey)
        return _decode(data, flags | cv2.IMREAD_ANYDEPTH, decoding)

    header = jpeg.read_header(data)
    if header is None or data.rfind(jpeg.END, header.scan) < 0:
        raise BadFrameError("the JPEG is cut short; copy it again")  # libjpeg would pad it.
    if not header.width:
        raise BadFrameError("the image's header is damaged; copy it again")
    check_size(header.width, header.height)
    if decoding.least_size:
        width, height = decoding.least_size
        for factor, reduced in REDUCTIONS.items():
            if header.width >= factor * width and header.height >= factor * height:
                image = _decode(data, flags | reduced, decoding)
                if image.shape[1] >= width and image.shape[0] >= height:  # EXIF may turn it.
                    return image
    return _decode(data, flags, decoding)


def _decode_by_pillow(file: ImageFile, grey: bool) -> Pixels:
    """It applies the turn and mirroring that AVIF and HEIC store outside EXIF."""
    try:
        return np.array(ImageOps.exif_transpose(file).convert("L" if grey else "RGB"))
    except EOFError, OSError, RuntimeError, SyntaxError, ValueError:
        raise BadFrameError("the image is damaged; copy it again") from None


def _decode(data: bytes, flags: int, decoding: Decoding) -> Pixels:
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:  # No fault of the image's.
            raise MemoryError from None
        image = None
    if image is None:
        raise BadFrameError("the image is damaged; copy it again")
    image = decoding.to_8_bits(image)
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB, dst=image)


def open_header(file: BinaryIO) -> ImageFile:
    """An image's size and metadata. `Image.open` would take a 16K panorama for an attack."""
    readers: dict[bytes | tuple[bytes, ...], type[ImageFile]] = {
        jpeg.START: JpegImageFile,
        b"\x89PNG": PngImageFile,
        b"P": PpmImageFile,
        (b"II", b"MM"): TiffImageFile,
        b"BM": BmpImageFile,
        b"RIFF": WebPImageFile,
    }
    magic = file.read(64)
    file.seek(0)
    # A box's length, "ftyp", then the brands that the file conforms to.
    brands = magic[8 : int.from_bytes(magic[:4])] if magic[4:8] == b"ftyp" else b""
    if any(brand in brands for brand in _HEIC_BRANDS):
        if not READS_HEIC:
            raise BadFrameError(f"it is a HEIC photo; {HEIC_REMEDY}")
        readers = {magic: HeifImageFile}
    elif brands.startswith((b"avif", b"avis", b"mif1")):
        readers = {magic: AvifImageFile}
    for prefix, reader in readers.items():
        if magic.startswith(prefix):
            try:
                return reader(file)
            except Exception:  # Pillow's parsers raise many kinds.
                raise BadFrameError("the image's header is damaged; copy it again") from None
    if not magic:
        raise BadFrameError("the image is empty; copy it again")
    raise BadFrameError(f"not a {IMAGE_FORMATS} image; convert it")


def upright_size(file: ImageFile) -> Size:
    """The size after EXIF orientation, whose values from 5 to 8 swap the sides."""
    try:
        # Asked for EXIF that isn't in its header, a PNG would be decoded whole.
        turn = file.getexif().get(ExifTags.Base.Orientation) if "exif" in file.info else None
    except Exception:  # Pillow's parsers raise many kinds.
        turn = None
    return (file.height, file.width) if turn in (5, 6, 7, 8) else file.size


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        limit = f"{MAX_SIDE:,} a side"
        raise BadFrameError(f"{width}x{height} pixels is over the limit of {limit}; shrink it")
    if width * height > MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} million"
        raise BadFrameError(f"{width}x{height} pixels is over the limit of {limit}; shrink it")
