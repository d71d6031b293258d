"""How far a track can be trusted, given that its views are not independent witnesses.

A filter multiplies their evidence, and so grows sure of an unmapped look-alike by driving along it.
But a look-alike is about as alike all along. So it is the mean evidence of a stretch that counts,
with only a little added for its length, and less if true places have lately shown more.

The figures were chosen on half-mapped routes, simulated and real. Odds are given as their logs.
"""

import math
from collections import deque

_STRETCH = 4  # Distinct views.
_LENGTH = 1.2  # The power of its length that multiplies a stretch's odds.
_MOST = 9.0  # The odds that one view counts for, and that a track can save up for bare stretches.
_MOST_USUAL = 14.0  # Where true places give such odds, a poor view is soon suspect.
_ENTERING = 4.5  # What a robot that was off the map must make up.
_SHORTFALL = 4.0  # The most that a stretch loses for falling short of the usual odds.
# Each view costs saved credit so much, and so much more for each unit past the usual scatter by
# which it falls short.
_FADE, _SHORT_FADE, _SCATTER = 0.1, 0.5, 3.0
# Distinct views in which a robot is taken to have left the map; and in which the usual odds are
# learned, and forgotten, as when the light has changed.
_LEAVING, _LEARNING, _FORGETTING = 4, 20, 200
_MANY_MISSED = 15  # Corners. Simulated twin corridors lack 20 to 60.
_TRUSTED = 0.95


class Credit:
    def __init__(self) -> None:
        self._views = deque[float](maxlen=_STRETCH - 1)
        self._saved, self._off_map = -math.inf, 0.0
        self._usual: float | None = None

    def chance(
        self, odds: float, missed: float, *, follows: bool, is_new: bool, off_map: float
    ) -> float:
        """The probability that the track is on the map, and not on a look-alike of it.

        Args:
            odds: On the likeliest place, by this view alone.
            missed: How many of its corners ought to have matched, and did not.
            follows: That place lies on from the last one.
            is_new: The view is a distinct one, and not much the same as the last.
            off_map: The filter's belief in that, after this view.
        """
        if not follows:
            self._views.clear()
            self._saved = -math.inf
        # A bare view falls short too, but only for want of anything to match.
        odds, in_full = min(odds, _MOST), min(odds, _MOST_USUAL)
        usual = (self._usual or 0.0) * min(missed / _MANY_MISSED, 1.0)
        # A repeated view takes the place of the one that it repeats.
        total, best = 0.0, -math.inf
        for count, each in enumerate(
            [odds, *reversed(list(self._views)[: None if is_new else -1])], 1
        ):
            total += each
            shortfall = min(max(min(usual, _MOST) - total / count, 0.0), _SHORTFALL)
            best = max(best, total / count + _LENGTH * math.log(count) - shortfall)
        fade = _FADE + _SHORT_FADE * max(usual - max(in_full, -_SCATTER) - _SCATTER, 0.0)
        credit = max(best - _ENTERING * self._off_map, self._saved - fade * is_new)
        self._saved = min(credit, _MOST)
        chance = (1 + math.tanh(credit / 2)) / 2
        if is_new:
            self._learn(in_full, chance, off_map)
        return chance

    def _learn(self, odds: float, chance: float, off_map: float) -> None:
        self._views.append(min(odds, _MOST))
        # Only a track that has earned its credit says that the robot is back on the map.
        self._off_map += (max(off_map, self._off_map * (1 - chance)) - self._off_map) / _LEAVING
        if chance > _TRUSTED:
            self._usual = (
                odds if self._usual is None else self._usual + (odds - self._usual) / _LEARNING
            )
        elif self._usual:
            self._usual -= self._usual / _FORGETTING
