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
from numpy.typing import NDArray

from panoloc.geometry import Pose3D, wrap
from panoloc.localization.confidence import appearance_terms, rivals, terms_of, weighed
from panoloc.localization.query import Query
from panoloc.localization.ranking import rerank
from panoloc.maps import Keyframe, Map
from panoloc.registration.capture import Capture
from panoloc.registration.depth import PAIR_ERROR, Depths, fuse_depths
from panoloc.registration.far import Course
from panoloc.registration.features import Features
from panoloc.registration.pairs import (
    FEW_CORNERS,
    LEAST_PARALLAX,
    VIEW_STEP,
    Registration,
    near_pose,
    register,
    register_along,
    register_far,
    register_near,
)
from panoloc.registration.solver import PoseEstimate, Prior, solve
from panoloc.view import View

#: Views with this inlier score show the same place.
CLEAR_SCORE = 0.24
_BASELINE = 0.04  # A shorter step, as a share of the scene's distance, measures no depth.
# Radians by which a step's direction and yaw may differ between poses and views.
_OFF_COURSE, _OFF_YAW = 0.7, 0.25
_AS_ROLLED = 0.1  # Radians off its given course at which a forward step is measured again.
# A pair whose scale is off the others' by this logarithm has a pose from a pass that disagrees.
_ODD_SCALE = math.log(1.8)
_SHARED = 6  # Landmarks that two steps must both measure, to compare their lengths.
_MANY_LOOK_ALIKES = 0.8  # As in the most repetitive of the simulated buildings.
_EACH_SIDE = 3.0  # Inliers. Fewer fit by chance.
# Shares of the scene's distance: half of a robot's width; and how far below the camera a landmark
# is not yet the floor.
_WAY, _BELOW = 0.04, 0.2
_MUCH = 1.5  # A ratio of lengths, or of parallaxes, that no error of measurement explains.
_FADE = 1.2  # The inlier score falls by this share for each unit of parallax.


class Measurement(NamedTuple):
    """One neighbour, seen from a keyframe.

    Attributes:
        pose, covariance: As in `PoseEstimate`, in units of the keyframe's scene distance.
        is_in_sight: Both see the same things on either side of the line between them. A wall
            across that line would hide those of one side.
        contradicts: The given poses put it elsewhere.
    """

    pose: Pose3D
    covariance: NDArray[np.float64]
    score: float
    is_in_sight: bool
    contradicts: bool = False

    @classmethod
    def of(cls, estimate: PoseEstimate, score: float) -> Measurement:
        typical, pose = estimate.depths.typical, estimate.pose
        units = np.repeat([typical, 1], 3)
        in_sight = estimate.parallax < _BASELINE or _is_clear(estimate)
        return cls(
            pose.scaled(typical),
            estimate.covariance * np.outer(units, units),
            score,
            in_sight,
        )

    def reversed(self) -> Measurement:
        """The keyframe seen from the neighbour, as if their scenes were equally far."""
        turn = np.kron(np.eye(2), self.pose.rotation.T)
        return self._replace(
            pose=self.pose.inverse(), covariance=4 * turn @ self.covariance @ turn.T
        )

    @property
    def parallax(self) -> float:
        return math.hypot(*self.pose[:3])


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


def _is_clear(estimate: PoseEstimate) -> bool:
    """Whether both views see past each side of the line between them, and nothing stands on it."""
    (x, y, z), depths = estimate.matches.reference, estimate.depths
    step = complex(estimate.pose.x, estimate.pose.y) * depths.typical
    along = (x + 1j * y) * abs(step) / (step + 1e-12)
    sides = estimate.inliers[along.imag > 0].sum(), estimate.inliers[along.imag < 0].sum()
    far = depths.typical / (depths.mean + 1e-9)
    points, heights = along * far, z * far
    is_between = (depths.guessed == 0) & (points.real > 0) & (points.real < abs(step))
    in_the_way = is_between & (abs(points.imag) < _WAY) & (heights > -_BELOW) & (heights < _WAY)
    return bool(min(sides) >= _EACH_SIDE and in_the_way.sum() < 2)


def at_usual_step(score: float, parallax: float) -> float:
    """The inlier score that the same views would have if they were one distinct view apart."""
    return score * math.exp(_FADE * (min(parallax, 4 * VIEW_STEP) - VIEW_STEP))


def measure_star(
    site: Map, number: int, others: Collection[int], trusted: Collection[int] = ()
) -> Star:
    """`trusted` neighbours are of the same drive, whose poses agree best with the keyframe's."""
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
        and each.estimate.parallax >= _BASELINE
    }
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
        _look_alike(site, host, depths, next(iter(usable), number)),
    )


def _repeats(lengths: Mapping[int, float], parallaxes: Mapping[int, float]) -> list[int]:
    """The steps that show far less parallax than one much shorter does. They have matched one
    shelf or door with the next, which then seems not to have moved."""
    return [
        n
        for n, length in lengths.items()
        if any(
            _MUCH * lengths[other] < length and parallaxes[other] > _MUCH * parallaxes[n]
            for other in lengths
        )
    ]


def confidence_in(site: Map, number: int, other: int) -> float:
    """Of the fix that another keyframe, as a query, would get from this one alone."""
    host = site.keyframe(number)
    features = site.keyframe(other).features
    match = register_far if host.features.is_sparse else register
    found = match(host.features, features, host.depths)
    query = Query(Capture(features.coarse), site.header)
    places = site.nearest(query.signature, site.method.shortlist, np.array([number, other]))
    looks = appearance_terms(site, rerank(site, query, np.append(number, places)))
    look = {name: float(each[0]) for name, each in looks.items()}
    if not host.features.is_sparse:  # The site has yet to show how many look-alikes it has.
        look["look_alikes"] = _MANY_LOOK_ALIKES
        look["standing_among_look_alikes"] = look["standing"] * _MANY_LOOK_ALIKES
    table, terms = terms_of(host, found, look, query.kind)
    odds = math.exp(weighed(table, terms)) / rivals(len(site))
    return odds / (1 + odds)


def _look_alike(site: Map, host: Keyframe, depths: Depths, other: int) -> float:
    """How well a neighbour's mirror image fits. It has the site's shapes, but not its detail."""
    view = site.keyframe(other).features.view
    image, mask = view.image[:, ::-1].copy(), view.mask[:, ::-1].copy()
    mirrored = Features(View(image, mask, view.extent), host.features.search)
    if host.features.is_sparse:  # Few landmarks are tried from far off, so their count says more.
        found = register_far(host.features, mirrored, depths)
        return math.sqrt(found.aligned / max(len(depths.mean), 1))
    found = register_near(host.features, mirrored, near_pose(host.features, mirrored, depths))
    return (found.score + found.share) / 2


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
    if found.corner_share < 2 * FEW_CORNERS:  # A long step ahead makes patches too large to match.
        far = register_far(ours, theirs, None, course)
        found = far if far.corners > max(found.corners, _SHARED) else found
    return found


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
    prior = Prior(pose._replace(z=0.0), height=estimate.prior.height, aside=estimate.prior.aside)
    return solve(estimate.matches, depths, prior, pose, estimate.fitted / np.float32(factor), 0.004)
