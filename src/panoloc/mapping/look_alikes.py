"""How alike a site's distinct places look, from matching places with all but their neighbours.

Where mapped corridors have twins, so do unmapped ones, and a fix there needs a closer match.
"""

from collections.abc import Callable, Sequence

import numpy as np

from panoloc.geometry import wrap
from panoloc.localization.query import Query
from panoloc.localization.ranking import retrieve
from panoloc.localization.verification import FEWEST, Hypothesis, likeliest, verify
from panoloc.mapping.parallel import in_parallel
from panoloc.maps import Keyframe, MapEditor
from panoloc.maps.header import USUAL_LOOK_ALIKES
from panoloc.registration.pairs import VIEW_STEP
from panoloc.sources.source import spread

_TRIALS, _FEWEST, _ENOUGH = 48, 8, 36
_LEAST = 0.4  # The least that any site with textured walls has shown.
_NEIGHBOURS = 4.0  # Distinct views; half as many of sparse keyframes, whose views lie far apart.
_CLOSER = 0.85  # The quantile of the trials that stands for the site.
# A match is true within this share of the scene's distance, and so many radians.
_SAME_SPOT, _SAME_WAY = 0.5, 0.35


def learn_look_alikes(
    site: MapEditor, places: Sequence[int], query: Callable[[int], Query]
) -> None:
    """From some of these places, if they are much of the map."""

    def closest(number: int) -> float | None:
        own = site.keyframe(number)
        hidden = site.graph.around(number, _NEIGHBOURS / (1 + own.features.is_sparse))
        if len(hidden) == len(site):
            return None
        asked = query(number)
        ranking = retrieve(site, asked, hidden=hidden)
        seen = verify(site, asked, ranking, likeliest(ranking, FEWEST), widen=False)
        false = [each.found for each in seen.hypotheses.values() if not _is_true(site, each, own)]
        return max((each.exactness for each in false), default=0.0)

    if not site.keeps_views or 3 * len(places) < len(site):
        return
    tried = [places[at] for at in spread(len(places), _TRIALS)]
    if len(fits := [each for each in in_parallel(closest, tried) if each is not None]) >= _FEWEST:
        # A small map can show that its site has look-alikes, but not that it has none.
        least = _LEAST if len(fits) >= _ENOUGH else USUAL_LOOK_ALIKES
        site.set_header(look_alikes=max(float(np.quantile(fits, _CLOSER)), least))


def _is_true(site: MapEditor, hypothesis: Hypothesis, own: Keyframe) -> bool:
    """By the poses; or, since those may have drifted, as a far view of a place a little way on."""
    other, estimate = hypothesis.keyframe, hypothesis.found.estimate
    seen = other.pose.compose(estimate.pose)
    if (
        not (own.place.source and other.place.source)
        or abs(wrap(seen.yaw - own.pose.yaw)) > _SAME_WAY
    ):
        return False
    in_sight = site.graph.around(own.place.number, 3 * _NEIGHBOURS)
    is_far_view = estimate.parallax > 1.5 * VIEW_STEP and other.place.number in in_sight
    return is_far_view or seen.distance_to(own.pose) * own.depths.typical < _SAME_SPOT
