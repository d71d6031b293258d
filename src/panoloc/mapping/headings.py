"""Yaw for keyframes whose poses came with a position only."""

import numpy as np

from panoloc.mapping.mounting import Doubles, is_step, pose_between
from panoloc.mapping.selection import Selection
from panoloc.mapping.spool import Spool


def found_yaws(spool: Spool, chosen: Selection, poses: Doubles) -> Doubles:
    """Each keyframe's yaw, or else: the way to those before and after it, less where it sees them.

    A forward camera is taken to face the way it travels. NaN where nothing shows the yaw.
    """
    numbers, views = chosen.numbers, chosen.views
    yaws = poses[numbers, 3]
    for at in np.flatnonzero(np.isnan(yaws)).tolist():
        number, votes = numbers[at], 0j
        for beside in views.searchsorted(views[at] + np.array([-1.001, 0.999])).clip(
            0, len(views) - 1
        ):
            other = numbers[beside]
            way = complex(*(poses[other, :2] - poses[number, :2]))
            if not abs(way) > 0:
                continue
            if not spool.camera.extent.wraps:
                votes += way if other > number else -way
            elif is_step(found := pose_between(spool, chosen.is_sparse, (number, other))):
                votes += way / abs(way) * np.exp(-1j * found.estimate.bearing) * found.score**2
        if votes:
            yaws[at] = np.angle(votes)
    return yaws
