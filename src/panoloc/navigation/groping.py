"""What a forward camera does when it sees nothing that it knows, as before a bare wall.

Where the trail runs straight, it carries on, slowly and for a short way. Then it looks round, which
is the one motion that can hit nothing. Then it is lost.
"""

import math

from panoloc.navigation.motion import Motion, length
from panoloc.navigation.trail import CREEP

_BLIND_SECONDS, _BLIND_METRES = 2.0, 0.3  # At a creep, about a robot's own length.
_ON_COURSE = 0.3  # Radians of bearing, which take a creep a tenth of a metre off its line.
_LOOK = 0.4  # Radians of bearing: in the manual's loop, a turn slow enough not to blur.
# Seconds of turning: a glance on, a longer one back, and then on round a whole circle.
_GLANCES = (0.6, 1), (1.8, -1), (14.0, 1)


class Groping:
    def __init__(self) -> None:
        self._is_on_course = False
        self._blind = self._driven = self._looked = 0.0
        self._passed: set[int] = set()

    def note(self, bearing: float, place: int, is_progress: bool) -> None:
        """The trail is in sight, past this place. Only new ground renews a limit, or the robot
        might never stop; and for looking round, only ground with a fix."""
        self._is_on_course = abs(bearing) < _ON_COURSE
        if place not in self._passed:
            self._passed.add(place)
            self._blind = self._driven = 0.0
        self._looked *= not is_progress

    def advice(self, motion: Motion, bend: float, turn_ahead: float) -> tuple[float, float] | None:
        """A bearing and a pace; None when all has been tried.

        Args:
            bend, turn_ahead: How far the trail turns: as far as a creep goes, and until it is
                likely to be seen again.
        """
        self._blind += motion.seconds
        self._driven += length(motion.driven) if motion.driven else 0.0
        is_near = self._blind < _BLIND_SECONDS and self._driven < _BLIND_METRES
        # Nothing tells how far a blind robot has turned, so it only ever goes straight.
        if is_near and self._is_on_course and abs(bend) < _LOOK:
            return 0.0, CREEP
        self._looked += motion.seconds
        glances = _GLANCES[-1:] if abs(turn_ahead) > _LOOK else _GLANCES
        side = next((side for until, side in glances if self._looked < until), None)
        return (side * math.copysign(_LOOK, turn_ahead), 0.0) if side else None
