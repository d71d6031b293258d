"""Which piece of which panorama a photo shows.

Its edges are slid round each panorama, at several sizes and heights. Both are reduced to their
lowest frequencies, so that all the turns of all the panoramas are a few matrix products.
"""

import functools
import math

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.correlation import curves, harmonics
from panoloc.appearance.edges import (
    CELL,
    Channels,
    cosines,
    edge_channels,
    less_surroundings,
    orientation_terms,
)
from panoloc.registration.features import Features
from panoloc.registration.levelling import levelling
from panoloc.view import Raster, View, pixel_at

type Spectra = NDArray[np.complex64]

# A piece may be so many times as wide as the photo, and lie so many cells higher.
_ZOOMS, _LIFTS = (0.7, 0.9, 1.15, 1.45, 1.8), (-6, -3, 0, 3, 6)
_KINDS, _ROWS_A_TERM, _CYCLES, _TURNS = 4, 3, 28, 80  # What is kept of the edges; the turns tried.
_COLUMNS = 128  # Of a panorama's, which hold the widest piece.
_QUIET = 0.3  # Of the usual energy, so that a bare piece can't match well.
_AT_ONCE = 64  # Panoramas, so that the work stays in the cache.


def spectrum_of(panorama: View) -> Spectra:
    """(cycles, terms) Its edges, coarsely. After them comes their energy, row by row."""
    rows = _reduced(less_surroundings(edge_channels(panorama, centred=False)))
    edges = harmonics(rows.reshape(-1, rows.shape[2]), _CYCLES)
    smooth = np.fft.irfft(edges, rows.shape[2]).reshape(rows.shape)
    return np.vstack([edges, harmonics(np.square(smooth).sum(axis=0), _CYCLES)]).T


def slide(
    photo: Features, raster: Raster, spectra: Spectra
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The photo's best correlation with each panorama, and the (panoramas, 3) framing of that.

    Args:
        spectra: (cycles, panoramas, terms) From `spectrum_of`, of views on this raster.
    """
    edges, areas = _tries(photo, raster)
    terms, area = edges.shape[1], areas[0].real.sum(axis=0)
    quiet = _QUIET * spectra[0, :, terms:].real.mean() / 2 * area + 1e-9
    # A larger piece is less likely to match by chance.
    favour = (area / max(area.mean(), 1e-9)) ** 0.25
    best, where = [], []
    for first in range(0, spectra.shape[1], _AT_ONCE):
        some = spectra[:, first : first + _AT_ONCE]
        energy = np.maximum(curves(some[..., terms:] @ areas, _TURNS), 0) + quiet
        scores = curves(some[..., :terms] @ edges, _TURNS) * favour / np.sqrt(energy)
        scores = scores.swapaxes(0, 1).reshape(some.shape[1], -1)
        best.append(scores.max(axis=1))
        where.append(scores.argmax(axis=1))
    turn, zoom, lift = np.unravel_index(np.concatenate(where), (_TURNS, len(_ZOOMS), len(_LIFTS)))
    yaws = math.pi - (turn / _TURNS * math.tau + _COLUMNS / 2 * raster.pixel) % math.tau
    lifts = np.take(_LIFTS, lift) * CELL * -raster.axes[4]
    return np.concatenate(best), np.column_stack([yaws, np.take(_ZOOMS, zoom), lifts])


def _tries(photo: Features, raster: Raster) -> tuple[Spectra, Spectra]:
    """(cycles, terms, tries) The conjugate spectra of its edges, and of where it shows anything."""
    rows = raster.shape[0] // CELL
    margin = max(_LIFTS)
    cells = raster.shape[1] // CELL
    x, y, z = np.tensordot(levelling(photo.zenith).T.astype(np.float32), _rays(raster), 1)
    source, edges, areas = photo.coarse, [], []
    for zoom in _ZOOMS:
        at = np.array(pixel_at(source.raster.axes, x * zoom, y, z), np.float32)
        image = cv2.remap(source.image, at[0], at[1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        mask = cv2.remap(source.mask.view(np.uint8), at[0], at[1], cv2.INTER_NEAREST).view(np.bool_)
        channels = less_surroundings(
            edge_channels(View(np.asarray(image, np.uint8), mask, source.extent))
        )
        for lift in _LIFTS:
            part = slice(margin + lift, margin + lift + rows)
            edges.append(_reduced(channels[:, part]).reshape(-1, _COLUMNS // CELL))
            areas.append(np.maximum(_mixers(rows)[1] @ mask[::CELL, ::CELL][part], 0))
    waves, shown = (harmonics(np.array(each), _CYCLES, cells).conj() for each in (edges, areas))
    waves /= np.linalg.norm(waves, axis=(1, 2), keepdims=True) + 1e-9
    return np.ascontiguousarray(waves.T), np.ascontiguousarray(shown.T)


@functools.lru_cache(4)
def _rays(raster: Raster) -> NDArray[np.float32]:
    """Those of the middle columns, and of as many more rows as a piece may be lifted by."""
    margin = CELL * max(_LIFTS)
    rows, columns = np.indices((raster.shape[0] + 2 * margin, _COLUMNS))
    return raster.rays(columns + (raster.shape[1] - _COLUMNS) // 2, rows - margin)


def _reduced(channels: Channels) -> Channels:
    kinds, down = _mixers(channels.shape[1])
    return np.tensordot(kinds, down @ channels, 1)


@functools.cache
def _mixers(rows: int) -> tuple[Channels, Channels]:
    few = rows // _ROWS_A_TERM
    down = cosines(few, few).T @ cosines(few, rows) * 2 / rows
    return orientation_terms(_KINDS).astype(np.float32), down.astype(np.float32)
