"""The patch search: where each patch of one view's edge channels shows in another's."""

import math

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import CELL, Channels
from panoloc.appearance.strips import TILE, Strips, Whole, correlations, tile_products
from panoloc.compiled import compiled
from panoloc.registration.matches import (
    COLUMN,
    COVAR,
    PEAKS,
    ROW,
    SCORE,
    VAR_COLUMN,
    VAR_ROW,
    Floats,
)

f32 = np.float32

_CHANCE = 0.3  # The correlation that unrelated patches reach somewhere in a window.
_FLOOR, _BLUR = 0.25, 0.21  # Pixels: the error of a perfect match, and what a broad peak adds.
_POSITION_BITS = 11  # A score's lowest bits carry its place in the window.


def search(strips: Strips, patches: Channels, columns: Floats, rows: Floats, shift: int) -> Floats:
    """(PEAKS, 6, points) Where these pixels of one view show in another, which `strips` holds.

    Each moves as the patch round it does.

    Args:
        patches: Every second row and column of the first view's channels.
        shift: The middle of the window, in cells to the right.
    """
    cells, inverse_norms, window, period = strips
    return _search(patches, columns, rows, cells, inverse_norms, period, shift, *window)


@compiled
def _search(
    patches: Channels, columns: Floats, rows: Floats, strips: Whole, inverse_norms: Channels,
    period: int, shift: int, reach: int, rise: int, quiet: float,
) -> Floats:  # fmt: skip
    sectors, bands = patches.shape[2] // 2, patches.shape[1] // 2 - 1
    lifts = 2 * rise + 1
    tries, side = 2 * reach * lifts, CELL * TILE
    last = sectors if period == sectors * TILE else sectors - 1
    wanted = np.zeros((bands + 2, sectors), np.bool_)
    owners = np.empty(len(rows), np.intp)
    for n in range(len(rows)):
        band = min(max(int((rows[n] + 1.5) / side - 0.5), 0), bands - 1)
        sector = int((columns[n] + 1.5) / side + 0.5) - 1
        sector = sector % sectors if last == sectors else min(max(sector, 0), last - 1)
        wanted[band + 1, sector], owners[n] = True, band * sectors + sector

    # A peak needs neighbours all round, so none lies on the window's border.
    inside = np.zeros(tries, np.int32)
    for n in range(lifts, tries - lifts):
        inside[n] = -(0 < n % lifts < lifts - 1)
    products = np.empty((2, sectors, tries), np.int16)
    energies = np.empty((2, sectors), f32)
    scores = np.empty(tries, f32)
    ranked = np.empty(tries, np.int32)
    peaks = np.zeros((bands * sectors, PEAKS, 6), f32)
    for band in range(bands + 1):
        for sector in range(sectors):
            above, below = wanted[band], wanted[band + 1]
            if above[sector] or above[sector - 1] or below[sector] or below[sector - 1]:
                first = (sector * TILE + shift - reach) % period * lifts
                out = products[band & 1, sector]
                energies[band & 1, sector] = tile_products(
                    patches, strips, band, sector, first, lifts, out
                )
        for sector in range(sectors):
            if wanted[band, sector]:
                beside = (sector + 1) % sectors
                first = (sector * TILE + shift - reach) % period * lifts
                energy = (
                    quiet
                    + energies[0, sector]
                    + energies[0, beside]
                    + energies[1, sector]
                    + energies[1, beside]
                )
                correlations(
                    products, sector, beside, energy, inverse_norms[band - 1, first:], scores
                )
                _find_peaks(scores, ranked, inside, lifts, peaks[(band - 1) * sectors + sector])

    found = np.empty((PEAKS, 6, len(rows)), f32)
    for n in range(len(rows)):
        for k in range(PEAKS):
            for field in range(6):
                found[k, field, n] = peaks[owners[n], k, field]
            found[k, COLUMN, n] += columns[n] + CELL * (shift - reach)
            found[k, ROW, n] += rows[n] - CELL * rise
    return found


@compiled
def _find_peaks(
    scores: Floats, ranked: NDArray[np.int32], inside: NDArray[np.int32], lifts: int, found: Floats
) -> None:
    """The best matches in a window, each from a quadratic through a score and its neighbours."""
    # Positive floats sort as their bits do.
    bits = scores.view(np.int32)
    low = (1 << _POSITION_BITS) - 1
    for n in range(len(scores)):
        ranked[n] = ((bits[n] & ~low) | n) & inside[n]
    for k in range(PEAKS):
        best = np.int32(0)
        for n in range(len(scores)):
            best = max(best, ranked[n])
        at = best & low
        if best == 0 or scores[at] <= _CHANCE:
            return
        shift, lift = divmod(int(at), lifts)
        ranked[max(shift - TILE + 1, 0) * lifts : (shift + TILE) * lifts] = 0
        peak = float(scores[at])
        left = at - lifts
        right = at + lifts
        if peak < max(scores[left], scores[right]):
            continue
        uu = max(2 * peak - scores[left] - scores[right], 1e-3)
        vv = max(2 * peak - scores[at - 1] - scores[at + 1], 1e-3)
        uv = (scores[left + 1] + scores[right - 1] - scores[right + 1] - scores[left - 1]) / 4
        limit = 0.9 * math.sqrt(uu * vv)
        uv = min(max(uv, -limit), limit)
        du, dv = (scores[right] - scores[left]) / 2, (scores[at + 1] - scores[at - 1]) / 2
        inverse = 1 / (uu * vv - uv * uv)
        spread = (CELL * _BLUR) ** 2 * (1.05 - peak) / peak * inverse
        found[k, SCORE] = (peak - _CHANCE) / (1 - _CHANCE)
        found[k, COLUMN] = CELL * (shift + min(max((vv * du - uv * dv) * inverse, -1.0), 1.0))
        found[k, ROW] = CELL * (lift + min(max((uu * dv - uv * du) * inverse, -1.0), 1.0))
        found[k, VAR_COLUMN], found[k, VAR_ROW] = _FLOOR**2 + spread * vv, _FLOOR**2 + spread * uu
        found[k, COVAR] = -spread * uv
