"""Made-up views of somewhere else, in the style of the site."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from panoloc.view import View

DECOYS = 32
_FORWARD_DECOYS = 16  # Each costs a query far more time.
_PIECES = 5


def decoys(views: Sequence[View]) -> Iterator[View]:
    """Each is a patchwork of flipped and shifted strips of the given views.

    How a query compares with them shows what a chance likeness looks like, in this light and for
    this method, even in a map of one place.
    """
    rng = np.random.default_rng(0)
    columns = views[0].image.shape[1]
    at = np.arange(columns)
    for _ in range(DECOYS if views[0].wraps else _FORWARD_DECOYS):
        centres = (np.arange(_PIECES) + rng.uniform(0, 1, _PIECES)) * columns / _PIECES
        apart = abs((at - centres[:, None] + columns / 2) % columns - columns / 2)
        # Soft joins, since a hard one would be an edge that no real view has.
        weights = np.exp((apart.min(axis=0) - apart) / 4)[:, None, :]
        pieces = [views[int(rng.integers(len(views)))] for _ in range(_PIECES)]
        orders = [(rng.integers(columns) + rng.choice((1, -1)) * at) % columns for _ in pieces]
        images = np.array([view.image[:, o] for view, o in zip(pieces, orders, strict=True)])
        masks = np.array([view.mask[:, o] for view, o in zip(pieces, orders, strict=True)])
        weights = (weights + 1e-6) * masks
        image = (weights * images).sum(axis=0) / (weights.sum(axis=0) + 1e-12)
        yield replace(views[0], image=image.round().astype(np.uint8))
