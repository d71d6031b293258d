"""The pose between two views.

near:  rough turn -> patch search -> solve --+
                                             +--> align on the image -> solve
far:   binary codes -> consensus  -> solve --+
"""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import CELL
from panoloc.appearance.strips import Window
from panoloc.geometry import Pose, Pose3D
from panoloc.registration.alignment import CORNER, align
from panoloc.registration.depth import Depths
from panoloc.registration.far import Course, far_pose, find_course
from panoloc.registration.features import Features
from panoloc.registration.levelling import on_ground
from panoloc.registration.matches import SCORE, Floats, Matches
from panoloc.registration.patches import search
from panoloc.registration.solver import ROLLED, PoseEstimate, Prior, solve
from panoloc.view import Extent

#: In a panorama, 45 degrees to either side and 10 up and down.
WINDOW = Window(24, 4)
# A forward view is smaller, and moves further up and down as the camera pitches or drives on.
_FORWARD_WINDOW = Window(16, 6)
#: The inlier score that the patch search gives to views of different places.
CHANCE_SCORE = 0.12
#: A shorter step, as a share of the scene's distance, has no direction to speak of.
LEAST_PARALLAX = 0.015
#: Views are distinct this share of the scene's distance apart: well within the search's reach.
VIEW_STEP = 0.18
_VIEW_TURN = 0.17  # So is a forward view that has turned by this share of its width.
_UNSEEN = 1.5  # Near things leave a forward view first, so a step looks shorter than it is.

#: With a smaller share of corners aligned, long edges alone may be what fits, as in a corridor.
FEW_CORNERS = 0.25
#: With this inlier score, a wider search would find nothing better.
GOOD_SCORE = 0.3
_ENOUGH = 6.0  # Inliers: twice as many as fix a pose.
_MATCHED = 0.1  # The inlier weight from which a landmark's match tells its depth.
_ALIGNMENT_REACH = 3.0  # Pixels.
# Where a thorough search starts, as shares of the scene's distance. Near walls need the outer ones.
_STARTS = ((0.0, 0.0), (0.4, 0.0), (-0.4, 0.0), (0.0, 0.4), (0.0, -0.4))
# A forward view can't tell a step aside from a turn without depths, so it is taken to have rolled.
_ASIDE = 0.15  # The standard error of that step where it can.
_SWERVED = 1.15  # Where a camera did roll, a free fit seldom has so many times the inliers.
_MEASURED = 0.25  # The share of a keyframe's depths that is enough to tell a step aside.
_SCORE = attrgetter("score")


class Registration(NamedTuple):
    """One view against a keyframe's.

    Attributes:
        estimate: The best that was found: refined on the image, if enough landmarks aligned.
        rough: As first matched, by patches or by codes.
        aligned: The weight of the landmarks that aligned and agree with the pose.
        share: That as a share of those tried, which are those that ought to be in sight.
        corners, missed: The weight of the clear corners among the first, and the count of those
            tried that didn't align at all. Look-alike places share edges, but few corners.
        corner_share: As `share`, for corners alone.
        exactness: How well the usual one of those that aligned did so, from 0 to 1.
        consensus: For a match by codes, the score of the consensus; else None.
        rendered: For a photo, its correlation with the keyframe as drawn from its pose.
        shorter: How many times shorter than its guess a photo's focal length turned out.
    """

    estimate: PoseEstimate
    rough: PoseEstimate
    aligned: float = 0.0
    share: float = 0.0
    corners: float = 0.0
    missed: float = 0.0
    corner_share: float = 0.0
    exactness: float = 0.0
    consensus: float | None = None
    rendered: float = 0.0
    shorter: float = 1.0

    @property
    def is_refined(self) -> bool:
        """Whether enough landmarks aligned on the image."""
        return self.aligned >= _ENOUGH

    @property
    def score(self) -> float:
        """The inlier score, on the scale of the patch search."""
        if self.rough.prior.aside < math.inf and not self.is_refined:
            # A forward view's few patches fit by luck.
            return min(self.rough.score, CHANCE_SCORE / 2)
        if self.consensus is None:
            return max(self.rough.score, self.estimate.score)
        # Few landmarks are in sight of both views, so what counts is that enough of them align.
        return min(GOOD_SCORE * self.aligned / (3 * _ENOUGH), 1.5 * GOOD_SCORE)

    def outdoes(self, near: Registration) -> bool:
        """Codes give a rougher start than patches do, so they must align clearly more."""
        return self.aligned > 1.2 * near.aligned


def views_apart(step: Pose3D, extent: Extent) -> float:
    """How many distinct views a step makes, given in units of the scene's distance."""
    views = math.hypot(*step[:3]) / VIEW_STEP
    if extent.wraps:
        return views
    return math.hypot(
        views * _UNSEEN, math.hypot(step.yaw, step.pitch) / extent.across / _VIEW_TURN
    )


def search_patches(reference: Features, other: Features, yaw: float) -> Matches:
    """Look for each landmark's patch round where a left turn by `yaw` puts it."""
    window, left = (WINDOW, yaw) if other.view.wraps else (_FORWARD_WINDOW, math.tan(yaw))
    shift = round(left / other.search.pixel / CELL)
    found = search(other.strips(window), reference.patches, *reference.coarse_pixels, shift)
    return Matches.of(reference.landmarks.rays, found, other.search.axes)


def near_pose(
    reference: Features,
    other: Features,
    depths: Depths | None = None,
    yaws: Sequence[float] | None = None,
    *,
    thorough: bool = False,
    start: Pose3D | None = None,
) -> PoseEstimate:
    """The best pose by the patch search, which reaches about half the scene's distance.

    Args:
        depths: Of the reference's landmarks. Without them the step is in units of that distance.
        yaws: The rough turns to try; by default they are found by correlation.
        thorough: Start from several steps, and not only from none.
        start: Instead, the pose that puts the two views' pixels on each other.
    """
    known = depths or Depths.unknown(reference.landmarks.rays)
    if start is not None:
        matches = search_patches(reference, other, 0.0)
        return solve(matches, known, Prior.placed(start))
    far, estimates = 1 / known.typical, []
    starts = _STARTS[: None if thorough else 1]
    ground = Prior()
    if not other.view.wraps:
        has_depths = known.guessed.sum() < (1 - _MEASURED) * len(known.guessed)
        starts, aside = (starts, _ASIDE) if has_depths else (_STARTS[:3], ROLLED)
        ground = Prior(aside=aside, up=reference.zenith)
    for yaw in rough_turns(reference, other) if yaws is None else yaws:
        matches = search_patches(reference, other, yaw)
        prior = ground._replace(pose=on_ground(Pose(0.0, 0.0, yaw), ground.up))
        for x, y in starts:
            step = on_ground(Pose(x * far, y * far, yaw), ground.up)
            estimates.append(solve(matches, known, prior, step))
    return max(estimates, key=_SCORE)


def rough_turns(reference: Features, other: Features) -> list[float]:
    """How far left `other` may be turned.

    Corridors look alike both ways, so a good second peak, outside the first one's window, counts.
    """
    curve = _products(reference, other)
    cell = CELL * other.search.pixel
    first = int(curve.argmax())
    reach = (WINDOW if other.view.wraps else _FORWARD_WINDOW).reach
    rest = np.roll(curve, -first)[reach : 1 - reach]
    second = [first + reach + int(rest.argmax())] if rest.max() > curve[first] / 2 else []
    shifts = [(at + len(curve) // 2) % len(curve) - len(curve) // 2 for at in (first, *second)]
    if other.view.wraps:
        return [shift * cell for shift in shifts]
    # A step straight on spreads a forward view, which then peaks at no shift in particular.
    shifts += [0] * all(2 * abs(shift) > reach for shift in shifts)
    return [math.atan(shift * cell) for shift in shifts]


def correlation(one: Features, other: Features) -> float:
    """Of two views' edges, at the best turn."""
    own = _products(one, one)[0] * _products(other, other)[0]
    return float(_products(one, other).max() / math.sqrt(own + 1e-12))


def _products(one: Features, other: Features) -> NDArray[np.floating]:
    """At each turn, by whole cells."""
    cells = one.patches.shape[2] * (2 if one.view.wraps else 4)
    return np.fft.irfft((other.spectrum * one.spectrum.conj()).sum(axis=0), cells)


def register(
    reference: Features, other: Features, depths: Depths | None = None, yaw: float | None = None
) -> Registration:
    """The pose between two views that should overlap, searched only as widely as it takes.

    Args:
        yaw: The rough turn, if it is known.
    """
    rough = near_pose(reference, other, depths, None if yaw is None else [yaw])
    if rough.score >= GOOD_SCORE:
        return refine(reference, other, rough)
    rough = max(rough, near_pose(reference, other, depths, thorough=True), key=_SCORE)
    near = register_near(reference, other, rough)
    if not other.view.wraps:  # A narrow view has too few codes to agree on a course.
        return near
    far = register_far(reference, other, depths)
    return far if far.outdoes(near) and far.aligned > 2 * _ENOUGH else near


def register_near(reference: Features, other: Features, rough: PoseEstimate) -> Registration:
    """Refine what `near_pose` found, unless it is no better than chance."""
    if rough.score < CHANCE_SCORE:
        return Registration(rough, rough)
    return refine(reference, other, rough)


def register_along(reference: Features, other: Features, step: Pose3D) -> Registration:
    """Where given poses say how it turned and which way it went, but not how far the scene is."""
    matches = search_patches(reference, other, step.yaw)
    known = Depths.unknown(reference.landmarks.rays)
    way = Course.along(step).pose
    prior = Prior.given(step, 1.0)._replace(position=Prior().position, up=reference.zenith)
    starts = (way.scaled(length) for length in (VIEW_STEP / 2, 2 * VIEW_STEP))
    found = (solve(matches, known, prior._replace(pose=start), start) for start in starts)
    return register_near(reference, other, max(found, key=_SCORE))


def register_far(
    reference: Features, other: Features, depths: Depths | None = None, course: Course | None = None
) -> Registration:
    """The pose by codes, refined. `course` is the turn and direction of travel, if known."""
    known = depths or Depths.unknown(reference.landmarks.rays)
    ours, theirs = (reference.keypoints, other.keypoints)
    course = course or find_course(ours, theirs)
    rough = far_pose(ours, theirs, known, course)
    found = (
        refine(reference, other, rough)
        if rough.inliers.sum() >= _ENOUGH / 2
        else Registration(rough, rough)
    )
    return refine_again(reference, other, found)._replace(consensus=course.consensus)


def refine_again(reference: Features, other: Features, found: Registration) -> Registration:
    """A start from few matches brings only some landmarks into reach, and a refined one more."""
    if not found.is_refined:
        return found
    return refine(reference, other, found.estimate, found.rough)


def refine(
    reference: Features, other: Features, last: PoseEstimate, rough: PoseEstimate | None = None
) -> Registration:
    """Align on the image every landmark whose place is roughly known, and solve again.

    Args:
        rough: The estimate that `last` was refined from, if any.
    """
    pose, depths, pixel = last.pose, last.fitted, other.view.raster.pixel
    wanted = last.inliers > _MATCHED
    if rough:
        wanted, depths = wanted | (rough.inliers > _MATCHED), np.where(wanted, depths, rough.fitted)
    wanted |= last.depths.sigma * math.hypot(*pose[:3]) < _ALIGNMENT_REACH * max(
        pixel, reference.view.raster.pixel
    )
    matches, tried, corners = _aligned(reference, other, pose, depths, wanted)
    known = last.depths if other.view.wraps else last.depths.loosened()
    fine = solve(matches, known, last.prior, pose, depths, pixel / 2)
    if last.prior.aside == ROLLED:
        free = solve(
            matches, known, last.prior._replace(aside=_ASIDE), fine.pose, fine.fitted, 8 * pixel
        )
        fine = free if free.score > _SWERVED * fine.score else fine
    aligned = fine.score * len(depths)
    fitting = float(fine.inliers @ corners)
    # The added counts keep a few lucky landmarks from making a high share.
    return Registration(
        fine if aligned >= _ENOUGH else last,
        rough or last,
        aligned,
        share=aligned / (int(tried.sum()) + 10),
        corners=fitting,
        missed=float(corners @ (matches.seen[0, SCORE] == 0)),
        corner_share=fitting / (float(corners.sum()) + 6),
        exactness=float(fine.inliers @ fine.inliers) / (aligned + 3),
    )


def _aligned(
    reference: Features, other: Features, pose: Pose3D, depths: Floats, wanted: NDArray[np.bool_]
) -> tuple[Matches, NDArray[np.bool_], Floats]:
    """The matches, which landmarks were tried, and which of those are corners."""
    landmarks, position, rotation = reference.landmarks, pose.position, pose.rotation
    pairs = {(0, 0): wanted}
    if reference.is_detailed or other.is_detailed:
        # Each is aligned one level finer than its own, with the other view's of like size.
        growth = -0.5 * np.log2(
            np.square(landmarks.rays - np.outer(position, depths)).sum(axis=0) + 1e-6
        )
        ours = np.maximum(landmarks.levels - 1, 0)
        theirs = np.rint(
            ours + growth + math.log2(landmarks.pixel / other.view.raster.pixel)
        ).astype(int)
        ours = np.minimum(ours + np.maximum(-theirs, 0), len(reference.pyramid) - 1)
        theirs = theirs.clip(0, len(other.pyramid) - 1)
        pairs = {
            (a, b): wanted & (ours == a) & (theirs == b)
            for a, b in set(zip(ours[wanted].tolist(), theirs[wanted].tolist(), strict=True))
        } or pairs
    seen: tuple[Any, ...] = ()
    for (a, b), own in pairs.items():
        (image, raster), (other_image, other_raster) = reference.level(a), other.level(b)
        found = align(
            image,
            raster.axes,
            other_image,
            other_raster.axes,
            landmarks.rays,
            depths,
            own,
            position,
            rotation,
        )
        part = (
            Matches.of(landmarks.rays, found, other_raster.axes).seen,
            np.isfinite(found[0, SCORE]),
            found[0, CORNER],
        )
        seen = (
            part
            if not seen
            else tuple(np.where(own, new, old) for new, old in zip(part, seen, strict=True))
        )
    return Matches(landmarks.rays, seen[0]), seen[1], seen[2] * seen[1]
