"""Choosing places by change of view."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from panoloc.localization.query import Query
from panoloc.mapping.spool import Spool
from panoloc.methods.edges import Edges
from panoloc.parallax.motion import LEAST_SUPPORT, find_motion

#: Places lie this share of the scene's distance apart: well within the reach of homing.
STEP = 0.18
# A forward view that is less alike is distinct.
_FORWARD_LIKENESS = 0.7
# Support falls by this share for each unit of parallax.
_FADE = 1.2
_STRIDE_FRAMES, _MOST_STRIDE = 400, 100


def at_usual_step(support: Any, parallax: Any) -> Any:
    """The support, or array of them, that the same views would have if they were `STEP` apart."""
    return support * np.exp(_FADE * (np.minimum(parallax, 4 * STEP) - STEP))


def compare(method: Edges, earlier: Query, later: Query) -> tuple[float, float]:
    """How alike two views are, up to 1, and how far left the later one is turned."""
    key, detail = earlier.signature.key, earlier.signature.detail
    similarity, yaw = method.compare(later.signature, key[None], detail[None])
    return float(similarity[0]), 0.0 if yaw is None else float(yaw[0])


def thinned(spool: Spool, numbers: range) -> list[int]:
    """The distinct shots, and one of each labelled stretch that would have none."""
    kept = set(distinct(spool, numbers))
    for label, group in itertools.groupby(numbers, lambda number: spool[number].place.label):
        if label and kept.isdisjoint(stretch := list(group)):
            kept.add(stretch[len(stretch) // 2])
    return sorted(kept)


def distinct(spool: Spool, numbers: Iterable[int]) -> Iterator[int]:
    """The first shot, each that has moved on from the last one given, and the end of the run."""
    method = Edges().fit(spool.sample(64))
    kept, pending = None, None
    for number in numbers:
        query = Query(spool[number].view, method)
        moved = 1.0 if kept is None else _moved(method, kept, query)
        if moved >= 1:
            kept, pending = query, None
            yield number
        else:
            pending = number if moved > 0.25 else None
    if pending is not None:
        yield pending


def stride(spool: Spool) -> int:
    """How many shots it usually takes to reach a distinct view."""
    start = max(0, (len(spool) - _STRIDE_FRAMES) // 2)
    numbers = range(start, min(len(spool), start + _STRIDE_FRAMES))
    gaps = np.diff(list(distinct(spool, numbers)))
    return min(_MOST_STRIDE, int(np.median(gaps)) if len(gaps) else len(numbers))


def _moved(method: Edges, kept: Query, query: Query) -> float:
    """The share of the way to the next place."""
    likeness, turn = compare(method, kept, query)
    if likeness > 0.99:
        return 0.0
    if not query.view.wraps:
        return (1 - likeness) / (1 - _FORWARD_LIKENESS)
    # By parallax, since a passer-by changes the view as much as a metre of corridor does.
    motion = find_motion(kept.panorama, query.panorama, turns=[turn], thorough=False)
    return motion.parallax / STEP if motion.support >= LEAST_SUPPORT else 1.0
