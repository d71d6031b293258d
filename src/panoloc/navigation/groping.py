"""What a forward camera does when it sees nothing that it knows, as before a bare wall.

It carries on as it was going, slowly and for a short way. Then it looks round, which is the one
motion that can hit nothing. Then it is lost.
"""

import math

from panoloc.navigation.motion import Motion, length
from panoloc.navigation.trail import CREEP

_BLIND_SECONDS, _BLIND_METRES = 2.0, 0.3  # At a creep, about a robot's own length.
_LOOK = 0.4  # Radians of bearing: in the manual's loop, a turn slow enough not to blur.
# Seconds of turning: a glance on, a longer one back, and then on round a whole circle.
_GLANCES = (1.0, 1), (3.0, -1), (16.0, 1)


class Groping:
    def __init__(self) -> None:
        self._bearing: float | None = None
        self._blind = self._driven = self._looked = 0.0

    def note(self, bearing: float, is_progress: bool) -> None:
        """The trail is in sight. Only new ground renews the time to look, or it might never end."""
        self._bearing, self._blind, self._driven = bearing, 0.0, 0.0
        self._looked *= not is_progress

    def advice(self, motion: Motion) -> tuple[float, float] | None:
        """A bearing and a pace; None when all has been tried."""
        self._blind += motion.seconds
        self._driven += length(motion.driven) if motion.driven else 0.0
        if (
            self._bearing is not None
            and self._blind < _BLIND_SECONDS
            and self._driven < _BLIND_METRES
        ):
            return self._bearing, CREEP
        self._looked += motion.seconds
        side = next((side for until, side in _GLANCES if self._looked < until), None)
        return (side * math.copysign(_LOOK, self._bearing or 1), 0.0) if side else None
