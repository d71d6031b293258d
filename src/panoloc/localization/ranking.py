"""Retrieval and reranking: which places a view looks like, on one scale for every method."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.maps.graph import Numbers
from panoloc.maps.keyframes import view_pose
from panoloc.maps.map import NO_PLACES
from panoloc.registration.depth import Depths
from panoloc.registration.far import Course, find_course
from panoloc.registration.keypoints import Keypoints
from panoloc.registration.levelling import direction
from panoloc.registration.pairs import correlation
from panoloc.registration.resection import resect
from panoloc.registration.sliding import slide

type Doubles = NDArray[np.float64]

#: Places within so many distinct views of each other are one answer, and no rivals.
BESIDE = 2.05
# Places retrieved by their landmarks: those on which consensus is sought, and then kept.
_VOTED, _AGREED = 16, 5
_MOST_SPREAD = 0.17  # Decoys that scatter more than this are just unlike each other.
_PHOTO_SHORTLIST, _PHOTO_SPREAD = 40, 0.06  # The second is the usual spread of chance likenesses.
_FEW_PANORAMAS = 10  # Among fewer, even the usual one may show the photo.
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
        by_codes: For those retrieved by their landmarks, by position: the course to the query.
        framings: (places, 3) For a photo, the `Framing` in each.
    """

    places: Numbers
    similarity: Doubles
    yaw: Doubles | None
    likeness: Doubles
    scores: Doubles
    crowd: float
    familiarity: float
    by_codes: Mapping[int, Course]
    framings: Doubles | None = None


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
    if query.kind == "photo":
        return _for_photo(site, query, also, hidden, earlier)
    places = site.nearest(query.signature, site.method.shortlist, hidden)
    courses = {}
    if site.header.counts.codes and not query.blank:
        courses = by_codes(site, query.detailed.keypoints, hidden)
    if courses or len(also):
        places = np.unique(np.concatenate([places, np.array(list(courses), np.intp), also]))
    return rerank(site, query, places, earlier)._replace(by_codes=_by_position(courses, places))


def _by_position(courses: Mapping[int, Course], places: Numbers) -> dict[int, Course]:
    """From places' numbers to their positions among these, which are in rising order."""
    return {int(places.searchsorted(number)): each for number, each in courses.items()}


def _for_photo(
    site: Map, query: Query, also: Numbers, hidden: Numbers, earlier: Query | None
) -> Ranking:
    """Every place is tried, and the rest of them stand in for the decoys."""
    assert site.header.search is not None
    similarity, framings = slide(query.features, site.header.search, site.spectra)
    usual = float(np.median(similarity)) * min(len(site) / _FEW_PANORAMAS, 1)
    similarity[hidden] = usual
    courses = _resected(site, query.detailed.keypoints, hidden) if site.header.counts.codes else {}
    also = np.append(also, np.array(list(courses), np.intp))
    places = np.setdiff1d(np.union1d(np.argsort(-similarity)[:_PHOTO_SHORTLIST], also), hidden)
    likeness = (similarity[places] - usual) / (1 - usual)
    scores = likeness.clip(0) / _PHOTO_SPREAD
    familiarity = 0.0
    if earlier and earlier.kind == "photo":
        familiarity = correlation(earlier.features, query.features)
    crowd = _crowd(site, places, scores)
    own = framings[places]
    by_codes = _by_position(courses, places)
    return Ranking(
        places, similarity[places], own[:, 0], likeness, scores, crowd, familiarity, by_codes, own
    )


def _resected(site: Map, photo: Keypoints, hidden: Numbers) -> dict[int, Course]:
    """The sparse keyframes that give a photo a pose, and that pose."""
    courses = {}
    for number in site.code_index.nearest(photo.codes, _VOTED, hidden).tolist():
        if found := resect(*_keypoints(site, number), photo):
            courses[number] = found
    return _most_agreed(courses, _AGREED)


def _keypoints(site: Map, number: int) -> tuple[Keypoints, Depths]:
    """Without reading the keyframe's view."""
    zenith = direction(view_pose(site.place(number)).rotation[2])
    landmarks, depths = site.landmarks(number)[:2]
    return Keypoints.of(landmarks, site.code_index.codes[number], zenith), depths


def by_codes(site: Map, keypoints: Keypoints, hidden: Numbers, count: int = 0) -> dict[int, Course]:
    """The sparse keyframes that agree best with a view, and the course from each to it."""
    voted = site.code_index.nearest(keypoints.codes, _VOTED, hidden).tolist()
    courses = {number: find_course(_keypoints(site, number)[0], keypoints) for number in voted}
    return _most_agreed(courses, count or _AGREED)


def _most_agreed(courses: Mapping[int, Course], count: int) -> dict[int, Course]:
    return dict(sorted(courses.items(), key=lambda each: -each[1].consensus)[:count])


def at_other_heights(
    site: Map, query: Query, ranking: Ranking, count: int, hidden: Numbers
) -> tuple[Ranking, list[int]]:
    """The ranking with more places at its end, and the positions of those most like the view if
    the camera is higher or lower than the map's."""
    best = dict(zip(ranking.places.tolist(), ranking.likeness.tolist(), strict=True))
    for shifted in query.shifted():
        other = rerank(
            site, shifted, site.nearest(shifted.signature, site.method.shortlist, hidden)
        )
        for place, likeness in zip(other.places.tolist(), other.likeness.tolist(), strict=True):
            best[place] = max(best.get(place, -math.inf), likeness)
    wanted = sorted(best, key=best.__getitem__, reverse=True)[:count]
    if new := [place for place in wanted if place not in ranking.places]:
        more = rerank(site, query, np.array(new))
        joined: dict[str, Any] = {
            name: np.append(own, getattr(more, name))
            for name, own in ranking._asdict().items()
            if isinstance(own, np.ndarray)
        }
        ranking = ranking._replace(**joined)
    return ranking, [ranking.places.tolist().index(place) for place in wanted]


def rerank(site: Map, query: Query, places: Numbers, earlier: Query | None = None) -> Ranking:
    """Compare in detail, and judge each similarity by how far it stands above the decoys'."""
    count = len(places)
    own = query.signature
    header = site.header
    other = (earlier if earlier and earlier.kind == query.kind else query).signature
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
    crowd = 0.0 if site.keeps_views and site.camera.extent.wraps else _crowd(site, places, scores)
    yaw = None if comparison.yaw is None else np.asarray(comparison.yaw[:count], np.float64)
    return Ranking(
        places, similarity[:count], yaw, likeness[:count], scores, crowd, float(likeness[-1]), {}
    )


def _crowd(site: Map, places: Numbers, scores: Doubles) -> float:
    order = np.argsort(-scores)
    views = site.graph.widths[places[order]].cumsum()
    return (
        float(scores[order[views.searchsorted(_CROWD)]])
        if len(views) and views[-1] > 2 * _CROWD - 1
        else 0.0
    )
