"""A belief over places that names only the few worth naming, so its size is not the map's."""

import math
from dataclasses import dataclass, field

import numpy as np

from panoloc.compiled import compiled_brief
from panoloc.localization.confidence import FEWEST_PLACES
from panoloc.localization.ranking import Doubles
from panoloc.maps import Map, reach
from panoloc.maps.graph import Numbers

# Chances from one distinct view to the next: of being carried anywhere, and of that if the view
# has changed too much for a step; of leaving the map, and entering it; and of keeping pace.
_CARRIED, _JOLTED, _LEAVE, _ENTER, _STEADY = 0.005, 0.3, 0.01, 0.05, 0.85
# Distinct views: the spread of a steady step, and of an erratic one. Pace adds its own share.
_JITTER, _ERRATIC, _PACE_JITTER = 0.6, 1.6, 0.2
_STAY = 0.3  # A robot whose view has changed has probably moved, so no look-alike can hold it.
_PACE_MEMORY = 0.7
_FOLLOWED = 32  # How many of the likeliest places are carried on.


@dataclass(frozen=True, eq=False)
class Belief:
    """Where the robot may be. What `mass` leaves of 1 is "somewhere unmapped".

    Attributes:
        places, mass: Some places in rising order, and the probability of each.
        pace: For each, how many distinct views the robot goes from one counted view to the next.
            It is negative against the way that the place faces.
    """

    places: Numbers = field(default_factory=lambda: np.empty(0, np.intp))
    mass: Doubles = field(default_factory=lambda: np.empty(0))
    pace: Doubles = field(default_factory=lambda: np.empty(0))

    def likeliest(self, count: int) -> Numbers:
        return self.places[np.argsort(-self.mass)[:count]]

    def over(self, places: Numbers) -> Belief:
        """The same for other places. Those that it doesn't name have no mass."""
        if not len(self.places):
            return Belief(places, np.zeros(len(places)), np.zeros(len(places)))
        at = np.minimum(self.places.searchsorted(places), len(self.places) - 1)
        named = self.places[at] == places
        return Belief(places, self.mass[at] * named, self.pace[at] * named)


class Forecast:
    """A belief, carried along the map's edges.

    Args:
        steps: How many times the usual interval between counted views has passed.

    Attributes:
        unmapped: The probability of being off the map.
    """

    def __init__(self, site: Map, belief: Belief, steps: float = 1.0) -> None:
        self._count = max(len(site), FEWEST_PLACES)
        self.steps = steps
        kept = np.argsort(-belief.mass)[:_FOLLOWED]
        mass = belief.mass[kept] * (1 - _CARRIED - _LEAVE)
        ends, flows, paces = _flows(
            site.graph.arrays, belief.places[kept], mass, belief.pace[kept], steps
        )
        places, which = np.unique(ends, return_inverse=True)
        arrived = np.bincount(which, flows, len(places))
        self._moved = Belief(
            places, arrived, np.bincount(which, flows * paces, len(places)) / (arrived + 1e-300)
        )
        mapped = min(1.0, float(belief.mass.sum()))
        entering = _ENTER if len(belief.places) else 0.5
        self._anywhere = mapped * _CARRIED + (1 - mapped) * entering
        self.unmapped = mapped * _LEAVE + (1 - mapped) * (1 - entering)

    def likeliest(self, count: int) -> Numbers:
        """The places most worth comparing with the next view."""
        return self._moved.likeliest(count)

    def over(self, places: Numbers, jolted: bool) -> Belief:
        """The forecast for these places. The rest is not all `unmapped`: some is elsewhere.

        Args:
            jolted: The view has changed so much that the robot may well have been carried.
        """
        moved = self._moved.over(places)
        anywhere = self._anywhere + jolted * _JOLTED * self._moved.mass.sum()
        mass = moved.mass + anywhere / self._count
        return Belief(places, mass, moved.pace * moved.mass / mass)


@compiled_brief
def _flows(
    graph: reach.Arrays, places: Numbers, mass: Doubles, pace: Doubles, steps: float
) -> tuple[Numbers, Doubles, Doubles]:
    """Where each place's mass goes, how much, and at what pace it arrives.

    Mostly it goes on at one pace; sometimes it stops, reverses or rushes.
    """
    ends, flows, paces = [0][:0], [0.0][:0], [0.0][:0]
    for n in range(len(places)):
        expected = pace[n] * steps
        width = _JITTER * math.sqrt(steps) + _PACE_JITTER * abs(expected)
        scale = _ERRATIC * steps
        near, distances, leaves, arrives = reach.within(
            graph, places[n], max(abs(expected) + 3 * width, 4 * scale)
        )
        first, total = len(flows), 0.0
        for k in range(len(near)):
            moved = distances[k] * leaves[k]
            steady = math.exp(-0.5 * ((moved - expected) / width) ** 2) / (
                math.sqrt(math.tau) * width
            )
            chance = _STEADY * steady + (1 - _STEADY) * math.exp(-distances[k] / scale) / (
                2 * scale
            )
            total += chance
            ends.append(near[k])
            flows.append(chance * mass[n] * (1.0 if k else _STAY))
            paces.append(
                (_PACE_MEMORY * pace[n] * leaves[k] + (1 - _PACE_MEMORY) * distances[k] / steps)
                * arrives[k]
            )
        for k in range(first, len(flows)):
            flows[k] /= total
    return np.array(ends), np.array(flows), np.array(paces)
