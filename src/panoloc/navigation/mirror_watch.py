"""Notices images that are mirror-imaged unawares."""

import logging

from panoloc.errors import CameraError
from panoloc.navigation.motion import Motion
from panoloc.navigation.mounting import either_handedness
from panoloc.phrases import option

log = logging.getLogger(__name__)

# Radians of turning the wrong way, net of twice the turning the right way, that settle it.
_AGAINST_ODOMETRY, _AGAINST_ADVICE = 1.0, 2.0
_CLEAR_TURN, _CLEAR_ADVICE, _BEHIND = 0.03, 0.3, 2.5


class MirrorWatch:
    """In such images, every turn goes the wrong way."""

    def __init__(self) -> None:
        self._against_odometry = self._against_advice = 0.0
        self._warned = False

    def see(self, motion: Motion, advised: float) -> None:
        """`advised` is the bearing that was given for the frame before."""
        turn = motion.seen.yaw if motion.seen else 0.0
        if abs(turn) < _CLEAR_TURN:
            return
        if motion.driven and abs(motion.driven.yaw) >= _CLEAR_TURN:
            self._against_odometry += _contrary(turn, motion.driven.yaw)
            if self._against_odometry > _AGAINST_ODOMETRY:
                raise CameraError(
                    "the images turn one way and the odometry the other; change "
                    f"{either_handedness()}, or make the odometry's yaw run counter-clockwise"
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


def _contrary(turn: float, expected: float) -> float:
    return min(abs(turn), 0.3) * (1 if turn * expected < 0 else -2)
