"""Cuts: where a recording was stopped, and went on somewhere else.

Two like rooms may match across one well enough to pass for a step, by their walls and floors. But
they share few corners, where the frames just before and just after the cut share most of theirs.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence

from panoloc.registration.features import Features
from panoloc.registration.pairs import register

_SUDDEN = 0.8  # At a cut, two frames correlate by less than this share of what those beside do.
_FEWEST_CORNERS = 20.0  # With fewer, as before a bare wall, a view may change at once unseen.
# Frames of a video share over this much of their corners. Across a cut, like rooms share under a
# fifth of what those do; and the ends of a step that is merely long, over the second figure.
_SHARED, _OF_BESIDE = 0.6, 0.25


def find_cuts(likenesses: Sequence[float], features: Callable[[int], Features]) -> Iterator[int]:
    """The position of each frame that follows a cut.

    Args:
        likenesses: The correlation of each frame with the next.
    """
    for at in range(2, len(likenesses)):
        before, across, after = likenesses[at - 2 : at + 1]
        if across < _SUDDEN * min(before, after):
            views = [features(n) for n in range(at - 2, at + 2)]
            before, across, after = itertools.starmap(_shared_corners, itertools.pairwise(views))
            if min(before, after) > _SHARED and across < _OF_BESIDE * min(before, after):
                yield at


def _shared_corners(one: Features, other: Features) -> float:
    """As a share of the later view's, which a camera that goes on has all seen before."""
    return register(other, one).corners / max(register(other, other).corners, _FEWEST_CORNERS)
