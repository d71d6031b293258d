"""From judged queries to recall, precision, errors, calibration and times to a fix."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.evaluation.image_sets import Record
from panoloc.evaluation.intervals import Interval, Stretches
from panoloc.geometry import Pose

#: Recall is judged among up to so many places, as is usual in papers on place recognition.
NEIGHBOURS = 20
HEADING_FAILURE_DEG = 10
#: A step in the truth this many times the usual one means that the robot was carried.
JUMP = 5


class Outcome(NamedTuple):
    """One query, judged. Distances are in `Results.unit`, and angles in radians.

    Attributes:
        turn: The artificial rotation, to the left.
        truth: The query's pose, after that turn.
        in_map: The map holds this very image.
        match, nearest: The place that the method chose, and a truly nearest one.
        rank: The first of the 20 best candidates that is right, from 1; None if none is.
        near: The match is within a place of the truth.
        match_distance, error: From the truth to the matched place, and to the answered position.
        heading_error: None if the method gives no heading or the truth has none.
        score: What a precision-recall curve sweeps: the similarity, or a tracker's confidence.
        answered: The confidence reached the default threshold.
    """

    query: Record
    turn: float
    truth: Pose
    in_map: bool
    match: Record
    nearest: Record
    rank: int | None
    near: bool
    match_distance: float
    error: float
    heading_error: float | None
    score: float
    confidence: float | None
    answered: bool | None
    seconds: float | None


@dataclass(frozen=True)
class Scores:
    """The figures of some outcomes. Shares run from 0 to 1; None means nothing to measure."""

    outcomes: Sequence[Outcome] = field(repr=False)

    def __len__(self) -> int:
        return len(self.outcomes)

    def recall(self, neighbours: int = 1) -> float:
        """The share of queries with a right place among the first `neighbours`, up to 20."""
        return float(self._right(neighbours).mean())

    def recall_interval(self, neighbours: int = 1) -> Interval:
        """Like the other intervals it is of 95%, and allows for frames in a row being alike."""
        return self._stretches.share(self._right(neighbours))

    def precision_recall(self, neighbours: int = 1) -> tuple[NDArray[Any], NDArray[Any]]:
        """Precision and recall as a threshold on the score falls; equal scores pass together.

        Both count the accepted queries that are right: precision as a share of those accepted,
        recall as a share of all.
        """
        scores = self.values("score")
        order = np.argsort(-scores)
        ends = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
        right = self._right(neighbours)[order].cumsum()[ends]
        return right / (ends + 1), right / len(self)

    @property
    def recall_at_full_precision(self) -> float:
        precision, recall = self.precision_recall()
        return float(recall[precision == 1].max(initial=0))

    @property
    def mean_error(self) -> float | None:
        return _mean(self.values("error"))

    @property
    def median_error(self) -> float | None:
        return _median(self.values("error"))

    @property
    def mean_error_interval(self) -> Interval:
        return self._stretches.mean(self.values("error"))

    @property
    def median_error_interval(self) -> Interval:
        return self._stretches.median(self.values("error"))

    @property
    def heading_errors_deg(self) -> NDArray[Any]:
        """Their sizes, whether or not the place was right."""
        return np.asarray(np.degrees(np.abs(self.values("heading_error"))))

    @property
    def heading_failures(self) -> float | None:
        return _mean(self.heading_errors_deg > HEADING_FAILURE_DEG)

    @property
    def mean_heading_error_deg(self) -> float | None:
        """Failures are left out, as in the panoramic descriptors paper."""
        errors = self.heading_errors_deg
        return _mean(errors[errors <= HEADING_FAILURE_DEG])

    def heading_histogram(self) -> NDArray[Any]:
        """The share of queries in each degree of error up to ten, then the share of failures."""
        errors = self.heading_errors_deg
        counts = np.histogram(errors, np.arange(HEADING_FAILURE_DEG + 1))[0]
        return np.asarray(np.append(counts, len(errors) - counts.sum()) / max(len(errors), 1))

    @property
    def label_accuracy(self) -> float | None:
        """The share of labelled queries whose match has the same label."""
        judged = [o for o in self.outcomes if o.query.label and o.nearest.label]
        return _mean([o.match.label == o.query.label for o in judged])

    def by_label(self) -> dict[str, Scores]:
        groups = defaultdict(list)
        for outcome in self.outcomes:
            groups[outcome.query.label].append(outcome)
        return {label: Scores(group) for label, group in groups.items() if label}

    @property
    def answered(self) -> float | None:
        return _mean(self.values("answered"))

    @property
    def answers_near(self) -> float | None:
        return _mean([outcome.near for outcome in self.outcomes if outcome.answered])

    def calibration(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """For each tenth of confidence in use: its mean, the share that were near, the count."""
        stated = self.values("confidence")
        near = [outcome.near for outcome in self.outcomes if outcome.confidence is not None]
        bins = np.minimum(stated * 10, 9).astype(int)
        counts = np.bincount(bins)
        used = counts > 0
        means = (np.bincount(bins, each)[used] / counts[used] for each in (stated, near))
        return next(means), next(means), counts[used]

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between stated and observed confidence, weighted by count."""
        stated, observed, counts = self.calibration()
        return float(abs(stated - observed) @ counts / counts.sum()) if counts.size else None

    @property
    def milliseconds(self) -> float | None:
        """The median, which a first call's set-up does not move."""
        return _median(1000 * self.values("seconds"))

    def values(self, name: str) -> NDArray[Any]:
        """One field of `Outcome`, from the outcomes that have it."""
        values = (getattr(outcome, name) for outcome in self.outcomes)
        return np.array([value for value in values if value is not None], float)

    def _right(self, neighbours: int) -> NDArray[Any]:
        if not 1 <= neighbours <= NEIGHBOURS:
            raise ValueError(f"only the first {NEIGHBOURS} neighbours are judged")
        return self._ranks <= neighbours

    @cached_property
    def _ranks(self) -> NDArray[Any]:
        return np.array([outcome.rank or math.inf for outcome in self.outcomes])

    @cached_property
    def _stretches(self) -> Stretches:
        frames = [outcome.query.number for outcome in self.outcomes]
        return Stretches.of(frames, [outcome.nearest.number for outcome in self.outcomes])


class Waits(NamedTuple):
    """Frames up to and including the first near answer, a trial each; infinite if none came."""

    frames: tuple[float, ...] = ()

    @property
    def median(self) -> float | None:
        """None if there was no trial, or half of them never got a fix."""
        median = _median(self.frames)
        return None if median == math.inf else median

    @property
    def never(self) -> int:
        return self.frames.count(math.inf)


def waits(drives: Iterable[Sequence[Outcome]], spacing: float) -> tuple[Waits, Waits]:
    """Frames to the first fix of each drive, and to a fix after each jump within one."""
    first, again = [], []
    for drive in drives:
        steps = [one.truth.distance_to(other.truth) for one, other in pairwise(drive)]
        usual = max(_median(steps) or 0, spacing)
        jumps = [number for number, step in enumerate(steps, 1) if step > JUMP * usual]
        legs = [_wait(drive[start:end]) for start, end in pairwise([0, *jumps, len(drive)])]
        first.append(legs[0])
        again += legs[1:]
    return Waits(tuple(first)), Waits(tuple(again))


def _wait(leg: Sequence[Outcome]) -> float:
    return next((n for n, each in enumerate(leg, 1) if each.answered and each.near), math.inf)


def _mean(values: Sequence[float] | NDArray[Any]) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _median(values: Sequence[float] | NDArray[Any]) -> float | None:
    return float(np.median(values)) if len(values) else None
