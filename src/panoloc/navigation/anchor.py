"""Whether the robot's way so far is known to have been the mapped one."""

import numpy as np

from panoloc.localization import Fix
from panoloc.localization.verification import BESIDE, Observation
from panoloc.maps import Map

_JUMP = 3 * BESIDE  # Distinct views between fixes. The robot goes no further without one.


class Anchor:
    """A tracker can grow sure of a look-alike by driving along it. So the robot must have seen a
    view that gave a fix all by itself, and its fixes must have followed the map's edges since."""

    def __init__(self, site: Map) -> None:
        self._site = site
        self._place: int | None = None

    def holds(self, fix: Fix, seen: Observation, min_confidence: float) -> bool:
        """For each frame."""
        if fix.place is None:
            return False
        graph = self._site.graph
        if self._place is None or self._place not in graph.around(fix.place, _JUMP):
            beside = np.isin(seen.ranking.places, graph.around(fix.place, BESIDE))
            if seen.belief(len(self._site))[beside].sum() < min_confidence:
                self._place = None
                return False
        self._place = fix.place
        return True
