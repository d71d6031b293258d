"""A photo, or a forward camera's frame, as a query in another camera's map."""

import math
from functools import lru_cache

from panoloc.cameras import Camera, Projection
from panoloc.cameras.detect import ORDINARY, Samples
from panoloc.cameras.images import size_of
from panoloc.errors import CameraError
from panoloc.frame import Frame
from panoloc.maps.header import Header
from panoloc.pixels import Size
from panoloc.registration.capture import Capture, known_up
from panoloc.registration.levelling import UP, guess_zenith
from panoloc.view import Raster

# Pixels along a photo's longer side: for its upright edges; and for matching, about as fine as an
# ordinary panorama and a detailed one.
_LEVELLED, _COARSE, _FINE = 192, 96, 256
_SAME_LENS = 0.1  # The share by which EXIF and a measured focal length may differ.
#: A photo may be decoded as small as this.
PHOTO_SIZE = 2 * _LEVELLED, 2 * _LEVELLED


def is_photo(frame: Frame) -> bool:
    """Whether an image is no panorama, mirror or fisheye."""
    size = size_of(frame.image)
    try:
        return (
            size[0] < ORDINARY * size[1] and Samples([frame.image], size).detect().kind == "forward"
        )
    except CameraError:  # It shows too little to tell.
        return True


@lru_cache(64)
def photo_camera(size: Size, focal: float | None) -> Camera:
    return Camera.of(Projection.forward(size, focal))


@lru_cache(64)
def other_lens(usual: Camera, size: Size, focal: float | None) -> Camera | None:
    """For a photo in a forward camera's map, if its EXIF shows that another lens took it."""
    optics = usual.optics
    if not focal or not optics.is_uncalibrated_forward or optics.is_guess or optics.barrel:
        return None
    if abs(math.log(focal / optics.focal)) < _SAME_LENS:
        return None
    return photo_camera(size, focal).viewing_as(usual)


def capture_photo(camera: Camera, frame: Frame, header: Header) -> Capture:
    """As it was taken, with the way up that a sensor or its edges show."""
    large = camera.view(frame.image, _raster(camera, _LEVELLED))
    detail = camera.view(frame.image, _raster(camera, _FINE)) if header.detail else None
    zenith = known_up(camera, frame) or guess_zenith(large)
    return Capture(large.resampled(_raster(camera, _COARSE)), detail, UP, zenith, True)


def _raster(camera: Camera, side: int) -> Raster:
    tall = camera.extent.tallness
    rows, columns = (max(round(side * each / max(tall, 1) / 8), 4) * 8 for each in (tall, 1))
    return Raster(camera.extent, (rows, columns))
