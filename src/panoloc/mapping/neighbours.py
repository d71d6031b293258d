"""With poses: linking places that lie close and look it, and finding how near each scene is."""

import functools
import logging
import math
import statistics
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from panoloc.geometry import Pose, wrap
from panoloc.mapping.parallel import in_parallel
from panoloc.maps import Link, MapEditor
from panoloc.parallax.depth import fuse_nearness
from panoloc.parallax.motion import LEAST_PARALLAX, Motion, Nearness, confirm_motion
from panoloc.parallax.patches import Panorama
from panoloc.phrases import counted
from panoloc.progress import Progress

log = logging.getLogger(__name__)

_MOST = 6
# The shortest useful baseline, as a share of the scene's distance.
_BASELINE = 0.06
# Neighbours lie at most this many times as far as the nearest, and this many radians apart.
_RANGE, _APART = 1.7, 0.45
# A pair whose scale is off the others' by this factor has a pose from another, disagreeing pass.
_ODD_SCALE = 1.8
# Views with this share of the map's usual support show the same place.
_CLEAR_SUPPORT = 0.55


class _Found(NamedTuple):
    links: list[Link]
    nearness: Nearness | None = None
    contradicted: bool = False


def join_neighbours(site: MapEditor, new: range, progress: Progress) -> None:
    """Link the `new` places, and give each the nearness of its scene."""
    finder = _Finder(site)
    contradicted = []
    outcomes = in_parallel(finder.find, new, progress, "Linking")
    for number, found in zip(new, outcomes, strict=True):
        for link in found.links:
            site.link(number, link)
        if site.has_parallax:
            site.set_nearness(number, found.nearness)
        if found.contradicted:
            contradicted.append(number)
    if contradicted:
        log.warning(
            "The poses of %s contradict their images, first %s; they are kept as given.",
            counted(len(contradicted), "place"),
            site.place(contradicted[0]).frame or contradicted[0],
        )


def link_by_poses(to: int, step: Pose, driven: int = 0) -> Link:
    return Link(to, driven, math.atan2(step.y, step.x), step.yaw, math.hypot(step.x, step.y))


class _Finder:
    def __init__(self, site: MapEditor) -> None:
        self._site = site
        self._poses = site.place_table().poses
        self._posed = np.flatnonzero(np.isfinite(self._poses[:, 0]))
        self._tree = KDTree(self._poses[self._posed, :2], balanced_tree=False)
        survey = site.survey
        self._baseline = _BASELINE / survey.nearness if survey.nearness else survey.spacing / 2
        self._baseline = min(self._baseline, 0.8 * survey.spacing * survey.stride)
        self._panorama = functools.lru_cache(32)(lambda number: Panorama(site.view(number)))

    def find(self, number: int) -> _Found:
        if not np.isfinite(self._poses[number, 0]):
            return _Found([])
        steps = self._neighbours(number)
        if self._site.has_parallax:
            return self._by_parallax(number, steps)
        # Consecutive places are linked already, and a view must be alike to link the others.
        others = np.array([other for other in steps if abs(other - number) > 1], np.intp)
        alike = _look_alike(self._site, number, others)
        return _Found([link_by_poses(int(other), steps[other]) for other in others[alike]])

    def _neighbours(self, number: int) -> dict[int, Pose]:
        """The steps to the nearest places, in different directions."""
        here, stride = Pose(*self._poses[number].tolist()), self._site.survey.stride
        count = min(len(self._posed), 12 + 6 * stride)
        _, nearest = self._tree.query(here[:2], range(1, count + 1))
        steps: dict[int, Pose] = {}
        chosen: list[tuple[float, float]] = []
        for other in self._posed[nearest].tolist():
            step = here.step_to(Pose(*self._poses[other].tolist()))
            length, bearing = math.hypot(step.x, step.y), math.atan2(step.y, step.x)
            if length <= self._baseline:
                # The same spot on another visit, which gives a link but no nearness.
                if not steps and abs(other - number) > 2 * stride:
                    steps[other] = step._replace(x=step.x or 1e-9)
            elif len(chosen) == _MOST or (len(chosen) > 1 and length > _RANGE * chosen[0][0]):
                break
            elif all(abs(wrap(bearing - taken)) > _APART for _, taken in chosen) and (
                not chosen or length < 2 * _RANGE * chosen[0][0]
            ):
                steps[other] = step
                chosen.append((length, bearing))
        return steps

    def _by_parallax(self, number: int, steps: dict[int, Pose]) -> _Found:
        links, scales, votes, against = [], dict[int, float](), [], 0
        motions: dict[int, Motion] = {}
        for other, step in steps.items():
            seen, motion = confirm_motion(self._panorama(number), self._panorama(other), step)
            link = link_by_poses(other, step)
            is_clear = seen.support >= _CLEAR_SUPPORT * self._site.survey.support
            if link.length <= self._baseline:
                links += [link] * (is_clear and seen.parallax < 3 * _BASELINE)
            elif motion:
                links += [link] * is_clear
                motions[other], scales[other] = motion, seen.parallax / link.length
                # Poses agree best within a pass, so a neighbour in it has two votes on the scale.
                votes += [scales[other]] * (
                    1 + (abs(other - number) <= 2 * self._site.survey.stride)
                )
            else:
                against += is_clear and seen.parallax > LEAST_PARALLAX
        contradicted = against > max(1, len(motions))
        if not motions:
            return _Found(links, None, contradicted)
        typical = statistics.median_high(votes)
        agreeing = [
            m for n, m in motions.items() if 1 / _ODD_SCALE < scales[n] / typical < _ODD_SCALE
        ]
        return _Found(links, fuse_nearness(agreeing, typical), contradicted)


def _look_alike(site: MapEditor, number: int, others: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which of some places have keys nearer place `number`'s than most decoys do."""
    key = site.index.keys(np.array([number])).astype(np.float32)
    apart = np.linalg.norm(site.index.keys(others) - key, axis=1)
    return np.asarray(
        apart < np.quantile(np.linalg.norm(site.header.decoy_keys - key, axis=1), 0.25)
    )
