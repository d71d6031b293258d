"""Does once all that a robot's frames can ask for, so that nothing is compiled while it moves."""

import cv2
import numpy as np

from panoloc.localization import Tracker
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.pixels import Pixels
from panoloc.registration.capture import Capture
from panoloc.registration.pairs import near_pose, refine, register_far
from panoloc.threads import one_thread

_BLOBS = (48, 32)  # Columns and rows of a made-up scene: enough for landmarks all over a view.


@one_thread
def rehearse(site: Map) -> None:
    """A scene from nowhere takes the paths of a lost robot, and a place's view those of a fix."""
    tracker, optics = Tracker(site), site.camera.optics
    for _ in range(2):  # The second frame is compared with the first.
        tracker.update(cv2.resize(made_up_scene() * optics.scene(_BLOBS), optics.size))
    if not site.keeps_views:
        return
    keyframe = site.keyframe(len(site) // 2)
    view = keyframe.features.view.resampled(site.header.search or site.camera.raster)
    query = Query(Capture(view), site.header)
    tracker.reset()
    for _ in range(2):
        tracker.track(query)
    ours = keyframe.features
    theirs = query.features_for(keyframe)
    refine(ours, theirs, near_pose(ours, theirs, keyframe.depths))
    if view.wraps:
        register_far(ours, theirs, keyframe.depths)


def made_up_scene() -> Pixels:
    return np.random.default_rng(0).integers(40, 256, _BLOBS[::-1], np.uint8)
