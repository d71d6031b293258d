"""Showing a set of queries to a locator or a tracker, which never sees their truth."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from panoloc.cameras import Camera, CameraSpec
from panoloc.errors import CameraError
from panoloc.evaluation.changes import Spoil, check_can_turn, turned
from panoloc.evaluation.image_sets import ImageSet, Record
from panoloc.evaluation.metrics import NEIGHBOURS, Outcome, waits
from panoloc.evaluation.results import AS_TAKEN, Entrant, Run
from panoloc.evaluation.truth import Answer, Judge
from panoloc.frame import Frame
from panoloc.localization import MIN_CONFIDENCE, Locator, Tracker
from panoloc.localization.query import CAMERA_SAMPLES, camera_for
from panoloc.maps import Map
from panoloc.phrases import option
from panoloc.progress import Progress

# To stage kidnappings, a drive is cut into legs.
_USUAL_LEG = 20  # Frames.
_SHORTEST_LEG = 10  # Frames. A drive that is too short for four such legs gets no kidnapping.
_MOST_KIDNAPPINGS = 10  # Each needs a tracker of its own.


@dataclass(frozen=True)
class Drive:
    """A set of queries under one condition. Every method is shown the same images.

    Attributes:
        turns: One lap over the queries for each: an angle, or None for random ones.
        other_camera: The queries' own, if it is not the map's.
        steady: All queries of a lap get the same random angle, as a tracker needs.
    """

    queries: ImageSet
    spoil: Spoil
    turns: Sequence[float | None]
    other_camera: CameraSpec | None
    steady: bool
    seed: int

    @property
    def turning(self) -> bool:
        return any(turn != 0 for turn in self.turns)

    @property
    def condition(self) -> str:
        count = len(self.turns)
        rotations = f"{count} rotation{'s' * (count > 1)}" if self.turning else ""
        return ", ".join(filter(None, [str(self.spoil), rotations])) or AS_TAKEN

    def camera(self, mapped: Camera) -> Camera:
        if self.other_camera is None:
            return mapped
        return camera_for(mapped, self.other_camera, self.queries.source.sample(CAMERA_SAMPLES))

    def turn(self, lap: int, record: Record) -> float:
        if (turn := self.turns[lap]) is not None:
            return turn
        random = np.random.default_rng([self.seed, 0, lap, 0 if self.steady else record.number])
        return random.uniform(-math.pi, math.pi)

    def shown(self, lap: int, record: Record, frame: Frame, camera: Camera) -> Frame:
        """The frame, changed and without its truth."""
        random = np.random.default_rng([self.seed, 1, lap, record.number])
        image = self.spoil.apply(
            turned(frame.image, camera, self.turn(lap, record)), camera, random
        )
        return Frame(image, frame.time, None if self.turning else frame.odometry)


@dataclass
class Examiner:
    """Puts one method's map through one drive. `places` are its records, by place number."""

    site: Map
    method: Entrant
    places: Sequence[Record]
    drive: Drive
    judge: Judge
    progress: Progress

    def __post_init__(self) -> None:
        self._camera = self.drive.camera(self.site.camera)
        self._other = None if self._camera is self.site.camera else self._camera
        self._laps = range(len(self.drive.turns))
        if self.drive.turning:
            check_can_turn(self._camera)

    def locate(self) -> Run:
        locator = Locator(self.site, min_confidence=0, camera=self._other)
        outcomes = [
            self._ask(locator, lap, *each) for lap in self._laps for each in self._frames(lap)
        ]
        return Run(self.method, self.drive.queries.name, self.drive.condition, outcomes)

    def track(self) -> Run:
        laps = []
        for lap in self._laps:
            tracker = self._tracker()
            laps.append([self._ask(tracker, lap, *each) for each in self._frames(lap)])
        first_fix, recovery = waits([*laps, *self._kidnappings()], self.judge.spacing)
        outcomes = [outcome for lap in laps for outcome in lap]
        name, condition = self.drive.queries.name, self.drive.condition
        return Run(self.method, name, condition, outcomes, True, first_fix, recovery)

    def _tracker(self) -> Tracker:
        return Tracker(self.site, min_confidence=0, camera=self._other)

    def _kidnappings(self) -> list[list[Outcome]]:
        """Cut the drive into 2n legs. Tracker k starts on leg k, then is carried to leg n + k."""
        total = len(self.drive.queries)
        count = min(max(total // (2 * _USUAL_LEG), 2), _MOST_KIDNAPPINGS)
        if total < 2 * count * _SHORTEST_LEG:
            return []
        trackers = [self._tracker() for _ in range(count)]
        trips: list[list[Outcome]] = [[] for _ in trackers]
        for number, (record, frame) in enumerate(self._frames(0)):
            k = number * 2 * count // total % count
            # The image alone: a gap in time or odometry would give the kidnapping away.
            trips[k].append(self._ask(trackers[k], 0, record, Frame(frame.image)))
        return trips

    def _frames(self, lap: int) -> Iterator[tuple[Record, Frame]]:
        queries = self.drive.queries
        task = f"{self.method.name} on {queries.name}, {self.drive.condition}"
        for record, frame in self.progress(queries.frames(), task, len(queries)):
            yield record, self.drive.shown(lap, record, frame, self._camera)

    def _ask(self, asked: Locator | Tracker, lap: int, record: Record, frame: Frame) -> Outcome:
        started = time.perf_counter()
        try:
            fix = asked.update(frame) if isinstance(asked, Tracker) else asked.locate(frame)
        except CameraError as error:
            cause = str(error).replace(option("camera"), option("query_camera"))
            raise CameraError(f"{self.drive.queries.name}: {record.name}: {cause}") from error
        seconds = time.perf_counter() - started
        answer = Answer(
            [self.places[each.place] for each in fix.candidates[:NEIGHBOURS]],
            fix.confidence if isinstance(asked, Tracker) else fix.candidates[0].similarity,
            fix.confidence,
            fix.confidence >= MIN_CONFIDENCE,
            fix.pose,
            fix.relative_yaw,
            seconds,
        )
        turn = self.drive.turn(lap, record)
        axes = self.site.header.coordinates
        return self.judge.outcome(record, turn, answer, axes.yaw_sign, axes.yaw_offset)
