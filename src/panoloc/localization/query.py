"""An image, made ready to be looked up in a map."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from panoloc.cameras import Camera, CameraSpec, camera_of, check_crop, naming
from panoloc.errors import CameraError
from panoloc.frame import Frame
from panoloc.geometry import wrap
from panoloc.maps import Keyframe, Map
from panoloc.maps.header import Header
from panoloc.maps.map import check_open
from panoloc.methods.edges import Round
from panoloc.registration.capture import Capture, capture, known_up, least_size
from panoloc.registration.features import Features
from panoloc.registration.levelling import UP, Direction
from panoloc.sources import Source, as_frame
from panoloc.threads import one_thread
from panoloc.view import View

#: How many frames a camera is worked out from.
CAMERA_SAMPLES = 12


class Query:
    """A capture with its descriptor. It needs no map file, so any thread can make it ahead."""

    def __init__(self, captured: Capture, header: Header, time: float | None = None) -> None:
        self.capture, self.time, self._header = captured, time, header
        self._view = captured.view.resampled(header.camera.raster)
        self.signature = header.method.describe(self._view)
        self.blank = captured.view.is_blank

    @cached_property
    def features(self) -> Features:
        view, described = self.capture.view, self.signature.extra
        channels = (
            described.channels if view is self._view and isinstance(described, Round) else None
        )
        return Features(
            self.capture.usual, view.raster, zenith=self.capture.zenith, channels=channels
        )

    @cached_property
    def detailed(self) -> Features:
        """The finest that there are."""
        view, detail, _, zenith, _ = self.capture
        if detail is None or detail is self.capture.usual:
            return self.features
        return Features(detail, view.raster, zenith=zenith)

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


class Reader:
    """Turns images into queries, through the map's camera or through another one."""

    def __init__(self, site: Map, camera: CameraSpec | None) -> None:
        check_open(site)
        self._site, self._spec = site, camera
        self._camera = site.camera if camera is None else None

    def camera(self, frames: list[Frame]) -> Camera:
        """The camera in use. Another one is worked out from the first frames given."""
        if self._camera is None:
            self._camera = camera_for(self._site.camera, self._spec or "auto", frames)
        return self._camera

    @one_thread
    def __call__(self, image: Any, up: Direction = UP) -> Query:
        """`up` is where up was in the last frame, for want of anything better."""
        frame, header = as_frame(image), self._site.header
        camera = self.camera([frame])
        with naming(frame.name):
            check_crop(camera, frame)
            if header.search is None:
                captured = Capture(camera.view(frame.image))
            else:
                captured = capture(
                    camera, frame.image, header.search, header.detail, known_up(camera, frame), up
                )
        return Query(captured, header, frame.time)

    def ahead[Result](
        self, frames: Source, work: Callable[[Query], Result]
    ) -> Iterator[tuple[Frame, Result]]:
        """Each frame with `work` done on its query, on other threads where the source allows."""
        camera, header = (
            self._camera or self.camera(frames.sample(CAMERA_SAMPLES)),
            self._site.header,
        )
        size = least_size(camera, header.search, header.detail)
        return frames.prepared(lambda frame: work(self(frame)), size)


def camera_for(mapped: Camera, spec: CameraSpec, frames: list[Frame]) -> Camera:
    """The camera that makes views like `mapped`'s from these frames.

    If that is the map's own, it comes with the mounting and mask that the map has learned.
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
    return camera.viewing_as(mapped)
