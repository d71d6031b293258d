"""Keyframe selection: which frames of a pass to keep, and how far apart they are."""

import itertools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.mapping.cuts import find_cuts
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.spool import Spool
from panoloc.registration.features import Features
from panoloc.registration.pairs import (
    CHANCE_SCORE,
    FEW_CORNERS,
    VIEW_STEP,
    Registration,
    correlation,
    near_pose,
    register_near,
    views_apart,
)
from panoloc.sources.source import spread

_LIKENESS = 0.45  # Views one distinct view apart correlate at least so well.
_SAMPLES = 24  # Frames that are matched with their neighbours, to tell what kind of pass it is.
_SPARSE_SCORE = 0.25  # Neighbours that usually score less are beyond the patch search's reach.


@dataclass
class PendingPass:
    """A pass in the spool, from candidate `start`. An open one may go on after a save."""

    name: str
    thin: bool
    is_open: bool = False
    is_live: bool = False
    start: int = 0


class Selection(NamedTuple):
    """The keyframes of one pass.

    Attributes:
        numbers: In the spool.
        views: How many distinct views each lies from the first.
        is_sparse: They lie too far apart for the patch search, as in a photo tour.
        is_drive: Each follows closely on the last, so that the way between them was driven.
        is_ordered: Most match the next, so one that does is unlikely to be a look-alike.
        cuts: How many distinct views from the first each cut in the recording lies.
    """

    source: PendingPass
    numbers: list[int]
    views: NDArray[np.float64]
    is_sparse: bool = False
    is_drive: bool = True
    is_ordered: bool = True
    cuts: tuple[float, ...] = ()


def select(spool: Spool, source: PendingPass, numbers: range, *, among_sparse: bool) -> Selection:
    """`among_sparse` says that the map has sparse keyframes, which a lone photo is then too."""
    distinct, likenesses = _distinct(spool, numbers)
    resumed = [
        numbers[at] for at in find_cuts(likenesses, lambda at: features_of(spool, numbers[at]))
    ]
    distinct = sorted({*distinct, *resumed, *(number - 1 for number in resumed)})
    cuts = tuple(distinct.index(number) - 0.5 for number in resumed)
    if source.thin:
        kept = sorted(
            {
                *distinct,
                *_labelled(spool, numbers, set(distinct)),
                *_anchors(spool, numbers, distinct),
            }
        )
        views = np.interp(kept, distinct, np.arange(len(distinct)))
        return Selection(source, kept, views, cuts=cuts)
    views = np.interp(numbers, distinct, np.arange(len(distinct)))
    chosen = Selection(source, list(numbers), views, cuts=cuts)
    if not spool.search.extent.wraps or len(numbers) < 2:
        return chosen._replace(
            is_sparse=among_sparse, is_drive=not among_sparse, is_ordered=not among_sparse
        )
    sample = [numbers[at] for at in spread(len(numbers), _SAMPLES)]
    nearest, following = zip(
        *in_parallel(partial(_neighbours_fit, spool, numbers, spool.poses()), sample), strict=True
    )
    step = statistics.median_high(following)
    is_drive = step < 1.5 * VIEW_STEP
    is_sparse = not is_drive and statistics.median(nearest) < _SPARSE_SCORE
    return chosen._replace(is_sparse=is_sparse, is_drive=is_drive, is_ordered=step < np.inf)


def features_of(spool: Spool, number: int, *, sparse: bool = False) -> Features:
    captured = spool.capture(number, detailed=sparse)
    return Features(
        captured.detail or captured.view, spool.search, zenith=captured.zenith, sparse=sparse
    )


def _neighbours_fit(
    spool: Spool, numbers: range, poses: NDArray[np.float64], number: int
) -> tuple[float, float]:
    """The inlier score of a frame's nearest neighbour, and the parallax to the next frame."""
    following = number + (1 if number + 1 in numbers else -1)
    apart = np.linalg.norm(poses[numbers.start : numbers.stop, :3] - poses[number, :3], axis=1)
    nearest = (
        numbers[int(np.where(apart > 0, apart, np.inf).argmin())]
        if (apart > 0).any()
        else following
    )
    own = features_of(spool, number)
    others = {n: features_of(spool, n) for n in {following, nearest}}
    found = {
        n: register_near(own, other, near_pose(own, other, thorough=True))
        for n, other in others.items()
    }
    step = found[following]
    parallax = step.estimate.parallax if step.score >= _SPARSE_SCORE else np.inf
    return max(each.score * (not _fits_by_edges(each)) for each in found.values()), parallax


def _fits_by_edges(found: Registration) -> bool:
    """Shelves and skirting boards match after any step along them, however long."""
    return found.corner_share < FEW_CORNERS and found.estimate.parallax > 2 * VIEW_STEP


def _labelled(spool: Spool, numbers: range, kept: set[int]) -> Iterator[int]:
    """One frame of each labelled stretch that has no keyframe."""
    for label, group in itertools.groupby(numbers, lambda number: spool.place(number).label):
        if label and kept.isdisjoint(stretch := list(group)):
            yield stretch[len(stretch) // 2]


def _anchors(spool: Spool, numbers: range, kept: list[int]) -> Iterator[int]:
    """Where few frames have a pose, one of those between each two keyframes that have none."""
    is_posed = np.isfinite(spool.poses()[:, 0])
    for before, after in itertools.pairwise([*kept, numbers.stop]):
        between = np.flatnonzero(is_posed[before : min(after + 1, numbers.stop)]) + before
        if len(between) and before not in between and after not in between:
            yield int(between[0])


def _distinct(spool: Spool, numbers: range) -> tuple[list[int], list[float]]:
    """The first frame, each that has moved on from the last one of these, and the end of the run.
    Then the correlation of every frame with the next."""
    kept = last = pending = None
    distinct, likenesses = list[int](), list[float]()
    for number, view in zip(
        numbers, in_parallel(partial(features_of, spool), numbers), strict=True
    ):
        likenesses += [correlation(last, view)] if last else []
        last = view
        share = 1.0 if kept is None else _moved(kept, view)
        if share >= 1:
            kept, pending = view, None
            distinct.append(number)
        else:
            pending = number if share > 0.25 else None
    return distinct + ([] if pending is None else [pending]), likenesses


def _moved(kept: Features, view: Features) -> float:
    """By parallax, since a passer-by changes the view as much as a metre of corridor does."""
    estimate = near_pose(kept, view)
    moved = views_apart(estimate.pose, kept.view.extent) if estimate.score >= CHANCE_SCORE else 1.0
    if estimate.score >= _SPARSE_SCORE:
        return moved
    # So poor a match may show parallax where there is none, so the look must have changed too.
    return min(moved, (1 - correlation(kept, view)) / (1 - _LIKENESS))
