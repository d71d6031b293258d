"""From a belief over some places, and the poses found against them, to one fix."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from panoloc.geometry import Pose3D, wrap
from panoloc.localization.fix import Candidate, Fix, Reason
from panoloc.localization.poses import PoseHypothesis, fused_pose
from panoloc.localization.ranking import BESIDE, Doubles, Ranking
from panoloc.localization.verification import Hypothesis, Observation
from panoloc.maps import Map
from panoloc.registration.levelling import levelling
from panoloc.registration.pairs import VIEW_STEP

_CANDIDATES = 20  # Papers on place recognition give recall at N up to this.
_TRUSTED = 0.0  # The evidence from which a hypothesis' pose is worth having.
# Beside one with so much more evidence, it is not; unless it has the second figure itself.
_OUTDONE, _SURE = 4.0, 4.0
_STICKY = 0.04  # A place is left only for one nearer by this share of the scene's distance.
_LOOK = 8  # The power of its likeness that tells the nearest of some forward views, on real routes.
_ANOTHER_ROOM = 1.0  # A step as long as the scene is far.
_LONE_ERROR = 1.0  # Metres: the uncertainty at a place with no edge, so no spacing to go by.
_UNMEASURED_TURN = 0.2  # Radians: the error of a yaw from appearance alone, or of a level camera.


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
    least = min(max(seen.evidence[best] - _OUTDONE, _TRUSTED), _SURE)
    trusted = {at: h for at, h in seen.hypotheses.items() if at == best or h.evidence > least}
    if seen.query.kind == "forward":  # A narrow view's few patches fit any pose by luck.
        trusted = {at: h for at, h in trusted.items() if h.found.is_refined}
    strongest = max(map(_strength, trusted.values()), default=0.0)
    poses = {
        at: PoseHypothesis.of(h.keyframe, h.found.estimate, strongest / _strength(h))
        for at, h in trusted.items()
        if h.keyframe.is_metric
    }
    beside = _one_answer(site, ranking, best, trusted, poses)
    confidence = min(1.0, float(belief[beside].sum())) * _tells_where(
        site, seen, best, trusted, poses
    )
    if confidence < min_confidence:
        mapped = Reason.AMBIGUOUS if belief.sum() > 0.5 or seen.query.is_bare else Reason.UNMAPPED
        reason = Reason.BLANK if seen.query.blank else mapped
        return Fix(confidence, candidates=_candidates(ranking, order), time=time, reason=reason)

    trusted = _finest({at: h for at, h in trusted.items() if beside[at]})
    fused = (
        fused_pose([poses[at] for at in trusted])
        if trusted.keys() <= poses.keys() and trusted
        else None
    )
    if fused:
        apart = {
            at: fused.pose.distance_to(h.keyframe.pose) / fused.distance
            for at, h in trusted.items()
        }
    elif trusted and seen.query.kind != "forward":  # Whose depths are too rough to compare steps.
        apart = {at: h.found.estimate.parallax for at, h in trusted.items()}
    else:  # A place is left for one that is a third likelier.
        weights = belief * np.maximum(ranking.likeness, 0.01) ** (_LOOK if seen.hypotheses else 0)
        apart = {
            at: -0.14 * math.log(weights[at] + 1e-300) for at in np.flatnonzero(beside).tolist()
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


def _tells_where(
    site: Map,
    seen: Observation,
    best: int,
    trusted: Mapping[int, Hypothesis],
    poses: Mapping[int, PoseHypothesis],
) -> float:
    """The chance that the answer is of use, if the best place is the right one."""
    if best in poses:  # With no depths to go by, the pose may still be open.
        return -math.expm1(-((poses[best].distance / (poses[best].error + 1e-9)) ** 2))
    if best in trusted and not trusted[best].keyframe.features.is_sparse:
        # With no metres the place is the answer, and it may have been seen from the next room.
        nearest = min(each.found.estimate.parallax for each in trusted.values())
        return 1 / (1 + (nearest / _ANOTHER_ROOM) ** 8)
    if seen.query.kind == "forward" and seen.hypotheses and not trusted and site.has_poses:
        # The look alone gives no heading before a bare wall; nor in a bend, where the next place
        # faces another way.
        links = site.links(int(seen.ranking.places[best]))
        if seen.query.is_bare or any(abs(link.turn) > _UNMEASURED_TURN for link in links):
            return 0.5
    return 1.0


def _finest(hypotheses: dict[int, Hypothesis]) -> dict[int, Hypothesis]:
    """Without those by codes, unless they outdo those by patches."""
    near = [each.found for each in hypotheses.values() if each.found.consensus is None]
    best = max(near, key=lambda found: found.aligned, default=None)
    return {
        at: each
        for at, each in hypotheses.items()
        if each.found.consensus is None or best is None or each.found.outdoes(best)
    }


def _one_answer(
    site: Map,
    ranking: Ranking,
    best: int,
    trusted: Mapping[int, Hypothesis],
    poses: Mapping[int, PoseHypothesis],
) -> NDArray[np.bool_]:
    """Which ranked places put the query where the best one does."""
    start = int(ranking.places[best])
    beside = (ranking.places[:, None] == site.graph.around(start, BESIDE)).any(axis=1)
    for at in trusted if best in trusted else ():
        if at in poses and best in poses:
            beside[at] = poses[at].agrees_with(poses[best])
        elif not beside[at]:  # The query may lie between them, as far from each as it looks.
            between = sum(trusted[each].found.estimate.parallax for each in (at, best)) / VIEW_STEP
            reach = BESIDE + min(between, BESIDE)
            beside[at] = ranking.places[at] in site.graph.around(start, reach)
    return np.asarray(beside)


def _fix(
    site: Map,
    seen: Observation,
    at: int,
    hypothesis: Hypothesis | None,
    fused: PoseHypothesis | None,
    fix: Fix,
) -> Fix:
    """The fix with its pose and heading, if the place at this position is the nearest."""
    number = int(seen.ranking.places[at])
    up = seen.query.capture.up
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


def _candidates(ranking: Ranking, order: NDArray[np.intp]) -> tuple[Candidate, ...]:
    order = order[:_CANDIDATES]
    yaws = [None] * len(order) if ranking.yaw is None else ranking.yaw[order].tolist()
    places, similarities = ranking.places[order].tolist(), ranking.similarity[order].tolist()
    return tuple(map(Candidate, places, similarities, yaws, strict=True))
