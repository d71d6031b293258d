"""Geometric verification: the pose of a query against its likeliest keyframes.

Work grows with difficulty. A level view beside a keyframe needs only the patch search. When that
fails, and for keyframes that lie far apart, landmarks are matched by their codes.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from panoloc.localization.confidence import (
    FEWEST_PLACES,
    FITTED_PLACES,
    Terms,
    appearance_evidence,
    appearance_terms,
    rivals,
    terms_of,
    total_evidence,
    weighed,
)
from panoloc.localization.poses import PoseHypothesis
from panoloc.localization.query import Query
from panoloc.localization.ranking import Doubles, Ranking, at_other_heights
from panoloc.maps import Keyframe, Map
from panoloc.maps.graph import Numbers
from panoloc.maps.map import NO_PLACES
from panoloc.registration.pairs import (
    Registration,
    near_pose,
    register_far,
    register_near,
)
from panoloc.registration.pieces import Framing, register_photo

#: How many places are verified: at least, at most, and by their codes when those fail.
FEWEST, MOST, RETRIED = 2, 4, 6
#: Places within so many distinct views of each other are one answer, and no rivals.
BESIDE = 2.05
_SAME_VIEW = 0.4  # Distinct views. Verifying a place so near another adds nothing.
_RIVAL = 0.8  # The share of the best likeness from which a place elsewhere may be the right one.
_AGREEMENT = 6.0  # Standard errors, over all six degrees of freedom.
_FIT, _CLOSE_FIT = 0.28, 0.45  # Inlier scores that codes, and a third keyframe, add nothing to.
_PHOTO_TRIES = 8
_SURE = 10.0  # Odds on a place at which no wider search is worth its time.


class Hypothesis(NamedTuple):
    """That a query was taken near a keyframe, where `found` puts it."""

    keyframe: Keyframe
    found: Registration
    terms: Terms
    evidence: float

    @classmethod
    def of(cls, keyframe: Keyframe, found: Registration, terms: Terms) -> Hypothesis:
        return cls(keyframe, found, terms, weighed(*terms))

    def beside(self, others: Collection[Hypothesis]) -> Hypothesis:
        """With the evidence of the other keyframes that put the query at the same spot."""
        if not self.keyframe.place.source:
            return self
        own = PoseHypothesis.of(self.keyframe, self.found.estimate)
        borne_out = sum(
            other.found.aligned
            for other in others
            if other is not self
            and other.keyframe.place.source
            and own.misfit(PoseHypothesis.of(other.keyframe, other.found.estimate)) < _AGREEMENT
        )
        table, terms = self.terms
        return self.of(
            self.keyframe, self.found, (table, terms | {"borne_out": math.log1p(borne_out)})
        )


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
        odds = np.exp(self.evidence) / (
            rivals(places) if self.hypotheses else max(places, FEWEST_PLACES)
        )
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
    chance: float = 0.0,
    hidden: Numbers = NO_PLACES,
) -> Observation:
    """Verify the places at some positions of a ranking; by default, those worth it.

    Args:
        widen: Search more widely if none of them fits, though not among the `hidden` places. The
            observation's ranking may then have more places at its end.
        chance: The odds on the likeliest of them before this view, if more than on any place.
    """
    if query.blank:
        return Observation(query, ranking, {}, np.full(len(ranking.places), -np.inf))
    if not site.has_geometry or not len(ranking.places):
        return Observation(query, ranking, {}, total_evidence(ranking, {}, query.kind))
    hypotheses: dict[int, Hypothesis] = {}
    looks = {} if query.kind == "panorama" else appearance_terms(ranking)

    def attempt(at: int, *, by_codes: bool) -> None:
        keyframe = site.keyframe(int(ranking.places[at]))
        ours, theirs = keyframe.features, query.features_for(keyframe)
        if ranking.framings is not None:
            found = register_photo(
                ours, theirs, keyframe.depths, Framing(*ranking.framings[at].tolist())
            )
        elif by_codes:
            found = register_far(ours, theirs, keyframe.depths, ranking.by_codes.get(at))
        else:
            yaws = None if ranking.yaw is None else [float(ranking.yaw[at])]
            found = register_near(
                ours, theirs, near_pose(ours, query.features, keyframe.depths, yaws)
            )
        narrow = (query.kind, {name: each[at] for name, each in looks.items()}) if looks else None
        hypothesis = Hypothesis.of(
            keyframe, found, terms_of(site.header.look_alikes, keyframe, found, narrow)
        )
        if at not in hypotheses or hypothesis.evidence > hypotheses[at].evidence:
            hypotheses[at] = hypothesis

    def fits(least: float) -> bool:
        enough = math.log(_SURE * rivals(min(len(site), FITTED_PLACES)))
        return any(
            each.found.rough.score >= least and each.evidence > enough
            for each in hypotheses.values()
        )

    def is_sure() -> bool:
        odds = min(max(chance, 1 / rivals(len(site))), 1.0)
        return max(each.evidence for each in hypotheses.values()) > math.log(_SURE / odds)

    order = worth_verifying(site, ranking) if order is None else order
    beside = (
        site.graph.around(int(ranking.places[order[0]]), BESIDE) if order[FEWEST:] else NO_PLACES
    )
    for count, at in enumerate(order):
        if count >= FEWEST and ranking.places[at] in beside and fits(_CLOSE_FIT):
            continue
        if (
            looks
            or ranking.places[at] not in site.code_index.codes
            or not (count or ranking.by_codes)
        ):
            attempt(at, by_codes=False)
    for at in ranking.by_codes:
        attempt(at, by_codes=True)
    if widened := (
        widen
        and query.kind == "panorama"
        and len(site.code_index.codes) < len(site)
        and not (fits(_FIT) or is_sure())
    ):
        fitted = max(hypotheses, key=lambda at: hypotheses[at].evidence)
        ranking, likely = at_other_heights(site, query, ranking, RETRIED, hidden)
        for count, at in enumerate(
            dict.fromkeys([*[fitted] * (hypotheses[fitted].evidence > 0), *likely])
        ):
            if count < FEWEST or not is_sure():
                attempt(at, by_codes=True)
    if widen and query.kind == "photo":
        for at in likeliest(ranking, _PHOTO_TRIES):
            if at not in hypotheses and not (len(hypotheses) >= MOST and is_sure()):
                attempt(at, by_codes=False)
    if ranking.by_codes or query.kind == "photo" or widened:
        hypotheses = {at: each.beside(hypotheses.values()) for at, each in hypotheses.items()}
    evidence = total_evidence(
        ranking, {at: each.evidence for at, each in hypotheses.items()}, query.kind
    )
    return Observation(query, ranking, hypotheses, evidence)
