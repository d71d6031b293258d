"""A moving robot: a Bayes filter over places, with a state for "somewhere unmapped"."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from panoloc.frame import Frame
from panoloc.geometry import Pose
from panoloc.localization.belief import Belief, Forecast, Numbers
from panoloc.localization.conclusion import conclude
from panoloc.localization.fix import MIN_CONFIDENCE, Fix, checked_confidence
from panoloc.localization.matches import Doubles, Matches, examine, verify
from panoloc.localization.query import CameraSpec, Query, Reader
from panoloc.localization.smoothing import Smoother
from panoloc.maps import Map
from panoloc.parallax.motion import find_motion
from panoloc.sources import as_frame, read

# Against the view last counted: the likeness of a mere repeat, and of one that counts in full.
_SAME, _DISTINCT = 0.9, 0.6
# A panorama less like the last than this is more than a quick step from it.
_JOLT = 0.35
# How many places are compared because the robot is believed to be there, or to be going there.
_HELD, _FAVOURED = 4, 20
# A shorter step is standing: in metres of odometry, and as a share of the scene's distance.
_STANDING, _STANDING_PARALLAX = 1e-4, 0.03
# Odometry can't see the robot being carried, so it never rules a place out.
_LEAST_AGREEMENT = 0.02


class Tracker:
    """Follows one robot through a map, frame by frame. Arguments are as for `Locator`.

    It needs neither odometry nor times. A frame counts as evidence only as far as it differs from
    the last one that counted in full, so standing or creeping makes it no surer.

    Attributes:
        matches: The latest frame against the places considered.
    """

    def __init__(
        self, site: Map, *, min_confidence: float = MIN_CONFIDENCE, camera: CameraSpec | None = None
    ) -> None:
        self.map, self.min_confidence = site, checked_confidence(min_confidence)
        self.read = Reader(site, camera)
        self.reset()

    def reset(self) -> None:
        """Forget where the robot was."""
        self.matches: Matches | None = None
        self._counted: Query | None = None
        self._moved: Query | None = None
        self._belief = Belief()
        self._forecast = Forecast(self.map, self._belief)
        self._place: int | None = None
        self._odometry: Pose | None = None
        self._smoother = Smoother()

    def update(self, frame: Any) -> Fix:
        """`frame` is a grey or RGB array, a ROS image message, or a Frame, maybe with odometry."""
        frame = as_frame(frame)
        return self.update_query(self.read(frame), frame.odometry)

    def run(self, source: Any) -> Iterator[tuple[Frame, Fix]]:
        """Each frame of whatever `read` takes, with its fix. Files are decoded on other cores."""
        for frame, query in self.read.ahead(read(source, grey=True), lambda query: query):
            yield frame, self.update_query(query, frame.odometry)

    def update_query(self, query: Query, odometry: Pose | None = None) -> Fix:
        step = self._step_to(odometry)
        shortlist = self.map.nearest(query.signature, self.map.method.shortlist)
        favoured = self._belief.likeliest(_HELD), self._forecast.likeliest(_FAVOURED)
        places = np.unique(np.concatenate([*favoured, shortlist]))
        self.matches = matches = verify(self.map, query, places, self._counted)
        prior = self._forecast.over(
            places, jolted=self.map.has_parallax and matches.familiarity < _JOLT
        )
        mass = self._with_odometry(places, prior.mass, step)
        # The best look-alike elsewhere gets its hearing too, in case we have been carried there.
        examined = matches.worth_examining(np.log(mass)) + matches.likeliest(1)
        examined += [at for at in matches.likeliest(_HELD) if places[at] == self._place]
        examine(self.map, query, matches, list(dict.fromkeys(examined)))

        odds = mass * np.exp(matches.evidence) * (not query.blank)
        posterior = odds / (odds.sum() + self._forecast.unmapped)
        novelty = self._novelty(matches)
        if novelty < 1 and not query.blank:
            posterior = (1 - novelty) * self._belief.at(places) + novelty * posterior
        elif not query.blank:
            self._counted, self._belief = query, Belief(places, posterior, prior.pace)
            self._forecast = Forecast(self.map, self._belief)
        fix = conclude(self.map, matches, posterior, self.min_confidence, self._place)
        changed = None not in (fix.place, self._place) and fix.place != self._place
        if changed and matches.familiarity > _JOLT and self._stands(query, step):
            fix = conclude(
                self.map, matches, posterior, self.min_confidence, self._place, stands=True
            )
        else:
            self._moved = query
        return self._smoothed(fix, step)

    def _stands(self, query: Query, step: Pose | None) -> bool:
        """By odometry or parallax, since passers-by change the view as much as moving does."""
        if step is not None:
            return math.hypot(step.x, step.y) < _STANDING
        if self._moved is None or not query.view.wraps:
            return False
        motion = find_motion(self._moved.panorama, query.panorama, thorough=False)
        return motion.parallax < _STANDING_PARALLAX and motion.support > self.map.survey.support / 2

    def _step_to(self, odometry: Pose | None) -> Pose | None:
        if odometry and not all(map(math.isfinite, odometry)):
            odometry = None
        before, self._odometry = self._odometry, odometry
        return before.step_to(odometry) if before and odometry else None

    def _novelty(self, matches: Matches) -> float:
        """From 0 for the view last counted, up to 1 for one that is evidence in its own right."""
        if self._counted is None:
            return 1.0
        return max(0.0, (_SAME - matches.familiarity) / (_SAME - _DISTINCT))

    def _with_odometry(self, places: Numbers, mass: Doubles, step: Pose | None) -> Doubles:
        """Shift the forecast towards where odometry says that the last pose has led."""
        expected = step and self._smoother.expected(step)
        if not expected:
            return mass
        (pose, error), survey = expected, self.map.survey
        likeliest = np.argsort(-mass)[:_FAVOURED].tolist()
        agreement = np.full(len(places), _LEAST_AGREEMENT)
        for at, there in zip(likeliest, self.map.poses(places[likeliest].tolist()), strict=True):
            if there:
                misses = pose.distance_to(there) / (error + survey.spacing * survey.stride + 1e-9)
                agreement[at] += math.exp(-0.5 * misses**2)
        return np.asarray(mass * agreement * (mass.sum() / (mass @ agreement)))

    def _smoothed(self, fix: Fix, step: Pose | None) -> Fix:
        self._place = fix.place
        if fix.pose is None or fix.uncertainty is None:
            self._smoother.forget()
            return fix
        return replace(fix, pose=self._smoother.update(fix.pose, fix.uncertainty, step))
