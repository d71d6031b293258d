"""How alike two forward views are, if their parts may have moved apart, as after a step aside.

Each patch finds its best match in a window. One match says little, so the score is that of pairs of
nearby patches that both match and moved alike.
"""

import math

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import Channels
from panoloc.appearance.strips import TILE, Strips, Whole, Window, correlations, tile_products
from panoloc.compiled import compiled

f32 = np.float32

#: A quarter of a view's width to either side, and a twelfth of its height up and down.
WINDOW = Window(12, 2, 0.6)
_CHANCE = f32(0.3)  # The correlation that unrelated patches reach somewhere in the window.
_ALIKE = f32(1.7)  # Cells by which neighbouring patches may move apart.
_NEARBY = 4  # Tiles. Patches that lie nearer than 2 overlap, and so agree anyway.


def agreement(places: Channels, query: Strips) -> NDArray[np.float64]:
    """For each place: a similarity from 0 to nearly 1.

    Args:
        places: (places, ORIENTATIONS, rows, columns) Every second row and column of their cells.
    """
    return _agreement(places, query.cells, query.inverse_norms, query.period, *query.window)


@compiled
def _agreement(
    places: Channels,
    strips: Whole,
    inverse_norms: Channels,
    period: int,
    reach: int,
    rise: int,
    quiet: float,
) -> NDArray[np.float64]:
    bands, sectors, lifts = places.shape[2] // 2, places.shape[3] // 2, 2 * rise + 1
    tries = 2 * reach * lifts
    products = np.empty((2, sectors, tries), np.int16)
    energies = np.empty((2, sectors), f32)
    scores = np.empty(tries, f32)
    similarity = np.empty(len(places))
    bits = scores.view(np.int32)
    found = np.zeros((3, bands - 1, sectors - 1 + 2 * _NEARBY), f32)
    for place in range(len(places)):
        for band in range(bands):
            for sector in range(sectors):
                first, out = (sector * TILE - reach) % period * lifts, products[band & 1, sector]
                energies[band & 1, sector] = tile_products(
                    places[place], strips, band, sector, first, lifts, out
                )
            for left in range((sectors - 1) * (band > 0)):
                first, right = (left * TILE - reach) % period * lifts, left + 1
                energy = (
                    quiet
                    + energies[0, left]
                    + energies[0, right]
                    + energies[1, left]
                    + energies[1, right]
                )
                correlations(products, left, right, energy, inverse_norms[band - 1, first:], scores)
                # Positive floats sort as their bits do, so one maximum finds the place too.
                best = np.int32(0)
                for n in range(tries):
                    best = max(best, np.int32(bits[n] & ~255 | n))
                at, column = best & 255, left + _NEARBY
                found[0, band - 1, column] = max(scores[at] - _CHANCE, f32(0)) / (f32(1) - _CHANCE)
                found[1, band - 1, column], found[2, band - 1, column] = divmod(at, lifts)
        similarity[place] = _paired(found)
    return similarity


@compiled
def _paired(found: Channels) -> float:
    """From each patch's (3, bands, sectors) score, shift and lift, with a margin of blanks."""
    total = f32(0)
    pairs = 0
    sectors = found.shape[2] - 2 * _NEARBY
    for down in range(_NEARBY + 1):
        for across in range(-_NEARBY if down else 0, _NEARBY + 1):
            for band in range((found.shape[1] - down) * (max(down, abs(across)) > 1)):
                pairs += sectors - abs(across)
                for sector in range(_NEARBY, _NEARBY + sectors):
                    here = np.uint32(sector)
                    there = np.uint32(sector + across)
                    shift = found[1, band, here] - found[1, band + down, there]
                    lift = found[2, band, here] - found[2, band + down, there]
                    apart = f32(1) + (shift * shift + lift * lift) / (_ALIKE * _ALIKE)
                    total += found[0, band, here] * found[0, band + down, there] / (apart * apart)
    return math.sqrt(total / pairs)
