"""Yaw for shots whose poses came with a position only."""

import numpy as np

from panoloc.mapping.mounting import Doubles, motion_between
from panoloc.mapping.spool import Spool
from panoloc.parallax.motion import LEAST_PARALLAX, LEAST_SUPPORT


def found_yaws(spool: Spool, shots: list[int], poses: Doubles, stride: int) -> Doubles:
    """Each shot's yaw, or else: the way to the shots before and after it, less where it sees them.

    A forward camera is taken to face the way it travels. NaN where nothing shows the yaw.
    """
    yaws = poses[shots, 2]
    for at in np.flatnonzero(np.isnan(yaws)).tolist():
        number, votes = shots[at], 0j
        for other in shots[max(at - stride, 0)], shots[min(at + stride, len(shots) - 1)]:
            way = complex(*(poses[other, :2] - poses[number, :2]))
            if not abs(way) > 0:
                continue
            if not spool.camera.extent.wraps:
                votes += way if other > number else -way
                continue
            motion = motion_between(spool, number, other)
            if motion.support >= LEAST_SUPPORT and motion.parallax >= LEAST_PARALLAX:
                votes += way / abs(way) * np.exp(-1j * motion.bearing) * motion.support**2
        if votes:
            yaws[at] = np.angle(votes)
    return yaws
