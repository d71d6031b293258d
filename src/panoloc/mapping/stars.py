"""A keyframe against all its neighbours: the depths of its landmarks, and their relative poses.

Each pair is matched with unknown depths, which gives a direction but no length. Two steps out of
one keyframe see the same landmarks, so their depths tell the ratio of the lengths. That puts every
neighbour in one unit, the keyframe's own scene distance. Given poses say what that is in metres.
"""

import math
import statistics
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from panoloc.geometry import Pose3D, wrap
from panoloc.mapping.doubts import mirror_fit
from panoloc.mapping.measurements import BASELINE, CLEAR_SCORE, Measurement, at_usual_step
from panoloc.maps import Keyframe, Map
from panoloc.registration.depth import PAIR_ERROR, Depths, fuse_depths
from panoloc.registration.far import Course
from panoloc.registration.pairs import (
    FEW_CORNERS,
    LEAST_PARALLAX,
    VIEW_STEP,
    Registration,
    register,
    register_along,
    register_far,
)
from panoloc.registration.solver import PoseEstimate, Prior, solve

# Radians by which a step's direction and yaw may differ between poses and views.
_OFF_COURSE, _OFF_YAW = 0.7, 0.25
_AS_ROLLED = 0.1  # Radians off its given course at which a forward step is measured again.
# A pair whose scale is off the others' by this logarithm has a pose from a pass that disagrees.
_ODD_SCALE = math.log(1.8)
_SHARED = 6  # Landmarks that two steps must both measure, to compare their lengths.
_MUCH = 1.5  # A ratio of lengths that no error of measurement explains.


class Star(NamedTuple):
    """What its neighbours say of a keyframe.

    Attributes:
        depths: In units of its scene distance.
        metres: That distance, if poses give it.
        score: As in `Quality`, if any neighbour tells it.
        look_alike: As in `Quality`.
        misfits: For each neighbour with a pose, the share of the step by which the images differ.
    """

    depths: Depths
    measurements: Mapping[int, Measurement]
    metres: float | None
    score: float | None
    misfits: list[float]
    look_alike: float


def measure_star(
    site: Map, number: int, others: Collection[int], trusted: Mapping[int, float]
) -> Star:
    """`trusted` neighbours are of the same drive, whose poses agree best with the keyframe's. Each
    is given with how many distinct views later it was passed."""
    host = site.keyframe(number)
    found = dict[int, Registration]()
    steps = dict[int, Pose3D]()
    odd = set()
    for other in others:
        keyframe = site.keyframe(other)
        step = host.pose.step_to(keyframe.pose) if host.is_metric and keyframe.is_metric else None
        found[other] = _registered(host, keyframe, step)
        if step is not None and _agrees(found[other].estimate, step):
            steps[other] = step
        elif step is not None:
            odd.add(other)
    # Between sparse keyframes, a match that the poses don't bear out is no match.
    found = {n: each for n, each in found.items() if not (n in odd and each.consensus is not None)}
    usable = {
        n: each.estimate
        for n, each in found.items()
        if each.score >= CLEAR_SCORE * (0.6 if n in steps else 1)
        and each.estimate.parallax >= BASELINE
    }
    if not (steps or host.features.view.wraps):
        for n in _flipped(usable, trusted):
            del usable[n]
    lengths = {
        n: math.hypot(*step[:3]) for n, step in steps.items() if n in usable and any(step[:3])
    }
    for n in _repeats(lengths, {n: usable[n].parallax for n in lengths}):
        del usable[n], lengths[n]
    guess = Depths.unknown(host.features.landmarks.rays)
    pair_error = PAIR_ERROR
    if lengths:
        scales = {n: length / usable[n].parallax for n, length in lengths.items()}
        unit = statistics.median_low(scales[n] for n in scales for _ in range(1 + (n in trusted)))
        factors = {
            n: scale / unit
            for n, scale in scales.items()
            if abs(math.log(scale / unit)) < _ODD_SCALE or host.features.is_sparse
        }
        # Poses that are off course are as far off in length, and so is a depth from them.
        pair_error += statistics.median(_angle(usable[n].pose, steps[n]) for n in factors)
        usable = {n: _on_course(usable[n], steps[n]) for n in factors}
    else:
        factors = _common_scale(usable)
    depths = _fused(guess, usable, factors, pair_error)
    measurements = {}
    for n, each in found.items():
        estimate = _against(each.estimate, depths, factors.get(n)) if factors else each.estimate
        measurements[n] = Measurement.of(estimate, each.score)._replace(contradicts=n in odd)
    votes = [
        lengths[n] / measurements[n].parallax for n in lengths for _ in range(1 + (n in trusted))
    ]
    metres = statistics.median(votes) if votes else None
    misfits = [
        math.dist(measurements[n].pose.position * metres, steps[n][:3]) / lengths[n]
        for n in lengths
        if metres
    ]
    scores = [
        at_usual_step(found[n].rough.score, e.parallax)
        for n, e in usable.items()
        if found[n].consensus is None
    ]
    return Star(
        depths,
        measurements,
        metres,
        statistics.median(scores) if scores else None,
        misfits,
        mirror_fit(site, host, depths, next(iter(usable), number)),
    )


def _repeats(lengths: Mapping[int, float], parallaxes: Mapping[int, float]) -> list[int]:
    """The steps that have matched one shelf or door with the next, which then seems hardly to have
    moved. A long step loses the near landmarks, but its parallax still grows at least as the root
    of its length."""
    growths = {n: parallaxes[n] / math.sqrt(length) for n, length in lengths.items()}
    return [
        n
        for n, length in lengths.items()
        if any(_MUCH * lengths[other] < length and growths[other] > growths[n] for other in lengths)
    ]


def _registered(host: Keyframe, other: Keyframe, step: Pose3D | None) -> Registration:
    ours, theirs = host.features, other.features
    course = step and Course.along(step, is_given=True)
    if ours.is_sparse and theirs.is_sparse:
        return register_far(ours, theirs, None, course)
    found = register(ours, theirs, None, None if step is None else step.yaw)
    if ours.view.wraps:
        return found
    if step is not None and _angle(found.estimate.pose, step) > _AS_ROLLED:
        # A forward camera was taken to have rolled, and its poses say otherwise.
        given = register_along(ours, theirs, step)
        found = given if given.aligned > max(found.aligned / 2, _SHARED) else found
    # A long step ahead makes patches too large to match. Codes would take a turn for a step aside,
    # so they need the course.
    if course and found.corner_share < 2 * FEW_CORNERS:
        far = register_far(ours, theirs, None, course)
        found = far if far.corners > max(found.corners, _SHARED) else found
    return found


def _flipped(estimates: Mapping[int, PoseEstimate], later: Mapping[int, float]) -> list[int]:
    """In a tight bend, a forward camera's few edges fit a step back as well as one on. These
    neighbours lie on the wrong side for when they were passed, though others don't."""
    wrong = [n for n, each in estimates.items() if each.pose.x * later.get(n, 0) < 0]
    return wrong if len(wrong) < len(estimates) else []


def _agrees(estimate: PoseEstimate, step: Pose3D) -> bool:
    on_course = _angle(estimate.pose, step) < _OFF_COURSE or estimate.parallax < 2 * LEAST_PARALLAX
    return on_course and abs(wrap(estimate.pose.yaw - step.yaw)) < _OFF_YAW


def _angle(one: Pose3D, other: Pose3D) -> float:
    """Between the directions of two steps."""
    lengths = math.hypot(*one[:3]) * math.hypot(*other[:3])
    return (
        math.acos(min(max(float(one.position @ other.position) / lengths, -1), 1))
        if lengths
        else 0.0
    )


def _on_course(estimate: PoseEstimate, step: Pose3D) -> PoseEstimate:
    """Solved again near a given step, so that its depths lead a query to the given poses."""
    length = estimate.parallax
    pose = step.scaled(length / math.hypot(*step[:3]))
    prior = Prior.given(pose, length)
    start = pose._replace(pitch=estimate.pose.pitch, roll=estimate.pose.roll)
    return solve(estimate.matches, estimate.depths, prior, start, estimate.fitted, 0.02)


def _common_scale(estimates: Mapping[int, PoseEstimate]) -> dict[int, float]:
    """The factor that brings each pair's lengths to the unit of the best, where there is one."""
    order = sorted(
        estimates, key=lambda n: -estimates[n].score * min(estimates[n].parallax, VIEW_STEP)
    )
    factors = dict.fromkeys(order[:1], 1.0)
    for n in order[1:]:
        depths = _fused(estimates[n].depths, estimates, factors)
        if (factor := _length_factor(estimates[n], depths)) is not None:
            factors[n] = factor
    return factors


def _length_factor(estimate: PoseEstimate, depths: Depths) -> float | None:
    """The weighted median of what each landmark that both measure says."""
    own, theirs = estimate.measured, depths.mean
    variances = 1 / (estimate.information * own**2 + 1e-9) + np.square(
        depths.sigma / (theirs + 1e-9)
    )
    shared = (own > 0) & (variances < 0.3**2)
    if shared.sum() < _SHARED:
        return None
    return float(
        np.quantile(
            (own / (theirs + 1e-9))[shared],
            0.5,
            weights=variances[shared] ** -0.5,
            method="inverted_cdf",
        )
    )


def _fused(
    guess: Depths,
    estimates: Mapping[int, PoseEstimate],
    factors: Mapping[int, float],
    error: float = PAIR_ERROR,
) -> Depths:
    if not factors:
        return guess
    measured = [estimates[n].measured / factor for n, factor in factors.items()]
    return fuse_depths(
        guess,
        measured,
        [estimates[n].information * factor**2 for n, factor in factors.items()],
        error,
    )


def _against(estimate: PoseEstimate, depths: Depths, factor: float | None) -> PoseEstimate:
    """The same matches, solved again with the keyframe's depths."""
    factor = factor or 1.0
    pose = estimate.pose.scaled(factor)
    last = estimate.prior
    prior = Prior(last.grounded(pose), height=last.height, aside=last.aside, up=last.up)
    return solve(estimate.matches, depths, prior, pose, estimate.fitted / np.float32(factor), 0.004)
