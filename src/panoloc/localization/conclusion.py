"""From a belief over some places to one fix."""

import math
from operator import mul
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose, wrap
from panoloc.localization.fix import Candidate, Fix
from panoloc.localization.matches import Doubles, Matches
from panoloc.maps import Map
from panoloc.parallax.motion import LEAST_SUPPORT, Motion

_CANDIDATES = 10
# With poses, places within this many distinct views' distance are no rivals.
_NEAR_VIEWS = 2.5
# A place with less belief is not worth reading about.
_NEGLIGIBLE = 0.005
# Shares of the scene's distance: the least error of a position found by parallax, and how far two
# such positions may differ before they count as rivals.
_LEAST_ERROR, _AGREEMENT = 0.006, 0.12
# Errors in nearness make the error of a step grow with its length.
_ERROR_PER_STEP = 0.15
# The share of the map's usual support that a step in metres has when all is well.
_GOOD_FIT = 0.75
# A step of less support than this share of the best one's has probably gone wrong.
_PEER_SUPPORT = 0.6
# A place is left for a nearer one only when that is nearer by this factor, and by this share of
# the scene's distance.
_STICKINESS, _STICKY_MARGIN = 1.15, 0.025
# Metres: the uncertainty in a map of one spot, which has no spacing to go by.
_LONE_ERROR = 1.0


class _Sighting(NamedTuple):
    at: int
    motion: Motion
    origin: Pose
    pose: Pose
    variance: float


def conclude(
    site: Map,
    matches: Matches,
    belief: Doubles,
    min_confidence: float,
    held: int | None = None,
    stands: bool = False,
) -> Fix:
    """Name the nearest of the believed places, with the best pose that they give.

    Args:
        belief: Each matched place's probability.
        held: The place last reported. It is kept if about as near as any, or if the robot `stands`.
    """
    order = np.lexsort((-matches.similarity, -matches.evidence, -belief))
    near = _no_rivals(site, matches, belief, int(order[0]))
    confidence = min(1.0, float(belief[near].sum()))
    if confidence < min_confidence:
        return Fix(confidence, candidates=_candidates(matches, order))

    motions = _trusted(matches, near)
    sightings = _sightings(matches, motions)
    pose, uncertainty = _fused(sightings, site.survey.support) if sightings else (None, None)
    margin = 1e-12
    if pose:
        margin = _STICKY_MARGIN / sightings[0].motion.typical
        distances = {s.at: pose.distance_to(s.origin) for s in sightings}
    elif motions:
        margin = _STICKY_MARGIN
        distances = {at: motion.parallax for at, motion in motions.items()}
    else:
        distances = {at: (belief[at] + 1e-12) ** -0.5 for at in order[:3].tolist() if near[at]}
    for at in np.flatnonzero(near & (matches.places == held)).tolist():
        if stands or at in distances:
            distances[at] = -math.inf if stands else distances[at] / _STICKINESS - margin
    at = min(distances, key=distances.__getitem__)

    own = _pose_of(site, matches, at)
    yaw = None if matches.yaw is None else float(matches.yaw[at])
    yaw = (
        wrap(pose.yaw - own.yaw) if pose and own else motions[at].step.yaw if at in motions else yaw
    )
    if own and not pose:
        pose = own._replace(yaw=wrap(own.yaw + (yaw or 0.0)))
        uncertainty = site.survey.spacing * site.survey.stride or _LONE_ERROR
    candidates = _candidates(matches, np.append(at, order[order != at]))
    return Fix(confidence, candidates[0].place, pose, uncertainty, yaw, candidates)


def beside(site: Map, places: NDArray[np.intp], best: int, slack: int = 0) -> NDArray[np.bool_]:
    """Which places are the best one or beside it, so that they are no rivals to it."""
    centres = np.array([best, *(link.to for link in site.links(best))])
    return np.asarray(abs(places[:, None] - centres).min(axis=1) <= site.survey.stride + slack)


def _no_rivals(site: Map, matches: Matches, belief: Doubles, best: int) -> NDArray[np.bool_]:
    """The places close to the best: by their poses, or else by the links."""
    survey, here = site.survey, _pose_of(site, matches, best)
    near = abs(matches.places - matches.places[best]) <= survey.stride
    doubted = {*matches.motions, *np.flatnonzero(belief > _NEGLIGIBLE).tolist()}
    if here:
        reach = _NEAR_VIEWS * survey.spacing * survey.stride
        for at in doubted:
            there = _pose_of(site, matches, at)
            near[at] = here.distance_to(there) <= reach if there else near[at]
    if not all(near[at] for at in doubted):
        near |= beside(site, matches.places, int(matches.places[best]))
    return np.asarray(near)


def _pose_of(site: Map, matches: Matches, at: int) -> Pose | None:
    if site.survey.has_poses and not matches.poses.get(at):
        matches.poses[at] = site.place(int(matches.places[at])).pose
    return matches.poses.get(at)


def _trusted(matches: Matches, near: NDArray[np.bool_]) -> dict[int, Motion]:
    motions = {at: motion for at, motion in matches.motions.items() if near[at]}
    least = max([LEAST_SUPPORT, *(_PEER_SUPPORT * motion.support for motion in motions.values())])
    return {at: motion for at, motion in motions.items() if motion.support >= least}


def _sightings(matches: Matches, motions: dict[int, Motion]) -> list[_Sighting]:
    sightings = []
    for at, motion in motions.items():
        if motion.metric and (pose := matches.poses[at]):
            length = math.hypot(motion.step.x, motion.step.y)
            variance = motion.error**2 + (_ERROR_PER_STEP * length) ** 2
            variance += (_LEAST_ERROR / motion.typical) ** 2
            sightings.append(_Sighting(at, motion, pose, pose.compose(motion.step), variance))
    return sightings


def _fused(sightings: list[_Sighting], usual_support: float) -> tuple[Pose, float]:
    """A robust mean, so that a place from a pass whose poses disagree is outvoted."""
    base = [s.motion.support / s.variance for s in sightings]
    surest = sightings[base.index(max(base))]
    first, nearness = surest.pose, surest.motion.typical
    spots = [complex(s.pose.x, s.pose.y) for s in sightings]
    turns = [wrap(s.pose.yaw - first.yaw) for s in sightings]
    spot, turn = complex(first.x, first.y), 0.0
    for _ in range(3):
        weights = [
            weight / (1 + (abs(at - spot) * nearness / _AGREEMENT) ** 2 + ((yaw - turn) / 0.2) ** 2)
            for weight, at, yaw in zip(base, spots, turns, strict=True)
        ]
        total = sum(weights)
        spot, turn = (
            sum(map(mul, weights, spots, strict=True)) / total,
            sum(map(mul, weights, turns, strict=True)) / total,
        )
    scatter = sum(map(mul, weights, (abs(at - spot) ** 2 for at in spots), strict=True)) / total
    variance = 1 / sum(1 / s.variance for s in sightings)
    # Steps that fit poorly, as beyond the map's edge, err together and so seem to agree.
    poorness = max(1.0, _GOOD_FIT * usual_support / max(s.motion.support for s in sightings))
    error = math.sqrt((variance + scatter) / 2) * poorness**3
    return Pose(spot.real, spot.imag, wrap(first.yaw + turn)), error


def _candidates(matches: Matches, order: NDArray[np.intp]) -> tuple[Candidate, ...]:
    order = order[:_CANDIDATES]
    yaws = [None] * len(order) if matches.yaw is None else matches.yaw[order].tolist()
    places, similarities = matches.places[order].tolist(), matches.similarity[order].tolist()
    return tuple(map(Candidate, places, similarities, yaws, strict=True))
