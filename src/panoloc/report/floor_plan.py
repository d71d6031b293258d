"""A user's floor plan: ROS `map_server` YAML, or an image with its scale."""

import io
import math
import os
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray
from PIL import Image, ImageOps

from panoloc.cameras.yaml_text import parse_yaml
from panoloc.errors import CameraError, PanolocError
from panoloc.geometry import Pose
from panoloc.phrases import option
from panoloc.report.page import data_address

_MOST_SIDE = 2400  # Pixels: sharp on a large screen, and a megabyte or two of the page.

type _Finite = Annotated[float, Meta(ge=-1e9, le=1e9)]


class _MapServerFile(Struct):
    image: str
    resolution: Annotated[float, Meta(gt=0, le=1e9)]
    origin: tuple[_Finite, _Finite, _Finite]


class FloorPlan(NamedTuple):
    """A picture that lies in the map's frame.

    Attributes:
        address: The picture, as a `data:` address.
        origin: Its lower left corner, facing along its lower edge.
        size: Its width and height in metres.
        files: What it was read from.
    """

    address: str
    origin: Pose
    size: tuple[float, float]
    files: tuple[Path, ...] = ()

    @property
    def corners(self) -> NDArray[np.float64]:
        """(4, 2) Upper left, upper right, lower left and lower right."""
        width, height = self.size
        steps = (Pose(x, y) for y in (height, 0.0) for x in (0.0, width))
        return np.array([self.origin.compose(step)[:2] for step in steps])


def read_plan(path: str | os.PathLike[str], scale: float | None = None) -> FloorPlan:
    """`scale` is an image's metres a pixel. Its lower left corner is then x = y = 0."""
    path = picture = Path(path)
    origin, flag = Pose(0.0, 0.0), option("plan_scale")
    if path.suffix.lower() in (".yaml", ".yml"):
        if scale is not None:
            raise PanolocError(f"{path}: gives its own scale; leave out {flag}")
        try:
            fields = msgspec.convert(parse_yaml(path.read_text("utf-8-sig")), _MapServerFile)
        except (CameraError, msgspec.ValidationError, UnicodeDecodeError) as error:
            raise PanolocError(
                f"{path}: a plan needs `image`, `resolution` and `origin`, as for ROS's "
                f"map_server ({error})"
            ) from None
        picture = path.parent / fields.image
        scale = fields.resolution
        origin = Pose(*fields.origin)
    elif scale is None or not 0 < scale < math.inf:
        raise PanolocError(f"{path}: an image has no scale; give its metres a pixel with {flag}")
    try:
        with Image.open(picture) as opened:
            image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise PanolocError(
            f"{picture}: can't be read as a plan ({error}); give a PNG, JPEG or PGM image"
        ) from None
    size = (image.width * scale, image.height * scale)
    packed = io.BytesIO()
    image.thumbnail((_MOST_SIDE, _MOST_SIDE))
    image.save(packed, "WEBP", quality=85)
    return FloorPlan(data_address(packed.getvalue(), "webp"), origin, size, (path, picture))
