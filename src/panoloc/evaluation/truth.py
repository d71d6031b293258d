"""Where queries really were, and which matches count as right."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from panoloc.errors import PanolocError, SourceError
from panoloc.evaluation.image_sets import ImageSet, Record
from panoloc.evaluation.metrics import NEIGHBOURS, Outcome
from panoloc.geometry import Pose, wrap
from panoloc.phrases import counted, option

TRUTHS = ("auto", "poses", "order", "stretched")
TIE = 0.001  # Distances this close are equal: pose files are rounded.
_JITTER = 0.02  # A grid's real poses are never exactly `spacing` apart.

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """What a method said of one query. `ranking` holds the map's records, best first."""

    ranking: Sequence[Record]
    score: float
    confidence: float | None = None
    answered: bool | None = None
    pose: Pose | None = None
    relative_yaw: float | None = None
    seconds: float | None = None


def settle_truth(truth: str, passes: Sequence[ImageSet]) -> tuple[str, list[ImageSet]]:
    """The kind of truth, and the passes (the map's first) with a pose on every record.

    By frame order, a pose's x is the number of the map's frame.
    """
    if truth not in TRUTHS:
        raise PanolocError(f"truth must be one of {', '.join(TRUTHS)}, not {truth!r}")
    places = passes[0]
    unposed = [each for each in passes if not any(record.pose for record in each.records)]
    if truth == "auto":
        truth = "order" if len(unposed) == len(passes) else "poses"
    if truth == "poses":
        if unposed:
            raise SourceError(
                f"{unposed[0].name}: has no poses to serve as truth; add a poses.csv, "
                f"or pass {option('truth', 'order')} if the nth frames show the same place"
            )
        return truth, [_with_poses(each) for each in passes]
    for each in passes:
        if truth == "order" and each.source.skipped:
            raise SourceError(
                f"{each.name}: corrupt frames break its order; mend them or add poses"
            )
        if truth == "order" and len(each) != len(places):
            raise SourceError(
                f"{each.name}: {len(each)} frames can't match the map's {len(places)} in order; "
                f"add poses, or pass {option('truth', 'stretched')} "
                "if both cover one route at steady speeds"
            )
    return truth, [_in_order(each, len(places)) for each in passes]


def thinned(places: ImageSet, spacing: float) -> ImageSet:
    """Keep each record in turn that is `spacing` or more from all those kept before."""
    points = _positions(places.records)
    tree = KDTree(points)
    free = np.ones(len(points), bool)
    kept = []
    for number, record in enumerate(places.records):
        if free[number]:
            kept.append(record)
            free[tree.query_ball_point(points[number], spacing * (1 - _JITTER))] = False
    return places.only(kept)


class Judge:
    """Holds answers against the truth.

    Attributes:
        spacing: How far apart the map's neighbouring places typically are.
    """

    def __init__(self, places: ImageSet, truth: str, tolerance: float, turning: bool) -> None:
        self.places, self.truth, self.tolerance = places, truth, tolerance
        self.unit = "m" if truth == "poses" else "frames"
        self._turning = turning
        self._digests = {record.digest for record in places.records}
        points = _positions(places.records)
        self._tree = KDTree(points)
        steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
        steps = steps[steps > TIE]
        self.spacing = 0.0
        if steps.size:
            # Steps are too long if the images are shuffled, so the distance to each place's fourth
            # neighbour bounds them. The first would be too near where passes overlap.
            distinct = np.unique(points, axis=0)
            fourth = KDTree(distinct).query(distinct, [5])[0]  # The nearest is the place itself.
            self.spacing = float(min(np.median(steps), np.median(fourth)))

    @property
    def rule(self) -> str:
        truth = {"poses": "poses", "order": "frame order", "stretched": "stretched frame order"}
        return (
            f"True places come from {truth[self.truth]}. A match is right if it is a nearest map "
            f"place, ties included{self._or_within}."
        )

    @property
    def near_rule(self) -> str:
        spacing = with_unit(self.spacing, self.unit)
        return (
            f"A match is near if it is at most one map spacing ({spacing}) "
            f"further from the truth than a nearest map place{self._or_within}."
        )

    def outcome(
        self, query: Record, turn: float, answer: Answer, yaw_sign: int = 1, yaw_offset: float = 0.0
    ) -> Outcome:
        """`yaw_sign` and `yaw_offset` are what the map found of the poses' yaw."""
        true = _pose(query)._replace(yaw=wrap(yaw_sign * _pose(query).yaw + yaw_offset + turn))
        least, nearest = (np.asarray(found).item() for found in self._tree.query(true[:2]))
        apart = [true.distance_to(_pose(place)) for place in answer.ranking[:NEIGHBOURS]]
        right = [distance <= max(least, self.tolerance) + TIE for distance in apart]
        match, heading = answer.ranking[0], None
        pose = answer.pose if self.truth == "poses" else None
        has_yaw = query.has_yaw and match.has_yaw if self.truth == "poses" else self._turning
        if has_yaw and answer.relative_yaw is not None:
            heading = wrap((pose.yaw if pose else answer.relative_yaw) - true.yaw)
        return Outcome(
            query=query,
            turn=turn,
            truth=true,
            in_map=query.digest in self._digests,
            match=match,
            nearest=self.places.records[nearest],
            rank=right.index(True) + 1 if any(right) else None,
            near=apart[0] <= max(least + self.spacing, self.tolerance) + TIE,
            match_distance=apart[0],
            error=true.distance_to(pose or _pose(match)),
            heading_error=heading,
            score=answer.score,
            confidence=answer.confidence,
            answered=answer.answered,
            seconds=answer.seconds,
        )

    @property
    def _or_within(self) -> str:
        within = f", or within {with_unit(self.tolerance, self.unit)} of the truth"
        return within if self.tolerance else ""


def with_unit(distance: float, unit: str) -> str:
    """Such as "0.25 m", "1 frame" or "2.5 frames"."""
    number = f"{round(distance, 3 if unit == 'm' else 2):g}"
    return f"{number} {unit.removesuffix('s') if number == '1' else unit}"


def _pose(record: Record) -> Pose:
    assert record.pose is not None  # `settle_truth` left no others.
    return record.pose


def _positions(records: Sequence[Record]) -> NDArray[Any]:
    return np.array([_pose(record)[:2] for record in records])


def _with_poses(images: ImageSet) -> ImageSet:
    posed = images.only(record for record in images.records if record.pose)
    if len(posed) < len(images):
        log.warning(
            "%s: left out %s with no pose", images.name, counted(len(images) - len(posed), "image")
        )
    return posed


def _in_order(images: ImageSet, places: int) -> ImageSet:
    along = np.linspace(0, places - 1, len(images)).tolist()
    return images.only(
        s._replace(pose=Pose(x, 0)) for s, x in zip(images.records, along, strict=True)
    )
