"""An image, made ready to be looked up in a map."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import cv2

from panoloc.cameras import Camera, camera_of, naming
from panoloc.errors import CameraError
from panoloc.frame import Frame
from panoloc.geometry import wrap
from panoloc.maps import Map
from panoloc.maps.map import check_open
from panoloc.methods import Method
from panoloc.methods.edges import Round
from panoloc.parallax.patches import Panorama
from panoloc.sources import Source, as_frame
from panoloc.view import View

type CameraSpec = str | os.PathLike[str] | Camera
#: How many frames a camera is worked out from.
CAMERA_SAMPLES = 12


class Query:
    """A view with its signature. Making one needs no map file, so any thread can do it ahead."""

    def __init__(self, view: View, method: Method) -> None:
        self.view = view
        self.signature = method.describe(view)
        self.blank = is_blank(view)

    @cached_property
    def panorama(self) -> Panorama:
        described = self.signature.extra
        return Panorama(self.view, described.channels if isinstance(described, Round) else None)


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

    def __call__(self, image: Any) -> Query:
        frame = as_frame(image)
        return Query(view_of(self.camera([frame]), frame), self._site.method)

    def ahead[Result](
        self, frames: Source, work: Callable[[Query], Result]
    ) -> Iterator[tuple[Frame, Result]]:
        """Each frame with `work` done on its query, on other threads where the source allows."""
        camera = self._camera or self.camera(frames.sample(CAMERA_SAMPLES))
        return frames.prepared(lambda frame: work(self(frame)), camera.least_size)


def is_blank(view: View) -> bool:
    """Whether it has under one grey level of contrast. Some methods would match it all the same."""
    return bool(cv2.meanStdDev(view.image, mask=view.mask.view("uint8"))[1].item() < 1)


def view_of(camera: Camera, frame: Frame) -> View:
    """`Camera.view`, with the frame's name in any error."""
    with naming(frame.name):
        return camera.view(frame.image)


def camera_for(mapped: Camera, spec: CameraSpec, frames: list[Frame]) -> Camera:
    """The camera that makes views like `mapped`'s from these frames.

    If that is the map's own, it comes with the mounting and mask that the map has learned.
    """
    if isinstance(spec, str) and spec.strip().lower() in ("auto", mapped.kind):
        with contextlib.suppress(CameraError):
            mapped.view(frames[0].image)
            return mapped
    camera = camera_of(spec, frames)
    if camera.optics == mapped.optics:
        if not camera.knows_handedness:
            camera = camera.remounted(0, camera.mirrored != mapped.mirrored)
        is_turned = camera.knows_forward and abs(wrap(camera.forward - mapped.forward)) > 1e-6
        if camera.mirrored == mapped.mirrored and not is_turned:
            return mapped
    return camera.viewing_as(mapped)
