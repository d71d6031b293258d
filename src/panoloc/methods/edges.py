"""The default method: coarse spectra of edge channels."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.agreement import WINDOW, agreement
from panoloc.appearance.correlation import best_turns, harmonics
from panoloc.appearance.edges import (
    CELL,
    ORIENTATIONS,
    Channels,
    cosines,
    edge_channels,
    orientation_terms,
    shading,
)
from panoloc.appearance.strips import Strips
from panoloc.compiled import compiled, compiled_brief
from panoloc.methods.base import CHANNELS, HARMONICS, Comparison, Method, Signature
from panoloc.view import FORWARD_SHAPE, PANORAMA_SHAPE, View

type Floats = NDArray[np.float32]
type Bytes = NDArray[np.int8]
type Offsets = tuple[int, ...]
type Counts = tuple[int, int, int]

# How many terms are kept: over orientation, down the view, and along it. The key is the coarsest
# corner of the detail, since coarse terms change most slowly as the robot moves.
_ROUND_DETAIL, _ROUND_KEY = (4, 5, 12), (3, CHANNELS // 3, HARMONICS)
_FLAT_DETAIL, _WHOLE, _FLAT_KEY = (6, 12, 24), (4, 10, 16), (3, 8, 8)
# A whole forward view is tried at these sizes, and moved by these numbers of cells.
_ZOOMS, _LIFTS = (0.86, 1.0, 1.16), (-3, 0, 3)
_SHIFTS = (-15, -11, -7, -3, 0, 3, 7, 11, 15)
_KEY_LENGTH = 250.0
# Its key is tried at these. A longer probe needs a closer match, so a large shift counts for less.
_PROBE_SHIFTS = (0, -12, -6, 6, 12)
_PROBE_LENGTHS = (_KEY_LENGTH * (1 + np.abs(_PROBE_SHIFTS)[:, None] / 80)).astype(np.float32)
_CONTRAST = 0.6  # The usual length of the cells that a forward detail is turned back into.
# The whole view's share of the similarity. It is steadier than its patches where little shows.
_RIGID = 0.17
_GRID = (16, 24)  # Their rows and columns. These four were chosen by recall on real routes.
_SHARPEN = 0.25  # The power of its frequency that a term is raised by, so that patches differ more.
_MEAN = 0.6  # Taking all of the map's mean would leave little of a corridor's views.
_SHADING = 0.55  # Its weight beside the edges. More loses places at night, and less in corridors.
_EVEN_VIEWS = 8  # Made-up views with equal variances, which steady those of a small map.
# Where the key's terms lie among the detail's. A panorama's detail runs cycle by cycle.
_ROUND_PLACES = np.arange(2 * math.prod(_ROUND_DETAIL)).reshape(-1, *_ROUND_DETAIL[:2], 2)
_ROUND_CORNER = np.moveaxis(_ROUND_PLACES, 0, 2)[tuple(map(slice, _ROUND_KEY))].ravel()


@dataclass(frozen=True, eq=False)
class Edges(Method):
    """Edge channels, reduced to their lowest frequencies: a 192-byte key and a finer detail.

    A panorama keeps Fourier terms with their phases. The map searches them at every turn, which
    survives a blocked view far better than their magnitudes do, and circular correlation of the
    detail gives the heading. A forward view keeps cosine terms, of its shading too, less the map's
    mean, and is tried at small shifts and zooms. Similarity is a correlation, 1 at best.

    It is weak where the view has no edges, and a forward camera must face within a quarter of its
    width of the way it faced before.
    """

    name = "edges"
    stores_views = True
    least_spread = 0.03

    @property
    def shortlist(self) -> int:
        # A forward view shows less, so its key is less sure.
        return 48 if "mean" in self.learned else 24

    def fit(self, views: Sequence[View]) -> Self:
        if views[0].wraps:
            return self
        # The mean of a few views is mostly those views, so less of it is taken.
        share = _MEAN * (len(views) - 1) / (len(views) + 3) / len(views)
        mean = np.asarray(share * sum(map(edge_channels, views)), np.float32)
        shaded = np.asarray(share * sum(map(shading, views)), np.float32)
        centred = replace(self, learned={"mean": mean, "shading": shaded})
        gains = _key_gains(map(centred._mixed, views))
        return replace(self, learned={**centred.learned, "key_gains": gains})

    def describe(self, view: View) -> Signature:
        if view.wraps:
            return describe_round(edge_channels(view))
        gains = self.learned.get("key_gains", 1.0)
        return _describe_flat(self._mixed(view), view.extent.across, gains)

    def compare(self, query: Signature, keys: NDArray[Any], details: NDArray[Any]) -> Comparison:
        return Comparison(*query.extra.correlate(_units(details)))

    def _mixed(self, view: View) -> Floats:
        """(kinds, rows, columns) A forward view's cells, less the map's means."""
        channels = edge_channels(view)
        shown = channels.any(axis=0)
        channels -= self.learned.get("mean", 0) * shown
        mixer = orientation_terms(_FLAT_DETAIL[0]).astype(np.float32)
        mixed = (mixer @ channels.reshape(ORIENTATIONS, -1)).reshape(-1, *shown.shape)
        if "shading" in self.learned:  # It takes the place of the term that tells least.
            mixed[-1] = _SHADING * (shading(view) - self.learned["shading"] * shown)
        return mixed


@dataclass(frozen=True, eq=False)
class Round:
    """A panorama as a query. The patch search goes on from its `channels`."""

    channels: Channels
    spectrum: NDArray[np.complex64]

    def correlate(self, places: Floats) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
        spectra = places.view(np.complex64).reshape(-1, *self.spectrum.shape)
        cross = np.zeros((len(places), len(self.spectrum) + 1), np.complex64)
        cross[:, 1:] = (spectra.transpose(1, 0, 2) @ self.spectrum.conj()[:, :, None])[..., 0].T
        # The conjugate is taken of the query, so this is the turn from it to each place.
        peak, turn = best_turns(cross, 8 * len(self.spectrum))
        return peak, -turn


@dataclass(frozen=True, eq=False)
class _Flat:
    """A forward view as a query. It is tried whole at each zoom, lift and shift, and by patches."""

    mixed: Floats
    terms: Floats
    yaw_step: float

    def correlate(self, places: Floats) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
        coarse = _units(places.take(_corner(_WHOLE), axis=1))
        scores = (coarse @ self._tries.T).reshape(len(places), -1, len(_SHIFTS)).max(axis=1)
        best = scores.max(axis=1)
        weights = np.maximum(scores - best[:, None] + 0.1 * abs(best[:, None]), 0) + 1e-9
        yaws = weights @ np.array(_SHIFTS) / weights.sum(axis=1) * self.yaw_step
        return _RIGID * best + (1 - _RIGID) * agreement(_cells(places, 1), self._strips), yaws

    @cached_property
    def _strips(self) -> Strips:
        return Strips.of(_cells(self.terms, 2)[0], False, WINDOW)

    @cached_property
    def _tries(self) -> Floats:
        tries = np.concatenate(
            [_flat_terms(self.mixed, _WHOLE, zoom, _LIFTS, _SHIFTS) for zoom in _ZOOMS]
        )
        return _units(tries)


def describe_round(channels: Channels) -> Signature:
    cycles = _ROUND_DETAIL[2]
    mixed = _round_mixer() @ channels.reshape(-1, channels.shape[2])
    by_cycle = harmonics(mixed, cycles)[:, 1:].T.copy()
    detail, terms = _detail(by_cycle.view(np.float32).reshape(1, -1))
    key = _bytes(_units(terms.take(_ROUND_CORNER)[None])[0], _KEY_LENGTH)
    spectrum = terms.view(np.complex64).reshape(cycles, -1)
    return Signature(key, detail, circular=True, extra=Round(channels, spectrum))


def _describe_flat(mixed: Floats, across: float, key_gains: Floats | float) -> Signature:
    detail, unit = _detail(_flat_terms(mixed, _FLAT_DETAIL))
    shifted = _units(_flat_terms(mixed, _FLAT_KEY, shifts=_PROBE_SHIFTS) * key_gains)
    key, probes = _bytes(shifted[0], _KEY_LENGTH), shifted * _PROBE_LENGTHS
    return Signature(key, detail, probes, extra=_Flat(mixed, unit[None], across / mixed.shape[2]))


def _key_gains(views: Iterable[Floats]) -> Floats:
    """Half-way to whitening: terms that vary little in a map tell as much as those that vary most,
    but have more noise in them."""
    keys = _units(np.concatenate([_flat_terms(each, _FLAT_KEY) for each in views]))
    variances = np.square(keys).sum(axis=0) + _EVEN_VIEWS / keys.shape[1]
    return np.asarray(variances**-0.25, np.float32)


def _cells(terms: Floats, fineness: int) -> Channels:
    """Rows of unit length, as (rows, kinds, ...) smooth cells again, with none longer than 1."""
    down, along = _cell_bases(fineness)
    wide = (terms.reshape(-1, len(along)) @ along).reshape(-1, down.shape[1], along.shape[1])
    return _softened((down @ wide).reshape(len(terms), _FLAT_DETAIL[0], len(down), -1))


@compiled
def _softened(cells: Channels) -> Channels:
    flat = cells.reshape(len(cells), _FLAT_DETAIL[0], -1)
    for place in range(len(flat)):
        for n in range(flat.shape[2]):
            squared = np.float32(1)
            for kind in range(_FLAT_DETAIL[0]):
                squared += flat[place, kind, n] * flat[place, kind, n]
            gain = np.float32(1) / np.sqrt(squared)
            for kind in range(_FLAT_DETAIL[0]):
                flat[place, kind, n] *= gain
    return cells


def _flat_terms(
    mixed: Floats, counts: Counts, zoom: float = 1.0, lifts: Offsets = (0,), shifts: Offsets = (0,)
) -> Floats:
    """(lifts * shifts, terms)"""
    mixed = mixed[: counts[0]]
    down, along, weights = _flat_bases(counts, zoom, lifts, shifts)
    rows = (down @ mixed).reshape(len(mixed), len(lifts), -1, mixed.shape[2]).swapaxes(0, 1)
    terms = rows.reshape(len(lifts), 1, -1, mixed.shape[2]) @ along
    terms *= weights
    return terms.reshape(len(lifts) * len(shifts), -1)


@compiled_brief
def _units(rows: NDArray[Any]) -> Floats:
    units = np.empty(rows.shape, np.float32)
    for row in range(len(rows)):
        squared = np.float32(1e-18)
        for n in range(rows.shape[1]):
            units[row, n] = rows[row, n]
            squared += units[row, n] * units[row, n]
        gain = np.float32(1) / np.sqrt(squared)
        for n in range(rows.shape[1]):
            units[row, n] *= gain
    return units


@compiled_brief
def _detail(terms: Floats) -> tuple[Bytes, Floats]:
    """One row of terms as it is stored, and at unit length."""
    unit = _units(terms)[0]
    largest = 1e-9
    for term in unit:
        largest = max(largest, abs(term))
    return _bytes(unit, 127 / largest), unit


@compiled_brief
def _bytes(terms: Floats, scale: float) -> Bytes:
    rounded = np.empty(len(terms), np.int8)
    for n, term in enumerate(terms):
        rounded[n] = min(max(np.rint(term * scale), -127), 127)
    return rounded


@functools.cache
def _corner(counts: Counts) -> NDArray[np.intp]:
    """Where so many of the coarsest terms lie in a forward view's detail."""
    places = np.arange(math.prod(_FLAT_DETAIL)).reshape(_FLAT_DETAIL)
    return places[tuple(map(slice, counts))].ravel()


@functools.cache
def _round_mixer() -> Floats:
    kinds, rows, _ = _ROUND_DETAIL
    down = cosines(rows, PANORAMA_SHAPE[0] // CELL)
    return np.kron(orientation_terms(kinds), down).astype(np.float32)


@functools.cache
def _flat_bases(counts: Counts, zoom: float, lifts: Offsets, shifts: Offsets) -> list[Floats]:
    kinds, rows, columns = counts
    height, width = (side // CELL for side in FORWARD_SHAPE)
    down = np.vstack([cosines(rows, height, lift, zoom) for lift in lifts])
    along = np.array([cosines(columns, width, shift, zoom).T for shift in shifts])
    # The very coarsest terms follow the season and the light more than the place.
    frequency = np.hypot(np.arange(rows)[:, None] * width / height, np.arange(columns))
    weights = np.tile((frequency + 1) / (frequency + 4), (kinds, 1))
    return [np.ascontiguousarray(basis, np.float32) for basis in (down, along, weights)]


@functools.cache
def _cell_bases(fineness: int) -> list[Floats]:
    """From terms to `_GRID`, or to one so many times finer that begins at the same spot."""
    down, along = (
        cosines(count, fineness * side, (1 - fineness) / 2) * math.sqrt(2 * _CONTRAST)
        for count, side in zip(_FLAT_DETAIL[1:], _GRID, strict=True)
    )
    down *= (np.arange(len(down))[:, None] * 2 / 6 + 1) ** _SHARPEN
    along *= (np.arange(len(along))[:, None] / 6 + 1) ** _SHARPEN
    return [np.ascontiguousarray(basis, np.float32) for basis in (down.T, along)]
