"""EuRoC's ground truth, which follows the vehicle's body or a marker, to the camera's poses."""

import logging
from pathlib import Path

import numpy as np
lazy import yaml

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D
from panoloc.sources.axes import to_ros_axes
from panoloc.sources.poses import Entry

log = logging.getLogger(__name__)


def camera_poses(table: Path, entries: list[Entry], images: Path | None) -> list[Entry]:
    """`images` is the folder `cam0/data`. Each sensor's mounting is in its `sensor.yaml`."""
    camera = _mounting(images.absolute().parent) if images else None
    tracked = _mounting(table.parent)
    if camera is None or tracked is None:
        log.warning(
            "%s: only its positions are used, as no sensor.yaml beside it and the camera's "
            "folder tells how the camera is mounted", table,
        )  # fmt: skip
        return [
            entry._replace(pose=entry.pose and Pose3D(*entry.pose[:3]), has_yaw=False)
            for entry in entries
        ]
    step = tracked.step_to(camera)
    moved = [e._replace(pose=e.pose.compose(step)) if e.pose and e.has_yaw else e for e in entries]
    return to_ros_axes(str(table), moved, is_optical=True)


def _mounting(sensor: Path) -> Pose3D | None:
    """`T_BS`: the sensor's pose on the body, as a 4x4 matrix row by row."""
    path = sensor / "sensor.yaml"
    if not path.is_file():
        return None
    try:
        # OpenCV's first line, which some copies have, isn't YAML.
        fields = yaml.safe_load(path.read_text("utf-8-sig").removeprefix("%YAML:1.0"))
        matrix = np.asarray_chkfinite(fields["T_BS"]["data"], float).reshape(4, 4)
    except yaml.YAMLError, ValueError, LookupError, TypeError:
        raise SourceError(f"{path}: no T_BS of 16 numbers; copy it from the data set") from None
    return Pose3D.from_matrix(matrix[:3, 3], matrix[:3, :3])
