"""COLMAP's `images.txt` and `images.bin`, as its doc/format.rst describes them."""

import math
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.geometry import Pose3D
from panoloc.phrases import option
from panoloc.sources.axes import levelled
from panoloc.sources.names import natural_key
from panoloc.sources.poses import Entry
from panoloc.sources.rotations import quaternion_pose

FIRST_LINE = b"# Image list with two lines of data per image"
IMAGE = struct.Struct("<I7dI")  # Its id; qw, qx, qy, qz, tx, ty, tz; its camera's id.
POINT_BYTES = 24  # x, y and the id of its point in space.


def is_colmap(path: Path) -> bool:
    """A table of ours may be called images.txt too, but has no cameras.txt beside it."""
    if path.name == "images.bin":
        return True
    with path.open("rb") as file:
        has_title = FIRST_LINE in file.readline(100)
    return has_title or (path.name == "images.txt" and path.with_name("cameras.txt").is_file())


def read_colmap(path: Path, scale: float | None) -> list[Entry]:
    """Each registered image's pose, with `scale` metres to the model's unit."""
    if scale is None or not 0 < scale < math.inf:
        raise SourceError(
            f"{path}: a COLMAP model has no scale; give the metres in its unit with "
            f"{option('spacing')} (in evaluate, {option('grid_spacing')}), or 1 if it is aligned"
        )
    entries = []
    for line, name, numbers in _binary(path) if path.suffix == ".bin" else _text(path):
        qw, qx, qy, qz, x, y, z = numbers
        inverse = quaternion_pose(x * scale, y * scale, z * scale, (qx, qy, qz, qw))
        if inverse is None or not math.isfinite(x + y + z):
            raise SourceError(f"{path}, line {line}: {name!r} has no pose; export the model again")
        pose: Pose3D = inverse.inverse()  # COLMAP stores the world as the camera sees it.
        entries.append(Entry(pose, name=name, line=line))
    if not entries:
        raise SourceError(f"{path}: the model holds no images; export another")
    return levelled(str(path), sorted(entries, key=lambda entry: natural_key(entry.name)))


def _text(path: Path) -> Iterator[tuple[int, str, list[float]]]:
    with path.open(encoding="utf-8-sig") as file:
        lines = enumerate(file, 1)
        for line, text in lines:
            cells = text.strip().split(maxsplit=9)
            if not cells or cells[0].startswith("#"):
                continue
            try:
                name = cells[9]
                numbers = [float(cell) for cell in cells[1:8]]
            except IndexError, ValueError:
                raise SourceError(
                    f"{path}, line {line}: not `IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME`; "
                    "export the model again"
                ) from None
            yield line, name, numbers
            if len(next(lines, (0, ""))[1].split()) % 3:  # Its points, which may be none.
                raise SourceError(
                    f"{path}, line {line + 1}: not the points of {name!r}; "
                    "leave a line below each image, even if it is empty"
                )


def _binary(path: Path) -> Iterator[tuple[int, str, list[float]]]:
    with path.open("rb") as file:
        try:
            for number in range(struct.unpack("<Q", file.read(8))[0]):
                _, *numbers, _ = IMAGE.unpack(file.read(IMAGE.size))
                name = b"".join(iter(lambda: file.read(1).strip(b"\0"), b""))
                file.seek(POINT_BYTES * struct.unpack("<Q", file.read(8))[0], os.SEEK_CUR)
                yield number + 1, os.fsdecode(name), numbers
        except struct.error, ValueError, OSError:
            raise SourceError(f"{path}: damaged or cut short; export the model again") from None
