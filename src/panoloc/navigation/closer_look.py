"""A way out of doubt for a robot that stands on or beside the mapped path.

From there, look-alike places are hard to tell apart, and waiting doesn't help. The short way to the
best-matching view is the same whichever of them it is, and from on the path they differ. If they
don't, as where two drives cross with no link, the robot goes a little way along one of them.
"""

from panoloc.localization import Fix
from panoloc.localization.verification import Observation
from panoloc.maps import Keyframe, Map
from panoloc.registration.pairs import CHANCE_SCORE, register

_FAMILIAR = 0.33  # The inlier score that a view needs for the robot to set off towards it.
_LIKELY_SCORE = 1.5 * CHANCE_SCORE  # The same, where the robot is more likely there than not.
_KEEP = 0.8  # The share of that which keeps the robot going.
# As shares of the scene's distance: there is nothing to gain from nearer, and risk in further.
_NEAREST, _FURTHEST = 0.04, 0.6
_MOST_VIEWS = 5.0  # Distinct views along the path, after which the doubt is no passing one.


class CloserLook:
    """Picks a familiar view, and keeps to it so that the robot doesn't dither between two."""

    def __init__(self, site: Map) -> None:
        self._site = site
        self._keyframe: Keyframe | None = None
        self._passed: set[int] = set()
        self._allowed: set[int] = set()

    def forget(self) -> None:
        self._keyframe = None
        self._passed = set()
        self._allowed = set()

    def bearing(self, seen: Observation, fix: Fix) -> float | None:
        """In the view; None if nothing is familiar enough, or there is no further to go."""
        keyframe, self._keyframe = self._keyframe, None
        if not seen.hypotheses or fix.place is not None:
            return None
        least = (_LIKELY_SCORE if fix.confidence > 0.5 else _FAMILIAR) * (_KEEP if keyframe else 1)
        found = None
        if keyframe is None:
            keyframe, found, *_ = max(seen.hypotheses.values(), key=lambda each: each.found.score)
        while keyframe:
            features = seen.query.features_for(keyframe)
            found = found or register(keyframe.features, features, keyframe.depths)
            if found.score < least or found.estimate.parallax >= _FURTHEST:
                break
            if found.estimate.parallax > _NEAREST:
                self._keyframe = keyframe
                return found.estimate.bearing_back
            keyframe = self._onward(keyframe.place.number)
            found = None
        return None

    def _onward(self, place: int) -> Keyframe | None:
        """A place not yet passed, along ground that was driven."""
        self._passed.add(place)
        self._allowed = self._allowed or set(self._site.graph.around(place, _MOST_VIEWS).tolist())
        left = self._allowed - self._passed
        ways = [link for link in self._site.links(place) if link.driven and link.to in left]
        return self._site.keyframe(max(ways, key=lambda link: link.driven).to) if ways else None
