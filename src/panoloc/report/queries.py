"""Located frames, kept small enough for a page however long the drive."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from panoloc.frame import Frame
from panoloc.localization import Fix
from panoloc.localization.fix import Reason
from panoloc.localization.verification import Hypothesis, Observation
from panoloc.maps.keyframes import jpeg_of, pack_view
from panoloc.report.page import data_address
from panoloc.view import Raster, pixel_at

#: Of the frames with a fix, and again of those with none. Each takes about 5 kB of the page.
MOST_FRAMES = 500
_MOST_MATCHES = 40  # More lines than this hide the views.
_INLIER = 0.3  # The weight from which a match is drawn.
_REASONS = {
    Reason.BLANK: "the image shows nothing",
    Reason.UNMAPPED: "it looks like nowhere on the map",
    Reason.AMBIGUOUS: "it probably shows a mapped place, but not surely enough",
}


class Located(NamedTuple):
    """One frame, as the page shows it.

    Attributes:
        place: That of the fix; or, with `reason`, the likeliest, if there is one.
        offset: Of a fix from its place, in the unit of the place's position.
        view: The levelled view, as a `data:` address.
        matches: Each has x and y in the frame's view, then in the place's, in thousandths.
    """

    number: int
    name: str
    about: str
    reason: str | None
    place: int | None
    offset: tuple[float, float]
    uncertainty: float | None
    view: str
    wraps: bool
    matches: list[list[int]]


class Queries:
    """An even sample of the frames with a fix, and one of those with none, so that both show.

    Args:
        is_drive: The frames follow on each other, so that a line may join them.
    """

    def __init__(self, *, is_drive: bool) -> None:
        self.count = 0
        self.is_drive = is_drive
        self._fixed, self._unfixed = _Sample(), _Sample()

    @property
    def unanswered(self) -> int:
        return self._unfixed.count

    def add(self, frame: Frame, fix: Fix, seen: Observation) -> None:
        sample = self._unfixed if fix.place is None else self._fixed
        if sample.count % sample.stride == 0:
            sample.frames.append(_located(self.count, frame, fix, seen))
            if len(sample.frames) > MOST_FRAMES:
                sample.frames, sample.stride = sample.frames[::2], 2 * sample.stride
        sample.count += 1
        self.count += 1

    def __iter__(self) -> Iterator[Located]:
        frames = self._fixed.frames + self._unfixed.frames
        return iter(sorted(frames, key=lambda frame: frame.number))


class _Sample:
    def __init__(self) -> None:
        self.frames = list[Located]()
        self.count = 0
        self.stride = 1


def _located(number: int, frame: Frame, fix: Fix, seen: Observation) -> Located:
    place = fix.place
    if place is None and fix.candidates and fix.reason != Reason.BLANK:
        place = fix.candidates[0].place
    # The nearest place need not have been verified itself: the matches are then another's.
    verified = {each.keyframe.place.number: each for each in seen.hypotheses.values()}
    best = max(verified.values(), key=lambda each: each.evidence, default=None)
    hypothesis = None if place is None else verified.get(place, best)
    view, offset, matches = seen.query.capture.view, (0.0, 0.0), []
    if hypothesis:
        keyframe = hypothesis.keyframe
        place = keyframe.place.number
        matches = _matches(hypothesis, view.raster)
        x, y, *_ = fix.pose3d or keyframe.pose.compose(hypothesis.found.estimate.pose)
        offset = x - keyframe.pose.x, y - keyframe.pose.y
    address = data_address(jpeg_of(pack_view(view)), "jpeg")
    reason = fix.reason and fix.reason.value
    return Located(
        number,
        frame.name,
        _about(fix),
        reason,
        place,
        offset,
        fix.uncertainty,
        address,
        view.wraps,
        matches,
    )


def _about(fix: Fix) -> str:
    sure = f"confidence {fix.confidence:.2f}"
    if fix.reason:
        return f"No fix ({fix.reason}): {_REASONS[fix.reason]} · {sure}"
    if fix.pose is None or fix.uncertainty is None:
        return f"At place {fix.place} · {sure}"
    x, y, yaw = fix.pose
    return (
        f"At place {fix.place} · x {x:z.2f} m, y {y:z.2f} m, within {fix.uncertainty:.2g} m, "
        f"yaw {math.degrees(yaw):z.0f}° · {sure}"
    )


def _matches(hypothesis: Hypothesis, raster: Raster) -> list[list[int]]:
    """The best inliers, each where the pose and its fitted depth put it."""
    estimate = hypothesis.found.estimate
    best = np.argsort(-estimate.inliers, kind="stable")[:_MOST_MATCHES]
    best = best[estimate.inliers[best] > _INLIER]
    rays, pose = estimate.matches.reference[:, best], estimate.pose
    seen = pose.rotation.T @ (rays - np.outer(pose.position, estimate.fitted[best]))
    seen[0] *= hypothesis.found.shorter
    ends = *_shares(raster, seen), *_shares(hypothesis.keyframe.features.view.raster, rays)
    rows: list[list[int]] = np.rint(1000 * np.column_stack(ends)).astype(int).tolist()
    return rows


def _shares(raster: Raster, rays: Any) -> tuple[Any, Any]:
    """Where rays fall, as shares of a view's width and height."""
    columns, rows = pixel_at(raster.axes, *rays)
    return (columns + 0.5) / raster.shape[1], (rows + 0.5) / raster.shape[0]
