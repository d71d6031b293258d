"""A belief over places that names only the few worth naming, so its size is not the map's."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from panoloc.localization.locator import FEWEST_PLACES
from panoloc.localization.matches import Doubles
from panoloc.maps import Map

type Numbers = NDArray[np.intp]

# Chances from one distinct view to the next: being carried anywhere, leaving the map, entering it,
# taking a link that is not the next of the pass, and keeping pace.
_CARRIED, _LEAVE, _ENTER, _CROSS, _STEADY = 0.005, 0.01, 0.05, 0.3, 0.85
_JOLTED = 0.3
# Spreads in distinct views: of a steady step, and of an erratic one. Pace adds its own share.
_JITTER, _ERRATIC, _PACE_JITTER = 0.6, 1.6, 0.2
# A robot whose view has changed has probably moved. This stops one look-alike from holding it.
_STAY = 0.3
_PACE_MEMORY = 0.7
# How many of the likeliest places are followed, and how many of those along their links too.
_FOLLOWED, _LINKED = 32, 4


@dataclass(frozen=True, eq=False)
class Belief:
    """Where the robot may be. What `mass` leaves of 1 is "somewhere unmapped".

    Attributes:
        places, mass: Some places, and the probability of each.
        pace: For each, how many places along its pass the robot moves from one view to the next.
    """

    places: Numbers = field(default_factory=lambda: np.empty(0, np.intp))
    mass: Doubles = field(default_factory=lambda: np.empty(0))
    pace: Doubles = field(default_factory=lambda: np.empty(0))

    def likeliest(self, count: int) -> Numbers:
        return self.places[np.argsort(-self.mass)[:count]]

    def at(self, places: Numbers) -> Doubles:
        return np.asarray((places[:, None] == self.places) @ self.mass)


class Forecast:
    """A belief, carried on by one distinct view's worth of motion.

    A pass's places are numbered in order, so moving along it is moving through the numbers.
    Other links lead sideways: to another pass, across a junction, or over a grid.

    Attributes:
        unmapped: The probability of being off the map.
    """

    def __init__(self, site: Map, belief: Belief) -> None:
        self._count, self._stride = len(site), site.survey.stride
        kept = np.argsort(-belief.mass)[:_FOLLOWED]
        places, mass, pace = (a[kept].tolist() for a in (belief.places, belief.mass, belief.pace))
        for at in range(min(_LINKED, len(places))):
            if mass[at] < 0.02 * mass[0]:
                break
            across = [link for link in site.links(places[at]) if abs(link.to - places[at]) > 1]
            for link in across:
                places.append(link.to)
                mass.append(mass[at] * _CROSS / len(across))
                pace.append(pace[at] * math.cos(link.turn))
            mass[at] *= 1 - _CROSS * bool(across)
        self._places, self._pace = np.array(places, np.intp), np.array(pace)
        self._mass = np.array(mass) * (1 - _CARRIED - _LEAVE)
        mapped = min(1.0, float(belief.mass.sum()))
        entering = _ENTER if len(belief.places) else 0.5
        self._anywhere = mapped * _CARRIED + (1 - mapped) * entering
        self.unmapped = mapped * _LEAVE + (1 - mapped) * (1 - entering)

    def likeliest(self, count: int) -> Numbers:
        """The places most worth comparing with the next view."""
        reach = np.arange(-6, 7) * max(1, self._stride // 3)
        ahead = np.rint(self._places + self._pace).astype(np.intp)
        places = np.unique(ahead[self._mass >= 0.01 * self._mass.max(initial=0), None] + reach)
        places = places[(places >= 0) & (places < self._count)]
        return places[np.argsort(-self._flows(places).sum(axis=1))[:count]]

    def over(self, places: Numbers, jolted: bool) -> Belief:
        """The forecast for these places. The rest is not all `unmapped`: some is unexamined.

        Args:
            jolted: The view has changed so much that the robot may well have been carried.
        """
        flows = self._flows(places)
        anywhere = self._anywhere + jolted * _JOLTED * self._mass.sum()
        mass = flows.sum(axis=1) + anywhere / max(self._count, FEWEST_PLACES)
        paces = _PACE_MEMORY * self._pace + (1 - _PACE_MEMORY) * (places[:, None] - self._places)
        return Belief(places, mass, (flows * paces).sum(axis=1) / mass)

    def _flows(self, places: Numbers) -> Doubles:
        """(places, sources): mostly on at one pace; sometimes stopping, reversing or rushing."""
        moved = places[:, None] - self._places
        width = _JITTER * self._stride + _PACE_JITTER * abs(self._pace)
        steady = np.exp(-0.5 * np.square((moved - self._pace) / width)) / (2.507 * width)
        scale = _ERRATIC * self._stride
        erratic = np.exp(-abs(moved) / scale) / (2 * scale)
        chances = (_STEADY * steady + (1 - _STEADY) * erratic) * np.where(moved, 1, _STAY)
        return np.asarray(chances * self._mass)
