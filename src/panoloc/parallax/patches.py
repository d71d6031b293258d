"""Where each patch of one panorama shows up in another."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.correlation import harmonics
from panoloc.appearance.edges import CELL, ORIENTATIONS, Channels, edge_channels
from panoloc.compiled import compiled
from panoloc.geometry import wrap
from panoloc.parallax.blanks import edged_share
from panoloc.parallax.shading import Shading, shading_of
from panoloc.view import PANORAMA_SHAPE, Extent, View

_ROWS, _COLUMNS = PANORAMA_SHAPE[0] // CELL, PANORAMA_SHAPE[1] // CELL
# A patch is two by two tiles, so that neighbours overlap and share their sums.
_TILE = 4
SECTORS = _COLUMNS // _TILE
BANDS = _ROWS // _TILE - 1
PATCHES = BANDS * SECTORS
#: How many rival matches a patch keeps, for repeated patterns.
RIVALS = 2
#: A match that scores no more than this says nothing, and is left out.
WEAK = 0.3
# The search covers 45 degrees to either side, and a sixth of the height up and down.
_REACH, _RISE = 24, 4
_SHIFTS, _LIFTS = 2 * _REACH, 2 * _RISE + 1
_HEIGHT, _WIDTH = _ROWS + 2 * _RISE, _COLUMNS + _SHIFTS + 2 * _TILE
_TRIES = _SHIFTS * _LIFTS
# Channels are matched as 16-bit integers, twice as many to an instruction. No sum can overflow.
_SCALE = 32
# Keeps a blank patch from matching well.
_QUIET = 0.1 * _SCALE**2
# Scores are listed shift by shift. A peak needs neighbours all round, so none lies on the border.
_INSIDE = -np.pad(np.ones((_SHIFTS - 2, _LIFTS - 2), np.int32), 1).ravel()

#: The bearing of each patch in radians, and the row of each band as a share of the height.
BEARINGS = np.tile(
    math.pi - (np.arange(SECTORS) * _TILE + _TILE - 0.5) * math.tau / _COLUMNS, BANDS
)
HEIGHTS = (np.arange(BANDS) * _TILE + _TILE - 0.5) / _ROWS
#: One cell in those units.
CELL_ANGLE, CELL_HEIGHT = math.tau / _COLUMNS, 1 / _ROWS

# The fields of a match. Shifts are in cells. SPREAD is the inverse curvature of the peak.
SCORE, RIGHT, DOWN, SPREAD_RIGHT, SPREAD_BOTH, SPREAD_DOWN = range(6)
type Peaks = NDArray[np.float32]
type Whole = NDArray[np.int16]
f32 = np.float32


class Panorama:
    """What matching needs of an all-round view, each part worked out at first use.

    Args:
        channels: The view's edge channels, if they are at hand.
    """

    def __init__(self, view: View, channels: Channels | None = None) -> None:
        self.view, self._channels = view, channels

    @property
    def extent(self) -> Extent:
        return self.view.extent

    def turns_to(self, other: Panorama) -> list[float]:
        """Roughly how far left `other` may be turned. Corridors look alike both ways, so a good
        second answer, outside the first one's search, is given too."""
        cross = (other._spectrum * self._spectrum.conj()).sum(axis=0)
        curve = np.fft.irfft(cross, _COLUMNS)
        first = int(curve.argmax())
        rest = np.roll(curve, -first)[_REACH : 1 - _REACH]
        second = [first + _REACH + int(rest.argmax())] if rest.max() > 0.5 * curve[first] else []
        return [wrap(shift * CELL_ANGLE) for shift in (first, *second)]

    @cached_property
    def shading(self) -> Shading:
        return shading_of(self.view.image, self.view.mask)

    @cached_property
    def edged(self) -> float:
        """The share of the circle that shows any edges."""
        return edged_share(self._patches)

    def match(self, other: Panorama, turn: float) -> Peaks:
        """(RIVALS, fields, PATCHES): our patches in `other`, searched around a left `turn`."""
        return _match(self._patches, *other._searchable, round(turn / CELL_ANGLE))

    @cached_property
    def _patches(self) -> Channels:
        """Cells are smooth, so a patch needs only every second row of them, and column."""
        if self._channels is None:
            return edge_channels(self.view, every=2)
        return np.ascontiguousarray(self._channels[:, ::2])

    @cached_property
    def _spectrum(self) -> NDArray[np.complex64]:
        bands = self._patches.reshape(-1, _TILE // 2, _COLUMNS).sum(axis=1)
        return harmonics(bands, SECTORS // 2)

    @cached_property
    def _searchable(self) -> tuple[Whole, Channels]:
        if self._channels is None:
            self._channels = edge_channels(self.view)
        return _strips(self._channels)


@compiled
def _match(patches: Channels, strips: Whole, inverse_norms: Channels, centre: int) -> Peaks:
    matches = np.zeros((RIVALS, 6, PATCHES), f32)
    upper = _tile_products(patches, strips, 0, centre)
    for band in range(BANDS):
        lower = _tile_products(patches, strips, band + 1, centre)
        found = matches[:, :, band * SECTORS :]
        _find_peaks(upper[0], lower[0], upper[1] + lower[1], inverse_norms[band], centre, found)
        upper = lower
    return matches


@compiled
def _whole(value: np.float32) -> np.int16:
    return np.int16(np.int32(value * f32(_SCALE) + f32(256.5)) - 256)


@compiled
def _strips(channels: Channels) -> tuple[Whole, Channels]:
    """Every second row, wrapped round, with its rows above and below interleaved; and the norms.

    All the shifts and lifts of a cell are then one run in memory, which vectorises.
    """
    strips = np.empty((_ROWS // 2, ORIENTATIONS, _WIDTH * _LIFTS), np.int16)
    padded = np.zeros((_HEIGHT, _COLUMNS), np.int16)
    for c in range(ORIENTATIONS):
        for y in range(_ROWS):
            for x in range(_COLUMNS):
                padded[y + _RISE, x] = _whole(channels[c, y, x])
        for y in range(_ROWS // 2):
            strip = strips[y, c]
            for x in range(_COLUMNS):
                for lift in range(_LIFTS):
                    strip[x * _LIFTS + lift] = padded[2 * y + lift, x]
            for n in range((_WIDTH - _COLUMNS) * _LIFTS):
                strip[_COLUMNS * _LIFTS + n] = strip[n]
    return strips, _inverse_norms(strips)


@compiled
def _first_try(sector: int, centre: int) -> int:
    return (sector * _TILE + centre - _REACH) % _COLUMNS * _LIFTS


@compiled
def _tile_products(
    patches: Channels, strips: Whole, band: int, centre: int
) -> tuple[Whole, Channels]:
    """Each tile of a band against the other view at every shift and lift, and against itself."""
    products, energies = np.zeros((SECTORS, _TRIES), np.int16), np.zeros(SECTORS, f32)
    for sector in range(SECTORS):
        y, x, out, first = 2 * band, sector * _TILE, products[sector], _first_try(sector, centre)
        for c in range(ORIENTATIONS):
            a, b = _whole(patches[c, y, x]), _whole(patches[c, y, x + 2])
            d, e = _whole(patches[c, y + 1, x]), _whole(patches[c, y + 1, x + 2])
            energies[sector] += a * a + b * b + d * d + e * e
            upper, lower = strips[y, c, first:], strips[y + 1, c, first:]
            for n in range(_TRIES):
                beside = n + 2 * _LIFTS
                out[n] += a * upper[n] + b * upper[beside] + d * lower[n] + e * lower[beside]
    return products, energies


@compiled
def _inverse_norms(strips: Whole) -> Channels:
    """One over the length of the patch at each position in each band."""
    length, step = _WIDTH * _LIFTS, 2 * _LIFTS
    energy = np.zeros((BANDS + 1, length), np.int16)
    for y in range(_ROWS // 2):
        for c in range(ORIENTATIONS):
            for n in range(length):
                energy[y >> 1, n] += strips[y, c, n] * strips[y, c, n]
    inverse = np.empty((BANDS, length - 3 * step), f32)
    for band in range(BANDS):
        both = energy[band] + energy[band + 1]
        for n in range(length - 3 * step):
            total = both[n] + both[n + step] + both[n + 2 * step] + both[n + 3 * step]
            inverse[band, n] = f32(1) / np.sqrt(f32(np.int16(total)) + f32(_QUIET))
    return inverse


@compiled
def _find_peaks(
    upper: Whole, lower: Whole, energies: Channels, norms: Channels, centre: int, found: Peaks
) -> None:
    """The matches of a band of patches, from its two bands of tiles."""
    scores = np.empty(_TRIES, f32)
    # Positive floats sort as their bits do, and the lowest bits can carry the position.
    bits, ranked = scores.view(np.int32), np.empty(_TRIES, np.int32)
    for sector in range(SECTORS):
        beside, inverse = (sector + 1) % SECTORS, norms[_first_try(sector, centre) :]
        gain = f32(1) / np.sqrt(energies[sector] + energies[beside] + f32(_QUIET))
        a, b, d, e = upper[sector], upper[beside], lower[sector], lower[beside]
        for n in range(_TRIES):
            scores[n] = f32(np.int16(a[n] + b[n] + d[n] + e[n])) * gain * inverse[n]
        for n in range(_TRIES):
            ranked[n] = ((bits[n] & -512) | n) & _INSIDE[n]
        for rival in range(RIVALS):
            best = np.int32(0)
            for n in range(_TRIES):
                best = max(best, ranked[n])
            if best == 0 or scores[best & 511] <= WEAK:
                break
            shift, lift = divmod(int(best & 511), _LIFTS)
            peak = _fitted_peak(scores, shift, lift, centre)
            for field in range(6):
                found[rival, field, sector] = peak[field]
            ranked[max(shift - 3, 0) * _LIFTS : (shift + 4) * _LIFTS] = 0


@compiled
def _fitted_peak(
    scores: Channels, shift: int, lift: int, centre: int
) -> tuple[float, float, float, float, float, float]:
    """The fields of a match, from a quadratic through a score and its neighbours."""
    at = shift * _LIFTS + lift
    left, right = at - _LIFTS, at + _LIFTS
    peak = float(scores[at])
    if peak < max(scores[left], scores[right]):
        return 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    uu = max(2 * peak - scores[left] - scores[right], 1e-3)
    vv = max(2 * peak - scores[at - 1] - scores[at + 1], 1e-3)
    uv = (scores[left + 1] + scores[right - 1] - scores[right + 1] - scores[left - 1]) / 4
    limit = 0.9 * math.sqrt(uu * vv)
    uv = min(max(uv, -limit), limit)
    du, dv = (scores[right] - scores[left]) / 2, (scores[at + 1] - scores[at - 1]) / 2
    inverse = 1 / (uu * vv - uv * uv)
    across = centre - _REACH + shift + min(max((vv * du - uv * dv) * inverse, -1.0), 1.0)
    down = lift - _RISE + min(max((uu * dv - uv * du) * inverse, -1.0), 1.0)
    return np.float64(peak), across, down, vv * inverse, -uv * inverse, uu * inverse
