"""Which pixel of an image looks which way."""

import math
from dataclasses import dataclass

import numpy as np

from panoloc.cameras.images import Array, Size
from panoloc.cameras.lenses import Lens
from panoloc.view import Extent

BAND = math.radians(60)  # The height of a view, where the camera sees more.
FORWARD_WIDTH = math.radians(70)  # Assumed of an uncalibrated forward camera.
WIDEST_FORWARD = math.radians(120)  # A flat view stretches its edges too much past this.
CLEAR_OF_RIM = 0.98  # The rim itself is blurred, and never quite round.

# The optical axes (right, down, along) of each lens, in the robot's frame. An upright lens
# has forward at the top of its image. The mirror's axes are left-handed, as a reflection is.
_AHEAD = ((0, -1, 0), (0, 0, -1), (1, 0, 0))
_BEHIND = ((0, 1, 0), (0, 0, -1), (-1, 0, 0))
AXES = {
    "panorama": (),
    "equirect": (),
    "mirror": (((0, 1, 0), (-1, 0, 0), (0, 0, -1)),),
    "fisheye": (((0, 1, 0), (-1, 0, 0), (0, 0, 1)),),
    "fisheye-down": (((0, -1, 0), (-1, 0, 0), (0, 0, -1)),),
    "dual-fisheye": (_AHEAD, _BEHIND),
    "forward": (_AHEAD,),
}
KINDS = tuple(AXES)


@dataclass(frozen=True)
class Optics:
    """A camera before it is mounted or masked.

    Attributes:
        kind: One of `KINDS`.
        size: The width and height of the images that the lenses are measured in.
        lenses: Empty for an image that is unwrapped already, or forward and uncalibrated.
        covers: The angles that an image without lenses covers.
        dark_surround: The image is dark outside the lenses, which shows whether another fits.
    """

    kind: str
    size: Size
    lenses: tuple[Lens, ...] = ()
    covers: Extent | None = None
    dark_surround: bool = False

    @classmethod
    def flat(cls, kind: str, size: Size) -> Optics:
        """An image without lenses, with square pixels and the horizon in its middle."""
        shape = size[1] / size[0]
        if kind == "forward":
            across = FORWARD_WIDTH
            top = math.atan(math.tan(across / 2) * shape)
        else:
            across = math.tau
            top = min(across / 2 * shape, math.pi / 2)
        return cls(kind, size, covers=Extent(top, -top, across))

    @property
    def all_round(self) -> bool:
        return self.kind != "forward"

    @property
    def wraps(self) -> bool:
        """The image's left edge continues its right."""
        return self.covers is not None and self.covers.wraps

    def whole(self) -> Extent:
        """All that the camera sees."""
        if self.covers is not None:
            return self.covers._replace(across=math.tau) if self.all_round else self.covers
        lens = self.lenses[0]
        if self.kind == "forward":
            half_width, half_height = (
                min(lens.angle_at(min(at, side - 1 - at, lens.outer)), WIDEST_FORWARD / 2)
                for at, side in zip(lens.centre, self.size, strict=True)
            )
            return Extent(half_height, -half_height, 2 * half_width)
        if self.kind == "dual-fisheye":
            return Extent(math.pi / 2, -math.pi / 2)
        near, far = (
            math.pi / 2 - lens.angle_at(r) for r in (lens.inner, CLEAR_OF_RIM * lens.outer)
        )
        return Extent(near, far) if self.kind == "fisheye" else Extent(-far, -near)

    def band(self) -> Extent:
        """What a view shows by default: the rows nearest the horizon, where places differ most."""
        whole = self.whole()
        if self.kind in ("panorama", "forward"):
            return whole
        top = min(whole.top, max(BAND / 2, whole.bottom + BAND))
        return Extent(top, max(whole.bottom, top - BAND))

    def grid(self, extent: Extent, shape: tuple[int, int]) -> tuple[Array, Array, Array]:
        """For each pixel of a view, its place in the image and whether the camera sees it.

        Places are fractions of the image's width and height.
        """
        down, along = ((np.arange(count) + 0.5) / count for count in shape)
        if self.all_round:
            elevation = extent.top + down * (extent.bottom - extent.top)
            return self.locate(*np.meshgrid((0.5 - along) * math.tau, elevation))
        if not self.lenses:
            x, y = np.meshgrid(along, down)
            return x, y, np.ones(shape, bool)
        top, bottom = math.tan(extent.top), math.tan(extent.bottom)
        left, up = np.meshgrid(
            (1 - 2 * along) * math.tan(extent.across / 2), top + down * (bottom - top)
        )
        return self.locate(np.arctan(left), np.arctan2(up, np.hypot(left, 1)))

    def locate(self, bearing: Array, elevation: Array) -> tuple[Array, Array, Array]:
        """As `grid`, for any directions. Not for an uncalibrated forward camera."""
        if self.covers is not None:
            top, bottom, across = self.covers
            x, y = 0.5 - bearing / across, (top - elevation) / (top - bottom)
            seen = np.ones(x.shape, bool)
        else:
            level = np.cos(elevation)
            rays = np.stack(
                [level * np.cos(bearing), level * np.sin(bearing), np.sin(elevation)], -1
            )
            x, y, seen = self._through_lenses(rays)
        return x, y, seen & (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)

    def _through_lenses(self, rays: Array) -> tuple[Array, Array, Array]:
        found = [
            lens.project(rays @ np.array(axes, float).T)
            for lens, axes in zip(self.lenses, AXES[self.kind], strict=True)
        ]
        ahead = rays[..., 0] >= 0
        column, row, seen = (
            np.where(ahead, *pair) for pair in zip(found[0], found[-1], strict=True)
        )
        return (column + 0.5) / self.size[0], (row + 0.5) / self.size[1], seen

    def scene(self, size: Size, margin: float = 0.0) -> Array:
        """True where an image of this size shows the scene, or is within `margin` radii of it."""
        inside = np.full(size[::-1], not self.lenses)
        columns, rows = (
            ((np.arange(count) + 0.5) * side / count - 0.5).astype(np.float32)
            for count, side in zip(size, self.size, strict=True)
        )
        for lens in self.lenses:
            across, down = (columns - lens.centre[0]) ** 2, (rows[:, None] - lens.centre[1]) ** 2
            inner, outer = max(lens.inner - margin * lens.outer, 0), (1 + margin) * lens.outer
            inside |= (across >= inner**2 - down) & (across <= outer**2 - down)
        return inside
