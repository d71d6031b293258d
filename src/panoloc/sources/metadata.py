"""What a photo says about itself: EXIF GPS and focal length, and Google's GPano XMP."""

import io
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

lazy from PIL.ExifTags import IFD, Base
lazy from PIL.ImageFile import ImageFile

from panoloc.geometry import Pose3D, wrap
from panoloc.sources import jpeg
from panoloc.sources.geodesy import Degrees
from panoloc.sources.images import open_header

LATITUDE, LONGITUDE, STATUS, DIRECTION = 2, 4, 9, 17  # Each one's reference is the tag before it.
GPANO = re.compile(rb"""(?<!/)GPano:(\w+)\s*(?:=\s*["']|>)\s*([^"'<\s]+)""")  # In either XML form.

FILM_DIAGONAL = math.hypot(36, 24)  # Millimetres, of a frame of 35 mm film.
UNIT_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # By FocalPlaneResolutionUnit (TIFF/EP).
MIN_FOCAL, MAX_FOCAL = 0.25, 10.0  # Lenses of 9 and 360 mm on film: 127 and 6 degrees across.
MAX_ASPECT = 2.5  # Phones shoot up to 21:9. A longer photo is a stitched sweep.


class Metadata(NamedTuple):
    """`heading` is in degrees clockwise from true north; `crop` is as in `Frame`."""

    position: Degrees | None = None
    heading: float | None = None
    crop: tuple[float, ...] | None = None


def read_metadata(path: str) -> Metadata:
    """Whatever is there and makes sense. Damaged metadata counts as none."""
    try:
        with Path(path).open("rb") as file:
            image = open_header(file)
            gps = _exif(image, IFD.GPSInfo)
            segments = [data for _, data in getattr(image, "applist", [])]
            xmp = image.info.get("xmp") or b"".join(segments)
        pano = {key.decode(): value for key, value in GPANO.findall(xmp)}
    except Exception:  # Pillow's parsers raise many kinds.
        return Metadata()
    heading = _number(pano.get("PoseHeadingDegrees"))
    # Magnetic north is off by an angle that the file doesn't give.
    if math.isnan(heading) and gps.get(DIRECTION - 1) != "M":
        heading = _number(gps.get(DIRECTION))
    return Metadata(_position(gps), None if math.isnan(heading) else heading, _crop(pano))


def read_zenith(data: bytes) -> tuple[float, float, float] | None:
    """`Frame.zenith`, from a whole image file. Every format stores XMP as plain text.

    Google's specification turns the sphere by Rz(-heading) Rx(pitch) Ry(roll), with x to the right
    and y forward. That is the order of a `Pose3D`, and its roll, but this pitch is nose up.
    """
    if (first := data.find(b"GPano:Pose")) < 0:
        return None
    places = (data.find(b"GPano:Pose%bDegrees" % name, first) for name in (b"Pitch", b"Roll"))
    tags = (GPANO.match(data, at) if at >= 0 else None for at in places)
    pitch, roll = (_number(tag[2]) if tag else 0.0 for tag in tags)
    # Cameras that don't measure their lean write zeros, so zeros don't show that a photo is level.
    if not (abs(pitch) <= 90 and abs(roll) <= 360 and (pitch or roll)):
        return None
    x, y, z = Pose3D(pitch=-math.radians(pitch), roll=math.radians(roll)).rotation[2].tolist()
    return x, y, z


def read_focal(data: bytes) -> float | None:
    """`Frame.focal`, from a whole image file."""
    header = jpeg.read_header(data) if data.startswith(jpeg.START) else None
    if header and data.find(b"Exif\0", 0, header.scan) < 0:
        return None  # A robot's JPEGs have no EXIF, and are spared the import of Pillow.
    try:
        image = open_header(io.BytesIO(data))
        tags = _exif(image, IFD.Exif)
    except Exception:  # Pillow's parsers raise many kinds.
        return None
    short, long = sorted(image.size)
    if not tags or not 0 < long <= MAX_ASPECT * short or b"GPano:ProjectionType" in data:
        return None
    film = _number(tags.get(Base.FocalLengthIn35mmFilm))
    by_film = film / FILM_DIAGONAL * math.hypot(short, long) / long
    # The resolution counts the pixels of the photo as it was taken, which may since have shrunk.
    taken = max(_number(tags.get(tag)) for tag in (Base.ExifImageWidth, Base.ExifImageHeight))
    unit = UNIT_MILLIMETRES.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
    per_millimetre = _number(tags.get(Base.FocalPlaneXResolution)) / unit
    by_sensor = _number(tags.get(Base.FocalLength)) * per_millimetre / max(long, taken)
    return next((focal for focal in (by_film, by_sensor) if MIN_FOCAL <= focal <= MAX_FOCAL), None)


def _exif(image: ImageFile, directory: int) -> dict[int, Any]:
    # Asking a PNG for EXIF that isn't in its header would decode it.
    has_exif = "exif" in image.info or image.format == "TIFF"
    return image.getexif().get_ifd(directory) if has_exif else {}


def _number(value: Any) -> float:
    try:
        return float(value) if math.isfinite(float(value)) else math.nan
    except TypeError, ValueError, ZeroDivisionError:
        return math.nan


def _position(gps: dict[int, Any]) -> Degrees | None:
    def angle(tag: int, signs: dict[str, int]) -> float:
        parts = gps.get(tag)
        parts = parts if isinstance(parts, tuple) else (parts,)
        sign = signs.get(str(gps.get(tag - 1))[:1].upper(), math.nan)
        return sign * sum(_number(part) / 60.0**place for place, part in enumerate(parts[:3]))

    latitude, longitude = angle(LATITUDE, {"N": 1, "S": -1}), angle(LONGITUDE, {"E": 1, "W": -1})
    has_fix = gps.get(STATUS) != "V" and (latitude or longitude)  # Without one, some write zeros.
    valid = has_fix and abs(latitude) <= 90 and abs(longitude) <= 180
    return (latitude, longitude) if valid else None


def _crop(pano: dict[str, bytes]) -> tuple[float, ...] | None:
    if pano.get("ProjectionType", b"").lower() != b"equirectangular":
        return None
    names = ("CroppedAreaTop", "CroppedAreaImageHeight", "CroppedAreaImageWidth")
    top, height, width, full_height, full_width = (
        _number(pano.get(f"{name}Pixels")) for name in (*names, "FullPanoHeight", "FullPanoWidth")
    )
    if not (top >= 0 and 0 < height <= full_height - top + 1 and 0 < width <= full_width + 1):
        return None
    if min(full_height, full_width) < 1:
        return None
    upper, lower = (math.pi * (0.5 - min(row / full_height, 1)) for row in (top, top + height))
    across = math.tau * (1 if width >= full_width - 1 else width / full_width)
    # A crop may run past the right edge and on from the left. Without this tag it is centred.
    aside = (full_width - width) / 2 - _number(pano.get("CroppedAreaLeftPixels"))
    if not 1 <= abs(aside) <= 2 * full_width:
        return upper, lower, across
    return upper, lower, across, wrap(math.tau * aside / full_width)
