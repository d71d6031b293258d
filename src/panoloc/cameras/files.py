"""Camera files: write ours, and read ours or another tool's."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

from panoloc.cameras import calibrations
from panoloc.cameras import fields as plain
from panoloc.cameras.camera import Camera
from panoloc.cameras.detect import Samples
from panoloc.cameras.images import Array, png, read_mask
from panoloc.errors import CameraError

MAX_BYTES = 256_000
FORMATS = "one from `panoloc unwrap`, OCamCalib, Kalibr or BoB robotics"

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
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise CameraError(f"too large for a camera file; pass {FORMATS}")
    text = "\n".join(data.decode("utf-8-sig", "replace").splitlines())
    if re.match(r"\d+[ \t]+[-+.\d]", re.sub(r"#.*", "", text).lstrip()):
        return calibrations.from_ocamcalib(text, samples, kind)

    fields = _parse(text)
    if "unwrapper" in fields:
        return calibrations.from_bob(fields["unwrapper"], samples, kind)
    if "kind" in fields:
        if kind:
            raise CameraError("it names its own kind; pass the file alone")
        mask = fields.pop("mask", None)
        camera = Camera.from_fields(fields)
        return camera if mask is None else camera.with_mask_image(_mask_beside(path, mask))
    listed = plain.table(fields.get("cameras", fields), "`cameras`")
    if cameras := {key: value for key, value in listed.items() if re.fullmatch(r"cam\d+", key)}:
        return calibrations.from_kalibr(cameras, samples, kind, name)
    raise CameraError(f"not a camera file, as it has no `kind`; pass {FORMATS}")


def _parse(text: str) -> plain.Fields:
    keys = Counter(re.findall(r"^(\w+) *:", text.lower(), re.MULTILINE))
    if twice := [key for key, count in keys.items() if count > 1]:  # YAML would drop the first.
        raise CameraError(f"`{twice[0]}` is given twice; delete one")
    try:
        # OpenCV opens its YAML with a directive that is not YAML.
        value = yaml.safe_load(re.sub(r"\A\s*%YAML:.*", "", text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise CameraError(f"line {line} is not YAML ({error.problem}); mend it") from None
    except yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError:
        value = None  # PyYAML lets the last four out for odd dates, tags and nesting.
    if not isinstance(value, dict):
        raise CameraError(f"not a camera file; pass {FORMATS}")
    return plain.table(value, "the file")


def _mask_beside(path: Path, name: object) -> Array:
    if not isinstance(name, str):
        raise CameraError("`mask` must be the name of an image")
    return read_mask(path.parent / name)
