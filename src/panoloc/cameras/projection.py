"""Which pixel of an image looks which way.

Rays are unit vectors (..., 3) in the unmounted camera's frame: x forward, y left, z up. Places are
fractions of the image's width and height, from its top left corner.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from panoloc.cameras.barrel import distorted, straightened
from panoloc.cameras.images import Array
from panoloc.cameras.lenses import Lens
from panoloc.pixels import Size
from panoloc.view import Extent

BAND = math.radians(60)  # The height of a view, where the camera sees more.
FORWARD_WIDTH = math.radians(70)  # Assumed along an uncalibrated forward camera's longer side.
WIDEST_FORWARD = math.radians(120)  # A flat view stretches its edges too much past this.
CLEAR_OF_RIM = 0.98  # The rim itself is blurred, and never quite round.
_GLARE = 0.08  # Of a lens's radius. Just outside its rim, the image may still be lit.

# The optical axes (right, down, along) of each lens, in the robot's frame. An upright lens
# has forward at the top of its image. A mirror's axes are left-handed, as a reflection is.
_AHEAD = ((0, -1, 0), (0, 0, -1), (1, 0, 0))
_BEHIND = ((0, 1, 0), (0, 0, -1), (-1, 0, 0))
AXES = {
    "panorama": (),
    "equirect": (),
    "mirror": (((0, 1, 0), (-1, 0, 0), (0, 0, -1)),),
    "mirror-up": (((0, -1, 0), (-1, 0, 0), (0, 0, 1)),),
    "fisheye": (((0, 1, 0), (-1, 0, 0), (0, 0, 1)),),
    "fisheye-down": (((0, -1, 0), (-1, 0, 0), (0, 0, -1)),),
    "dual-fisheye": (_AHEAD, _BEHIND),
    "forward": (_AHEAD,),
}
KINDS = tuple(AXES)
MIRRORS = ("mirror", "mirror-up")


def rays_towards(bearing: Array, elevation: Array) -> Array:
    """Unit rays, from radians to the left of forward and above the horizon."""
    level = np.cos(elevation)
    parts = level * np.cos(bearing), level * np.sin(bearing), np.sin(elevation)
    return np.stack(np.broadcast_arrays(*parts), -1)


def _rays_on_plane(extent: Extent, x: Array, y: Array) -> Array:
    """The rays of places in a pinhole's image, which covers `extent`."""
    top, bottom = math.tan(extent.top), math.tan(extent.bottom)
    left = (1 - 2 * x) * math.tan(extent.across / 2)
    up = top + y * (bottom - top)
    rays = np.stack([np.ones_like(left), left, up], -1)
    return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def _in_image(x: Array, y: Array) -> Array:
    return np.asarray((x >= 0) & (x <= 1) & (y >= 0) & (y <= 1))


@dataclass(frozen=True)
class Projection:
    """A camera before it is mounted or masked.

    Attributes:
        kind: One of `KINDS`.
        size: The width and height of the images that the lenses are measured in.
        lenses: Empty for an image that is unwrapped already, or forward and uncalibrated.
        covers: The angles that an image without lenses covers.
        dark_surround: The image is dark outside the lenses, which shows whether another fits.
        middle: The bearing of the middle column, in an image that was cut from a panorama.
        barrel: The distortion of a forward image without lenses, as in `barrel.py`. `covers` is
            then the largest flat view, of the image's proportions, that it fills.
    """

    kind: str
    size: Size
    lenses: tuple[Lens, ...] = ()
    covers: Extent | None = None
    dark_surround: bool = False
    middle: float = 0.0
    barrel: float = 0.0

    @classmethod
    def flat(cls, kind: str, size: Size) -> Projection:
        """An image without lenses, with square pixels and the horizon in its middle."""
        if kind == "forward":
            return cls.forward(size, None)
        top = min(math.pi * size[1] / size[0], math.pi / 2)
        return cls(kind, size, covers=Extent(top, -top, math.tau))

    @classmethod
    def forward(cls, size: Size, focal: float | None) -> Projection:
        """`focal` is a share of the longer side, which else spans `FORWARD_WIDTH`."""
        pixels = max(size) * (focal or 0.5 / math.tan(FORWARD_WIDTH / 2))
        side, top = (math.atan(length / 2 / pixels) for length in size)
        return cls("forward", size, covers=Extent(top, -top, 2 * side))

    @property
    def focal(self) -> float:
        """Of a forward camera, as `forward` takes it."""
        return self.size[0] / 2 / math.tan(self.whole().across / 2) / max(self.size)

    @property
    def is_uncalibrated_forward(self) -> bool:
        return not self.all_round and not self.lenses

    @property
    def is_guess(self) -> bool:
        """Whether this is a forward camera whose angles nothing has told."""
        return replace(self, barrel=0.0) == Projection.forward(self.size, None)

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
        [(_, _, along)] = AXES[self.kind]
        looks_up = along[2] > 0
        return Extent(near, far) if looks_up else Extent(-far, -near)

    def band(self) -> Extent:
        """What a view shows by default: the rows nearest the horizon, where places differ most."""
        whole = self.whole()
        if self.kind in ("panorama", "forward"):
            return whole
        top = min(whole.top, max(BAND / 2, whole.bottom + BAND))
        return Extent(top, max(whole.bottom, top - BAND))

    def project(self, rays: Array) -> tuple[Array, Array, Array]:
        """The place x, y of each ray, and whether the camera sees it. If not, the place is void."""
        rays = np.asarray(rays, float)
        if self.covers is None:
            x, y, seen = self._through_lenses(rays)
            return x, y, seen & _in_image(x, y)
        top, bottom, across = self.covers
        ahead, left, up = np.moveaxis(rays, -1, 0)
        if self.all_round:
            bearing = (np.arctan2(left, ahead) - self.middle + math.pi) % math.tau - math.pi
            x = 0.5 - bearing / across
            y = (top - np.arctan2(up, np.hypot(ahead, left))) / (top - bottom)
        else:
            depth = np.maximum(ahead, 1e-12)  # What lies behind lands far outside the image.
            x = 0.5 - left / depth / (2 * math.tan(across / 2))
            y = (math.tan(top) - up / depth) / (math.tan(top) - math.tan(bottom))
            x, y = self._bent(x, y)
        return x, y, _in_image(x, y) & (self.all_round | (ahead > 0))

    def unproject(self, x: Array, y: Array) -> Array:
        """The ray of each place, or NaN where the image shows no scene."""
        x, y = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
        if self.covers is None:
            rays = np.full((*x.shape, 3), np.nan)
            column, row = x * self.size[0] - 0.5, y * self.size[1] - 0.5
            distances = [np.hypot(column - u, row - v) for u, v in (n.centre for n in self.lenses)]
            nearest = np.argmin(distances, axis=0)
            for number, (lens, axes) in enumerate(zip(self.lenses, AXES[self.kind], strict=True)):
                own = nearest == number
                rays[own] = lens.unproject(column[own], row[own]) @ np.array(axes, float)
        elif self.all_round:
            top, bottom, across = self.covers
            rays = rays_towards(self.middle + (0.5 - x) * across, top + y * (bottom - top))
        else:
            rays = _rays_on_plane(self.covers, *self._bent(x, y, back=True))
        return np.where(_in_image(x, y)[..., None], rays, np.nan)

    def grid(self, extent: Extent, shape: tuple[int, int]) -> tuple[Array, Array, Array]:
        """`project`, for each pixel of a view that covers `extent`."""
        down, along = np.meshgrid(*((np.arange(n) + 0.5) / n for n in shape), indexing="ij")
        if self.all_round:
            elevation = extent.top + down * (extent.bottom - extent.top)
            return self.project(rays_towards((0.5 - along) * math.tau, elevation))
        return self.project(_rays_on_plane(extent, along, down))

    def _bent(self, x: Array, y: Array, *, back: bool = False) -> tuple[Array, Array]:
        """From places in the flat view to those in the image, or `back`."""
        if not self.barrel:
            return x, y
        tall = self.size[1] / self.size[0]
        zoom = 1 - self.barrel * min(tall, 1) ** 2
        places = 2 * x - 1 + 1j * (2 * y - 1) * tall
        places = (
            straightened(places, self.barrel) * zoom
            if back
            else distorted(places / zoom, self.barrel)
        )
        return (places.real + 1) / 2, (places.imag / tall + 1) / 2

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
            inner = max(lens.inner - margin * lens.outer, 0)
            outer = (1 + margin) * lens.outer
            inside |= (across >= inner**2 - down) & (across <= outer**2 - down)
        return inside

    def surround(self, size: Size) -> Array:
        """True where an image of this size is well outside the rim of every lens."""
        discs = tuple(replace(lens, inner=0.0) for lens in self.lenses)
        return ~replace(self, lenses=discs).scene(size, margin=_GLARE)
