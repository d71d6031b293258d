"""From bearings in a view to bearings from the robot's front, which must not be left to chance."""

import logging

from panoloc.cameras import Camera, Mounting
from panoloc.errors import CameraError
from panoloc.maps import Map
from panoloc.phrases import option

log = logging.getLogger(__name__)

# Radians of turning the wrong way, net of twice the turning the right way, that settle it.
_AGAINST_ODOMETRY, _AGAINST_ADVICE = 1.0, 2.0
_CLEAR_TURN, _CLEAR_ADVICE, _BEHIND = 0.03, 0.3, 2.5


def check_known(site: Map, forward: float | None, mirrored: bool | None) -> None:
    """Refuse to steer by a mounting that neither the map nor the user has settled."""
    unknown = {}
    if forward is None and not site.camera.mounting.knows_forward and site.camera.extent.wraps:
        unknown["which way is forward"] = option("forward")
    if mirrored is None and not site.camera.mounting.knows_handedness:
        unknown["whether its images are mirror-imaged"] = _either()
    if unknown:
        raise CameraError(
            f"{site.path}: the map doesn't show {' or '.join(unknown)}, so it can't steer; "
            f"pass {', and '.join(unknown.values())}"
        )


def mounting_of(
    site: Map, camera: Camera, forward: float | None, mirrored: bool | None
) -> Mounting:
    """From the views to the robot.

    The user's word is about the camera's own images, as in `build`, and overrules the map's.
    """
    change = Mounting(mirrored=mirrored not in (None, camera.mounting.mirrored))
    if forward is not None:
        return change._replace(forward=forward - change.side * camera.mounting.forward)
    if camera is not site.camera and camera.extent.wraps and not camera.mounting.knows_forward:
        raise CameraError(
            f"{site.path}: nothing shows which way is forward for another camera than the map's; "
            f"pass {option('forward')}"
        )
    return change


def sides_of(site: Map, mirrored: bool | None) -> int:
    """1 if the map's left is the robot's, -1 if it is its right, and 0 if that is unknown."""
    if mirrored is not None:
        return 1 if mirrored == site.camera.mounting.mirrored else -1
    if not site.camera.mounting.knows_handedness:
        log.info("The map can't tell left from right; pass %s.", _either())
    return int(site.camera.mounting.knows_handedness)


class MirrorWatch:
    """Notices images that are mirror-imaged unawares: in them, every turn goes the wrong way."""

    def __init__(self) -> None:
        self._against_odometry = self._against_advice = 0.0
        self._warned = False

    def see(self, turn: float, by_odometry: float | None, advised: float) -> None:
        """`turn` is the robot's since the last frame, as the views show it."""
        if abs(turn) < _CLEAR_TURN:
            return
        if by_odometry is not None and abs(by_odometry) >= _CLEAR_TURN:
            self._against_odometry += _contrary(turn, by_odometry)
            if self._against_odometry > _AGAINST_ODOMETRY:
                raise CameraError(
                    "the images turn one way and the odometry the other; change "
                    f"{_either()}, or make the odometry's yaw run counter-clockwise"
                )
        elif abs(advised) >= _CLEAR_ADVICE and not self._warned:
            # Only a warning, since a recording or a robot driven by hand needn't take advice.
            # Turning the wrong way ends in dithering with the bearing right behind.
            self._against_advice += _contrary(turn, -turn if abs(advised) > _BEHIND else advised)
            if self._against_advice > _AGAINST_ADVICE:
                self._warned = True
                log.warning(
                    "The robot keeps turning away from the bearing. If it is steering by it, the "
                    "images are mirror-imaged (%s), or its motors turn right for left.",
                    option("mirrored", True),
                )


def _either() -> str:
    return f"{option('mirrored', True)} or {option('mirrored', False)}"


def _contrary(turn: float, expected: float) -> float:
    return min(abs(turn), 0.3) * (1 if turn * expected < 0 else -2)
