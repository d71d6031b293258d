"""A way out of doubt for a robot that stands beside the mapped path.

From there, look-alike places are hard to tell apart, and waiting doesn't help. The short way to the
best-matching view is the same whichever of them it is, and from on the path they differ.
"""

from panoloc.localization import Fix
from panoloc.localization.verification import Observation
from panoloc.maps import Keyframe
from panoloc.registration.pairs import register

_FAMILIAR = 0.33  # The inlier score that a view needs for the robot to set off towards it.
_KEEP = 0.8  # The share of that which keeps the robot going.
# As shares of the scene's distance: there is nothing to gain from nearer, and risk in further.
_NEAREST, _FURTHEST = 0.04, 0.6


class CloserLook:
    """Picks a familiar view, and keeps to it so that the robot doesn't dither between two."""

    def __init__(self) -> None:
        self._keyframe: Keyframe | None = None

    def forget(self) -> None:
        self._keyframe = None

    def bearing(self, seen: Observation, fix: Fix) -> float | None:
        """In the view; None if nothing is familiar enough, or the robot is there already."""
        held, self._keyframe = self._keyframe, None
        if not seen.hypotheses or fix.place is not None:
            return None
        keyframe, found, *_ = max(seen.hypotheses.values(), key=lambda each: each.found.score)
        if held:
            keyframe, found = (
                held,
                register(held.features, seen.query.features_for(held), held.depths),
            )
        is_familiar = found.score >= _FAMILIAR * (_KEEP if held else 1)
        if not (is_familiar and _NEAREST < found.estimate.parallax < _FURTHEST):
            return None
        self._keyframe = keyframe
        return found.estimate.bearing_back
