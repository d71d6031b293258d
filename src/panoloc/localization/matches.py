"""How strongly a view speaks for each of some places, on one scale for every method and site."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.parallax.motion import Motion, find_motion
from panoloc.parallax.patches import Panorama

type Doubles = NDArray[np.float64]

#: How many places are examined by parallax, at most.
EXAMINED = 4
# After the first two, a place needs a share of the best one's likeness to be worth examining. The
# share rises as the best grows closer, since that then leaves less to add, to the pose or in doubt.
_BEST_LIKENESS, _WORTHY_SHARE = (0.62, 0.72), (0.7, 0.9)

# A score is a likeness in standard deviations of the decoys'. At `_CHANCE` it says nothing either
# way. Look-alikes are far commoner than a Gaussian allows, so its odds grow only as a power.
_CHANCE, _POWER = 2.6, 7.0
# Decoys that scatter more than this are just unlike each other.
_MOST_SPREAD = 0.17
# How often the right place looks no better than any other.
_MISSED = 0.3
# If the twelfth best distinct place scores more than this, the view looks like everywhere.
_CROWD, _CROWD_SCORE = 12, 2.3
# A step's support, as a share of the map's usual: where it says nothing, where it says all that it
# can, and the evidence for each unit. Known nearness leaves less room to fit, so support says more.
_EVEN_FIT, _FULL_FIT, _FIT_EVIDENCE, _METRIC_FIT = 0.56, 2.0, 28.0, 1.3
# Likeness and support say partly the same thing, so beside support likeness counts for this share.
_BESIDE_FIT = 0.6
# A place that wasn't worth examining would have fitted worse than any that was, by this evidence.
_UNEXAMINED = 4.0
# A view with edges in this share of the circle is not blocked; no view is excused more than that.
_UNBLOCKED, _LEAST_UNBLOCKED = 0.95, 0.8


@dataclass(eq=False)
class Matches:
    """A query against some places.

    Attributes:
        places: Their numbers. The other arrays are in the same order.
        similarity, yaw: As the method gave them.
        likeness: The similarity, from 0 for a view of somewhere else to 1 for this very view.
        evidence: The log of how much likelier this view is at the place than somewhere unmapped.
        familiarity: The likeness of an earlier view.
        motions: By position in `places`: the step to the query, for those examined by parallax.
        poses: The poses of those places, and of any others read since.
    """

    places: NDArray[np.intp]
    similarity: Doubles
    yaw: Doubles | None
    likeness: Doubles
    evidence: Doubles
    familiarity: float
    motions: dict[int, Motion] = field(default_factory=dict)
    poses: dict[int, Pose | None] = field(default_factory=dict)

    def likeliest(self, count: int, prior: Doubles | float = 0.0) -> list[int]:
        """Positions in `places`. `prior` is the log of each one's probability before this view."""
        order: list[int] = np.lexsort((-self.similarity, -self.evidence - prior))[:count].tolist()
        return order

    def worth_examining(self, prior: Doubles | float = 0.0) -> list[int]:
        """The likeliest two, and any others that are nearly as like the query as the best is."""
        order = self.likeliest(EXAMINED, prior)
        best = self.likeness[order[0]]
        least = best * np.interp(best, _BEST_LIKENESS, _WORTHY_SHARE)
        return order[:2] + [at for at in order[2:] if self.likeness[at] >= least]


def verify(
    site: Map, query: Query, places: NDArray[np.intp], earlier: Query | None = None
) -> Matches:
    """Compare in detail, and judge each similarity by how far it stands above the decoys'."""
    count, own, header = len(places), query.signature, site.header
    other = (earlier or query).signature
    keys = [site.index.keys(places), header.decoy_keys, own.key[None], other.key[None]]
    details = [
        site.details(places.tolist()),
        header.decoy_details,
        own.detail[None],
        other.detail[None],
    ]
    comparison = site.method.compare(own, np.concatenate(keys), np.concatenate(details))
    similarity = np.asarray(comparison.similarity, np.float64)

    decoys = similarity[count:-2]
    usual = decoys.sum() / len(decoys)
    likeness = (similarity - usual) / max(similarity[-2] - usual, 1e-9)
    spread = math.sqrt(likeness[count:-2] @ likeness[count:-2] / len(decoys))
    spread = min(math.hypot(spread, site.method.least_spread), _MOST_SPREAD)
    scores = np.arctanh(0.97 * likeness[:count].clip(0, 1)) / spread
    chance, crowd = _CHANCE, _CROWD * site.survey.stride
    if count > 2 * crowd and not site.has_parallax:
        chance *= max(1.0, np.sort(scores)[-crowd] / _CROWD_SCORE)
    evidence = np.log(_MISSED + (np.hypot(scores, 1) / chance) ** _POWER)
    yaw = None if comparison.yaw is None else np.asarray(comparison.yaw[:count], np.float64)
    return Matches(places, similarity[:count], yaw, likeness[:count], evidence, float(likeness[-1]))


def examine(
    site: Map,
    query: Query,
    matches: Matches,
    order: list[int] | None = None,
    *,
    metric: bool = True,
) -> None:
    """Find the step from some places to the query, and add how well each fits to the evidence.

    Args:
        order: Positions in `matches.places`; by default those of the likeliest few.
        metric: Use the places' nearness, where the map has it.
    """
    if not site.has_parallax or matches.yaw is None or query.blank:
        return
    fits = {}
    order = order or matches.worth_examining()
    scenes = site.scenes(matches.places[order].tolist(), metric)
    for at, (view, nearness, pose) in zip(order, scenes, strict=True):
        place, turn = Panorama(view), float(matches.yaw[at])
        motion = find_motion(place, query.panorama, nearness, [turn], thorough=False)
        matches.motions[at], matches.poses[at] = motion, pose
        expected = site.survey.support * _unblocked(query.panorama, place)
        fit = motion.support / expected * (_METRIC_FIT if motion.metric else 1)
        fits[at] = _FIT_EVIDENCE * (min(fit, _FULL_FIT) - _EVEN_FIT)
    added = np.full(len(matches.places), min(fits.values()) - _UNEXAMINED)
    added[list(fits)] = list(fits.values())
    matches.evidence = _BESIDE_FIT * matches.evidence + added


def _unblocked(query: Panorama, place: Panorama) -> float:
    """The share of the place that could match. A blank speaks neither for it nor against it."""
    if query.edged >= _UNBLOCKED or query.edged >= place.edged:
        return 1.0
    return max(query.edged / place.edged, _LEAST_UNBLOCKED)
