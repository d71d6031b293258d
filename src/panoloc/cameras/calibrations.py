"""Other tools' calibrations: OCamCalib, Kalibr and BoB robotics."""

import math
from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from panoloc.cameras.camera import Camera
from panoloc.cameras.detect import Samples
from panoloc.cameras.fields import check_hub
from panoloc.cameras.lenses import MODELS, Lens
from panoloc.cameras.projection import Projection
from panoloc.cameras.rings import usual_lens
from panoloc.cameras.schema import Degrees, Fields, Number, checked, choice, sized
from panoloc.errors import CameraError
from panoloc.phrases import option
from panoloc.pixels import MAX_SIDE, Size, same_proportions

NARROW = math.radians(75)  # A lens that sees less, off its axis, can only look forward.
UPRIGHT_LENSES = ("mirror", "mirror-up", "fisheye", "fisheye-down")
ONE_LENS = (*UPRIGHT_LENSES, "forward")

_Share = Annotated[float, Meta(ge=0, le=1)]
_Row = tuple[Number, Number, Number, Number]


class _Bob(Struct):
    """`centre` is in shares of the width and height, and the radii in shares of the height."""

    centre: tuple[_Share, _Share]
    inner: Annotated[float, Meta(ge=0, le=2)]
    outer: Annotated[float, Meta(ge=0.01, le=2)]
    offsetdegrees: Degrees = 0.0
    flip: bool = False


class _Kalibr(Struct):
    camera_model: str
    intrinsics: tuple[Number, ...]
    resolution: tuple[Number, Number]
    distortion_model: str = "none"
    distortion_coeffs: tuple[Number, ...] = ()


class _KalibrNext(Struct):
    t_cn_cnm1: tuple[_Row, _Row, _Row, _Row]  # From the previous camera's frame to this one's.


def from_ocamcalib(text: str, samples: Samples, kind: str | None) -> Camera:
    rows = [
        (count, line.split("#")[0].split())
        for count, line in enumerate(text.splitlines(), 1)
        if line.split("#")[0].strip()
    ]
    if len(rows) != 5:
        raise CameraError(f"an OCamCalib file has 5 lines of numbers, not {len(rows)}")
    polynomial = MODELS["ocamcalib"][1]
    counts = range(2, 64), range(3, polynomial.stop - 2), range(2, 3), range(3, 4), range(2, 3)
    _, inverse, (row, column), affine, (height, width) = (
        sized(_numbers(words, line), f"line {line}", count)
        for (line, words), count in zip(rows, counts, strict=True)
    )
    if inverse[0] != len(inverse) - 1:
        raise CameraError(f"line {rows[1][0]} must start with the count of the numbers after it")
    size = _size((width, height), f"line {rows[4][0]}")
    lens = Lens("ocamcalib", (*affine, *inverse[1:]), (column, row), math.hypot(*size))
    return with_one_lens(lens, size, samples, kind)


def _numbers(words: list[str], line: int) -> tuple[float, ...]:
    try:
        return tuple(np.asarray_chkfinite(words, float).tolist())
    except ValueError:
        raise CameraError(f"line {line} must hold only numbers, such as 12.5") from None


def from_kalibr(cameras: Fields, samples: Samples, kind: str | None, name: str) -> Camera:
    """`name` picks one camera of several. Two that face apart make a dual fisheye."""
    if not name and len(cameras) > 1:
        if kind in (None, "dual-fisheye") and (dual := _kalibr_dual(cameras, samples)):
            return dual
        raise CameraError(
            f"it holds {', '.join(cameras)}; add the one that took the images, as in FILE#cam0"
        )
    name = choice(name or next(iter(cameras)), "the camera after #", cameras)
    return with_one_lens(*_kalibr_lens(cameras[name], name), samples, kind)


def from_bob(unwrapper: object, samples: Samples, kind: str | None) -> Camera:
    """Without `flip`, the middle of the image is the top of the panorama: an upward fisheye."""
    fields = checked(unwrapper, _Bob, "`unwrapper`")
    (width, height), (across, down) = samples.size, fields.centre
    inner = fields.inner
    outer = fields.outer
    offset = math.radians(fields.offsetdegrees)
    check_hub(inner, outer)
    kind = choice(kind or ("mirror" if fields.flip else "fisheye"), "the kind", UPRIGHT_LENSES)
    lens = usual_lens(kind, (across * width, down * height), outer * height, inner * height)
    camera = Camera.of(samples.with_surround(Projection(kind, samples.size, (lens,))))
    # The offset runs clockwise in the image, which is leftward for a camera that looks up.
    forward = -offset if kind in ("fisheye-down", "mirror-up") else offset
    return camera.mounted(forward, mirrored=False) if offset else camera


def looks_forward(lens: Lens, size: Size) -> bool:
    return lens.angle_at(max(size) / 2) < NARROW


def with_one_lens(lens: Lens, size: Size, samples: Samples, kind: str | None) -> Camera:
    """A calibration tells neither which way the lens points nor where its rim is; frames do."""
    if not same_proportions(size, samples.size):
        raise CameraError(
            "it is for {}x{} images, but these are {}x{}".format(*size, *samples.size)
        )
    if kind is None:
        kind = "forward" if looks_forward(lens, size) else _kind_seen(samples)
    kind = choice(kind, "the kind of a single lens", ONE_LENS)
    if kind != "forward":
        lens = replace(lens, outer=max(size) / 2)
        if found := samples.found(kind):
            lens = _within(lens, found.lenses[0], size[0] / samples.size[0])
    return Camera.of(samples.with_surround(Projection(kind, size, (lens,))))


def _kind_seen(samples: Samples) -> str:
    try:
        if (kind := samples.detect().kind) in ("mirror", "fisheye"):
            return kind
    except CameraError:
        pass  # Its advice is for those without a calibration.
    raise CameraError(
        "neither it nor the images tell which way the lens points; "
        f"pass {option('camera', 'KIND:FILE')}, where KIND is one of {', '.join(ONE_LENS)}"
    )


def _within(lens: Lens, found: Lens, scale: float) -> Lens:
    """The calibrated lens, with the radii found in images `1 / scale` times as large."""
    apart = math.dist(lens.centre, [(at + 0.5) * scale - 0.5 for at in found.centre])
    if apart > 0.15 * found.outer * scale:
        return lens
    outer, inner = found.outer * scale - apart, found.inner and found.inner * scale + apart
    return replace(lens, outer=round(outer, 1), inner=round(inner, 1))


def _kalibr_dual(cameras: Fields, samples: Samples) -> Camera | None:
    (left, size), (right, right_size) = (_kalibr_lens(cameras[n], n) for n in list(cameras)[:2])
    both = (2 * size[0], size[1])
    if size != right_size or not same_proportions(both, samples.size):
        return None
    second = checked(list(cameras.values())[1], _KalibrNext, "the second camera")
    left_to_right = np.array(second.t_cn_cnm1)[:3, :3]
    if left_to_right[2, 2] > -0.9:
        return None
    right = replace(right, centre=(right.centre[0] + size[0], right.centre[1]))
    left, right = (replace(lens, outer=min(size) / 2) for lens in (left, right))
    if found := samples.found("dual-fisheye"):
        scale = both[0] / samples.size[0]
        left = replace(_within(left, found.lenses[0], scale), rotation=found.lenses[0].rotation)
        right = _within(right, found.lenses[1], scale)
    turn = left_to_right @ cv2.Rodrigues(np.array(left.rotation, float))[0] @ np.diag([-1, 1, -1])
    right = replace(right, rotation=tuple(map(float, cv2.Rodrigues(turn)[0].ravel())))
    return Camera.of(samples.with_surround(Projection("dual-fisheye", both, (left, right))))


def _kalibr_lens(camera: object, name: str) -> tuple[Lens, Size]:
    fields = checked(camera, _Kalibr, f"`{name}`")
    counts = {"pinhole": 4, "omni": 5, "ds": 6, "eucm": 6}
    model = choice(fields.camera_model, "camera_model", counts)
    count = counts[model]
    *shape, fu, fv, pu, pv = sized(fields.intrinsics, "intrinsics", range(count, count + 1))
    allowed = {"pinhole": ("none", "radtan", "equidistant"), "omni": ("none", "radtan")}
    distortion = choice(fields.distortion_model, "distortion_model", allowed.get(model, ("none",)))
    terms: tuple[float, ...] = (0.0,) * 4
    if distortion != "none":
        terms = sized(fields.distortion_coeffs, "distortion_coeffs", range(4, 5))
    if distortion == "equidistant":
        model, shape = "kannala-brandt", [*terms]
    elif model in allowed:
        model, shape = "omni", [*(shape or [0.0]), *terms]
    size = _size(fields.resolution, "resolution")
    return Lens(model, (fu, fv, *shape), (pu, pv), math.hypot(*size)), size


def _size(sides: tuple[float, float], name: str) -> Size:
    if not all(1 <= side <= MAX_SIDE // 2 for side in sides):
        raise CameraError(f"the image's sides in `{name}` must be from 1 to {MAX_SIDE // 2}")
    return round(sides[0]), round(sides[1])
