"""From what a user says, and a few images, to a camera."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from panoloc.cameras import fields as plain
from panoloc.cameras.camera import Camera
from panoloc.cameras.detect import Samples
from panoloc.cameras.fit import check_fit
from panoloc.cameras.images import Array, size_of
from panoloc.cameras.projection import KINDS, Projection
from panoloc.errors import CameraError
from panoloc.frame import Frame
from panoloc.geometry import wrap
from panoloc.phrases import option
from panoloc.pixels import same_proportions
lazy from panoloc.cameras.files import read_camera
lazy from panoloc.cameras.ros import CameraInfo, from_ros, is_camera_info, with_recorded

log = logging.getLogger(__name__)

SPELLINGS = {"equirectangular": "equirect", "fisheye-up": "fisheye"}
SAME_CROP = math.radians(1)  # About a column of a view.

type CameraSpec = str | os.PathLike[str] | Camera | CameraInfo | Mapping[str, Any]


def choose_camera(
    spec: CameraSpec,
    images: Sequence[Array],
    hint: Sequence[float] | None = None,
    camera_info: CameraInfo | None = None,
) -> Camera:
    """Work out the camera that took some images, and log it.

    Args:
        spec: "auto", one of `KINDS`, a Camera, a ROS `CameraInfo` message, or a camera file: ours,
            ROS's, OpenCV's, OCamCalib's, Kalibr's or BoB robotics'. `KIND:FILE` says which way a
            calibrated lens points, and `FILE#cam1` picks one of Kalibr's cameras.
        images: One to a dozen, grey or RGB, best from different places.
        hint: `Frame.crop`, if the images' metadata says that they are equirectangular.
        camera_info: `Frame.camera_info`. With "auto", it calibrates a forward camera.

    Raises:
        CameraError: If the images leave it open, or don't fit the file.
    """
    if isinstance(spec, Camera):
        return spec
    if not len(images):
        raise CameraError("there are no images to work out a camera from")
    size = Counter(map(size_of, images)).most_common(1)[0][0]
    images = [image for image in images if same_proportions(size_of(image), size)]
    samples = Samples(images, size)
    kind = _spelled(spec) if isinstance(spec, str) else ""
    if kind in ("auto", "equirect") and hint and (optics := _hinted(images[0], hint)):
        camera = Camera.of(optics)
    elif kind in KINDS:
        camera = Camera.of(samples.fitted(kind))
    elif kind == "auto":
        camera = Camera.of(samples.detect())
        if camera_info is not None:
            camera = with_recorded(camera, camera_info, samples)
    elif isinstance(spec, str | os.PathLike):
        camera = _from_file(os.fspath(spec), samples, images[0])
    elif is_camera_info(spec):
        with naming("the CameraInfo"):
            camera = _storable(from_ros(spec, samples), images[0])
    else:
        raise CameraError(
            f"a camera can't be made from {type(spec).__name__}; "
            "pass auto, a kind, a camera file, a Camera or a CameraInfo message"
        )
    log.info("Camera: %s%s", describe(camera), _advice(camera) if kind == "auto" else "")
    return camera


def camera_of(spec: CameraSpec, frames: Sequence[Frame]) -> Camera:
    """`choose_camera`, for what `Source.sample` gives."""
    recorded = next((each.camera_info for each in frames if each.camera_info is not None), None)
    hint = frames[0].crop if frames else None
    camera = choose_camera(spec, [frame.image for frame in frames], hint, recorded)
    focals = {frame.focal for frame in frames}
    if camera.optics.is_guess and len(focals) == 1 and (focal := focals.pop()):
        camera = Camera.of(Projection.forward(camera.optics.size, focal))
        log.info("By its EXIF, it sees %.0f degrees across.", math.degrees(camera.extent.across))
    if isinstance(spec, str) and _spelled(spec) in ("auto", "equirect"):
        for frame in frames:
            check_crop(camera, frame)
    return camera


def check_crop(camera: Camera, frame: Frame) -> None:
    """Raise if a frame of the camera's shape says that it shows another part of the panorama."""
    fits = camera.kind == "equirect" and same_proportions(size_of(frame.image), camera.optics.size)
    own = _hinted(frame.image, frame.crop) if fits and frame.crop else None
    if own and abs(wrap(own.middle - camera.optics.middle)) > SAME_CROP:
        raise CameraError(
            f"{frame.name}: its GPano crop lies elsewhere in the panorama than the other images'; "
            f"use it on its own, with {option('camera', 'auto')}"
        )


def _advice(camera: Camera) -> str:
    """Nothing in a ring of scenery tells the floor from the ceiling for sure."""
    if camera.kind == "mirror":
        upward = option("camera", "mirror-up")
        return f"; if the sky or ceiling is in the middle of the ring, pass {upward}"
    return f"; if it is another kind, pass {option('camera')}"


@contextmanager
def naming(name: str | os.PathLike[str]) -> Iterator[None]:
    """Put a frame's or a file's name, if it has one, before a CameraError from the block."""
    try:
        yield
    except CameraError as error:
        raise CameraError(f"{name}: {error}" if name else str(error)) from None


def describe(camera: Camera) -> str:
    """One line for people."""
    parts = ["{}, {}x{}".format(camera.kind, *camera.optics.size)]
    if camera.optics.all_round:
        for lens in camera.optics.lenses:
            radii = f"radii {lens.inner:.0f} to" if lens.inner else "radius"
            column, row = lens.centre
            parts.append(f"centre ({column:.0f}, {row:.0f}), {radii} {lens.outer:.0f}")
        if any(abs(lens.rotation[2]) > math.pi / 4 for lens in camera.optics.lenses):
            parts.append("lenses turned")
        top, bottom, _ = map(math.degrees, camera.extent)
        parts.append(f"searching elevations from {bottom:+.0f} to {top:+.0f} degrees")
    else:
        assumed = "" if camera.optics.lenses else "taken as "
        parts.append(f"{assumed}{math.degrees(camera.extent.across):.0f} degrees wide")
    return ", ".join(parts)


def _spelled(text: str) -> str:
    kind = text.strip().lower().replace("_", "-").replace(" ", "-")
    return SPELLINGS.get(kind, kind)


def _hinted(image: Array, hint: Sequence[float]) -> Projection | None:
    """None if the metadata can't be true, as when an unstitched frame inherits it."""
    top, bottom, across, middle = plain.in_degrees([*hint, 0.0][:4])
    try:
        angles = [top, bottom, 360 if across > 359.5 else across]
        covers = plain.extent_from(angles, "the metadata", all_round=True)
        optics = Projection("equirect", size_of(image), covers=covers, middle=math.radians(middle))
        check_fit(optics, image)
    except CameraError:
        return None
    return optics


def split_camera_file(text: str) -> tuple[str, str | None, str]:
    """`KIND:FILE#NAME` as its file, kind and name. Only the file need be given."""
    path, kind, name = text, None, ""
    prefix, _, rest = text.partition(":")
    if rest and _spelled(prefix) in KINDS:
        path, kind = rest, _spelled(prefix)
    if "#" in path and not os.path.exists(path):  # noqa: PTH110 (Path raises for long names)
        path, _, name = path.rpartition("#")
    return os.path.expanduser(path), kind, name  # noqa: PTH111 (Path raises for an unknown user)


def check_camera_name(spec: CameraSpec | None) -> None:
    """Raise for a name that is not "auto", a kind or a file. That needs no image."""
    if isinstance(spec, str) and _spelled(spec) not in ("auto", *KINDS):
        _check_is_file(spec)


def _check_is_file(text: str) -> None:
    path, _, _ = split_camera_file(text)
    if not os.path.isfile(path):  # noqa: PTH113 (Path raises for long names)
        raise CameraError(
            f"{text}: no such camera or file; pass auto, {', '.join(KINDS)} or a camera file"
        )


def _from_file(text: str, samples: Samples, image: Array) -> Camera:
    _check_is_file(text)
    path, kind, name = split_camera_file(text)
    with naming(path):
        try:
            loaded = read_camera(Path(path), samples, kind, name)
        except OSError as error:
            raise CameraError(f"{error.strerror}; check the file") from None
        return _storable(loaded, image)


def _storable(camera: Camera, image: Array) -> Camera:
    """Through its own description, so that a map can't store what it couldn't read back."""
    camera = Camera.from_fields(camera.to_fields())
    check_fit(camera.optics, image)
    return camera
