"""From a belief over some places, and the poses found against them, to one fix."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D, wrap
from panoloc.localization.fix import Candidate, Fix, Reason
from panoloc.localization.ranking import Doubles, Ranking
from panoloc.localization.verification import BESIDE, Hypothesis, Observation
from panoloc.maps import Map
from panoloc.registration.levelling import levelling

_CANDIDATES = 10
# Two poses are one answer within this share of the scene's distance, and so many radians.
_SAME_SPOT, _SAME_WAY = 0.3, 0.35
_TRUSTED = 0.0  # The evidence from which a hypothesis' pose is worth having.
# A keyframe's own pose errs as a step of this share of the scene's distance does.
_OWN_STEP = 0.3
_STICKY = 0.04  # A place is left only for one nearer by this share of the scene's distance.
_LONE_ERROR = 1.0  # Metres: the uncertainty at a place with no edge, so no spacing to go by.
_UNMEASURED_TURN = 0.2  # Radians: the error of a yaw from appearance alone, or of a level camera.


class PoseHypothesis(NamedTuple):
    """A query's view in the frame of the map's poses.

    Attributes:
        covariance: As in `PoseEstimate`, in the map's axes.
        distance: To the scene, typically.
    """

    pose: Pose3D
    covariance: Doubles
    distance: float

    @classmethod
    def of(cls, hypothesis: Hypothesis, best: Hypothesis) -> PoseHypothesis:
        keyframe, estimate = hypothesis.keyframe, hypothesis.found.estimate
        distance, misfit, turn = (
            1 / keyframe.depths.typical,
            keyframe.quality.misfit,
            np.zeros((6, 6)),
        )
        turn[:3, :3] = turn[3:, 3:] = keyframe.pose.rotation
        # The map's own errors, as its neighbours showed them. A poorer fit has more of them.
        share = (
            misfit
            * (estimate.parallax + _OWN_STEP)
            * max(1.0, _strength(best) / _strength(hypothesis))
        )
        covariance = turn @ estimate.covariance @ turn.T
        covariance.flat[::7] += ((share * distance) ** 2,) * 3 + (share**2,) * 3
        return cls(keyframe.pose.compose(estimate.pose), covariance, distance)

    @property
    def error(self) -> float:
        return math.sqrt(self.covariance[0, 0] + self.covariance[1, 1])

    def agrees_with(self, other: PoseHypothesis) -> bool:
        reach = _SAME_SPOT * self.distance + 3 * math.hypot(self.error, other.error)
        return (
            self.pose.distance_to(other.pose) < reach
            and abs(wrap(self.pose.yaw - other.pose.yaw)) < _SAME_WAY
        )


def _strength(hypothesis: Hypothesis) -> float:
    return math.sqrt((hypothesis.found.score + 0.01) * (hypothesis.found.aligned + 3))


def fuse(
    site: Map,
    seen: Observation,
    belief: Doubles,
    min_confidence: float,
    held: int | None = None,
    *,
    stands: bool = False,
) -> Fix:
    """Name the nearest of the believed places, with the best pose that they give.

    Args:
        belief: Each ranked place's probability.
        held: The place last reported. It is kept if about as near as any, or if the robot `stands`.
    """
    ranking, time = seen.ranking, seen.query.time
    order = np.lexsort((-ranking.similarity, -seen.evidence, -belief))
    best = int(order[0])
    trusted = {at: h for at, h in seen.hypotheses.items() if at == best or h.evidence > _TRUSTED}
    strongest = max(trusted.values(), key=_strength, default=None)
    poses = {
        at: PoseHypothesis.of(h, strongest)
        for at, h in trusted.items()
        if h.keyframe.is_metric and strongest
    }
    beside = (ranking.places[:, None] == site.graph.around(int(ranking.places[best]), BESIDE)).any(
        axis=1
    )
    for at in poses if best in poses else ():
        beside[at] = poses[at].agrees_with(poses[best])
    confidence = min(1.0, float(belief[beside].sum()))
    if confidence < min_confidence:
        mapped = Reason.AMBIGUOUS if belief.sum() > 0.5 else Reason.UNMAPPED
        reason = Reason.BLANK if seen.query.blank else mapped
        return Fix(confidence, candidates=_candidates(ranking, order), time=time, reason=reason)

    trusted = {at: h for at, h in trusted.items() if beside[at]}
    fused = (
        _fused([poses[at] for at in trusted])
        if trusted.keys() <= poses.keys() and trusted
        else None
    )
    if fused:
        apart = {
            at: fused.pose.distance_to(h.keyframe.pose) / fused.distance
            for at, h in trusted.items()
        }
    elif trusted:
        apart = {at: h.found.estimate.parallax for at, h in trusted.items()}
    else:  # A place is left for one that is a third likelier.
        apart = {
            at: -0.14 * math.log(belief[at] + 1e-300) for at in order[:3].tolist() if beside[at]
        }
    for at in np.flatnonzero(beside & (ranking.places == held)).tolist():
        if stands or at in apart:
            apart[at] = -math.inf if stands else apart[at] - _STICKY
    at = min(apart, key=apart.__getitem__)
    candidates = _candidates(ranking, np.append(at, order[order != at]))
    return _fix(
        site,
        seen,
        at,
        trusted.get(at),
        fused,
        Fix(confidence, candidates[0].place, candidates=candidates, time=time),
    )


def _fix(
    site: Map,
    seen: Observation,
    at: int,
    hypothesis: Hypothesis | None,
    fused: PoseHypothesis | None,
    fix: Fix,
) -> Fix:
    """The fix with its pose and heading, if the place at this position is the nearest."""
    number, up = int(seen.ranking.places[at]), seen.query.capture.up
    own = (hypothesis.keyframe.place if hypothesis else site.place(number)).pose3d
    yaw = None if seen.ranking.yaw is None else float(seen.ranking.yaw[at])
    yaw = hypothesis.found.estimate.pose.yaw if hypothesis else yaw
    if fused:
        pose, covariance = fused.pose, fused.covariance
        if up[2] < 1:
            pose = Pose3D.from_matrix(pose[:3], pose.rotation @ levelling(up))
        return fix.at(pose, covariance, wrap(pose.yaw - own.yaw) if own else yaw)
    if own is None:
        return fix.at(None, None, yaw)
    # Only the place is known, so the robot may be anywhere up to its neighbours.
    error = site.graph.spacing(number) or _LONE_ERROR
    turns = (_UNMEASURED_TURN**2,) * 2 + ((math.pi**2 / 3 if yaw is None else _UNMEASURED_TURN**2),)
    return fix.at(
        own._replace(yaw=wrap(own.yaw + (yaw or 0.0))), np.diag((error**2 / 2,) * 3 + turns), yaw
    )


def _fused(hypotheses: Sequence[PoseHypothesis]) -> PoseHypothesis:
    """A robust product of Gaussians, so that a pass whose poses disagree is outvoted."""
    first = min(hypotheses, key=lambda each: each.error)
    if len(hypotheses) == 1:
        return first
    origin = first.pose
    offsets = np.array(
        [[a - b for a, b in zip(each.pose, origin, strict=True)] for each in hypotheses]
    )
    offsets[:, 3:] = wrap(offsets[:, 3:])
    rates = _angle_rates(origin)
    offsets = offsets @ rates.T
    informations = np.linalg.inv([each.covariance for each in hypotheses])
    pulls, misses = (informations @ offsets[..., None])[..., 0], offsets
    for _ in range(3):
        # Cauchy's weights. Six unknowns put a right hypothesis about 2.4 standard errors off.
        weights = 1 / (1 + np.einsum("ni,nij,nj->n", misses, informations, misses) / 36)
        covariance = np.linalg.inv(np.einsum("n,nij->ij", weights, informations))
        shift = covariance @ (weights @ pulls)
        misses = offsets - shift
    # Keyframes share most of their errors, so many are hardly better than one.
    scatter = np.einsum("n,ni,nij,nj->", weights, misses, informations, misses) / 6
    covariance *= max(weights.sum() / 2, scatter, 1)
    x, y, z, yaw, pitch, roll = (np.linalg.solve(rates, shift) + origin).tolist()
    return PoseHypothesis(Pose3D(x, y, z, wrap(yaw), pitch, roll), covariance, first.distance)


def _angle_rates(pose: Pose3D) -> NDArray[np.float64]:
    """From small changes in a nearly level pose's fields to the errors that a covariance has."""
    cos, sin, rates = math.cos(pose.yaw), math.sin(pose.yaw), np.eye(6)
    rates[3:, 3:] = (0, -sin, cos), (0, cos, sin), (1, 0, 0)
    return rates


def _candidates(ranking: Ranking, order: NDArray[np.intp]) -> tuple[Candidate, ...]:
    order = order[:_CANDIDATES]
    yaws = [None] * len(order) if ranking.yaw is None else ranking.yaw[order].tolist()
    places, similarities = ranking.places[order].tolist(), ranking.similarity[order].tolist()
    return tuple(map(Candidate, places, similarities, yaws, strict=True))
