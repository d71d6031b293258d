"""Which keyframes are worth matching with a new one: along its pass, by poses, or by their look."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from panoloc.localization import ranking
from panoloc.localization.query import Query
from panoloc.maps import Map
from panoloc.registration.capture import Capture
from panoloc.sources.source import spread

type Doubles = NDArray[np.float64]
type Pair = tuple[int, int]

_MOST, _MOST_SPARSE = 6, 10  # Walls and floors hide more of a sparse keyframe's nearest places.
_BY_CODES = 8
# Neighbours lie at most this many times as far as the nearest, and this many radians apart.
_RANGE, _APART = 1.7, 0.45


def along(places: Sequence[int], views: Doubles, reaches: Sequence[float]) -> Iterator[Pair]:
    """Each place with the first that is so many distinct views further on."""
    for reach in reaches:
        for at, ahead in enumerate(views.searchsorted(views + reach).tolist()):
            if ahead < len(places) and places[at] != places[ahead]:
                yield places[at], places[ahead]


def usual_spacing(positions: Doubles, views: Doubles) -> float:
    """Metres from one distinct view to the next; 0 if unknown."""
    spots = np.unique(positions[np.isfinite(positions[:, 0])], axis=0)
    if len(spots) < 2:
        return 0.0
    nearest = [
        np.partition(np.linalg.norm(spots - spots[n], axis=1), 1)[1] for n in spread(len(spots), 64)
    ]
    return float(np.median(nearest) / max(np.median(np.diff(views)), 0.01))


def by_poses(positions: Doubles, new: range, spacing: float, *, sparse: bool) -> Iterator[Pair]:
    """Each new place with the nearest others, in different directions."""
    posed = np.flatnonzero(np.isfinite(positions[:, 0]))
    tree = KDTree(positions[posed], balanced_tree=False)
    for number in new:
        if not np.isfinite(here := positions[number]).all():
            continue
        if sparse:
            nearest = tree.query(here, range(1, min(len(posed), _MOST_SPARSE + 1) + 1))[1]
            yield from ((number, other) for other in posed[nearest].tolist() if other != number)
            continue
        # Nearer than a third of a view, a step is too short to measure depths by.
        count = min(len(posed), 2 * _MOST + 3 * len(tree.query_ball_point(here, spacing / 2)))
        lengths, nearest = tree.query(here, range(1, count + 1))
        chosen: list[tuple[float, Doubles]] = []
        for length, other in zip(
            np.atleast_1d(lengths).tolist(), posed[nearest].tolist(), strict=True
        ):
            if len(chosen) == _MOST or length > (_RANGE if len(chosen) > 1 else 2 * _RANGE) * (
                chosen[0][0] if chosen else np.inf
            ):
                break
            if length > spacing / 3:
                way = (positions[other] - here) / length
                if all(way @ taken < np.cos(_APART) for _, taken in chosen):
                    chosen.append((length, way))
                    yield number, other


def by_look(site: Map, number: int) -> list[Pair]:
    """A photo with no pose, with those that look most like it."""
    features = site.keyframe(number).features
    hidden = np.array([number])
    if features.is_sparse:
        others = list(ranking.by_codes(site, features.keypoints, hidden, _BY_CODES))
    else:
        found = ranking.retrieve(site, Query(Capture(features.coarse), site.header), hidden=hidden)
        others = found.places[np.argsort(-found.similarity)[:_MOST]].tolist()
    return [(number, other) for other in others]
