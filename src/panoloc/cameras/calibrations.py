"""Other tools' calibrations: OCamCalib, Kalibr and BoB robotics."""

import math
from dataclasses import replace

import cv2
import numpy as np

from panoloc.cameras import fields as plain
from panoloc.cameras.camera import Camera
from panoloc.cameras.detect import Samples
from panoloc.cameras.images import Array, Size, same_proportions
from panoloc.cameras.lenses import MODELS, Lens
from panoloc.cameras.optics import Optics
from panoloc.cameras.rings import usual_lens
from panoloc.errors import CameraError
from panoloc.pixels import MAX_SIDE

NARROW = math.radians(75)  # A lens that sees less, off its axis, can only look forward.
ONE_LENS = ("mirror", "fisheye", "fisheye-down", "forward")


def from_ocamcalib(text: str, samples: Samples, kind: str | None) -> Camera:
    rows = [
        (count, line.split("#")[0].split())
        for count, line in enumerate(text.splitlines(), 1)
        if line.split("#")[0].strip()
    ]
    if len(rows) != 5:
        raise CameraError(f"an OCamCalib file has 5 lines of numbers, not {len(rows)}")
    polynomial = MODELS["ocamcalib"][1]
    counts: tuple[int | range, ...] = (range(2, 64), range(3, polynomial.stop - 2), 2, 3, 2)
    _, inverse, (row, column), affine, (height, width) = (
        plain.numbers(words, f"line {line}", count)
        for (line, words), count in zip(rows, counts, strict=True)
    )
    if inverse[0] != len(inverse) - 1:
        raise CameraError(f"line {rows[1][0]} must start with the count of the numbers after it")
    size = _size([width, height], f"line {rows[4][0]}")
    lens = Lens("ocamcalib", (*affine, *inverse[1:]), (column, row), math.hypot(*size))
    return _with_one_lens(lens, size, samples, kind)


def from_kalibr(cameras: plain.Fields, samples: Samples, kind: str | None, name: str) -> Camera:
    """`name` picks one camera of several. Two that face apart make a dual fisheye."""
    if not name and len(cameras) > 1:
        if kind in (None, "dual-fisheye") and (dual := _kalibr_dual(cameras, samples)):
            return dual
        raise CameraError(
            f"it holds {', '.join(cameras)}; add the one that took the images, as in FILE#cam0"
        )
    name = plain.choice(name or next(iter(cameras)), "the camera after #", cameras)
    return _with_one_lens(*_kalibr_lens(cameras[name], name), samples, kind)


def from_bob(unwrapper: object, samples: Samples, kind: str | None) -> Camera:
    """Without `flip`, the middle of the image is the top of the panorama: an upward fisheye."""
    fields = plain.table(unwrapper, "`unwrapper`")
    width, height = samples.size
    across, down = plain.numbers(fields.get("centre"), "centre", 2, 0, 1)
    outer = plain.number(fields.get("outer"), "outer", 0.01, 2)
    inner = plain.number(fields.get("inner"), "inner", 0, 0.95 * outer)
    offset = math.radians(plain.number(fields.get("offsetdegrees", 0), "offsetDegrees", -360, 360))
    flipped = plain.flag(fields.get("flip", False), "flip")
    kind = plain.choice(kind or ("mirror" if flipped else "fisheye"), "the kind", ONE_LENS[:3])
    lens = usual_lens(kind, (across * width, down * height), outer * height, inner * height)
    camera = Camera.of(samples.with_surround(Optics(kind, samples.size, (lens,))))
    # The offset runs clockwise in the image, which is leftward for a camera that looks up.
    forward = -offset if kind == "fisheye-down" else offset
    return camera.mounted(forward, mirrored=False) if offset else camera


def _with_one_lens(lens: Lens, size: Size, samples: Samples, kind: str | None) -> Camera:
    """A calibration tells neither which way the lens points nor where its rim is; frames do."""
    if not same_proportions(size, samples.size):
        raise CameraError(
            "it is for {}x{} images, but these are {}x{}".format(*size, *samples.size)
        )
    if kind is None:
        kind = "forward" if lens.angle_at(max(size) / 2) < NARROW else _kind_seen(samples)
    kind = plain.choice(kind, "the kind of a single lens", ONE_LENS)
    if kind != "forward":
        lens = replace(lens, outer=max(size) / 2)
        if found := samples.found(kind):
            lens = _within(lens, found.lenses[0], size[0] / samples.size[0])
    return Camera.of(samples.with_surround(Optics(kind, size, (lens,))))


def _kind_seen(samples: Samples) -> str:
    try:
        if (kind := samples.detect().kind) in ("mirror", "fisheye"):
            return kind
    except CameraError:
        pass  # Its advice is for those without a calibration.
    raise CameraError(
        "neither it nor the images tell which way the lens points; "
        f"pass --camera KIND:FILE, where KIND is one of {', '.join(ONE_LENS)}"
    )


def _within(lens: Lens, found: Lens, scale: float) -> Lens:
    """The calibrated lens, with the radii found in images `1 / scale` times as large."""
    apart = math.dist(lens.centre, [(at + 0.5) * scale - 0.5 for at in found.centre])
    if apart > 0.15 * found.outer * scale:
        return lens
    outer, inner = found.outer * scale - apart, found.inner and found.inner * scale + apart
    return replace(lens, outer=round(outer, 1), inner=round(inner, 1))


def _kalibr_dual(cameras: plain.Fields, samples: Samples) -> Camera | None:
    (left, size), (right, right_size) = (_kalibr_lens(cameras[n], n) for n in list(cameras)[:2])
    both = (2 * size[0], size[1])
    if size != right_size or not same_proportions(both, samples.size):
        return None
    left_to_right = _kalibr_rotation(list(cameras.values())[1])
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
    return Camera.of(samples.with_surround(Optics("dual-fisheye", both, (left, right))))


def _kalibr_rotation(camera: object) -> Array:
    rows = plain.table(camera, "the second camera").get("t_cn_cnm1")
    if not isinstance(rows, list) or len(rows) != 4:
        raise CameraError("the second camera's `T_cn_cnm1` must have 4 rows")
    return np.array([plain.numbers(row, "T_cn_cnm1", 4) for row in rows])[:3, :3]


def _kalibr_lens(camera: object, name: str) -> tuple[Lens, Size]:
    fields = plain.table(camera, f"`{name}`")
    shapes = {"pinhole": 0, "omni": 1, "ds": 2, "eucm": 2}
    model = plain.choice(fields.get("camera_model"), "camera_model", shapes)
    *shape, fu, fv, pu, pv = plain.numbers(
        fields.get("intrinsics"), "intrinsics", 4 + shapes[model]
    )
    allowed = {"pinhole": ("none", "radtan", "equidistant"), "omni": ("none", "radtan")}
    distortion = plain.choice(
        fields.get("distortion_model", "none"), "distortion_model", allowed.get(model, ("none",))
    )
    terms: tuple[float, ...] = (0.0,) * 4
    if distortion != "none":
        terms = plain.numbers(fields.get("distortion_coeffs"), "distortion_coeffs", 4)
    if distortion == "equidistant":
        model, shape = "kannala-brandt", [*terms]
    elif model in allowed:
        model, shape = "omni", [*(shape or [0.0]), *terms]
    size = _size(fields.get("resolution"), "resolution")
    return Lens(model, (fu, fv, *shape), (pu, pv), math.hypot(*size)), size


def _size(value: object, name: str) -> Size:
    width, height = plain.numbers(value, name, 2, 1, MAX_SIDE // 2)
    return round(width), round(height)
