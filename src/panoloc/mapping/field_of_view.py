"""How wide an uncalibrated forward camera sees.

Two views alone don't show it for a camera that turns as wheels do. But the size of a turn does, if
poses or odometry give that; and so do the right angles of a building.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from panoloc.cameras.vanishing import width_by_right_angles
from panoloc.geometry import wrap
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.selection import Selection
from panoloc.mapping.spool import Spool
from panoloc.registration.features import Features
from panoloc.registration.pairs import near_pose, register_near
from panoloc.sources.source import spread
from panoloc.view import Extent

_VIEWS, _TURNS, _FEWEST = 64, 32, 4  # That are looked at; and the turns that must be measured.
_CLEAR_TURN = 0.1, 0.5  # Radians. A smaller one tells little, and a larger leaves the view.
_MATCHED = 15  # Aligned landmarks.
_ROUNDS = 3  # A turn's look is not quite in proportion to the width, so it is measured again.
_ANY_LENS = math.radians(20), math.radians(140)


def find_width(spool: Spool, passes: Sequence[Selection]) -> float | None:
    """In radians; None if the passes don't show it."""
    if width := _by_turns(spool, passes):
        return width
    numbers = [number for chosen in passes for number in chosen.numbers]
    views = (spool.capture(numbers[at]).usual for at in spread(len(numbers), _VIEWS))
    return width_by_right_angles(views)


def _by_turns(spool: Spool, passes: Sequence[Selection]) -> float | None:
    yaws, turns = spool.poses()[:, 3], []
    for chosen in passes:
        for at, ahead in enumerate(chosen.views.searchsorted(chosen.views + 0.99).tolist()):
            step = chosen.numbers[at], chosen.numbers[min(ahead, len(chosen.numbers) - 1)]
            turn = yaws[step[1]] - yaws[step[0]]
            before, after = map(spool.odometry, step)
            turn = abs(
                wrap(after.yaw - before.yaw if math.isnan(turn) and before and after else turn)
            )
            turns += [(step, turn)] * bool(_CLEAR_TURN[0] < turn < _CLEAR_TURN[1])
    turns = [turns[at] for at in spread(len(turns), _TURNS)]
    extent = spool.search.extent
    for _ in range(_ROUNDS):
        zooms = [each for each in in_parallel(partial(_zoom, spool, extent), turns) if each]
        if len(zooms) < _FEWEST:
            return None
        extent = extent.widened(2 * math.atan(math.tan(extent.across / 2) * np.median(zooms)))
        if not _ANY_LENS[0] < extent.across < _ANY_LENS[1]:
            return None
    return extent.across


def _zoom(spool: Spool, extent: Extent, known: tuple[tuple[int, int], float]) -> float | None:
    """How many times larger a turn was than it looks, if the views cover this extent."""
    step, turn = known
    search = spool.search._replace(extent=extent)
    up = spool.zenith(extent)
    before, after = (
        Features(replace(spool.capture(n).usual, extent=extent), search, zenith=up) for n in step
    )
    # Looking back, every landmark stays in sight.
    found = register_near(after, before, near_pose(after, before))
    seen = Rotation.from_matrix(found.estimate.pose.rotation).as_rotvec() @ up
    return turn / (abs(float(seen)) + 1e-6) if found.aligned > _MATCHED else None
