"""Camera files: write ours, and read ours or another tool's."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import yaml

from panoloc.cameras import calibrations
from panoloc.cameras.camera import Camera
from panoloc.cameras.detect import Samples
from panoloc.cameras.images import png, read_mask
from panoloc.cameras.ros import from_ros, is_camera_info
from panoloc.cameras.schema import Fields, table
from panoloc.cameras.yaml_text import parse_yaml
from panoloc.errors import CameraError

MAX_BYTES = 256_000
FORMATS = "one from `panoloc unwrap`, ROS, OpenCV, OCamCalib, Kalibr or BoB robotics"

HEADER = """\
# A camera for panoloc: edit it, and pass it with --camera. Lengths are pixels at `size`.
#   covers_deg  [top, bottom, width] of an image that has no lenses
#   centre      [column, row]; the scene lies between the radii `inner` and `outer`
#   fov_deg     rim to rim: for a mirror, 180 plus twice the rim's height above the horizon
# These may be added:
#   forward_deg: 90            the robot's front is this far left of the panorama's middle
#   mirrored: true             swap left and right, before turning
#   view_deg: [30, -30, 360]   the top, bottom and width of a view
#   mask: mask.png             an image beside this file; what is black in it is ignored
"""


def camera_files(camera: Camera) -> dict[str, bytes]:
    """The names and contents of an editable camera file and, if there is one, its mask."""
    fields, files = camera.to_fields(), {}
    if camera.extent == camera.optics.band():
        del fields["view_deg"]  # So that it follows what the user edits.
    if camera.image_mask is not None:
        fields["mask"] = "mask.png"
        files["mask.png"] = png(camera.image_mask * np.uint8(255))
    text = HEADER + yaml.safe_dump(fields, sort_keys=False, default_flow_style=None)
    return {"camera.yaml": text.encode(), **files}


def read_camera(path: Path, samples: Samples, kind: str | None = None, name: str = "") -> Camera:
    """`kind` says which way a calibrated lens points; `name` picks one of Kalibr's cameras."""
    text = _text(path)
    if re.match(r"\d+[ \t]+[-+.\d]", re.sub(r"#.*", "", text).lstrip()):
        return calibrations.from_ocamcalib(text, samples, kind)

    fields = _parse(text)
    if "unwrapper" in fields:
        return calibrations.from_bob(fields["unwrapper"], samples, kind)
    if "kind" in fields:
        if kind:
            raise CameraError("it names its own kind; pass the file alone")
        camera = Camera.from_fields(fields | {"mask": None})
        mask = _mask_beside(path, fields)
        return camera if mask is None else camera.with_mask_image(read_mask(mask))
    if is_camera_info(fields):
        return from_ros(fields, samples, kind)
    listed = table(fields.get("cameras", fields), "`cameras`")
    if cameras := {key: value for key, value in listed.items() if re.fullmatch(r"cam\d+", key)}:
        return calibrations.from_kalibr(cameras, samples, kind, name)
    raise CameraError(f"not a camera file, as it has no `kind`; pass {FORMATS}")


def files_behind(path: Path) -> list[Path]:
    """A camera file and the mask that it names. Its faults are left to `read_camera`."""
    with suppress(CameraError, OSError):
        if path.is_file() and (mask := _mask_beside(path, _parse(_text(path)))):
            return [path, mask]
    return [path]


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise CameraError(f"too large for a camera file; pass {FORMATS}")
    return "\n".join(data.decode("utf-8-sig", "replace").splitlines())


def _parse(text: str) -> Fields:
    if not isinstance(value := parse_yaml(text), dict):
        raise CameraError(f"not a camera file; pass {FORMATS}")
    return table(value, "the file")


def _mask_beside(path: Path, fields: Fields) -> Path | None:
    if not isinstance(name := fields.get("mask"), str | None):
        raise CameraError("`mask` must be the name of an image")
    return None if name is None else path.parent / name
