"""How far a forward camera looks down, from where in its view it travels towards.

It is weak where the camera seldom goes straight on, and then gives no answer.
"""

import math
import statistics
from collections.abc import Sequence
from functools import partial

from panoloc.mapping.measurements import BASELINE
from panoloc.mapping.neighbours import Pair, along
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.selection import Selection, features_of
from panoloc.mapping.spool import Spool
from panoloc.maps import StoredMap
from panoloc.registration.pairs import near_pose, register_near
from panoloc.registration.solver import solve
from panoloc.sources.source import spread

#: Radians. A camera with less pitch is taken as level, since the steps of a level one scatter so.
LEAST_PITCH = 0.06
_STEPS, _FEWEST = 48, 6  # That are looked at, and that must be measured.
_STRAIGHT = 0.1  # Radians of turn. In a sharper bend, the direction of a step is ill measured.
_STEADY_TILT = 0.02  # Radians between two frames. With more freedom, a nod passes for a step up.
_MATCHED = 15  # Aligned landmarks.
_AGREED = 0.07  # Radians from their median within which most steps of a fixed camera lie.


def find_pitch(spool: Spool, passes: Sequence[Selection]) -> float | None:
    """In radians, nose down; None if the passes don't show it."""
    steps = [step for each in passes for step in along(each.numbers, each.views, [0.99])]
    sample = [steps[at] for at in spread(len(steps), _STEPS)]
    climbs = [each for each in in_parallel(partial(_climb, spool), sample) if each is not None]
    if len(climbs) < _FEWEST:
        return None
    middle = statistics.median_low(climbs)
    agreeing = [each for each in climbs if abs(each - middle) < _AGREED]
    return statistics.median(agreeing) if 2 * len(agreeing) > len(climbs) else None


def mapped_pitch(site: StoredMap) -> float:
    """The usual one of the places that a map has already."""
    return statistics.median(site.place(n).camera.pitch for n in spread(len(site), _STEPS))


def _climb(spool: Spool, step: Pair) -> float | None:
    """How far above the middle of the view a straight step led."""
    before, after = (features_of(spool, number) for number in step)
    # Looking back, every landmark stays in sight.
    rough = near_pose(after, before)
    prior = rough.prior._replace(height=rough.prior.position, tilt=_STEADY_TILT)
    found = register_near(after, before, solve(rough.matches, rough.depths, prior, rough.pose))
    x, y, z, yaw, *_ = found.estimate.pose
    is_straight = abs(yaw) < _STRAIGHT and abs(x) > max(abs(y), BASELINE)
    return math.atan(z / x) if is_straight and found.aligned > _MATCHED else None
