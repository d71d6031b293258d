"""Patches of edge channels, correlated with another view's at every shift in a window."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import ORIENTATIONS, Channels
from panoloc.compiled import compiled

type Whole = NDArray[np.int16]
f32 = np.float32

#: Cells. A patch is two by two tiles, so that neighbours overlap and share their sums.
TILE = 4
# Channels are matched as 16-bit integers, twice as many to an instruction. No sum can overflow.
_SCALE = 32


class Window(NamedTuple):
    """How a view is searched.

    Attributes:
        reach, rise: How many cells to either side, and up and down.
        quiet: Added to a patch's energy, so that a blank one can't match well.
    """

    reach: int
    rise: int
    quiet: float = 0.1


class Strips(NamedTuple):
    """A view's channels, laid out for one window. No cell may be longer than 1.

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
        period = channels.shape[2] * (1 if wraps else 2)
        cells = _interleaved(channels, period, *window[:2])
        return cls(cells, _inverse_norms(cells, 2 * window.rise + 1, window.quiet), window, period)


@compiled
def _whole(value: np.float32) -> np.int16:
    return np.int16(np.int32(value * f32(_SCALE) + f32(256.5)) - 256)


@compiled
def _interleaved(channels: Channels, period: int, reach: int, rise: int) -> Whole:
    _, rows, columns = channels.shape
    lifts, width = 2 * rise + 1, period + 2 * reach + 2 * TILE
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
def _inverse_norms(strips: Whole, lifts: int, quiet: float) -> Channels:
    """One over the length of the patch at each position in each band."""
    length = strips.shape[2]
    step = 2 * lifts
    bands = len(strips) // 2 - 1
    energy = np.zeros((bands + 1, length), np.int16)
    for y in range(2 * bands + 2):
        summed = energy[y >> 1]
        for kind in range(ORIENTATIONS):
            strip = strips[y, kind]
            for n in range(length):
                summed[n] += strip[n] * strip[n]
    inverse = np.empty((bands, length - 3 * step), f32)
    a = np.empty(length, np.int16)
    b, c, d = a[step:], a[2 * step :], a[3 * step :]
    for band in range(bands):
        for n in range(length):
            a[n] = energy[band, n] + energy[band + 1, n]
        for n in range(length - 3 * step):
            inverse[band, n] = f32(1) / np.sqrt(
                f32(np.int16(a[n] + b[n] + c[n] + d[n])) + f32(quiet * _SCALE**2)
            )
    return inverse


@compiled
def tile_products(
    patches: Channels, strips: Whole, band: int, sector: int, first: int, lifts: int, out: Whole
) -> float:
    """A tile against the other view at every shift and lift. Returns the tile's energy."""
    y, x, energy = 2 * band, 2 * sector, 0.0
    out[:] = 0
    for c in range(ORIENTATIONS):
        a = _whole(patches[c, y, x])
        b = _whole(patches[c, y, x + 1])
        d = _whole(patches[c, y + 1, x])
        e = _whole(patches[c, y + 1, x + 1])
        energy += a * a + b * b + d * d + e * e
        here = np.uint32(first)
        beside = np.uint32(first + 2 * lifts)
        for n in range(np.uint32(len(out))):
            upper = a * strips[y, c, here + n] + b * strips[y, c, beside + n]
            out[n] += upper + d * strips[y + 1, c, here + n] + e * strips[y + 1, c, beside + n]
    return energy / _SCALE**2


@compiled
def correlations(
    products: Whole, left: int, right: int, energy: float, inverse_norms: Channels, scores: Channels
) -> None:
    """Of the patch that four tiles make, at every shift and lift."""
    gain = f32(1 / _SCALE / math.sqrt(energy))
    for n in range(len(scores)):
        total = (
            products[0, left, n]
            + products[0, right, n]
            + products[1, left, n]
            + products[1, right, n]
        )
        scores[n] = f32(np.int16(total)) * gain * inverse_norms[n]
