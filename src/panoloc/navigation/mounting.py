"""From bearings in a view to bearings from the robot's front, which must not be left to chance."""

import logging
import math

import numpy as np

from panoloc.cameras import Camera, Mounting
from panoloc.errors import CameraError
from panoloc.geometry import Pose3D, wrap
from panoloc.localization import Fix
from panoloc.maps import Kind, Map
from panoloc.phrases import option

log = logging.getLogger(__name__)

# In rendered drives, over 0.8 of a forward camera's steps lay within this angle of its axis, and
# under 0.5 of those of one that faced sideways.
_AHEAD, _MOSTLY = math.radians(45), 0.6
_FEWEST_STEPS = 8  # Fewer may all be of one turn on the spot.


def check_known(site: Map, forward: float | None, mirrored: bool | None) -> None:
    """Refuse to steer by a mounting that neither the map nor the user has settled."""
    unknown = {}
    if forward is None and not site.camera.mounting.knows_forward and site.camera.extent.wraps:
        unknown["which way is forward"] = option("forward")
    if mirrored is None and not site.camera.mounting.knows_handedness:
        unknown["whether its images are mirror-imaged"] = either_handedness()
    if unknown:
        raise CameraError(
            f"{site.path}: the map doesn't show {' or '.join(unknown)}, so it can't steer; "
            f"pass {', and '.join(unknown.values())}"
        )


def check_faces_ahead(site: Map) -> None:
    """Refuse to steer a forward camera that was taught facing backwards or to one side."""
    edges = site.graph.edges
    steps = edges[edges["measured"] & (edges["kind"] == Kind.DRIVEN)]
    # Halfway through a turn, the robot faces along the step.
    is_ahead = np.cos(steps["bearing"] - steps["turn"] / 2) > math.cos(_AHEAD)
    if len(steps) >= _FEWEST_STEPS and is_ahead.mean() < _MOSTLY:
        raise CameraError(
            f"{site.path}: the camera didn't face the way that it moved, so the map can't steer; "
            "point it forwards, and teach the route again"
        )


def mounting_of(camera: Camera, forward: float | None, mirrored: bool | None) -> Mounting:
    """From the views to the robot.

    The user's word is about the camera's own images, as in `build`, and overrules the map's.
    """
    change = Mounting(mirrored=mirrored not in (None, camera.mounting.mirrored))
    if forward is None:
        return change._replace(
            knows_forward=camera.mounting.knows_forward or not camera.extent.wraps
        )
    forward -= change.side * camera.mounting.forward
    return change._replace(forward=forward, knows_forward=True)


def check_forward(site: Map, mounting: Mounting) -> None:
    """Another camera than the map's is known only once it has given a frame."""
    if not mounting.knows_forward:
        raise CameraError(
            f"{site.path}: nothing shows which way is forward for another camera than the map's; "
            f"pass {option('forward')}"
        )


def facing_forward(site: Map, fix: Fix, mounting: Mounting) -> Fix:
    """With the robot's heading, where its camera has been turned since the map was made."""
    if not (mounting.forward and fix.pose3d and site.camera.mounting.knows_forward):
        return fix
    turn = mounting.side * mounting.forward
    relative = None if fix.relative_yaw is None else wrap(fix.relative_yaw + turn)
    return fix.at(fix.pose3d.compose(Pose3D(yaw=turn)), fix.covariance, relative)


def sides_of(site: Map, mirrored: bool | None) -> int:
    """1 if the map's left is the robot's, -1 if it is its right, and 0 if that is unknown."""
    if mirrored is not None:
        return 1 if mirrored == site.camera.mounting.mirrored else -1
    if not site.camera.mounting.knows_handedness:
        log.info("The map can't tell left from right; pass %s.", either_handedness())
    return int(site.camera.mounting.knows_handedness)


def either_handedness() -> str:
    return f"{option('mirrored', True)} or {option('mirrored', False)}"
