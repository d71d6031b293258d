"""A camera as it is mounted and masked: images in, views out."""

import math
import numbers
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import fields as plain
from panoloc.cameras import images
from panoloc.cameras.fit import check_fit
from panoloc.cameras.images import Array, Size
from panoloc.cameras.projection import Projection
from panoloc.cameras.resampler import FINEST, Resampler, spacings
from panoloc.cameras.schema import Fields, checked
from panoloc.errors import CameraError
from panoloc.geometry import wrap
from panoloc.view import FORWARD_SHAPE, PANORAMA_SHAPE, Extent, View

LEAST_COVERAGE = 0.75  # A view's pixel is masked if less of it than this shows the scene.


@dataclass(frozen=True, eq=False)
class Camera:
    """Turns one camera's images, at any resolution, into views. `choose_camera` makes one.

    Attributes:
        optics: Which pixel looks which way.
        extent: What a view covers.
        forward, mirrored: The mounting, as in `View.remounted`.
        knows_forward, knows_handedness: A camera file or the user gave that part of it.
        image_mask: Drawn on the image, at any resolution; False hides a pixel.
        view_mask: The same for the view, as mounted.
    """

    optics: Projection
    extent: Extent
    forward: float = 0.0
    mirrored: bool = False
    knows_forward: bool = False
    knows_handedness: bool = False
    image_mask: Array | None = field(default=None, repr=False)
    view_mask: Array | None = field(default=None, repr=False)

    @classmethod
    def of(cls, optics: Projection) -> Camera:
        return cls(optics, optics.band())

    @property
    def kind(self) -> str:
        return self.optics.kind

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of a view."""
        return PANORAMA_SHAPE if self.optics.all_round else FORWARD_SHAPE

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """True where a view shows the scene; the same for every image."""
        shown = _resampler(self, self.least_size).coverage >= LEAST_COVERAGE
        mask = shown if self.view_mask is None else shown & self.view_mask
        mask.flags.writeable = False
        return mask

    @cached_property
    def least_size(self) -> Size:
        """The smallest width and height of an image that still gives a view its full detail."""
        width, height = self.optics.size
        x, y, seen = self.optics.grid(self.extent, self.shape)
        along, down = spacings(x * width, y * height, seen)
        scale = min(1.0, FINEST / min(along[1], down[1]))
        return math.ceil(width * scale - 1e-6), math.ceil(height * scale - 1e-6)

    @property
    def body_from_camera(self) -> Array:
        """The 3x3 matrix from the rays of `optics` to the robot's. It reflects if `mirrored`."""
        cos, sin = math.cos(self.forward), math.sin(self.forward)
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return np.asarray(turn @ np.diag([1, -1 if self.mirrored else 1, 1]))

    def project(self, rays: Array, size: Size | None = None) -> tuple[Array, Array, Array]:
        """The column and row of each ray, and whether the image shows it, masks aside.

        Args:
            rays: Unit vectors (..., 3) in the robot's frame: x forward, y left, z up.
            size: The image's width and height, if not `optics.size`. Its first pixel's centre
                is (0, 0).
        """
        width, height = size or self.optics.size
        x, y, seen = self.optics.project(np.asarray(rays) @ self.body_from_camera)
        return x * width - 0.5, y * height - 0.5, seen

    def unproject(self, column: Array, row: Array, size: Size | None = None) -> Array:
        """The inverse of `project`: each pixel's ray, or NaN where the image shows no scene."""
        width, height = size or self.optics.size
        rays = self.optics.unproject(np.add(column, 0.5) / width, np.add(row, 0.5) / height)
        return np.asarray(rays @ self.body_from_camera.T)

    def view(self, image: Array) -> View:
        """Unwrap and shrink a grey or RGB image. Raises CameraError if it is another camera's."""
        check_fit(self.optics, image)
        unwrapped = _resampler(self, images.size_of(image))(image, images.grey)
        return View(unwrapped, self.mask, self.extent)

    def picture(self, image: Array, zoom: int = 4) -> Array:
        """A view for people: RGB, `zoom` times as wide, with square pixels, black where masked."""
        check_fit(self.optics, image)
        picture = _resampler(self, images.size_of(image), zoom)(image, images.rgb)
        if self.view_mask is not None:  # What else is hidden, resampling blacks out more finely.
            picture[~images.resized_mask(self.view_mask, images.size_of(picture))] = 0
        return picture

    def remounted(self, forward: float, mirrored: bool) -> Camera:
        """The camera whose views are this one's after `View.remounted`."""
        step = math.tau / self.shape[1]
        before, turn = round(self.forward / step), round(forward / math.tau * self.shape[1])
        if turn and not self.optics.all_round:
            raise CameraError("a forward camera can't be turned; leave out its forward direction")
        mask = self.view_mask
        return replace(
            self,
            forward=wrap((turn + (-before if mirrored else before)) * step),
            mirrored=self.mirrored != mirrored,
            view_mask=None if mask is None else _remounted(mask, turn, mirrored),
        )

    def mounted(self, forward: float | None = None, mirrored: bool | None = None) -> Camera:
        """With the mounting that a user gives, in place of its own. None keeps that part."""
        if forward is None and mirrored is None:
            return self
        camera = self.remounted(0, mirrored not in (None, self.mirrored))
        if forward is not None:
            if not isinstance(forward, numbers.Real) or not math.isfinite(forward):
                raise CameraError(f"the forward direction must be a number, not {forward!r}")
            camera = camera.remounted(forward - camera.forward, mirrored=False)
        return replace(
            camera,
            knows_forward=self.knows_forward or forward is not None,
            knows_handedness=self.knows_handedness or mirrored is not None,
        )

    def masked(self, mask: Array) -> Camera:
        """Also hide the pixels of a view where `mask` is False."""
        if np.shape(mask) != self.shape:
            raise CameraError(f"a view's mask must have shape {self.shape}, not {np.shape(mask)}")
        before = True if self.view_mask is None else self.view_mask
        return replace(self, view_mask=np.logical_and(mask, before))

    def with_mask_image(self, image: Array) -> Camera:
        """Also hide what is black in `image`, a mask drawn over one of the camera's images."""
        size = images.size_of(image)
        if not images.same_proportions(size, self.optics.size):
            raise CameraError(
                "the mask is {}x{} but the images are {}x{}; draw it over one of them".format(
                    *size, *self.optics.size
                )
            )
        levels = images.grey(image)
        shown = levels > _black_level(levels)
        scale = min(1.0, images.MAX_MASK_SIDE / max(size))
        size = (math.ceil(size[0] * scale - 1e-6), math.ceil(size[1] * scale - 1e-6))
        mask = images.resized_mask(shown, size)
        if self.image_mask is not None:
            mask &= images.resized_mask(self.image_mask, size)
        return replace(self, image_mask=mask)._seeing("the mask hides everything; black is ignored")

    def viewing_as(self, other: Camera) -> Camera:
        """This camera, giving views that cover what `other`'s do. Rows it can't see are masked."""
        if self.optics.all_round != other.optics.all_round:
            raise CameraError(
                f"{self.kind} images can't be compared with {other.kind} ones; "
                "use all-round cameras for both, or forward ones for both"
            )
        camera = self._viewing(other.extent)
        if self.view_mask is not None and camera.optics == self.optics:
            camera = replace(camera, view_mask=None)
            rows = self.shape[0]
            elevations = np.linspace(other.extent.top, other.extent.bottom, 2 * rows + 1)[1::2]
            share = (self.extent.top - elevations) / (self.extent.top - self.extent.bottom)
            camera = camera.masked(self.view_mask[np.clip(share * rows, 0, rows - 1).astype(int)])
        return camera._seeing(
            f"this {self.kind} camera sees nothing that the {other.kind} one does"
        )

    def to_fields(self) -> Fields:
        fields = plain.optics_to_fields(self.optics) | {"view_deg": plain.in_degrees(self.extent)}
        if self.knows_forward or self.forward:
            fields["forward_deg"] = plain.in_degrees([self.forward])[0]
        if self.knows_handedness or self.mirrored:
            fields["mirrored"] = self.mirrored
        masks = {"mask": self.image_mask, "view_mask": self.view_mask}
        return fields | {k: images.mask_to_text(m) for k, m in masks.items() if m is not None}

    @classmethod
    def from_fields(cls, value: object) -> Camera:
        fields = checked(value, plain.CameraFields, "a camera")
        camera = cls.of(plain.optics_from(fields))
        all_round = camera.optics.all_round
        if fields.view_deg:
            extent = plain.extent_from(fields.view_deg, "view_deg", all_round=all_round)
            if all_round and not extent.wraps:
                raise CameraError("`view_deg` must be 360 wide; use a mask to hide a part")
            camera = camera._viewing(extent)
        forward = None if fields.forward_deg is None else math.radians(fields.forward_deg)
        camera = camera.mounted(forward, fields.mirrored)
        if fields.mask is not None:
            camera = replace(camera, image_mask=images.mask_from_text(fields.mask))
        if fields.view_mask is not None:
            camera = camera.masked(images.mask_from_text(fields.view_mask))
        return camera._seeing("the camera sees nothing; check its centre, radii and angles")

    def _viewing(self, extent: Extent) -> Camera:
        """An uncalibrated forward camera's angles are a guess, so it takes these as its own."""
        is_guess = not self.optics.all_round and not self.optics.lenses
        optics = replace(self.optics, covers=extent) if is_guess else self.optics
        return replace(self, optics=optics, extent=extent)

    def _grid(self, shape: tuple[int, int]) -> tuple[Array, Array, Array]:
        """`Projection.grid` as mounted. The columns are a whole multiple of a view's."""
        shift = shape[1] // self.shape[1] * round(self.forward / math.tau * self.shape[1])
        grid = self.optics.grid(self.extent, shape)
        x, y, seen = (_remounted(part, shift, self.mirrored) for part in grid)
        return x, y, seen

    def _seeing(self, complaint: str) -> Camera:
        if self.extent.top - self.extent.bottom < plain.LEAST_ANGLE or not self.mask.any():
            raise CameraError(complaint)
        return self


def _remounted(columns: Array, shift: int, mirrored: bool) -> Array:
    return np.roll(columns[:, ::-1] if mirrored else columns, shift, axis=1)


def _black_level(levels: Array) -> int:
    """Half of white in a mask of two tones; near zero where black was painted on a photograph."""
    white = int(levels.max())
    between = np.mean((levels > white // 8) & (levels < white - white // 8))
    return white // 2 if between < 0.05 else 4


@lru_cache(maxsize=16)
def _resampler(camera: Camera, size: Size, zoom: int = 0) -> Resampler:
    """From images of this size to views, or with a `zoom` to pictures."""
    optics, (top, bottom, across) = camera.optics, camera.extent
    shape = camera.shape
    if zoom:
        tall = (top - bottom) / across
        if not optics.all_round:
            tall = (math.tan(top) - math.tan(bottom)) / (2 * math.tan(across / 2))
        shape = (min(max(2, round(zoom * shape[1] * tall)), 4 * zoom * shape[1]), zoom * shape[1])
    shown = optics.scene(size)
    if camera.image_mask is not None:
        shown &= images.resized_mask(camera.image_mask, size)
    return Resampler(camera._grid, shape, shown, wraps=optics.wraps, upright=not optics.lenses)
