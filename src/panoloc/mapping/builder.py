"""Frames to a map."""

import contextlib
import logging
import math
import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panoloc.cameras import Camera, CameraSpec, camera_of, check_crop, naming
from panoloc.cameras.choose import check_camera_name
from panoloc.errors import MapError, SourceError
from panoloc.frame import Frame
from panoloc.localization.query import CAMERA_SAMPLES, camera_for
from panoloc.mapping import calibration
from panoloc.mapping.pipeline import write_passes
from panoloc.mapping.scale import check_length, scale_by_height
from panoloc.mapping.selection import PendingPass, Selection, select
from panoloc.mapping.spool import Spool, pack_capture
from panoloc.maps import Map, MapEditor, Place, StoredMap, edit
from panoloc.maps.editor import create
from panoloc.maps.header import Coordinates, Header
from panoloc.maps.writing import check_free, check_writable
from panoloc.methods import DEFAULT_METHOD, MethodSpec, make_method
from panoloc.phrases import counted, option, unused_name
from panoloc.progress import Progress, silent
from panoloc.registration.capture import (
    Capture,
    capture,
    detail_raster,
    known_up,
    least_size,
    search_raster,
)
from panoloc.registration.levelling import direction
from panoloc.sources import as_frame, read
from panoloc.threads import one_thread
from panoloc.view import Raster

log = logging.getLogger(__name__)

#: The task that `progress` is told of while frames are read.
READING = "Reading"

# A map being written, the passes for it, and the sign of their yaw.
type _Writing = tuple[contextlib.AbstractContextManager[MapEditor], list[Selection], int]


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
        keep_views: Store each place's view, which poses between places, steering and `merge`
            need. By default only `edges` and `dinov2` do.
        camera_height: Metres above the floor, which give a map without poses its scale.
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
        keep_views: bool | None = None,
        camera_height: float | None = None,
        progress: Progress = silent,
    ) -> None:
        check_camera_name(camera)
        self.path = Path(path)
        self._progress = progress
        self._overwrite = overwrite
        self._camera_height = None if camera_height is None else check_length(camera_height)
        self._spec, self._mounting, self._mask = camera, (forward, mirrored), mask
        self._yaw_sign = None if yaw_clockwise is None else -1 if yaw_clockwise else 1
        self._given = method
        self._method = make_method(method or DEFAULT_METHOD)
        self._mapped: Header | None = None
        if append and self.path.exists():
            check_writable(self.path)
            with self.open() as site:
                self._mapped = site.header
        else:
            check_free(self.path, overwrite)
            if append:
                log.info("%s is not there yet, so a new map is made.", self.path)
        self._origin = self._mapped.coordinates.origin if self._mapped else None
        self._keeps_views = self._method.stores_views if keep_views is None else keep_views
        if self._mapped:
            self._keeps_views = self._mapped.search is not None
        self._camera: Camera | None = None
        self._spool: Spool | None = None
        self._passes: list[PendingPass] = []
        self._blank = self._added = 0
        self._last_place: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Save. Ctrl-C or an error in a live drive keeps what was taken; others change nothing."""
        try:
            if failure is None:
                self.save()
            elif self._spool and (failure is KeyboardInterrupt or self._passes[-1].is_live):
                if not self._mapped and self.path.exists():
                    # Part of a new map is no replacement for the whole of an old one.
                    taken = {other.stem for other in self.path.parent.iterdir()}
                    self.path = self.path.with_stem(unused_name(f"{self.path.stem}-part", taken))
                self.save()
                log.warning(
                    "Stopped early. %s holds what was mapped; %s goes on.",
                    self.path,
                    option("append", True),
                )
        finally:
            if self._spool is not None:
                self._spool.close()

    def open(self) -> Map:
        """The map as last saved."""
        return Map.open(self.path, self._given)

    @one_thread
    def add(self, frame: Any) -> None:
        """Take one more frame of a drive. Only distinct views become places, at `save`."""
        frame = as_frame(frame)
        self._camera_for([frame])
        if not (self._passes and self._passes[-1].is_open):
            self._start(PendingPass("drive", thin=True, is_open=True, is_live=True))
        self._take(frame, self._packed(frame, self._detail(thin=True)))

    def add_source(self, source: Any, *, thin: bool | None = None, **reading: Any) -> None:
        """Take a whole pass. `reading` is passed to `read`; poses are "auto" unless it says."""
        if not isinstance(reading.get("poses"), str | os.PathLike | None):
            raise SourceError("`poses` names a file; give your own as Frame(image, pose=...)")
        frames = read(source, **{"poses": "auto", "grey": True, "origin": self._origin, **reading})
        camera = self._camera_for(frames.sample(CAMERA_SAMPLES))
        thin = frames.is_recording if thin is None else thin
        self._start(
            PendingPass(Path(frames.name).name or frames.name, thin, is_live=frames.is_live)
        )
        search, detail = self._search(camera), self._detail(thin)
        views = frames.prepared(
            lambda frame: self._packed(frame, detail), least_size(camera, search, detail)
        )
        with contextlib.closing(views):
            for frame, packed in self._progress(views, READING, frames.count):
                self._origin = self._origin or frames.origin
                self._take(frame, packed)

    @one_thread
    def save(self) -> None:
        """Write what has been taken since the last time. A drive goes on from where it was."""
        spool = self._spool
        if self._blank:
            log.warning("Left out %s.", counted(self._blank, "blank frame"))
        if not spool:
            if self._mapped:
                return
            raise SourceError(f"{self.path}: there is no usable image to map")
        writing, passes, yaw_sign = (
            self._continued(spool, self._mapped) if self._mapped else self._begun(spool)
        )
        with writing as site:
            old = len(site)
            if site.keeps_views and _has_poses(spool):
                site.set_coordinates(metric=True, origin=self._origin)
            self._last_place = write_passes(
                site, spool, passes, yaw_sign, self._last_place, self._progress
            )
            if self._camera_height is not None and not site.has_poses:
                _try_scale(site, self._camera_height)
        log.info("%s: %s, %s new.", self.path, counted(len(site), "place"), f"{len(site) - old:,}")
        if not self._mapped:
            self._camera = site.camera
            if site.keeps_views and not site.has_poses:
                log.info("It has a shape but no scale; `panoloc align` puts it in metres.")
        self._mapped = site.header
        spool.close()
        self._spool, self._passes, self._blank = None, [], 0

    def _begun(self, spool: Spool) -> _Writing:
        """A new map learns its mask and mounting first."""
        calibration.hide_fixtures(spool)
        passes = self._selected(spool)
        if self._keeps_views:
            calibration.find_pitch(spool, passes)
            calibration.find_width(spool, passes)
        yaw_sign, offset = calibration.find_mounting(spool, passes, self._yaw_sign)
        coordinates = Coordinates(
            _has_poses(spool), 1 if yaw_sign > 0 else -1, self._origin, offset
        )
        header = calibration.first_header(
            spool, passes, self._method, coordinates, self._keeps_views
        )
        return create(self.path, header, self._overwrite), passes, yaw_sign

    def _continued(self, spool: Spool, header: Header) -> _Writing:
        name, coordinates = self._passes[0].name, header.coordinates
        can_measure = header.search is not None
        if coordinates.metric and not _has_poses(spool) and not can_measure:
            raise MapError(
                f"{name}: the map has poses, but these frames have none; pass {option('poses')}"
            )
        if _has_poses(spool) and not coordinates.metric and not can_measure:
            log.warning("The map has no poses, so those of %s are left out.", name)
        passes = self._selected(spool)
        if can_measure and not spool.camera.extent.wraps:
            with StoredMap.open(self.path) as site:
                calibration.find_pitch(spool, passes, site)
        return edit(self.path, self._given), passes, self._yaw_sign or coordinates.yaw_sign

    def _selected(self, spool: Spool) -> list[Selection]:
        ends = [*(each.start for each in self._passes[1:]), len(spool)]
        among_sparse = bool(self._mapped and self._mapped.counts.codes)
        return [
            select(spool, each, range(each.start, end), among_sparse=among_sparse)
            for each, end in zip(self._passes, ends, strict=True)
            if end > each.start
        ]

    def _camera_for(self, samples: list[Frame]) -> Camera:
        if self._camera is None:
            if self._mapped:
                camera = camera_for(self._mapped.camera, self._spec, samples)
            else:
                camera = calibration.straighten(camera_of(self._spec, samples), samples)
            camera = camera.mounted(*self._mounting)
            self._camera = camera if self._mask is None else camera.with_mask_image(self._mask)
        return self._camera

    def _search(self, camera: Camera) -> Raster:
        if self._mapped:
            return self._mapped.search or camera.raster
        return search_raster(camera) if self._keeps_views else camera.raster

    def _detail(self, thin: bool) -> Raster | None:
        """Panoramas need their detail only if they may turn out to lie far apart, as photos do."""
        assert self._camera is not None
        if not self._keeps_views or (thin and self._camera.extent.wraps):
            return None
        own = detail_raster(self._camera, self._search(self._camera))
        return (self._mapped and self._mapped.detail) or own

    def _start(self, pending: PendingPass) -> None:
        if self._spool is None:
            assert self._camera is not None
            self._spool = Spool(self.path.parent, self._camera, self._search(self._camera))
        if self._passes or not pending.is_open:
            self._last_place = None
        pending.start = len(self._spool)
        self._passes.append(pending)

    def _packed(self, frame: Frame, detail: Raster | None) -> bytes | None:
        """A frame as the spool takes it; None if it is blank. Any thread can do this ahead."""
        assert self._spool is not None
        camera, pose = self._spool.camera, frame.pose3d
        up = known_up(camera, frame)
        if pose and (pose.pitch or pose.roll) and math.isfinite(pose.pitch + pose.roll):
            up = direction(pose._replace(yaw=0.0).rotation[2])
        with naming(frame.name):
            check_crop(camera, frame)
            if self._keeps_views:
                captured = capture(camera, frame.image, self._spool.search, detail, up)
            else:
                captured = Capture(camera.view(frame.image))
        return None if captured.view.is_blank else pack_capture(captured)

    def _take(self, frame: Frame, packed: bytes | None) -> None:
        assert self._spool is not None
        self._added += 1
        if packed is None:
            self._blank += 1
            return
        pose = frame.pose3d
        if pose and not all(map(math.isfinite, pose)):
            raise SourceError(f"{frame.name}: its pose is not a number; give it a pose or None")
        place = Place(-1, frame.name or f"#{self._added - 1}", frame.label, frame.time)
        self._spool.append(
            packed,
            place,
            pose if frame.has_yaw or not pose else pose._replace(yaw=math.nan),
            frame.odometry,
        )


def _try_scale(site: MapEditor, height: float) -> None:
    """A map with no scale is worth keeping, and `align` can still give it one."""
    try:
        scale_by_height(site, height)
    except MapError as error:
        log.warning("%s", error)


def _has_poses(spool: Spool) -> bool:
    return bool(np.isfinite(spool.poses()[:, 0]).any())
