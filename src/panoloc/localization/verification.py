"""Geometric verification: the pose of a query against its likeliest keyframes.

Work grows with difficulty. A level view beside a keyframe needs only the narrow patch search; the
tall one is tried when that fails; and keyframes that lie far apart are matched by their codes.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from panoloc.localization.confidence import (
    FEWEST_PLACES,
    Terms,
    appearance_evidence,
    geometric_evidence,
    terms_of,
    total_evidence,
)
from panoloc.localization.query import Query
from panoloc.localization.ranking import Doubles, Ranking
from panoloc.maps import Keyframe, Map
from panoloc.registration.pairs import (
    LEVEL,
    RAISED,
    Registration,
    near_pose,
    register_far,
    register_near,
)
from panoloc.registration.patches import Window

#: How many places the patch search is tried on: at least, at most, and when those fail.
FEWEST, MOST, RETRIED = 2, 4, 6
#: Places within so many distinct views of each other are one answer, and no rivals.
BESIDE = 2.05
_SAME_VIEW = 0.4  # Distinct views. Verifying a place so near another adds nothing.
_RIVAL = 0.8  # The share of the best likeness from which a place elsewhere may be the right one.
_SURE = 100.0  # Odds on a place at which no wider search is worth its time.


class Hypothesis(NamedTuple):
    """That a query was taken near a keyframe, where `found` puts it."""

    keyframe: Keyframe
    found: Registration
    terms: Terms

    @property
    def evidence(self) -> float:
        return geometric_evidence(self.terms)


class Observation(NamedTuple):
    """All that one view says.

    Attributes:
        hypotheses: By position in the ranking, for the places that were verified.
        evidence: For each ranked place; minus infinity for a blank view.
    """

    query: Query
    ranking: Ranking
    hypotheses: Mapping[int, Hypothesis]
    evidence: Doubles

    def belief(self, places: int) -> Doubles:
        """Each ranked place's probability, if being off the map was as likely as on it."""
        odds = np.exp(self.evidence) / max(places, FEWEST_PLACES)
        return np.asarray(odds / (odds.sum() + 1))


def likeliest(ranking: Ranking, count: int, prior: Doubles | float = 0.0) -> list[int]:
    """Positions in the ranking. `prior` is the log of each one's probability before this view."""
    evidence = appearance_evidence(ranking.scores, ranking.crowd) + prior
    order: list[int] = np.lexsort((-ranking.similarity, -evidence))[:count].tolist()
    return order


def worth_verifying(site: Map, ranking: Ranking, prior: Doubles | float = 0.0) -> list[int]:
    """The likeliest few distinct views, and the likeliest rival elsewhere if it comes close."""
    order, places, likeness = (
        likeliest(ranking, len(ranking.places), prior),
        ranking.places.tolist(),
        ranking.likeness,
    )
    chosen, covered, best = list[int](), set[int](), max(float(likeness[order[0]]), 0.0)
    for at in order:
        # The closer the best is, the less another could add to the pose.
        if len(chosen) == MOST or (len(chosen) >= FEWEST and likeness[at] < best**2):
            break
        if places[at] not in covered:
            chosen.append(at)
            covered.update(site.graph.around(places[at], _SAME_VIEW).tolist())
    beside = set(site.graph.around(places[order[0]], BESIDE).tolist())
    rival = next((at for at in order if places[at] not in beside), order[0])
    return chosen + [rival] * (rival not in chosen and bool(likeness[rival] > _RIVAL * best))


def verify(
    site: Map,
    query: Query,
    ranking: Ranking,
    order: Sequence[int] | None = None,
    *,
    widen: bool = True,
) -> Observation:
    """Verify the places at some positions of a ranking; by default, those worth it.

    Args:
        widen: Search more widely if none of them fits.
    """
    hypotheses: dict[int, Hypothesis] = {}

    def offer(at: int, hypothesis: Hypothesis) -> None:
        if at not in hypotheses or hypothesis.evidence > hypotheses[at].evidence:
            hypotheses[at] = hypothesis

    def evidence() -> Doubles:
        return total_evidence(ranking, {at: each.evidence for at, each in hypotheses.items()})

    if query.blank:
        return Observation(query, ranking, {}, np.full(len(ranking.places), -np.inf))
    if not site.has_geometry or not len(ranking.places):
        return Observation(query, ranking, {}, evidence())
    places = ranking.places.tolist()
    order = worth_verifying(site, ranking) if order is None else order
    for at in order:
        if at not in order[:FEWEST] and places[at] in site.code_index.codes:
            continue
        yaws = None if ranking.yaw is None else [float(ranking.yaw[at])]
        offer(at, _near(site.keyframe(places[at]), query, yaws, LEVEL))
    for at in ranking.by_codes:
        keyframe = site.keyframe(places[at])
        found = register_far(keyframe.features, query.features_for(keyframe), keyframe.depths)
        offer(at, Hypothesis(keyframe, found, terms_of(keyframe, found)))
    if widen and evidence().max() < math.log(_SURE * max(len(site), FEWEST_PLACES)):
        for at in dict.fromkeys([*order[:FEWEST], *likeliest(ranking, RETRIED)]):
            if places[at] not in site.code_index.codes:
                offer(at, _near(site.keyframe(places[at]), query, None, RAISED))
    return Observation(query, ranking, hypotheses, evidence())


def _near(keyframe: Keyframe, query: Query, yaws: list[float] | None, window: Window) -> Hypothesis:
    raised = window == RAISED
    rough = near_pose(
        keyframe.features, query.features, keyframe.depths, yaws, window, thorough=raised
    )
    found = register_near(keyframe.features, query.features_for(keyframe), rough)
    return Hypothesis(keyframe, found, terms_of(keyframe, found, raised))
