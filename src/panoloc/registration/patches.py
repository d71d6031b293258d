"""The patch search: where each patch of one view's edge channels shows in another's."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import CELL, ORIENTATIONS, Channels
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

type Whole = NDArray[np.int16]
f32 = np.float32

_TILE = 4  # Cells. A patch is two by two tiles, so that neighbours overlap and share their sums.
# Channels are matched as 16-bit integers, twice as many to an instruction. No sum can overflow.
_SCALE = 32
_QUIET = 0.1 * _SCALE**2  # Added to a patch's energy, so that a blank one can't match well.
_CHANCE = 0.3  # The correlation that unrelated patches reach somewhere in a window.
_FLOOR, _BLUR = 0.25, 0.21  # Pixels: the error of a perfect match, and what a broad peak adds.
_POSITION_BITS = 11  # A score's lowest bits carry its place in the window.


class Window(NamedTuple):
    """How many cells are searched to either side, and up and down."""

    reach: int
    rise: int


class Strips(NamedTuple):
    """A view's channels, laid out for one window.

    Every second row is kept, with the rows above and below it interleaved. All the shifts and
    lifts of a cell are then one run in memory, which vectorises.
    """

    cells: Whole
    inverse_norms: Channels
    window: Window
    period: int

    @classmethod
    def of(cls, channels: Channels, wraps: bool, window: Window) -> Strips:
        # A forward view is searched as if it went round, with a blank between its sides.
        period = channels.shape[2] * (1 if wraps else 3)
        cells = _interleaved(channels, period, *window)
        return cls(cells, _inverse_norms(cells, 2 * window.rise + 1), window, period)

    def search(self, patches: Channels, columns: Floats, rows: Floats, shift: int) -> Floats:
        """(PEAKS, 6, points) Where these pixels of another view show in this one.

        Each moves as the patch round it does.

        Args:
            patches: Every second row of the other view's channels.
            shift: The middle of the window, in cells to the right.
        """
        return _search(
            patches, columns, rows, self.cells, self.inverse_norms, self.period, shift, *self.window
        )


@compiled
def _search(
    patches: Channels, columns: Floats, rows: Floats, strips: Whole, inverse_norms: Channels,
    period: int, shift: int, reach: int, rise: int,
) -> Floats:  # fmt: skip
    sectors, bands = patches.shape[2] // _TILE, patches.shape[1] * 2 // _TILE - 1
    lifts = 2 * rise + 1
    tries, side = 2 * reach * lifts, CELL * _TILE
    last = sectors if period == patches.shape[2] else sectors - 1
    wanted, owners = np.zeros((bands + 2, sectors), np.bool_), np.empty(len(rows), np.intp)
    for n in range(len(rows)):
        band = min(max(int((rows[n] + 1.5) / side - 0.5), 0), bands - 1)
        sector = int((columns[n] + 1.5) / side + 0.5) - 1
        sector = sector % sectors if last == sectors else min(max(sector, 0), last - 1)
        wanted[band + 1, sector], owners[n] = True, band * sectors + sector

    # A peak needs neighbours all round, so none lies on the window's border.
    inside = np.zeros(tries, np.int32)
    for n in range(lifts, tries - lifts):
        inside[n] = -(0 < n % lifts < lifts - 1)
    products, energies = np.empty((2, sectors, tries), np.int16), np.empty((2, sectors), f32)
    scores, ranked = np.empty(tries, f32), np.empty(tries, np.int32)
    peaks = np.zeros((bands * sectors, PEAKS, 6), f32)
    for band in range(bands + 1):
        for sector in range(sectors):
            above, below = wanted[band], wanted[band + 1]
            if above[sector] or above[sector - 1] or below[sector] or below[sector - 1]:
                first = (sector * _TILE + shift - reach) % period * lifts
                out = products[band & 1, sector]
                energies[band & 1, sector] = _tile_products(
                    patches, strips, band, sector, first, lifts, out
                )
        for sector in range(sectors):
            if wanted[band, sector]:
                beside = (sector + 1) % sectors
                first = (sector * _TILE + shift - reach) % period * lifts
                energy = (
                    energies[0, sector]
                    + energies[0, beside]
                    + energies[1, sector]
                    + energies[1, beside]
                )
                _correlations(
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
def _whole(value: np.float32) -> np.int16:
    return np.int16(np.int32(value * f32(_SCALE) + f32(256.5)) - 256)


@compiled
def _interleaved(channels: Channels, period: int, reach: int, rise: int) -> Whole:
    _, rows, columns = channels.shape
    lifts, width = 2 * rise + 1, period + 2 * reach + 2 * _TILE
    strips = np.empty((rows // 2, ORIENTATIONS, width * lifts), np.int16)
    upright = np.zeros((period, rows + 2 * rise), np.int16)
    for c in range(ORIENTATIONS):
        for y in range(rows):
            for x in range(columns):
                upright[x, y + rise] = _whole(channels[c, y, x])
        for y in range(rows // 2):
            strip = strips[y, c]
            for lift in range(lifts):
                for x in range(period):
                    strip[np.uint32(x * lifts + lift)] = upright[x, np.uint32(2 * y + lift)]
            again = strip[period * lifts :]
            for n in range(len(again)):
                again[n] = strip[n]
    return strips


@compiled
def _inverse_norms(strips: Whole, lifts: int) -> Channels:
    """One over the length of the patch at each position in each band."""
    length, step, bands = strips.shape[2], 2 * lifts, len(strips) // 2 - 1
    energy = np.zeros((bands + 1, length), np.int16)
    for y in range(2 * bands + 2):
        summed = energy[y >> 1]
        for kind in range(ORIENTATIONS):
            strip = strips[y, kind]
            for n in range(length):
                summed[n] += strip[n] * strip[n]
    inverse, a = np.empty((bands, length - 3 * step), f32), np.empty(length, np.int16)
    b, c, d = a[step:], a[2 * step :], a[3 * step :]
    for band in range(bands):
        for n in range(length):
            a[n] = energy[band, n] + energy[band + 1, n]
        for n in range(length - 3 * step):
            inverse[band, n] = f32(1) / np.sqrt(
                f32(np.int16(a[n] + b[n] + c[n] + d[n])) + f32(_QUIET)
            )
    return inverse


@compiled
def _tile_products(
    patches: Channels, strips: Whole, band: int, sector: int, first: int, lifts: int, out: Whole
) -> float:
    """A tile against the other view at every shift and lift. Returns the tile's energy."""
    y, x, energy = 2 * band, sector * _TILE, 0.0
    out[:] = 0
    for c in range(ORIENTATIONS):
        a, b = _whole(patches[c, y, x]), _whole(patches[c, y, x + 2])
        d, e = _whole(patches[c, y + 1, x]), _whole(patches[c, y + 1, x + 2])
        energy += a * a + b * b + d * d + e * e
        here, beside = np.uint32(first), np.uint32(first + 2 * lifts)
        for n in range(np.uint32(len(out))):
            upper = a * strips[y, c, here + n] + b * strips[y, c, beside + n]
            out[n] += upper + d * strips[y + 1, c, here + n] + e * strips[y + 1, c, beside + n]
    return energy


@compiled
def _correlations(
    products: Whole, left: int, right: int, energy: float, inverse_norms: Channels, scores: Floats
) -> None:
    gain = f32(1 / math.sqrt(energy + _QUIET))
    for n in range(len(scores)):
        total = (
            products[0, left, n]
            + products[0, right, n]
            + products[1, left, n]
            + products[1, right, n]
        )
        scores[n] = f32(np.int16(total)) * gain * inverse_norms[n]


@compiled
def _find_peaks(
    scores: Floats, ranked: NDArray[np.int32], inside: NDArray[np.int32], lifts: int, found: Floats
) -> None:
    """The best matches in a window, each from a quadratic through a score and its neighbours."""
    # Positive floats sort as their bits do.
    bits, low = scores.view(np.int32), (1 << _POSITION_BITS) - 1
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
        ranked[max(shift - _TILE + 1, 0) * lifts : (shift + _TILE) * lifts] = 0
        peak, left, right = float(scores[at]), at - lifts, at + lifts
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
