"""What a new map learns from its first pass, and then keeps unchanged."""

import logging
from dataclasses import replace

import numpy as np

from panoloc.errors import SourceError
from panoloc.mapping import mounting as mountings
from panoloc.mapping.decoys import decoys
from panoloc.mapping.fixtures import scene_mask
from panoloc.mapping.mounting import Doubles, Given
from panoloc.mapping.spool import Spool
from panoloc.mapping.thinning import at_usual_step
from panoloc.maps.header import Header, Survey
from panoloc.methods import Method
from panoloc.sources.source import spread

log = logging.getLogger(__name__)

_FIT_VIEWS, _MASK_VIEWS = 256, 64
# Metres: believable distances to a scene.
_NEAREST, _FURTHEST = 0.1, 150


def hide_fixtures(spool: Spool) -> None:
    mask = scene_mask(spool.sample(_MASK_VIEWS))
    if mask is not None:
        log.info("Ignoring %.1f%% of the view: it is fixed to the camera.", 100 - 100 * mask.mean())
        spool.camera = spool.camera.masked(mask)


def survey_site(spool: Spool, shots: list[int], stride: int, given: Given) -> Survey:
    """Measure the site and find the mounting, which the spool then takes on."""
    poses = spool.poses()[shots]
    posed = bool(np.isfinite(poses[:, 0]).any())
    survey = Survey(posed, stride, _usual_spacing(poses), yaw_sign=given.yaw_sign or 1)
    if np.isfinite(poses[:, 0]).sum() > stride + 1 and not survey.spacing:
        raise SourceError(
            "the poses all give one position, but the views differ; mend them, or pass --poses none"
        )
    if not spool.camera.extent.wraps:
        return survey
    pairs = mountings.sample_pairs(spool, shots, stride, poses if posed else None)
    has_yaw = np.isfinite(poses[:, 2])
    if 2 * has_yaw.sum() > np.isfinite(poses[:, 0]).sum():
        mounting = mountings.from_poses(pairs.only(has_yaw), poses, given)
    else:
        mounting = mountings.from_travel(pairs, poses, stride, given)
    mounting = mountings.announce(mounting, spool.camera.kind)
    if mounting.forward or mounting.mirrored:
        spool.remount(mounting.forward, mounting.mirrored)
    if len(pairs.first):
        metres = np.hypot(*(poses[pairs.first, :2] - poses[pairs.second, :2]).T)
        nearness = float(np.median(pairs.parallax / metres)) if posed else 0.0
        support = float(np.median(at_usual_step(pairs.support, pairs.parallax)))
        survey = replace(survey, nearness=nearness, support=support)
        if nearness and not _NEAREST < 1 / nearness < _FURTHEST:
            log.warning("By the poses, the scene is %.3g m away; are they in metres?", 1 / nearness)
    return replace(
        survey,
        yaw_sign=given.yaw_sign or mounting.yaw_sign,
        knows_forward=mounting.knows_forward,
        knows_handedness=mounting.knows_handedness,
    )


def _usual_spacing(poses: Doubles) -> float:
    """The median distance from a place to the nearest other spot."""
    spots = np.unique(poses[np.isfinite(poses[:, 0]), :2], axis=0)
    if len(spots) < 2:
        return 0.0
    nearest = [np.partition(np.hypot(*(spots - spots[n]).T), 1)[1] for n in spread(len(spots), 64)]
    return float(np.median(nearest))


def first_header(spool: Spool, kept: list[int], method: Method, survey: Survey) -> Header:
    views = [spool[kept[at]].view for at in spread(len(kept), _FIT_VIEWS)]
    method = method.fit(views)
    signatures = [method.describe(view) for view in decoys(views)]
    keys, details = np.array([s.key for s in signatures]), np.array([s.detail for s in signatures])
    return Header(spool.camera, method, keys, details, survey)
