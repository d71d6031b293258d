"""The pose between two views.

near:  rough turn -> patch search -> solve --+
                                             +--> align on the image -> solve
far:   binary codes -> consensus  -> solve --+
"""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from panoloc.appearance.edges import CELL
from panoloc.geometry import Pose3D, wrap
from panoloc.registration.alignment import CORNER, align
from panoloc.registration.depth import Depths
from panoloc.registration.far import far_pose
from panoloc.registration.features import Features
from panoloc.registration.matches import SCORE, Matches
from panoloc.registration.patches import Window
from panoloc.registration.solver import PoseEstimate, Prior, solve

#: 45 degrees to either side; and 10 up and down, or 22 for a camera at another height.
LEVEL, RAISED = Window(24, 4), Window(24, 9)
#: The inlier score that the patch search gives to views of different places.
CHANCE_SCORE = 0.12
#: A shorter step, as a share of the scene's distance, has no direction to speak of.
LEAST_PARALLAX = 0.015
#: Views are distinct this share of the scene's distance apart: well within the search's reach.
VIEW_STEP = 0.18

_GOOD_SCORE = 0.3  # With this inlier score, a wider search would find nothing better.
_ENOUGH = 6.0  # Inliers: twice as many as fix a pose.
_MATCHED = 0.1  # The inlier weight from which a landmark's match tells its depth.
_ALIGNMENT_REACH = 3.0  # Pixels.
# Where a thorough search starts, as shares of the scene's distance. Near walls need the outer ones.
_STARTS = ((0.0, 0.0), (0.4, 0.0), (-0.4, 0.0), (0.0, 0.4), (0.0, -0.4))
_SCORE = attrgetter("score")


class Registration(NamedTuple):
    """One view against a keyframe's.

    Attributes:
        estimate: The best that was found: refined on the image, if enough landmarks aligned.
        rough: As first matched, by patches or by codes.
        aligned: The weight of the landmarks that aligned and agree with the pose.
        share: That as a share of those tried, which are those that ought to be in sight.
        corner_share: The same for corners alone. Look-alike places share edges, but few corners.
        consensus: For a match by codes, the score of the consensus; else None.
    """

    estimate: PoseEstimate
    rough: PoseEstimate
    aligned: float = 0.0
    share: float = 0.0
    corner_share: float = 0.0
    consensus: float | None = None

    @property
    def score(self) -> float:
        """The inlier score, on the scale of the patch search."""
        if self.consensus is None:
            return self.rough.score
        # Few landmarks are in sight of both views, so what counts is that enough of them align.
        return min(_GOOD_SCORE * self.aligned / (3 * _ENOUGH), 1.5 * _GOOD_SCORE)


def search_patches(
    reference: Features, other: Features, yaw: float, window: Window = LEVEL
) -> Matches:
    """Look for each landmark's patch round where a left turn by `yaw` puts it."""
    shift = round(yaw / other.search.pixel / CELL)
    found = other.strips(window).search(reference.patches, *reference.coarse_pixels, shift)
    return Matches.of(reference.landmarks.rays, found, other.search.axes)


def near_pose(
    reference: Features,
    other: Features,
    depths: Depths | None = None,
    yaws: Sequence[float] | None = None,
    window: Window = LEVEL,
    *,
    thorough: bool = False,
) -> PoseEstimate:
    """The best pose by the patch search, which reaches about half the scene's distance.

    Args:
        depths: Of the reference's landmarks. Without them the step is in units of that distance.
        yaws: The rough turns to try; by default they are found by correlation.
        thorough: Start from several steps, and not only from none.
    """
    known = depths or Depths.unknown(reference.landmarks.rays)
    far, estimates = 1 / known.typical, []
    for yaw in rough_turns(reference, other) if yaws is None else yaws:
        matches, prior = search_patches(reference, other, yaw, window), Prior(Pose3D(yaw=yaw))
        for x, y in _STARTS[: None if thorough else 1]:
            estimates.append(solve(matches, known, prior, Pose3D(x * far, y * far, 0.0, yaw)))
    return max(estimates, key=_SCORE)


def rough_turns(reference: Features, other: Features) -> list[float]:
    """How far left `other` may be turned.

    Corridors look alike both ways, so a good second peak, outside the first one's window, counts.
    """
    if not other.view.wraps:
        return [0.0]
    columns = other.patches.shape[2]
    curve = np.fft.irfft((other.spectrum * reference.spectrum.conj()).sum(axis=0), columns)
    first = int(curve.argmax())
    rest = np.roll(curve, -first)[LEVEL.reach : 1 - LEVEL.reach]
    second = [first + LEVEL.reach + int(rest.argmax())] if rest.max() > curve[first] / 2 else []
    return [wrap(shift * math.tau / columns) for shift in (first, *second)]


def register(
    reference: Features, other: Features, depths: Depths | None = None, yaw: float | None = None
) -> Registration:
    """The pose between two views that should overlap, searched only as widely as it takes.

    Args:
        yaw: The rough turn, if it is known.
    """
    rough = near_pose(reference, other, depths, None if yaw is None else [yaw])
    if rough.score < _GOOD_SCORE:
        rough = max(
            rough, near_pose(reference, other, depths, None, RAISED, thorough=True), key=_SCORE
        )
    found = register_near(reference, other, rough)
    if rough.score < _GOOD_SCORE and (reference.is_sparse or other.is_sparse):
        return max(found, register_far(reference, other, depths), key=attrgetter("aligned"))
    return found


def register_near(reference: Features, other: Features, rough: PoseEstimate) -> Registration:
    """Refine what `near_pose` found, unless it is no better than chance."""
    if rough.score < CHANCE_SCORE:
        return Registration(rough, rough)
    return refine(reference, other, rough)


def register_far(
    reference: Features,
    other: Features,
    depths: Depths | None = None,
    expected: Pose3D | None = None,
) -> Registration:
    """As `far_pose`, refined."""
    known = depths or Depths.unknown(reference.landmarks.rays)
    rough, consensus = far_pose(reference, other, known, expected)
    if rough.inliers.sum() < _ENOUGH / 2:
        return Registration(rough, rough, consensus=consensus)
    return refine(reference, other, rough)._replace(consensus=consensus)


def refine(reference: Features, other: Features, rough: PoseEstimate) -> Registration:
    """Align on the image every landmark whose place the rough pose tells, and solve again."""
    best, rays = Registration(rough, rough), reference.landmarks.rays
    # Detailed views are aligned at half size first, since a rough pose is too rough for them.
    for level in (1, 0) if reference.is_detailed and other.is_detailed else (0,):
        last = best.estimate
        ours, our_raster = reference.level(level + (reference.is_detailed > other.is_detailed))
        theirs, raster = other.level(level + (other.is_detailed > reference.is_detailed))
        matched, pose = last.inliers > _MATCHED, last.pose
        wanted = matched | (
            last.depths.sigma * math.hypot(*pose[:3]) < _ALIGNMENT_REACH * raster.pixel
        )
        depths = last.fitted
        if last is not rough:
            wanted, depths = (
                wanted | (rough.inliers > _MATCHED),
                np.where(matched, depths, rough.fitted),
            )
        found = align(
            ours,
            our_raster.axes,
            theirs,
            raster.axes,
            rays,
            depths,
            wanted,
            pose.position,
            pose.rotation,
        )
        fine = solve(
            Matches.of(rays, found, raster.axes),
            last.depths,
            last.prior,
            pose,
            depths,
            raster.pixel / 2,
        )
        tried, aligned = np.isfinite(found[0, SCORE]), fine.score * len(depths)
        corners = found[0, CORNER] * tried
        # The added counts keep a few lucky landmarks from making a high share.
        shares = (
            aligned / (int(tried.sum()) + 10),
            float(fine.inliers @ corners / (corners.sum() + 3)),
        )
        if aligned >= _ENOUGH or last is rough:
            best = Registration(fine if aligned >= _ENOUGH else rough, rough, aligned, *shares)
    return best
