"""Retrieval and reranking: which places a view looks like, on one scale for every method."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.maps.graph import Numbers
from panoloc.maps.map import NO_PLACES

type Doubles = NDArray[np.float64]

_BY_CODES = 8  # Places retrieved by landmarks. More rarely add one that can be verified.
_MOST_SPREAD = 0.17  # Decoys that scatter more than this are just unlike each other.
_CROWD = 12  # Distinct views. If even so many look like the query, it looks like everywhere.


class Ranking(NamedTuple):
    """A query against some places.

    Attributes:
        places: Their numbers. The next four arrays are in the same order.
        similarity, yaw: As the method gave them.
        likeness: The similarity, from 0 for a view of somewhere else to 1 for this very view.
        scores: The likeness in standard deviations of the decoys'.
        crowd: The score that many distinct places reach.
        familiarity: The likeness of an earlier view.
        by_codes: The positions in `places` of those retrieved by their landmarks, best first.
    """

    places: Numbers
    similarity: Doubles
    yaw: Doubles | None
    likeness: Doubles
    scores: Doubles
    crowd: float
    familiarity: float
    by_codes: list[int]


def retrieve(
    site: Map,
    query: Query,
    *,
    also: Numbers = NO_PLACES,
    hidden: Numbers = NO_PLACES,
    earlier: Query | None = None,
) -> Ranking:
    """Rerank the places with the nearest keys, and those that share the most landmarks.

    Args:
        also: More places to rerank.
        hidden: Places to leave out.
    """
    places, by_codes = site.nearest(query.signature, site.method.shortlist, hidden), NO_PLACES
    if site.header.counts.codes and not query.blank:
        by_codes = site.code_index.nearest(query.detailed.codes, _BY_CODES, hidden)
    if len(by_codes) or len(also):
        places = np.unique(np.concatenate([places, by_codes, also]))
    ranking = rerank(site, query, places, earlier)
    return (
        ranking._replace(by_codes=places.searchsorted(by_codes).tolist())
        if len(by_codes)
        else ranking
    )


def rerank(site: Map, query: Query, places: Numbers, earlier: Query | None = None) -> Ranking:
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
    # Fisher's transform, held short of infinity for a view that is the place's own.
    scores = np.arctanh(0.97 * likeness[:count].clip(0, 1)) / spread
    crowd = 0.0 if site.has_geometry else _crowd(site, places, scores)
    yaw = None if comparison.yaw is None else np.asarray(comparison.yaw[:count], np.float64)
    return Ranking(
        places, similarity[:count], yaw, likeness[:count], scores, crowd, float(likeness[-1]), []
    )


def _crowd(site: Map, places: Numbers, scores: Doubles) -> float:
    order = np.argsort(-scores)
    views = site.graph.widths[places[order]].cumsum()
    return (
        float(scores[order[views.searchsorted(_CROWD)]])
        if len(views) and views[-1] > 2 * _CROWD - 1
        else 0.0
    )
