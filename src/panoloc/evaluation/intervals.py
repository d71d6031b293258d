"""95% confidence intervals for figures of frames in a row, which are alike and fail together.

They go by batch means (Schmeiser, 1982). The frames are cut into a few long stretches, whose means
are nearly independent. The scatter of those means says how many independent frames the set is
worth, and the usual intervals are then taken for that many, with Student's t.

They are too narrow if a run of failures is about as long as a stretch.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import stdtrit

type Doubles = NDArray[np.float64]

LEVEL = 0.95
STRETCHES = 10  # Schmeiser advises 10 to 30. The fewest allows for the longest runs of failures.


class Interval(NamedTuple):
    low: float
    high: float


class Stretches(NamedTuple):
    """How some queries hang together.

    Attributes:
        numbers: (queries,) The stretch of each.
        visits: Runs of frames with one nearest place. No set is worth more frames than this.
    """

    numbers: NDArray[np.intp]
    visits: int

    @classmethod
    def of(cls, frames: list[int], places: list[int]) -> Stretches:
        """From each query's frame and nearest place. A frame's rotations stay together."""
        _, firsts, ranks = np.unique(frames, return_index=True, return_inverse=True)
        visits = 1 + int(np.count_nonzero(np.diff(np.array(places)[firsts])))
        return cls(ranks * min(STRETCHES, len(firsts)) // len(firsts), visits)

    def share(self, hits: NDArray[np.bool_]) -> Interval:
        return self._wilson(float(hits.mean()), self._worth(hits.astype(float)))

    def mean(self, values: Doubles) -> Interval:
        """Of values that can't be negative."""
        mean = float(values.mean())
        half = self._t * values.std() / math.sqrt(self._worth(values))
        return Interval(max(mean - float(half), 0.0), mean + float(half))

    def median(self, values: Doubles) -> Interval:
        """The quantiles at the ends of the interval of the share below it (Woodruff, 1952)."""
        below = (values <= np.median(values)).astype(float)
        return Interval(*np.quantile(values, self._wilson(0.5, self._worth(below))).tolist())

    @property
    def _t(self) -> float:
        return float(stdtrit(max(int(self.numbers.max()), 1), (1 + LEVEL) / 2))

    def _worth(self, values: Doubles) -> float:
        """How many independent values would give a mean as steady as these do."""
        sums = np.bincount(self.numbers, values - values.mean())
        variance = float(sums @ sums) * len(sums) / max(len(sums) - 1, 1) / len(values) ** 2
        spread = float(values.var())
        return spread / variance if 0 < spread < self.visits * variance else self.visits

    def _wilson(self, share: float, count: float) -> Interval:
        """Wilson's interval, which has a width even when every query is right."""
        weight = self._t**2 / count
        middle = (share + weight / 2) / (1 + weight)
        half = math.sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight)
        # Rounding must not leave a share of 0 or 1 outside.
        return Interval(min(max(middle - half, 0.0), share), max(min(middle + half, 1.0), share))
