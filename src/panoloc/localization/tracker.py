"""A moving robot: a Bayes filter over places, with a state for "somewhere unmapped"."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from panoloc.cameras import CameraSpec
from panoloc.frame import Frame
from panoloc.geometry import Pose
from panoloc.localization.belief import Belief, Forecast
from panoloc.localization.confidence import rivals
from panoloc.localization.credit import Credit
from panoloc.localization.fix import MIN_CONFIDENCE, Fix, checked_confidence
from panoloc.localization.fusion import fuse
from panoloc.localization.query import Query, Reader
from panoloc.localization.ranking import BESIDE, Doubles, retrieve
from panoloc.localization.smoothing import Smoother
from panoloc.localization.verification import (
    Hypothesis,
    Observation,
    likeliest,
    verify,
    worth_verifying,
)
from panoloc.maps import Map
from panoloc.registration.capture import MOST_LEAN, lean
from panoloc.registration.levelling import UP, direction
from panoloc.registration.pairs import CHANCE_SCORE, LEAST_PARALLAX, near_pose
from panoloc.sources import as_frame, read
from panoloc.threads import one_thread

# Against the view last counted: the likeness of a mere repeat, and of one that counts in full.
_SAME, _DISTINCT = 0.9, 0.6
_JOLT = 0.35  # A panorama less like the last than this is more than a quick step from it.
# How many places are compared because the robot is believed to be there, or to be going there.
_HELD, _FAVOURED = 4, 20
_FOLLOWS = 3 * BESIDE  # Distinct views from one frame to the next, beyond which a track is new.
_TURNED_ROUND = 0.01  # The chance of over a third of a turn from one frame to the next.
_STANDING = 1e-4  # Metres of odometry.
_LEAST_AGREEMENT = 0.02  # Odometry can't see the robot being carried, so it rules no place out.
_LONGEST_GAP = 8.0  # Usual intervals between counted views. After more, pace tells little.


class Tracked(NamedTuple):
    """A fix, and what the frame itself said."""

    fix: Fix
    observation: Observation


class Tracker:
    """Follows one robot through a map, frame by frame. Arguments are as for `Locator`.

    It needs neither odometry nor times, and uses both if the frames have them. A frame counts as
    evidence only as far as it differs from the last one that counted in full, so standing or
    creeping makes it no surer.
    """

    def __init__(
        self, site: Map, *, min_confidence: float = MIN_CONFIDENCE, camera: CameraSpec | None = None
    ) -> None:
        self.map = site
        self.min_confidence = checked_confidence(min_confidence)
        self.read = Reader(site, camera)
        self.reset()

    def reset(self) -> None:
        """Forget where the robot was."""
        self._counted: Query | None = None
        self._moved: Query | None = None
        self._belief = Belief()
        self._forecast = Forecast(self.map, self._belief)
        self._place: int | None = None
        self._odometry: Pose | None = None
        self._time: float | None = None
        self._interval = math.inf
        self._up = UP
        self._heading: float | None = None
        self._credit = Credit()
        self._likeliest: int | None = None
        self._smoother = Smoother()

    def update(self, frame: Any) -> Fix:
        """`frame` is a grey or RGB array, a ROS image message, or a Frame, maybe with odometry."""
        frame = as_frame(frame)
        return self.track(self.read(frame), frame).fix

    def run(self, source: Any) -> Iterator[tuple[Frame, Fix]]:
        """Each frame of whatever `read` takes, with its fix. Files are decoded on other cores."""
        for frame, query in self.read.ahead(read(source, grey=True), lambda query: query):
            yield frame, self.track(query, frame).fix

    @one_thread
    def track(self, query: Query, frame: Frame | None = None) -> Tracked:
        """One step of the filter, for a query that was made from `frame`."""
        if frame and not query.capture.knows_up and lean(self._up) > MOST_LEAN / 2:
            query = self.read(frame, self._up)
        step = self._step_to(frame.odometry if frame else None)
        forecast = self._forecast_for(query.time)
        favoured = np.concatenate([self._belief.likeliest(_HELD), forecast.likeliest(_FAVOURED)])
        ranking = retrieve(self.map, query, also=favoured, earlier=self._counted)
        jolted = self.map.keeps_views and query.capture.view.wraps and ranking.familiarity < _JOLT
        prior = self._with_odometry(forecast.over(ranking.places, jolted), step)
        # The best look-alike elsewhere gets its hearing too, in case we have been carried there.
        order = worth_verifying(self.map, ranking, np.log(prior.mass)) + likeliest(ranking, 1)
        order[1:1] = [at for at in likeliest(ranking, _HELD) if ranking.places[at] == self._place]
        chance = float(prior.mass.max(initial=0.0)) / forecast.unmapped
        seen = verify(self.map, query, ranking, list(dict.fromkeys(order)), chance=chance)
        places = seen.ranking.places
        if len(places) > len(prior.places):
            prior = self._with_odometry(forecast.over(places, jolted), step)

        odds = prior.mass * np.exp(seen.evidence) * self._facing(seen)
        posterior = odds / (odds.sum() + forecast.unmapped)
        novelty = (_SAME - ranking.familiarity) / (_SAME - _DISTINCT) if self._counted else 1.0
        if novelty < 1 and not query.blank:
            earlier = self._belief.over(places).mass
            posterior = earlier + max(novelty, 0) * (posterior - earlier)
        elif not query.blank:
            rising = np.argsort(places)
            self._count(
                query, Belief(places[rising], posterior[rising], prior.pace[rising]), forecast.steps
            )
        if seen.hypotheses:
            believed = seen.hypotheses.get(int(posterior.argmax()))
            self._heading = _heading(believed) if believed else None
            posterior = self._credited(seen, posterior, is_new=novelty >= 1)
        fix = fuse(self.map, seen, posterior, self.min_confidence, self._place)
        changed = None not in (fix.place, self._place) and fix.place != self._place
        if changed and ranking.familiarity > _JOLT and self._stands(query, step):
            fix = fuse(self.map, seen, posterior, self.min_confidence, self._place, stands=True)
        else:
            self._moved = query
        self._remember(fix, seen)
        return Tracked(self._smoother.update(fix, step), seen)

    def _facing(self, seen: Observation) -> Doubles:
        """Less than 1 for the places where the robot would have turned right round. An aisle looks
        much the same both ways, and the belief in a place says nothing of the heading."""
        chances = np.ones(len(seen.evidence))
        if self._heading is not None and seen.query.kind == "panorama":
            for at, each in seen.hypotheses.items():
                if each.keyframe.place.source and math.cos(_heading(each) - self._heading) < -0.5:
                    chances[at] = _TURNED_ROUND
        return chances

    def _credited(self, seen: Observation, belief: Doubles, *, is_new: bool) -> Doubles:
        """The belief, less the chance that all of the track was a look-alike's."""
        graph, places = self.map.graph, seen.ranking.places
        before = self._likeliest
        self._likeliest = int(places[belief.argmax()])
        near = graph.distances(self._likeliest, _FOLLOWS)
        beside = np.array([near.get(place, math.inf) <= BESIDE for place in places.tolist()])
        odds = np.logaddexp.reduce(seen.evidence[beside]) - math.log(rivals(len(self.map)))
        missed = max(seen.hypotheses.values(), key=lambda each: each.evidence).found.missed
        chance = self._credit.chance(
            float(odds),
            missed,
            follows=before in near,
            is_new=is_new,
            off_map=1 - float(belief.sum()),
        )
        return belief * min(chance / (belief.sum() + 1e-300), 1.0)

    def _forecast_for(self, time: float | None) -> Forecast:
        """Further, if frames were dropped for longer than it usually takes to reach a new view."""
        before, self._time = self._time, time
        if before is not None and time is not None and time - before > self._interval:
            steps = min(self._forecast.steps - 1 + (time - before) / self._interval, _LONGEST_GAP)
            self._forecast = Forecast(self.map, self._belief, steps)
        return self._forecast

    def _count(self, query: Query, belief: Belief, steps: float) -> None:
        before = self._counted.time if self._counted else None
        if before is not None and query.time is not None and query.time > before:
            # It follows a quicker pace at once, but a slower one gradually: that may be a stop.
            interval = min((query.time - before) / steps, 1.5 * self._interval)
            self._interval = (
                interval if math.isinf(self._interval) else (self._interval + interval) / 2
            )
        self._counted, self._belief, self._forecast = query, belief, Forecast(self.map, belief)

    def _remember(self, fix: Fix, seen: Observation) -> None:
        self._place = fix.place
        for hypothesis in seen.hypotheses.values():
            if hypothesis.keyframe.place.number == fix.place:
                view = hypothesis.keyframe.pose.rotation @ hypothesis.found.estimate.pose.rotation
                self._up = direction(view[2] @ seen.query.capture.rotation)

    def _stands(self, query: Query, step: Pose | None) -> bool:
        """By odometry or parallax, since passers-by change the view as much as moving does."""
        if step is not None:
            return math.hypot(step.x, step.y) < _STANDING
        if self._moved is None:
            return False
        estimate = near_pose(self._moved.features, query.features)
        return estimate.parallax < 2 * LEAST_PARALLAX and estimate.score > 2 * CHANCE_SCORE

    def _step_to(self, odometry: Pose | None) -> Pose | None:
        if odometry and not all(map(math.isfinite, odometry)):
            odometry = None
        before, self._odometry = self._odometry, odometry
        return before.step_to(odometry) if before and odometry else None

    def _with_odometry(self, prior: Belief, step: Pose | None) -> Belief:
        """Shift the forecast towards where odometry says that the last pose has led."""
        expected = step and self._smoother.expected(step)
        if not expected:
            return prior
        places, mass = prior.places, prior.mass
        pose, error = expected
        agreement = np.full(len(places), _LEAST_AGREEMENT)
        for at in np.argsort(-mass)[:_FAVOURED].tolist():
            if there := self.map.place(int(places[at])).pose:
                reach = error + (self.map.graph.spacing(int(places[at])) or 0.0) + 1e-9
                agreement[at] += math.exp(-0.5 * (pose.distance_to(there) / reach) ** 2)
        return Belief(places, mass * agreement * (mass.sum() / (mass @ agreement)), prior.pace)


def _heading(hypothesis: Hypothesis) -> float:
    return hypothesis.keyframe.pose.yaw + hypothesis.found.estimate.pose.yaw
