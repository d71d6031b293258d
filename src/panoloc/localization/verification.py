"""Geometric verification: the pose of a query against its likeliest keyframes.

Work grows with difficulty. A level view beside a keyframe needs only the patch search. When that
fails, and for keyframes that lie far apart, landmarks are matched by their codes.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from panoloc.localization.confidence import (
    FEWEST_PLACES,
    FITTED_PLACES,
    Terms,
    appearance_evidence,
    appearance_terms,
    look_at,
    rivals,
    terms_of,
    total_evidence,
    weighed,
)
from panoloc.localization.poses import PoseHypothesis
from panoloc.localization.query import Query
from panoloc.localization.ranking import BESIDE, Doubles, Ranking, at_other_heights
from panoloc.maps import Keyframe, Map
from panoloc.maps.graph import Numbers
from panoloc.maps.map import NO_PLACES
from panoloc.registration.far import find_course
from panoloc.registration.pairs import (
    GOOD_SCORE,
    Registration,
    near_pose,
    register_far,
    register_near,
)
from panoloc.registration.pieces import Framing, register_photo, register_resected

#: How many places are verified: at least, at most, and by their codes when those fail.
FEWEST, MOST, RETRIED = 2, 4, 6
_SAME_VIEW = 0.4  # Distinct views. Verifying a place so near another adds nothing.
_RIVAL = 0.8  # The share of the best likeness from which a place elsewhere may be the right one.
_AGREEMENT = 6.0  # Standard errors, over all six degrees of freedom.
_CLOSE_FIT = 0.45  # The inlier score that a third keyframe adds nothing to.
_CHANCE_CONSENSUS = 4.0  # Nine in ten other places score less, and true ones over 5.
_PHOTO_TRIES = 8  # The right panorama is seldom further down.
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


def _borne_out(hypotheses: Mapping[int, Hypothesis]) -> dict[int, Hypothesis]:
    """Each with the evidence of the other keyframes that put the query at the same spot."""
    poses = {
        at: PoseHypothesis.of(each.keyframe, each.found.estimate)
        for at, each in hypotheses.items()
        if each.keyframe.place.source
    }
    witnesses = {
        at: each.found.aligned
        for at, each in hypotheses.items()
        if at in poses and each.found.aligned
    }
    revised = dict(hypotheses)
    for at, own in poses.items():
        keyframe, found, (table, terms), _ = hypotheses[at]
        agreeing = sum(
            aligned
            for n, aligned in witnesses.items()
            if n != at and own.misfit(poses[n]) < _AGREEMENT
        )
        revised[at] = Hypothesis.of(
            keyframe, found, (table, terms | {"borne_out": math.log1p(agreeing)})
        )
    return revised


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
    order = likeliest(ranking, len(ranking.places), prior)
    places = ranking.places.tolist()
    likeness = ranking.likeness
    chosen = list[int]()
    covered = set[int]()
    best = max(float(likeness[order[0]]), 0.0)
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
    if not site.keeps_views or not len(ranking.places):
        return Observation(query, ranking, {}, appearance_evidence(ranking.scores, ranking.crowd))
    search = _Search(site, query, ranking, chance)
    search.near(worth_verifying(site, ranking) if order is None else order)
    for at in ranking.by_codes:
        search.attempt(at, by_codes=True)
    is_wide = bool(ranking.by_codes)
    if widen and query.kind == "photo":
        search.among(likeliest(ranking, _PHOTO_TRIES), MOST, by_codes=False)
        is_wide = True
    elif (
        widen
        and query.kind == "panorama"
        and len(site.code_index.codes) < len(site)
        and not (search.is_sure or search.fits(GOOD_SCORE))
    ):
        search.at_other_heights(hidden)
        is_wide = True
    found = search.hypotheses
    if is_wide:  # Each of these rests on few landmarks, so it counts that they agree.
        found = _borne_out(found)
    evidence = {at: each.evidence for at, each in found.items()}
    return Observation(
        query, search.ranking, found, total_evidence(search.looks, evidence, query.kind)
    )


class _Search:
    """The hypotheses found so far for one query, by position in its ranking."""

    def __init__(self, site: Map, query: Query, ranking: Ranking, chance: float) -> None:
        self._site, self._query, self.ranking = site, query, ranking
        self.hypotheses: dict[int, Hypothesis] = {}
        self.looks = appearance_terms(site, ranking)
        # In a larger map, a fit that is this good gains nothing from a wider search either.
        odds = max(chance, 1 / rivals(min(len(site), FITTED_PLACES)))
        self._enough = math.log(_SURE / min(odds, 1.0))

    @property
    def is_sure(self) -> bool:
        return any(each.evidence > self._enough for each in self.hypotheses.values())

    def fits(self, least: float) -> bool:
        """Whether the patch search has reached this inlier score."""
        return any(each.found.rough.score >= least for each in self.hypotheses.values())

    def near(self, order: Sequence[int]) -> None:
        """By the patch search. After a close fit, only a rival elsewhere can change the answer."""
        site, places = self._site, self.ranking.places
        beside = site.graph.around(int(places[order[0]]), BESIDE) if order[FEWEST:] else NO_PLACES
        for count, at in enumerate(order):
            is_close = self._query.kind == "forward" or self.fits(_CLOSE_FIT)
            is_sparse = self._query.kind == "panorama" and places[at] in site.code_index.codes
            if not (
                (count >= FEWEST and places[at] in beside and is_close and self.is_sure)
                or (is_sparse and (count or self.ranking.by_codes))
            ):
                self.attempt(at, by_codes=False)

    def at_other_heights(self, hidden: Numbers) -> None:
        fitted = max(self.hypotheses, key=lambda at: self.hypotheses[at].evidence)
        self.ranking, likely = at_other_heights(
            self._site, self._query, self.ranking, RETRIED, hidden
        )
        self.looks = appearance_terms(self._site, self.ranking)
        first = [fitted] * (self.hypotheses[fitted].evidence > 0)
        self.among(dict.fromkeys([*first, *likely]), FEWEST, by_codes=True)

    def among(self, order: Iterable[int], fewest: int, *, by_codes: bool) -> None:
        """At least so many of these, and then more until one is sure."""
        for count, at in enumerate(order):
            if (by_codes or at not in self.hypotheses) and (count < fewest or not self.is_sure):
                self.attempt(at, by_codes=by_codes)

    def attempt(self, at: int, *, by_codes: bool) -> None:
        query, ranking = self._query, self.ranking
        keyframe = self._site.keyframe(int(ranking.places[at]))
        ours, depths = keyframe.features, keyframe.depths
        if ranking.framings is not None and by_codes:
            found = register_resected(
                ours, query.features_for(keyframe), depths, ranking.by_codes[at]
            )
        elif ranking.framings is not None:
            found = register_photo(
                ours, query.features, depths, Framing(*ranking.framings[at].tolist())
            )
        elif by_codes:
            theirs = query.features_for(keyframe)
            course = ranking.by_codes.get(at) or find_course(ours.keypoints, theirs.keypoints)
            if course.consensus < _CHANCE_CONSENSUS and self.hypotheses:
                return
            found = register_far(ours, theirs, depths, course)
        else:
            yaws = None if ranking.yaw is None else [float(ranking.yaw[at])]
            rough = near_pose(ours, query.features, depths, yaws)
            found = register_near(ours, query.features_for(keyframe), rough)
        if at not in self.hypotheses or found.outdoes(self.hypotheses[at].found):
            terms = terms_of(self._site, keyframe, found, look_at(self.looks, at), query.kind)
            self.hypotheses[at] = Hypothesis.of(keyframe, found, terms)
