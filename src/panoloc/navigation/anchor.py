"""Whether the robot's way so far is known to have been the mapped one."""

from panoloc.localization import Fix
from panoloc.localization.fusion import fuse
from panoloc.localization.ranking import BESIDE
from panoloc.localization.verification import Observation
from panoloc.maps import Map

_JUMP = 3 * BESIDE  # Distinct views between fixes. The robot goes no further without one.
# It takes only the best of many views, so that one must leave so many times less doubt than a fix.
_SURER = 100


class Anchor:
    """A tracker can grow sure of a look-alike by driving along it. So the robot must have seen a
    view that was sure all by itself, and its fixes must have followed the map's edges since."""

    def __init__(self, site: Map) -> None:
        self._site = site
        self._place: int | None = None

    def holds(self, fix: Fix, seen: Observation, min_confidence: float) -> bool:
        """For each frame."""
        if fix.place is None:
            return False
        near = self._site.graph.around(fix.place, _JUMP).tolist()
        if self._place not in near:
            least = 1 - (1 - min_confidence) / _SURER
            if fuse(self._site, seen, seen.belief(len(self._site)), least).place not in near:
                self._place = None
                return False
        self._place = fix.place
        return True
