"""Where to draw each place: at its pose, or else where its links' bearings and turns put it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.ndimage import uniform_filter1d
from scipy.sparse.csgraph import breadth_first_order, dijkstra
from scipy.sparse.linalg import splu

from panoloc.geometry import wrap
from panoloc.maps.graph import LinkTable
from panoloc.maps.summary import Summary

type Doubles = NDArray[np.float64]

_ROUNDS = 3
# A link counts half when it is off by this many radians, or this many usual steps.
_ODD_TURN, _ODD_STEP = 0.2, 1.5
# Without poses a link's length is a guess, while its direction was seen: so it stretches easily.
_STRETCH_WEIGHT = 0.05


def lay_out(summary: Summary) -> Doubles:
    """(places, 2). Least squares over the links, first for headings and then for positions.

    Only links hold places together, so look-alike corridors lie apart. Distances are rough, and
    where nothing closes a loop, errors of heading add up along the way.
    """
    poses, links, parts = summary.poses, summary.links, summary.parts
    known = np.isfinite(poses[:, 0])
    if known.all():
        return poses[:, :2].copy()
    adrift = np.bincount(parts, known) == 0
    firsts = np.unique(parts, return_index=True)[1]
    if adrift.all() and not summary.site.has_parallax:
        return _side_by_side(_by_steps(summary, firsts), parts, adrift, 4.0)
    known[firsts[adrift]] = True
    start = np.nan_to_num(poses)
    step = float(np.median(links.length)) or 1.0 if len(links.length) else 1.0
    if not summary.site.survey.has_poses:
        summary = replace(summary, links=_steadied(links, summary.site.survey.stride))
    links, count = summary.links, len(links.to)
    ends = np.tile(np.arange(count), 2), np.append(links.start, links.to)
    changes = sparse.csr_matrix((np.repeat([-1.0, 1.0], count), ends), (count, links.places))

    yaw = _chained_yaws(summary, start[:, 2], known)
    weights = np.ones(count)
    for _ in range(_ROUNDS):
        yaw += _solve(changes, wrap(links.turn - changes @ yaw), weights, known)
        weights = 1 / (1 + np.square(wrap(links.turn - changes @ yaw) / _ODD_TURN))

    # Buildings look right when most of their ways run along the page's edges.
    ways = np.zeros(len(adrift), complex)
    np.add.at(ways, parts[links.start], np.exp(4j * (yaw[links.start] + links.bearing)))
    yaw -= (np.angle(ways) / 4 * adrift)[parts]
    angles = yaw[links.start] + links.bearing
    spots = _positions(summary, changes, angles, weights, start[:, :2], known, step)
    return _side_by_side(spots, parts, adrift, 4 * step)


def _steadied(links: LinkTable, stride: int) -> LinkTable:
    """Between views that look almost the same, a bearing is mostly noise: average them."""
    dense = (links.driven == 1) & (links.to == links.start + 1)
    bearing, length = links.bearing.copy(), links.length.copy()
    sin, cos = (uniform_filter1d(f(bearing[dense]), 2 * stride - 1) for f in (np.sin, np.cos))
    bearing[dense], length[dense] = np.arctan2(sin, cos), np.minimum(length[dense], 1 / stride)
    return links._replace(bearing=bearing, length=length)


def _by_steps(summary: Summary, firsts: NDArray[np.intp]) -> Doubles:
    """For links with no direction: FastMap (Faloutsos and Lin) on the steps between places.

    Each axis runs between the two places of a part whose distance is least explained so far.
    """
    graph, parts = summary.links.matrix(), summary.parts
    spots = np.zeros((len(parts), 2))

    def unexplained(origins: NDArray[np.intp]) -> Doubles:
        steps = dijkstra(graph, directed=False, indices=origins, min_only=True)
        return np.asarray(steps**2 - np.square(spots - spots[origins][parts]).sum(axis=1))

    def farthest(squares: Doubles) -> NDArray[np.intp]:
        order = np.lexsort((-squares, parts))
        return order[np.unique(parts[order], return_index=True)[1]]

    origins = firsts
    for axis in range(2):
        from_one = unexplained(farthest(unexplained(origins)))
        others = farthest(from_one)
        from_other = unexplained(others)
        spots[:, axis] = (from_other - from_one) / (2 * from_one[others].clip(1) ** 0.5)[parts]
        origins = farthest(-abs(spots[:, axis]))
    return spots


def _chained_yaws(summary: Summary, given: Doubles, known: NDArray[np.bool_]) -> Doubles:
    """Turns added up from the nearest known place. Least squares can't count whole turns."""
    links, root = summary.links, summary.links.places
    anchors = np.flatnonzero(known)
    starts = np.concatenate([links.start, links.to, np.full(len(anchors), root)])
    ends = np.concatenate([links.to, links.start, anchors])
    turns = np.concatenate([links.turn, -links.turn, given[anchors]])
    graph = sparse.csr_matrix((np.ones(len(ends)), (starts, ends)), (root + 1,) * 2)
    parents = breadth_first_order(graph, root)[1]
    parents[root] = root
    yaw, in_tree = np.zeros(root + 1), parents[ends] == starts
    yaw[ends[in_tree]] = turns[in_tree]
    while (parents != root).any():  # Each round doubles how far back a sum reaches.
        yaw, parents = yaw + yaw[parents], parents[parents]
    return yaw[:root]


def _positions(
    summary: Summary,
    changes: Any,
    angles: Doubles,
    trust: Doubles,
    start: Doubles,
    known: NDArray[np.bool_],
    step: float,
) -> Doubles:
    links = summary.links
    cos, sin = (sparse.diags(wave(angles)) @ changes for wave in (np.cos, np.sin))
    along_and_across: Any = sparse.bmat([[cos, sin], [-sin, cos]], "csr")
    wanted = np.append(links.length, np.zeros(len(angles)))
    # A driven link errs in proportion to its length.
    trust = trust * np.where(links.driven, (step / links.length.clip(step / 30, step)) ** 2, 1)
    # A revisit lies close by, so its length is as sure as its direction.
    prior = np.append(np.where(links.driven, _STRETCH_WEIGHT, 1) * trust, trust)
    spots, weights = start.T.ravel(), prior
    for _ in range(_ROUNDS):
        misfit = wanted - along_and_across @ spots
        spots = spots + _solve(along_and_across, misfit, weights, np.tile(known, 2))
        misses = np.hypot(*(wanted - along_and_across @ spots).reshape(2, -1)) / step
        weights = prior * np.tile(1 / (1 + np.square(misses / _ODD_STEP)) + 1e-6, 2)
    return spots.reshape(2, -1).T


def _solve(terms: Any, wanted: Doubles, weights: Doubles, fixed: NDArray[np.bool_]) -> Doubles:
    """The weighted least-squares answer to `terms @ x = wanted` that is 0 where `fixed`."""
    answer, free = np.zeros(len(fixed)), terms[:, ~fixed]
    if free.shape[1]:
        weighted = free.T @ sparse.diags(weights)
        answer[~fixed] = splu((weighted @ free).tocsc()).solve(weighted @ wanted)
    return answer


def _side_by_side(
    spots: Doubles, parts: NDArray[np.intp], adrift: NDArray[np.bool_], gap: float
) -> Doubles:
    """Nothing says where a part with no pose lies, so such parts go in rows, below the rest."""
    low, high = np.full((len(adrift), 2), np.inf), np.full((len(adrift), 2), -np.inf)
    np.minimum.at(low, parts, spots)
    np.maximum.at(high, parts, spots)
    sizes, shifts = high - low + gap, np.zeros_like(low)
    widest = max(sizes[:, 0].max(), math.sqrt(1.5 * sizes.prod(axis=1).sum()))
    left, top = (0.0, 0.0) if adrift.all() else low[~adrift].min(axis=0) - (0, gap)
    x = tallest = 0.0
    for part, (width, height) in zip(np.flatnonzero(adrift), sizes[adrift].tolist(), strict=True):
        if x + width > widest:
            x, top, tallest = 0.0, top - tallest, 0.0
        shifts[part] = left + x - low[part, 0], top - high[part, 1]
        x, tallest = x + width, max(tallest, height)
    return spots + shifts[parts]
