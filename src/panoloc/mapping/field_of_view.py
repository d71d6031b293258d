"""How wide an uncalibrated forward camera sees, from the way its views change as it turns.

A turn moves the edges of a wide view further than its middle, and those of a narrow one hardly so.
Where poses or odometry give the turn, its size settles the width too. A straight drive shows nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import wrap
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.selection import Selection, features_of
from panoloc.mapping.spool import Spool
from panoloc.registration.features import Features
from panoloc.registration.pairs import near_pose, register_near, rough_turns
from panoloc.registration.solver import solve
from panoloc.sources.source import spread
from panoloc.view import Extent

_WIDTHS = np.radians(np.arange(40, 121, 10))
_SAMPLED, _PAIRS, _FEWEST = 200, 48, 4  # Steps that are looked at, and the turns among them.
_TURN = 0.1  # Radians: the least that tells anything.
_MATCHED = 15  # Aligned landmarks.
_FREE = 0.3  # Of the scene's distance. A hand-held camera may have gone any way.
_LEEWAY = 0.03  # Radians by which another width moves a match.
_CLEARLY = 1.015  # The best width must align so many times more landmarks than the usual one.


def find_width(spool: Spool, passes: Sequence[Selection]) -> float | None:
    """In radians; None if the passes don't show it."""
    steps = [
        (chosen.numbers[at], chosen.numbers[ahead])
        for chosen in passes
        for at, ahead in enumerate(chosen.views.searchsorted(chosen.views + 1).tolist())
        if ahead < len(chosen.numbers)
    ]
    steps = [steps[at] for at in spread(len(steps), _SAMPLED)]
    turns = list(in_parallel(lambda step: _rough_turn(spool, step), steps))
    turning = [step for turn, step in zip(turns, steps, strict=True) if turn > _TURN]
    turning = [turning[at] for at in spread(len(turning), _PAIRS)]
    # Matches that were found at one width favour it a little, so they are found again.
    first = _best_width(spool, turning, spool.search.extent)
    return first and _best_width(spool, turning, spool.search.extent.widened(first))


def _best_width(spool: Spool, steps: list[tuple[int, int]], extent: Extent) -> float | None:
    fits = in_parallel(lambda step: _fit(spool, step, extent), steps)
    fits = [each for each in fits if each[0].max() > _MATCHED]
    if len(fits) < _FEWEST:
        return None
    aligned, surplus = np.moveaxis(fits, 1, 0)
    if len(known := surplus[np.isfinite(surplus[:, 0])]) >= _FEWEST:
        usual = np.maximum.accumulate(np.median(known, axis=0))
        if usual[0] < 0 < usual[-1]:
            return float(np.interp(0, usual, _WIDTHS))
    curve = (aligned / aligned.max(axis=1, keepdims=True)).mean(axis=0)
    best = int(curve.argmax())
    if not 0 < best < len(curve) - 1 or curve[best] < _CLEARLY * np.median(curve):
        return None
    before, peak, after = curve[best - 1 : best + 2]
    between = (after - before) / (2 * (2 * peak - before - after))
    return float(np.interp(best + between, range(len(_WIDTHS)), _WIDTHS))


def _rough_turn(spool: Spool, step: tuple[int, int]) -> float:
    return abs(rough_turns(*(features_of(spool, number) for number in step))[0])


def _fit(spool: Spool, step: tuple[int, int], extent: Extent) -> NDArray[np.float64]:
    """(2, widths) The landmarks that fit; and how much larger the turn looks than it was."""
    search, known, fits = spool.search._replace(extent=extent), _known_turn(spool, step), []
    before, after = (Features(replace(spool.capture(n).usual, extent=extent), search) for n in step)
    # Looking back, every landmark stays in sight.
    found = register_near(after, before, near_pose(after, before)).estimate
    for zoom in (np.tan(_WIDTHS / 2) / math.tan(extent.across / 2)).tolist():
        _, y, _, yaw, pitch, _ = found.pose
        start = found.pose._replace(y=y * zoom, yaw=yaw * zoom, pitch=pitch * zoom)
        matches = found.matches.zoomed(zoom, zoom)
        again = solve(
            matches,
            found.depths,
            found.prior._replace(height=_FREE, aside=_FREE),
            start,
            found.fitted,
            _LEEWAY,
        )
        fits.append((again.inliers.sum(), abs(again.pose.yaw) - known))
    return np.transpose(fits)


def _known_turn(spool: Spool, step: tuple[int, int]) -> float:
    """NaN if neither poses nor odometry give it."""
    start, end = spool.poses()[list(step), 3]
    before, after = map(spool.odometry, step)
    if math.isnan(end - start) and before and after:
        start, end = before.yaw, after.yaw
    return abs(wrap(float(end - start)))
