"""ROS's calibrations: `sensor_msgs/CameraInfo`, and the YAML of `camera_calibration` or OpenCV."""

import logging
import math
from collections.abc import Mapping
from typing import Annotated, Any, Protocol

import numpy as np
from msgspec import Meta, Struct

from panoloc.cameras.calibrations import looks_forward, with_one_lens
from panoloc.cameras.camera import Camera
from panoloc.cameras.detect import Samples
from panoloc.cameras.lenses import Lens
from panoloc.cameras.schema import Fields, Number, checked, choice, sized, table
from panoloc.errors import CameraError
from panoloc.pixels import MAX_SIDE, Size

log = logging.getLogger(__name__)

# Each `distortion_model` with our lens model and its number of coefficients. The first three are
# those of sensor_msgs/distortion_models.h; `fisheye` is OpenCV's word for the third.
DISTORTIONS = {
    "plumb_bob": ("pinhole", 8),
    "rational_polynomial": ("pinhole", 8),
    "equidistant": ("kannala-brandt", 4),
    "fisheye": ("kannala-brandt", 4),
}
# A real calibration's view spans most of the image each way; a driver's placeholder, far less.
LEAST_SPAN = 0.4

_Count = Annotated[int, Meta(ge=0, le=MAX_SIDE)]


class CameraInfo(Protocol):
    """A `sensor_msgs/CameraInfo` of ROS 1 or 2, from any library."""

    @property
    def distortion_model(self) -> str: ...


class _Region(Struct):
    x_offset: _Count = 0
    y_offset: _Count = 0
    width: _Count = 0
    height: _Count = 0


class _Message(Struct):
    width: _Count
    height: _Count
    k: tuple[Number, ...]
    d: tuple[Number, ...] = ()
    distortion_model: str = ""
    binning_x: _Count = 0
    binning_y: _Count = 0
    roi: Any = None


class _Matrix(Struct):
    data: tuple[Number, ...]


class _File(Struct):
    image_width: _Count
    image_height: _Count
    camera_matrix: Any
    distortion_coefficients: Any
    distortion_model: str = ""
    camera_model: str = ""  # Some releases of camera_calibration write the model under this key.
    fisheye_model: bool | None = None  # OpenCV's calibration tutorial writes this in its place.
    binning_x: _Count = 0
    binning_y: _Count = 0
    roi: Any = None


def is_camera_info(value: object) -> bool:
    if isinstance(value, Mapping):
        return bool({"k", "camera_matrix"} & table(value, "a calibration").keys())
    return hasattr(value, "distortion_model") and (hasattr(value, "k") or hasattr(value, "K"))


def from_ros(info: object, samples: Samples, kind: str | None = None) -> Camera:
    """The camera of a message or a file's fields that the user gave."""
    calibration = _calibration(info)
    if calibration is None:
        log.warning("The calibration is all zeros, which ROS writes for an uncalibrated camera")
        return Camera.of(samples.fitted(kind) if kind else samples.detect())
    if kind is None and looks_forward(*calibration):
        # It may be of the bare camera that looks into a mirror, or be a driver's default.
        try:
            seen = samples.detect()
        except CameraError:
            return with_one_lens(*calibration, samples, "forward")
        if seen.all_round:
            log.warning("The calibration is of a forward lens, unlike the images, so it is unused")
            return Camera.of(seen)
    return with_one_lens(*calibration, samples, kind)


def with_recorded(camera: Camera, info: object, samples: Samples) -> Camera:
    """A camera that the images showed, calibrated by the message recorded beside them.

    Drivers publish one whatever the lens, and often a placeholder or a stale file. So it only
    refines a camera that is forward anyway, and a bad one is passed over.
    """
    if camera.kind != "forward":
        return camera
    try:
        calibration = _calibration(info)
        if calibration is None:
            return camera
        if not looks_forward(*calibration):
            raise CameraError("it is too wide for a forward camera")
        calibrated = with_one_lens(*calibration, samples, "forward")
        calibrated = Camera.from_fields(calibrated.to_fields())
        x, y, seen = calibrated.optics.grid(calibrated.extent, calibrated.shape)
        if min(np.ptp(x[seen]), np.ptp(y[seen])) < LEAST_SPAN:
            raise CameraError("it leaves out most of the image")
    except CameraError as error:
        log.warning("The recorded CameraInfo is not used: %s", error)
        return camera
    return calibrated


def _calibration(info: object) -> tuple[Lens, Size] | None:
    """The lens in the images as published, and their size. None if it is uncalibrated."""
    message = _message(info)
    fu, _, column, _, fv, row, *_ = sized(message.k, "K", range(9, 10))
    if fu == 0:  # As CameraInfo.msg defines it.
        return None
    if min(fu, fv) <= 0:
        raise CameraError("the focal lengths in its camera matrix must be above 0")
    # The region is in unbinned pixels. All zeros stand for the whole sensor, and for no binning.
    roi = checked(_attributes(message.roi or {}, _Region), _Region, "`roi`")
    across, down = message.binning_x or 1, message.binning_y or 1
    size = (roi.width or message.width) // across, (roi.height or message.height) // down
    if not min(size):
        raise CameraError("it must give the width and height of the images")
    centre = (column - roi.x_offset + 0.5) / across - 0.5, (row - roi.y_offset + 0.5) / down - 0.5
    model, terms = _distortion(message)
    return Lens(model, (fu / across, fv / down, *terms), centre, math.hypot(*size)), size


def _distortion(message: _Message) -> tuple[str, tuple[float, ...]]:
    """Our lens model and its coefficients. Drivers pad the list with zeros, or leave them off."""
    name = message.distortion_model
    if not name and len(message.d) == 4 and any(message.d):
        raise CameraError(
            "4 coefficients may be of either lens; add `distortion_model: plumb_bob`, "
            "or `equidistant` for a fisheye"
        )
    name = choice(name or "plumb_bob", "distortion_model", DISTORTIONS)
    model, count = DISTORTIONS[name]
    if any(message.d[count:]):
        raise CameraError(f"{name} takes at most {count} coefficients, not {len(message.d)}")
    return model, (*message.d, *[0.0] * count)[:count]


def _message(info: object) -> _Message:
    fields = _attributes(info, _Message)
    if "camera_matrix" not in fields:
        return checked(fields, _Message, "the CameraInfo")
    file = checked(fields, _File, "the calibration")
    flagged = {None: "", False: "plumb_bob", True: "equidistant"}[file.fisheye_model]
    return _Message(
        file.image_width,
        file.image_height,
        sized(_data(file.camera_matrix, "camera_matrix"), "camera_matrix", range(9, 10)),
        _data(file.distortion_coefficients, "distortion_coefficients"),
        file.distortion_model or file.camera_model or flagged,
        file.binning_x,
        file.binning_y,
        file.roi,
    )


def _data(matrix: object, name: str) -> tuple[float, ...]:
    """A matrix is `rows`, `cols` and `data`; people also type the list alone."""
    try:
        return checked({"data": matrix} if isinstance(matrix, list) else matrix, _Matrix, "it").data
    except CameraError as error:
        raise CameraError(f"in `{name}`, {error}") from None


def _attributes(value: object, shape: type[Struct]) -> Fields:
    """A mapping's or a message's fields. ROS 1 names its arrays in upper case."""
    if not isinstance(value, Mapping):
        names = (case(name) for name in shape.__struct_fields__ for case in (str.lower, str.upper))
        value = {name: getattr(value, name, None) for name in names}
    fields = table(value, "a calibration")
    # ROS 2 holds them as NumPy's or the standard library's arrays, which msgspec doesn't take.
    return {key: each.tolist() if hasattr(each, "tolist") else each for key, each in fields.items()}
