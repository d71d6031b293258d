"""What a new map learns from its first passes, and then keeps: a mask, a mounting and a method."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from panoloc.cameras import Camera
from panoloc.cameras.barrel import find_barrel
from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.mapping import field_of_view, pitch
from panoloc.mapping import mounting as mountings
from panoloc.mapping.decoys import decoys
from panoloc.mapping.fixtures import scene_mask
from panoloc.mapping.selection import Selection
from panoloc.mapping.spool import Spool
from panoloc.maps import StoredMap
from panoloc.maps.header import Coordinates, Header
from panoloc.methods import Method
from panoloc.phrases import option
from panoloc.registration.levelling import UP
from panoloc.sources.source import spread
from panoloc.view import View

log = logging.getLogger(__name__)

_FIT_VIEWS, _MASK_VIEWS = 256, 64  # Enough to learn from; more only take longer.


def straighten(camera: Camera, samples: Sequence[Frame]) -> Camera:
    """A forward camera that nothing has calibrated, with the distortion that its frames show."""
    optics = camera.optics
    if not optics.is_guess or optics.barrel:
        return camera
    barrel = find_barrel(frame.image for frame in samples)
    if not barrel:
        return camera
    log.info("The lens bends straight lines, so its images are straightened.")
    return replace(camera, optics=replace(optics, barrel=barrel))


def hide_fixtures(spool: Spool) -> None:
    mask = scene_mask([_as_taken(spool, number) for number in spread(len(spool), _MASK_VIEWS)])
    if mask is not None:
        log.info("Ignoring %.1f%% of the view: it is fixed to the camera.", 100 - 100 * mask.mean())
        spool.hide(mask)


def find_pitch(spool: Spool, passes: Sequence[Selection], site: StoredMap | None = None) -> None:
    """Of a forward camera. Where the passes don't show it, it is that of the map they go into."""
    if spool.camera.extent.wraps:
        return
    found = pitch.find_pitch(spool, passes)
    if found is None and site is not None:
        found = pitch.mapped_pitch(site)
    if found and abs(found) > pitch.LEAST_PITCH:
        spool.tilt(found)


def find_width(spool: Spool, passes: Sequence[Selection]) -> None:
    """Of a forward camera that nothing has told it for."""
    camera = spool.camera
    if not camera.optics.is_guess:
        return
    if width := field_of_view.find_width(spool, passes):
        log.info("The camera turns out to see %.0f degrees across.", math.degrees(width))
        spool.widen(camera.extent.widened(math.radians(round(math.degrees(width), 1))))


def find_mounting(
    spool: Spool, passes: Sequence[Selection], yaw_sign: int | None
) -> tuple[int, float]:
    """Give the spool the mounting that its views show. Returns the yaw's sign and offset."""
    poses = spool.poses()
    for chosen in passes:
        spots = poses[chosen.numbers, :3]
        spots = spots[np.isfinite(spots[:, 0])]
        if len(spots) > 2 and chosen.views[-1] > 1 and not np.ptp(spots, axis=0).any():
            raise SourceError(
                "the poses all give one position, but the views differ; "
                f"mend them, or pass {option('poses', 'none')}"
            )
    if not spool.camera.extent.wraps and np.isnan(poses[:, 0]).all():
        spool.camera = spool.camera.knowing(True, True)
        return yaw_sign or 1, 0.0
    change, yaw_sign, yaw_offset = mountings.find(spool, passes, yaw_sign)
    spool.remount(change)
    return yaw_sign, yaw_offset


def first_header(
    spool: Spool,
    passes: Sequence[Selection],
    method: Method,
    coordinates: Coordinates,
    keeps_views: bool,
) -> Header:
    kept = [number for chosen in passes for number in chosen.numbers]
    raster = spool.camera.raster
    views = [spool.capture(kept[at]).view.resampled(raster) for at in spread(len(kept), _FIT_VIEWS)]
    method = method.fit(views)
    signatures = [method.describe(view) for view in decoys(views)]
    keys, details = np.array([s.key for s in signatures]), np.array([s.detail for s in signatures])
    return Header(
        spool.camera,
        method,
        keys,
        details,
        spool.search if keeps_views else None,
        None,
        coordinates,
    )


def _as_taken(spool: Spool, number: int) -> View:
    captured = spool.capture(number)
    return (
        captured.view
        if captured.up == UP
        else captured.view.resampled(spool.search, captured.rotation.T)
    )
