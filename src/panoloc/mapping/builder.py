"""Frames to a map."""

import contextlib
import logging
import math
import os
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from panoloc.cameras import Camera, camera_of
from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.localization.query import CAMERA_SAMPLES, CameraSpec, camera_for, is_blank, view_of
from panoloc.mapping.draft import Draft, Take
from panoloc.mapping.mounting import Given
from panoloc.mapping.spool import Shot, Spool
from panoloc.maps import Map, Place, edit
from panoloc.maps.editor import create
from panoloc.maps.header import Header
from panoloc.maps.writing import check_free, check_writable
from panoloc.methods import DEFAULT_METHOD, MethodSpec, make_method
from panoloc.phrases import counted, unused_name
from panoloc.progress import Progress, silent
from panoloc.sources import as_frame, read
from panoloc.view import View

log = logging.getLogger(__name__)

#: The task that `progress` is told of while frames are read.
READING = "Reading"


def build(
    source: Any,
    path: str | os.PathLike[str],
    *,
    poses: str | os.PathLike[str] | None = "auto",
    thin: bool | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Map:
    """Make a map from one pass, or add one to a map, and return it open.

    Args:
        source: Whatever `read` takes: a path, or an iterable of arrays or Frames.
        poses: As for `read`. Frames that carry a pose keep it.
        thin: Keep only distinct views. By default recordings are thinned, and images are not.
        options: As for `Mapper`: camera, method, append, overwrite and the mounting.
    """
    with Mapper(path, progress=progress, **options) as mapper:
        mapper.add_source(source, poses=poses, thin=thin)
    return mapper.open()


class Mapper:
    """Builds a map pass by pass, or frame by frame while a robot explores.

    Args:
        camera: "auto", a kind, a camera file or a Camera.
        method: A name with optional parameters, a Method, or a function from image to vector.
            By default `edges`, or that of the map appended to.
        append: Add to the map at `path`, if there is one. Views that it knows are skipped.
        overwrite: Replace the file at `path`, if there is one.
        forward: Radians left of the panorama's middle at which the robot's front is.
        mirrored: Whether the images are mirror-imaged. Like `forward`, it is worked out
            unless given.
        yaw_clockwise: Which way the poses' yaw runs, if it is not to be worked out.
        mask: One of the camera's images, with what to ignore painted black.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        camera: CameraSpec = "auto",
        method: MethodSpec | None = None,
        append: bool = False,
        overwrite: bool = False,
        forward: float | None = None,
        mirrored: bool | None = None,
        yaw_clockwise: bool | None = None,
        mask: NDArray[Any] | None = None,
        progress: Progress = silent,
    ) -> None:
        self.path, self._progress, self._overwrite = Path(path), progress, overwrite
        self._spec, self._mounting, self._mask = camera, (forward, mirrored), mask
        self._yaw_sign = None if yaw_clockwise is None else -1 if yaw_clockwise else 1
        self._given, self._method = method, make_method(method or DEFAULT_METHOD)
        self._mapped: Header | None = None
        if append and self.path.exists():
            check_writable(self.path)
            with self.open() as site:
                self._mapped = site.header
        else:
            check_free(self.path, overwrite)
            if append:
                log.info("%s is not there yet, so a new map is made.", self.path)
        self._origin = self._mapped.survey.origin if self._mapped else None
        self._camera: Camera | None = None
        self._spool: Spool | None = None
        self._takes: list[Take] = []
        self._blank = self._added = 0
        self._last_place: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Save. Ctrl-C or an error in a live drive keeps what was taken; others change nothing."""
        try:
            if failure is None:
                self.save()
            elif self._spool and (failure is KeyboardInterrupt or self._takes[-1].is_live):
                if not self._mapped and self.path.exists():
                    # Part of a new map is no replacement for the whole of an old one.
                    taken = {other.stem for other in self.path.parent.iterdir()}
                    self.path = self.path.with_stem(unused_name(f"{self.path.stem}-part", taken))
                self.save()
                log.warning("Stopped early. %s holds what was mapped; --append goes on.", self.path)
        finally:
            if self._spool is not None:
                self._spool.close()

    def open(self) -> Map:
        """The map as last saved."""
        return Map.open(self.path, self._given)

    def add(self, frame: Any) -> None:
        """Take one more frame of a drive. Only distinct views become places, at `save`."""
        frame = as_frame(frame)
        camera = self._camera_for([frame])
        if not (self._takes and self._takes[-1].is_open):
            self._start(Take("drive", thin=True, is_open=True, is_live=True))
        self._take(frame, view_of(camera, frame))

    def add_source(self, source: Any, *, thin: bool | None = None, **reading: Any) -> None:
        """Take a whole pass. `reading` is passed to `read`; poses are "auto" unless it says."""
        if not isinstance(reading.get("poses"), str | os.PathLike | None):
            raise SourceError("`poses` names a file; give your own as Frame(image, pose=...)")
        frames = read(source, **{"poses": "auto", "grey": True, "origin": self._origin, **reading})
        camera = self._camera_for(frames.sample(CAMERA_SAMPLES))
        thin = frames.is_recording if thin is None else thin
        self._start(Take(Path(frames.name).name or frames.name, thin, is_live=frames.is_live))
        views = frames.prepared(lambda frame: view_of(camera, frame), camera.least_size)
        with contextlib.closing(views):
            for frame, view in self._progress(views, READING, frames.count):
                self._origin = self._origin or frames.origin
                self._take(frame, view)

    def save(self) -> None:
        """Write what has been taken since the last time. A drive goes on from where it was."""
        spool, takes = self._spool, self._takes
        if self._blank:
            log.warning("Left out %s.", counted(self._blank, "blank frame"))
        if not spool:
            if self._mapped:
                return
            raise SourceError(f"{self.path}: there is no usable image to map")
        if self._mapped:
            writing, survey = edit(self.path, self._given), self._mapped.survey
            draft = Draft.continuing(spool, takes, survey, self._yaw_sign)
        else:
            given = Given(spool.camera.knows_forward, spool.camera.knows_handedness, self._yaw_sign)
            draft = Draft.first(spool, takes, given, self._origin)
            writing = create(self.path, draft.header(self._method), self._overwrite)
        with writing as site:
            old = len(site)
            self._last_place = draft.write(site, self._last_place, self._progress)
        log.info("%s: %s, %s new.", self.path, counted(len(site), "place"), f"{len(site) - old:,}")
        if not self._mapped:
            self._camera = site.camera
        self._mapped = site.header
        spool.close()
        self._spool, self._takes, self._blank = None, [], 0

    def _camera_for(self, samples: list[Frame]) -> Camera:
        if self._camera is None:
            if self._mapped:
                camera = camera_for(self._mapped.camera, self._spec, samples)
            else:
                camera = camera_of(self._spec, samples)
            camera = camera.mounted(*self._mounting)
            self._camera = camera if self._mask is None else camera.with_mask_image(self._mask)
        return self._camera

    def _start(self, take: Take) -> None:
        if self._spool is None:
            assert self._camera is not None
            self._spool = Spool(self.path.parent, self._camera)
        if self._takes or not take.is_open:
            self._last_place = None
        take.start = len(self._spool)
        self._takes.append(take)

    def _take(self, frame: Frame, view: View) -> None:
        assert self._spool is not None
        self._added += 1
        if is_blank(view):
            self._blank += 1
            return
        if frame.pose and not all(map(math.isfinite, frame.pose)):
            raise SourceError(f"{frame.name}: its pose is not a number; give it a pose or None")
        pose = frame.pose if frame.has_yaw or not frame.pose else frame.pose._replace(yaw=math.nan)
        place = Place(-1, frame.name or f"#{self._added - 1}", frame.label, pose)
        self._spool.append(Shot(view, place))
