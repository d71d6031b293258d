"""A camera as it is mounted and masked: images in, views out."""

import math
import numbers
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import fields as plain
from panoloc.cameras import images
from panoloc.cameras.fit import check_fit
from panoloc.cameras.images import Array
from panoloc.cameras.mounting import Mounting
from panoloc.cameras.projection import Projection
from panoloc.cameras.resampler import FINEST, Resampler, spacings
from panoloc.cameras.schema import Fields, checked
from panoloc.errors import CameraError
from panoloc.geometry import wrap
from panoloc.phrases import option
from panoloc.pixels import Size, same_proportions
from panoloc.view import FORWARD_SHAPE, PANORAMA_SHAPE, Extent, Raster, View, ray_at

LEAST_COVERAGE = 0.75  # A view's pixel is masked if less of it than this shows the scene.


class ViewMask(NamedTuple):
    """False hides a pixel of a view that covers `extent`, and all above or below its edges."""

    shown: Array
    extent: Extent

    def on(self, raster: Raster) -> Array:
        (top, bottom, _), rows = self.extent, len(self.shown)
        elevations = np.linspace(*raster.extent[:2], 2 * raster.shape[0] + 1)[1::2]
        nearest = np.clip((top - elevations) / (top - bottom) * rows, 0, rows - 1).astype(int)
        return images.resized_mask(self.shown[nearest], raster.shape[::-1])


@dataclass(frozen=True, eq=False)
class Camera:
    """Turns one camera's images, at any resolution, into views. `choose_camera` makes one.

    Attributes:
        optics: Which pixel looks which way.
        extent: What a view covers.
        mounting: How it sits on the robot.
        image_mask: Drawn on the image, at any resolution; False hides a pixel.
        view_mask: The same over a view, as mounted.
    """

    optics: Projection
    extent: Extent
    mounting: Mounting = field(default_factory=Mounting)
    image_mask: Array | None = field(default=None, repr=False)
    view_mask: ViewMask | None = field(default=None, repr=False)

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

    @property
    def raster(self) -> Raster:
        """That of the views that methods are given."""
        return Raster(self.extent, self.shape)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """True where a view shows the scene; the same for every image."""
        return _mask(self, self.raster)

    @property
    def least_size(self) -> Size:
        """The smallest width and height of an image that still gives a view its full detail."""
        return self.size_for(self.raster)

    @cached_property
    def columns(self) -> int:
        """How many columns of a view the images have pixels for."""
        return round(self.shape[1] * _spacings(self, self.raster)[0])

    @property
    def body_from_camera(self) -> Array:
        """The 3x3 matrix from the rays of `optics` to the robot's."""
        return self.mounting.body_from_camera

    def size_for(self, raster: Raster, pixels: float = FINEST) -> Size:
        """The least size of an image that has so many pixels across each of a raster's."""
        return _shrunk_size(self.optics.size, pixels / min(_spacings(self, raster)))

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

    def view(self, image: Array, raster: Raster | None = None) -> View:
        """Unwrap and shrink a grey or RGB image. Raises CameraError if it is another camera's."""
        check_fit(self.optics, image)
        raster = raster or self.raster
        unwrapped = _resampler(self, images.size_of(image), raster)(image, images.grey)
        return View(unwrapped, _mask(self, raster), raster.extent)

    def picture(self, image: Array, zoom: int = 4, rotation: Array | None = None) -> Array:
        """A view for people: RGB, `zoom` times as wide, with square pixels, black where masked.

        Args:
            rotation: (3, 3) Takes the robot's rays to the picture's, as to level it.
        """
        check_fit(self.optics, image)
        tall, columns = self.extent.tallness, zoom * self.shape[1]
        raster = Raster(self.extent, (min(max(2, round(columns * tall)), 4 * columns), columns))
        size = images.size_of(image)
        if rotation is not None:
            return _new_resampler(self, size, raster, rotation)(image, images.rgb)
        picture = _resampler(self, size, raster)(image, images.rgb)
        if self.view_mask is not None:  # Resampling has blacked out the rest of what is hidden.
            picture[~self.view_mask.on(raster)] = 0
        return picture

    def remounted(self, forward: float, mirrored: bool) -> Camera:
        """The camera whose views are this one's, mounted again. It turns by whole columns."""
        step = math.tau / self.shape[1]
        old = self.mounting
        change = Mounting(round(forward / step) * step, mirrored)
        if change.forward and not self.optics.all_round:
            raise CameraError("a forward camera can't be turned; leave out its forward direction")
        turn = wrap((round(forward / step) + change.side * round(old.forward / step)) * step)
        mask = self.view_mask and self.view_mask._replace(
            shown=change.columns(self.view_mask.shown)
        )
        mounting = old._replace(forward=turn, mirrored=old.mirrored != mirrored)
        return replace(self, mounting=mounting, view_mask=mask)

    def mounted(self, forward: float | None = None, mirrored: bool | None = None) -> Camera:
        """With the mounting that a user gives, in place of its own. None keeps that part."""
        if forward is None and mirrored is None:
            return self
        camera = self.remounted(0, mirrored not in (None, self.mounting.mirrored))
        if forward is not None:
            camera = camera.remounted(checked_forward(forward) - camera.mounting.forward, False)
        return camera.knowing(
            self.mounting.knows_forward or forward is not None,
            self.mounting.knows_handedness or mirrored is not None,
        )

    def knowing(self, forward: bool, handedness: bool) -> Camera:
        """With those parts of the mounting settled, or in doubt."""
        mounting = self.mounting._replace(knows_forward=forward, knows_handedness=handedness)
        return replace(self, mounting=mounting)

    def masked(self, mask: Array, raster: Raster | None = None) -> Camera:
        """Also hide the pixels of a view where `mask` is False."""
        raster = raster or self.raster
        if np.shape(mask) != raster.shape:
            raise CameraError(f"a view's mask must have shape {raster.shape}, not {np.shape(mask)}")
        before = True if self.view_mask is None else self.view_mask.on(raster)
        return replace(self, view_mask=ViewMask(np.logical_and(mask, before), raster.extent))

    def with_mask_image(self, image: Array) -> Camera:
        """Also hide what is black in `image`, a mask drawn over one of the camera's images."""
        size = images.size_of(image)
        if not same_proportions(size, self.optics.size):
            raise CameraError(
                "the mask is {}x{} but the images are {}x{}; draw it over one of them".format(
                    *size, *self.optics.size
                )
            )
        levels = images.grey(image)
        shown = levels > _black_level(levels)
        size = _shrunk_size(size, images.MAX_MASK_SIDE / max(size))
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
        ours, theirs = self.optics, other.optics
        camera = replace(self, extent=other.extent)
        if same_proportions(ours.size, theirs.size) and (ours.is_guess or theirs.is_guess):
            # Nothing tells of one of the lenses, so they are taken to be the same.
            barrel = theirs.barrel if ours.is_guess else ours.barrel
            camera = replace(self, optics=replace(ours, barrel=barrel)).viewing(other.extent)
        elif ours.is_guess:  # The same lens too, turned on its side or with its image cropped.
            camera = replace(camera, optics=Projection.forward(ours.size, theirs.focal))
        return camera._seeing(
            f"this {self.kind} camera sees nothing that the {other.kind} one does"
        )

    def to_fields(self) -> Fields:
        fields = plain.optics_to_fields(self.optics) | {"view_deg": plain.in_degrees(self.extent)}
        forward, mirrored, knows_forward, knows_handedness = self.mounting
        if knows_forward or forward:
            fields["forward_deg"] = plain.in_degrees([forward])[0]
        if knows_handedness or mirrored:
            fields["mirrored"] = mirrored
        if self.image_mask is not None:
            fields["mask"] = images.mask_to_text(self.image_mask)
        if self.view_mask is not None:
            fields["view_mask"] = images.mask_to_text(self.view_mask.shown)
            if self.view_mask.extent != self.extent:
                fields["view_mask_deg"] = plain.in_degrees(self.view_mask.extent)
        return fields

    @classmethod
    def from_fields(cls, value: object) -> Camera:
        fields = checked(value, plain.CameraFields, "a camera")
        camera = cls.of(plain.optics_from(fields))
        all_round = camera.optics.all_round
        if fields.view_deg:
            extent = plain.extent_from(fields.view_deg, "view_deg", all_round=all_round)
            if all_round and not extent.wraps:
                raise CameraError("`view_deg` must be 360 wide; use a mask to hide a part")
            camera = camera.viewing(extent)
        forward = None if fields.forward_deg is None else math.radians(fields.forward_deg)
        camera = camera.mounted(forward, fields.mirrored)
        if fields.mask is not None:
            camera = replace(camera, image_mask=images.mask_from_text(fields.mask))
        if fields.view_mask is not None:
            shown = images.mask_from_text(fields.view_mask)
            raster = camera.raster
            if fields.view_mask_deg:
                covers = plain.extent_from(
                    fields.view_mask_deg, "view_mask_deg", all_round=all_round
                )
                raster = Raster(covers, (len(shown), camera.shape[1]))
            camera = camera.masked(shown, raster)
        return camera._seeing("the camera sees nothing; check its centre, radii and angles")

    def viewing(self, extent: Extent) -> Camera:
        """With views that cover these angles.

        An uncalibrated forward camera's angles are a guess, so its images are taken to cover these.
        """
        is_guess = self.optics.is_uncalibrated_forward
        optics = replace(self.optics, covers=extent) if is_guess else self.optics
        mask = self.view_mask
        if is_guess and mask:  # It lies on the same pixels as before.
            mask = mask._replace(extent=extent)
        return replace(self, optics=optics, extent=extent, view_mask=mask)

    def _seeing(self, complaint: str) -> Camera:
        if self.extent.top - self.extent.bottom < plain.LEAST_ANGLE or not self.mask.any():
            raise CameraError(complaint)
        return self


def checked_forward(forward: object) -> float:
    if not isinstance(forward, numbers.Real) or not abs(float(forward)) <= math.tau + 1e-9:
        raise CameraError(
            f"{option('forward')} must be a number of radians within one turn, not {forward!r}"
        )
    return float(forward)


def _shrunk_size(size: Size, scale: float) -> Size:
    """Rounded up, and never enlarged."""
    width, height = (math.ceil(side * min(1.0, scale) - 1e-6) for side in size)
    return width, height


def _black_level(levels: Array) -> int:
    """Half of white in a mask of two tones; near zero where black was painted on a photograph."""
    white = int(levels.max())
    between = np.mean((levels > white // 8) & (levels < white - white // 8))
    return white // 2 if between < 0.05 else 4


@lru_cache(maxsize=32)
def _mask(camera: Camera, raster: Raster) -> NDArray[np.bool_]:
    mask = _resampler(camera, camera.size_for(raster), raster).coverage >= LEAST_COVERAGE
    if camera.view_mask is not None:
        mask &= camera.view_mask.on(raster)
    mask.flags.writeable = False
    return mask


@lru_cache(maxsize=32)
def _spacings(camera: Camera, raster: Raster) -> tuple[float, float]:
    """The median distance in the image's pixels between a raster's columns, and its rows."""
    x, y, seen = _places(camera, raster)
    width, height = camera.optics.size
    along, down = spacings(x * width, y * height, seen)
    return float(along[1]), float(down[1])


def _places(
    camera: Camera, raster: Raster, rotation: Array | None = None
) -> tuple[Array, Array, Array]:
    """For each pixel of a raster, its place in the image and whether the camera sees it."""
    rows, columns = np.indices(raster.shape)
    turn = camera.body_from_camera if rotation is None else rotation @ camera.body_from_camera
    return camera.optics.project(np.stack(ray_at(raster.axes, columns, rows), -1) @ turn)


def _new_resampler(
    camera: Camera, size: Size, raster: Raster, rotation: Array | None = None
) -> Resampler:
    """From images of this size to views on this raster."""
    optics = camera.optics
    shown = optics.scene(size)
    if camera.image_mask is not None:
        shown &= images.resized_mask(camera.image_mask, size)
    return Resampler(
        lambda shape: _places(camera, Raster(raster.extent, shape), rotation),
        raster.shape,
        shown,
        wraps=optics.wraps,
        upright=not (optics.lenses or optics.barrel),
    )


_resampler = lru_cache(maxsize=32)(_new_resampler)
