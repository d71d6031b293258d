"""Measuring the keyframes of a pass against their neighbours, which gives them their depths."""

import itertools
import logging
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from panoloc.mapping.measurements import CLEAR_SCORE, Measurement
from panoloc.mapping.neighbours import Doubles, Pair
from panoloc.mapping.parallel import in_parallel
from panoloc.mapping.stars import Star, measure_star
from panoloc.maps import MapEditor
from panoloc.maps.keyframes import Quality
from panoloc.phrases import counted
from panoloc.progress import Progress, silent
from panoloc.registration.depth import USUAL_DISTANCE
from panoloc.registration.pairs import CHANCE_SCORE, register

log = logging.getLogger(__name__)

_LEAST_MISFIT = 0.005  # Even exact poses leave this much, from the depths.
_OWN_MISFIT = 0.02  # Poses that the images themselves give leave about this much.
_BELIEVABLE = (0.1, 150)  # Metres to a scene.


class Measurer:
    """Holds what has been measured so far.

    Args:
        new: The places that the pass added to the map.
        poses: (places, 6) The given ones, and NaN for the rest.
        along: How many distinct views along the pass each of its places is.

    Attributes:
        pairs: The second place of each, as the first sees it.
        clear: The inlier score from which two of this pass's views show the same place.
    """

    def __init__(
        self,
        site: MapEditor,
        new: range,
        poses: Doubles,
        along: Mapping[int, float],
        *,
        is_drive: bool,
    ) -> None:
        self._site, self._new, self._poses = site, new, poses
        self._along, self._is_drive = along, is_drive
        self.pairs: dict[Pair, Measurement] = {}
        self.clear = CLEAR_SCORE

    def apart(self, pair: Pair) -> float:
        """Distinct views along the pass; NaN unless both places are on it."""
        return abs(self._along.get(pair[0], math.nan) - self._along.get(pair[1], math.nan))

    def add_stars(self, pairs: Sequence[Pair], progress: Progress) -> None:
        """Measure both sides of these pairs, and store the new keyframes' depths."""
        site = self._site
        others = defaultdict[int, set[int]](set)
        driven = defaultdict[int, dict[int, float]](dict)
        for a, b in itertools.chain(pairs, (pair[::-1] for pair in pairs)):
            others[a].add(b)
            if self.apart((a, b)) <= 2:
                driven[a][b] = self._along[b] - self._along[a]
        stars = in_parallel(
            lambda n: measure_star(site, n, sorted(others[n]), driven[n]),
            self._new,
            progress,
            "Linking",
        )
        found = dict(zip(self._new, stars, strict=True))
        for number, star in found.items():
            self.pairs |= {(number, other): each for other, each in star.measurements.items()}
        self.add_singly({(a, b): None for a in others if a not in self._new for b in others[a]})
        self._keep_depths(found)

    def add_singly(
        self, turns: Mapping[Pair, float | None], progress: Progress = silent, task: str = ""
    ) -> None:
        """Measure pairs against the depths that their first keyframes have already.

        Args:
            turns: The rough turn of each pair, where it is known.
        """

        def measure(pair: Pair) -> Measurement:
            host, other = map(self._site.keyframe, pair)
            found = register(host.features, other.features, host.depths, turns[pair])
            return Measurement.of(found.estimate, found.score)

        self.pairs |= zip(turns, in_parallel(measure, list(turns), progress, task), strict=True)

    def _keep_depths(self, stars: Mapping[int, Star]) -> None:
        """What a keyframe's own neighbours don't tell, it takes from the rest of the pass."""
        metres = _median((star.metres for star in stars.values()), USUAL_DISTANCE)
        score = _median((star.score for star in stars.values()), Quality().score)
        if self._is_drive:  # Foliage or a poor camera lowers every step's score alike.
            self.clear = min(CLEAR_SCORE, max(score / 2, CHANCE_SCORE))
        misfit = _median(
            (each for star in stars.values() for each in star.misfits),
            _OWN_MISFIT if self._is_drive else Quality().misfit,
        )
        contradicted = []
        for number, star in stars.items():
            depths = star.depths
            is_posed = np.isfinite(self._poses[number, 0])
            if is_posed:
                depths = depths.scaled(1 / (star.metres or metres))
                # Neighbours with no pose may yet give it a scale. Those whose poses disagree can't.
                if not star.metres and np.isfinite(self._poses[list(star.measurements), 0]).all():
                    depths = depths.widened()
            self._site.set_depths(
                number,
                depths,
                Quality(star.score or score, min(max(misfit, _LEAST_MISFIT), 1), star.look_alike),
            )
            clear = [each for each in star.measurements.values() if each.score >= CLEAR_SCORE]
            if sum(each.contradicts for each in clear) > max(1, len(clear) / 2):
                contradicted.append(number)
        if contradicted:
            log.warning(
                "The poses of %s contradict their images, first %s; they are kept as given.",
                counted(len(contradicted), "place"), self._site.place(contradicted[0]).frame,
            )  # fmt: skip
        if not _BELIEVABLE[0] < metres < _BELIEVABLE[1]:
            log.warning("By the poses, the scene is %.3g m away; are they in metres?", metres)


def _median(values: Iterable[float | None], default: float) -> float:
    return statistics.median([value for value in values if value is not None] or [default])
