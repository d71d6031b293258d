"""An image, made ready to be looked up in a map."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal

from panoloc.cameras import Camera, CameraSpec, camera_of, check_crop, naming
from panoloc.cameras.choose import check_camera_name
from panoloc.cameras.fit import check_fit
from panoloc.cameras.images import size_of
from panoloc.errors import CameraError
from panoloc.frame import Frame
from panoloc.geometry import wrap
from panoloc.localization.photos import (
    PHOTO_SIZE,
    capture_photo,
    is_photo,
    other_lens,
    photo_camera,
)
from panoloc.maps import Keyframe, Map
from panoloc.maps.header import Header
from panoloc.maps.map import check_open
from panoloc.methods.edges import Round
from panoloc.pixels import Size
from panoloc.registration.capture import Capture, capture, known_up, least_size
from panoloc.registration.features import Features
from panoloc.registration.levelling import UP, Direction
from panoloc.registration.pairs import Registration, register
from panoloc.registration.pieces import Framing, register_photo
from panoloc.registration.sliding import slide, spectrum_of
from panoloc.sources import Source, as_frame
from panoloc.sources.files import ImageFiles
from panoloc.threads import one_thread
from panoloc.view import View

#: How many frames a camera is worked out from.
CAMERA_SAMPLES = 12
_FEWEST_LANDMARKS = 20  # A skirting board alone gives about so many.

type QueryKind = Literal["panorama", "forward", "photo"]


class Query:
    """A capture with its descriptor. It needs no map file, so any thread can make it ahead.

    Attributes:
        kind: "photo" is a forward view in a map of panoramas, and has no `signature`.
    """

    def __init__(
        self,
        captured: Capture,
        header: Header,
        time: float | None = None,
        *,
        guesses_focal: bool = False,
    ) -> None:
        self.capture, self.time, self._header = captured, time, header
        self._guesses_focal = guesses_focal
        self.kind: QueryKind = "panorama"
        if not captured.view.wraps:
            self.kind = "photo" if header.camera.extent.wraps else "forward"
        if self.kind != "photo":
            self._view = captured.view.resampled(header.camera.raster)
            self.signature = header.method.describe(self._view)
        self.blank = captured.view.is_blank

    @cached_property
    def features(self) -> Features:
        view, channels = self.capture.view, None
        if (
            self.kind == "panorama"
            and view is self._view
            and isinstance(self.signature.extra, Round)
        ):
            channels = self.signature.extra.channels
        return Features(
            self.capture.usual,
            view.raster,
            zenith=self.capture.zenith,
            guesses_focal=self._guesses_focal,
            channels=channels,
        )

    @cached_property
    def detailed(self) -> Features:
        """The finest that there are."""
        view, detail, _, zenith, _ = self.capture
        if detail is None or self.kind == "forward":
            return self.features
        return Features(
            detail, view.raster, zenith=zenith, guesses_focal=self._guesses_focal, detailed=True
        )

    @property
    def is_bare(self) -> bool:
        """Whether it is a narrow view that could be of any plain wall."""
        return self.kind != "panorama" and len(self.features.landmarks) < _FEWEST_LANDMARKS

    def shifted(self) -> Iterator[Query]:
        """With the top and the bottom of the view for its middle, where it is taller than a
        method's. Near walls look so from a camera that is lower or higher."""
        view, (top, bottom, _) = self.capture.view, self._view.extent
        for shift in view.extent.top - top, view.extent.bottom - bottom:
            if abs(shift) > view.raster.pixel:
                moved = view.extent._replace(
                    top=view.extent.top - shift, bottom=view.extent.bottom - shift
                )
                yield Query(Capture(View(view.image, view.mask, moved)), self._header)

    def features_for(self, keyframe: Keyframe) -> Features:
        return self.detailed if keyframe.features.is_detailed else self.features

    def register(self, keyframe: Keyframe, yaw: float | None = None) -> Registration:
        """Against a keyframe that it should lie near. `yaw` is the rough turn, if that is known."""
        ours, theirs = keyframe.features, self.features
        if self.kind != "photo":
            return register(ours, self.features_for(keyframe), keyframe.depths, yaw)
        _, [framing] = slide(theirs, ours.search, spectrum_of(ours.coarse)[:, None])
        framings = [Framing(*framing.tolist()), *([] if yaw is None else [Framing(yaw)])]
        found = (register_photo(ours, theirs, keyframe.depths, each) for each in framings)
        return max(found, key=lambda each: each.aligned)


class Reader:
    """Turns images into queries, through the map's camera or through another one."""

    def __init__(self, site: Map, camera: CameraSpec | None) -> None:
        check_open(site)
        check_camera_name(camera)
        self._site, self._spec = site, camera
        self._camera = site.camera if camera is None else None
        self._takes_photos = site.keeps_views and site.camera.extent.wraps
        self._photo_sizes: set[Size] = set()

    def camera(self, frames: list[Frame]) -> Camera:
        """The camera in use. Another one is worked out from the first frames given."""
        if self._camera is None:
            spec = self._spec or "auto"
            self._camera = camera_for(self._site.camera, spec, frames, photos=self._takes_photos)
        return self._for_photo(self._camera, frames[0]) or self._camera

    def _for_photo(self, camera: Camera, frame: Frame) -> Camera | None:
        """Unless the user named a lens, each photo has its own."""
        size = size_of(frame.image)
        if self._spec not in (None, "auto", "forward"):
            return None
        if not self._takes_photos:
            return other_lens(camera, size, frame.focal)
        try:
            if camera.extent.wraps:
                check_fit(camera.optics, frame.image)
                return None
        except CameraError:
            if size not in self._photo_sizes and not is_photo(frame):
                return None
        self._photo_sizes.add(size)
        return photo_camera(size, frame.focal)

    @one_thread
    def __call__(self, image: Any, up: Direction = UP) -> Query:
        """`up` is where up was in the last frame, for want of anything better."""
        frame, header = as_frame(image), self._site.header
        camera = self.camera([frame])
        with naming(frame.name):
            check_crop(camera, frame)
            if self._takes_photos and not camera.extent.wraps:
                captured = capture_photo(camera, frame, header)
            elif header.search is None:
                captured = Capture(camera.view(frame.image))
            else:
                captured = capture(
                    camera, frame.image, header.search, header.detail, known_up(camera, frame), up
                )
        return Query(captured, header, frame.time, guesses_focal=camera.optics.is_guess)

    def singly(self, frames: Source) -> Source:
        """For separate images. Among photos, one of another shape is no stray."""
        if self._takes_photos and isinstance(frames, ImageFiles):
            samples = frames.sample(CAMERA_SAMPLES if self._camera is None else 1)
            frames.keeps_strays = not self.camera(samples).extent.wraps
        return frames

    def ahead[Result](
        self, frames: Source, work: Callable[[Query], Result]
    ) -> Iterator[tuple[Frame, Result]]:
        """Each frame with `work` done on its query, on other threads where the source allows."""
        camera = self._camera or self.camera(frames.sample(CAMERA_SAMPLES))
        header = self._site.header
        size = (
            least_size(camera, header.search, header.detail)
            if camera.extent.wraps == header.camera.extent.wraps
            else PHOTO_SIZE
        )
        return frames.prepared(lambda frame: work(self(frame)), size)


def camera_for(
    mapped: Camera, spec: CameraSpec, frames: list[Frame], *, photos: bool = False
) -> Camera:
    """The camera that makes views like `mapped`'s from these frames.

    If that is the map's own, it comes with the mounting and mask that the map has learned. With
    `photos`, a forward camera is given as it is.
    """
    if isinstance(spec, str) and spec.strip().lower() in ("auto", mapped.kind):
        with contextlib.suppress(CameraError):
            check_crop(mapped, frames[0])
            mapped.view(frames[0].image)
            return mapped
    camera = camera_of(spec, frames)
    if camera.optics == mapped.optics:
        given, learned = camera.mounting, mapped.mounting
        if not given.knows_handedness:
            camera = camera.remounted(0, given.mirrored != learned.mirrored)
        is_turned = (
            given.knows_forward and abs(wrap(camera.mounting.forward - learned.forward)) > 1e-6
        )
        if camera.mounting.mirrored == learned.mirrored and not is_turned:
            return mapped
    return camera if photos and not camera.extent.wraps else camera.viewing_as(mapped)
