"""A way out of doubt for a robot that stands beside the mapped path.

From there, look-alike places are hard to tell apart, and waiting doesn't help. The short way to the
best-matching view is the same whichever of them it is, and from on the path they differ.
"""

import itertools

from panoloc.localization import Fix
from panoloc.localization.matches import Matches
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.parallax.motion import find_motion
from panoloc.parallax.patches import Panorama

# The support needed to set off, as a share of that between consecutive places and outright; and
# the share of this bar that keeps the robot going.
_FAMILIAR, _LEAST_SUPPORT, _KEEP = 0.55, 0.33, 0.8
# As shares of the scene's distance: there is nothing to gain from nearer, and risk in further.
_NEAREST, _FURTHEST = 0.04, 0.6
_MORE = 2


class CloserLook:
    """Picks a familiar view, and keeps to it so that the robot doesn't dither between two."""

    def __init__(self, site: Map) -> None:
        self._site, self._bar = site, max(_LEAST_SUPPORT, _FAMILIAR * site.survey.support)
        self._view: Panorama | None = None
        self._turns = itertools.count()

    def forget(self) -> None:
        self._view = None

    def bearing(self, query: Query, matches: Matches | None, fix: Fix) -> float | None:
        """In the view; None if nothing is familiar enough, or the robot is there already."""
        held, self._view = self._view, None
        if matches is None or not matches.motions or fix.place is not None:
            return None
        view = held or self._likeliest(query, matches)
        motion = find_motion(view, query.panorama)
        is_familiar = motion.support >= self._bar * (_KEEP if held else 1)
        if not (is_familiar and _NEAREST < motion.parallax < _FURTHEST):
            return None
        self._view = view
        return motion.bearing_back

    def _likeliest(self, query: Query, matches: Matches) -> Panorama:
        """The best supported view, of those examined and a few more of the shortlist each time."""
        supports = {at: motion.support for at, motion in matches.motions.items()}
        others = [at for at in (-matches.similarity).argsort().tolist() if at not in supports]
        for _ in others[:_MORE]:
            at = others[next(self._turns) % len(others)]
            supports[at] = find_motion(
                self._of(matches, at), query.panorama, thorough=False
            ).support
        return self._of(matches, max(supports, key=supports.__getitem__))

    def _of(self, matches: Matches, at: int) -> Panorama:
        return Panorama(self._site.view(int(matches.places[at])))
