"""When a robot that is at the end of its trail has arrived."""

import math

from panoloc.localization.ranking import BESIDE
from panoloc.localization.verification import Observation
from panoloc.maps import Map
from panoloc.navigation.motion import Motion
from panoloc.navigation.patience import Patience
from panoloc.navigation.trail import CLOSE_ENOUGH, Aim
from panoloc.registration.pairs import LEAST_PARALLAX

# Seconds, and shares of the scene's distance, that the robot may spend at the goal without getting
# nearer. Half of each is enough to turn right round and come back.
_SECONDS, _DISTANCE = 20.0, 0.6
_REFUTED = -4.0  # The evidence of a view that is fifty times likelier off the map.


class Arrival:
    """It settles as near as it can in a limited time, and the goal's own view must match."""

    def __init__(self, site: Map) -> None:
        self._site = site
        self._patience = Patience(_SECONDS, _DISTANCE)
        self._nearest = math.inf

    def leave(self) -> None:
        self._nearest = math.inf
        self._patience.renew()

    def is_there(self, aim: Aim, motion: Motion) -> bool:
        """For each frame near the goal. A robot that gets no nearer settles for less."""
        left = math.inf if aim.left is None else aim.left
        if left < self._nearest - LEAST_PARALLAX:
            self._nearest = left
            self._patience.renew()
        elif self._nearest < math.inf:
            self._patience.spend(motion)
        return aim.arrived or (left < CLOSE_ENOUGH and self._patience.spent > 0.5)

    @property
    def is_overdue(self) -> bool:
        return self._patience.spent >= 1

    def is_verified(self, aim: Aim, goal: int, seen: Observation, is_anchored: bool) -> bool:
        """The view is likelier by the goal than off the map, and the way here makes sense."""
        if aim.left is None or not is_anchored:
            return False
        evidence = {each.keyframe.place.number: each.evidence for each in seen.hypotheses.values()}
        # Where places lie far apart, the one before the goal may match well while the goal is only
        # its look-alike. A forward camera's follower rules that out by the goal's corners.
        if seen.query.kind == "panorama" and evidence.get(goal, 0.0) < _REFUTED:
            return False
        near = self._site.graph.around(goal, BESIDE).tolist()
        return any(evidence.get(place, 0.0) > 0 for place in near)
