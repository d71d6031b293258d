"""How far a track can be trusted, given that its views are not independent witnesses.

A filter multiplies their evidence, and so grows sure of an unmapped look-alike by driving along it.
But a look-alike is about as alike all along. So it is the mean evidence of a stretch that counts,
with only a little added for its length.
"""

import math
from collections import deque

_STRETCH = 8  # Distinct views.
_LENGTH = 1.2  # The power of its length that multiplies a stretch's odds.
# Logs of odds: what a robot that was off the map must make up; the most that a track can save up
# for bare or changed stretches; and what each of their views then costs.
_ENTERING, _MOST, _FADE = 2.0, 9.0, 0.4


class Credit:
    def __init__(self) -> None:
        self._views = deque[float](maxlen=_STRETCH - 1)
        self._saved, self._off_map = -math.inf, 0.0

    def chance(self, odds: float, *, follows: bool, is_new: bool, off_map: float) -> float:
        """The probability that the track is on the map, and not on a look-alike of it.

        Args:
            odds: Their log, on the likeliest place, by this view alone.
            follows: That place lies on from the last one.
            is_new: The view is a distinct one, and not much the same as the last.
            off_map: The filter's belief in that, after this view.
        """
        if not follows:
            self._views.clear()
            self._saved = -math.inf
        # A repeated view takes the place of the one that it repeats.
        earlier = list(self._views)[: None if is_new else -1]
        total, best = 0.0, -math.inf
        for count, each in enumerate([odds, *reversed(earlier)], 1):
            total += min(each, _MOST)
            best = max(best, total / count + _LENGTH * math.log(count))
        credit = max(best - _ENTERING * self._off_map, self._saved - _FADE * is_new)
        self._saved = min(credit, _MOST)
        if is_new:
            self._views.append(odds)
            self._off_map += (off_map - self._off_map) / _STRETCH
        return (1 + math.tanh(credit / 2)) / 2
