"""Edge channels: how much of each orientation every part of a view holds."""

import functools
import math

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled
from panoloc.view import View

ORIENTATIONS = 6
#: Pixels from one cell to the next.
CELL = 2

type Channels = NDArray[np.float32]

# The offset keeps noise in the darkest pixels from counting as edges.
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 16)
_POOL = np.array([1, 3.5, 8, 12, 12, 8, 3.5, 1], np.float32)
_TAPS, _MARGIN = len(_POOL), 3
_DOUBLED = np.arange(ORIENTATIONS) * math.tau / ORIENTATIONS
_COS, _SIN = np.cos(_DOUBLED).astype(np.float32), np.sin(_DOUBLED).astype(np.float32)
# Cells fainter than this share of the view's mean strength stay faint when normalised.
_FAINT = 0.7
_AROUND = 15  # Cells: twice a patch.
_PLAIN = 0.03  # Light that varies by less than this share is that of a bare wall, and stays faint.
f32 = np.float32


def edge_channels(view: View, every: int = 1, *, centred: bool = True) -> Channels:
    """(ORIENTATIONS, rows / CELL, columns / CELL), zero where the view is masked or blank.

    Gradients of the log image ignore exposure, their sign is dropped, and each cell is normalised,
    so light matters little. Panoramas lose each row's mean, which says nothing about heading.

    Args:
        every: 2 gives only every second row of cells, for less work.
        centred: False leaves a panorama its rows' means.
    """
    return _channels(view.image, view.mask, view.wraps, every, centred and view.wraps)


def less_surroundings(channels: Channels) -> Channels:
    """Each cell less the mean of those round it. Or in a narrow view, any edge matches any."""
    shown = channels.any(axis=0).astype(np.float32)
    down, along = _blur(shown.shape[0]), _blur(shown.shape[1]).T
    around = down @ channels @ along / (down @ shown @ along + 1e-3)
    return np.asarray((channels - around) * shown, np.float32)


def shading(view: View) -> Channels:
    """(rows / CELL, columns / CELL) How much lighter each cell is than those round it, up to 1.

    Edges drop their sign, so they can't tell a white door in a dark wall from its opposite.
    """
    size = view.image.shape[1] // CELL, view.image.shape[0] // CELL
    level, shown = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA)
        for each in (cv2.LUT(view.image, LOG_LEVELS), view.mask.astype(f32))
    )
    lighter = less_surroundings(np.asarray(level * (shown == 1), f32)[None])[0]
    return np.asarray(np.tanh(lighter / (lighter.std() + _PLAIN)), f32)


@functools.cache
def _blur(length: int) -> Channels:
    """A Gaussian blur as a matrix, which is quicker than a filter at these sizes."""
    return np.asarray(cv2.GaussianBlur(np.eye(length, dtype=f32), (1, _AROUND), _AROUND / 3), f32)


def orientation_terms(count: int) -> NDArray[np.float64]:
    """(count, ORIENTATIONS) Fourier terms over them, those that tell places apart best first."""
    angles = np.arange(ORIENTATIONS) * math.tau / ORIENTATIONS
    halved = math.sqrt(0.5) * np.cos([0 * angles, 3 * angles])
    waves = [np.cos(angles), halved[0], np.sin(angles), np.cos(2 * angles), np.sin(2 * angles)]
    return np.array([*waves, halved[1]][:count])


def cosines(count: int, length: int, shift: float = 0, zoom: float = 1.0) -> NDArray[np.float64]:
    """(count, length) The first cosine terms of a signal that has moved on and grown."""
    at = (np.arange(length) + 0.5 - length / 2) / zoom + length / 2 - shift
    waves = np.cos(np.outer(np.arange(count), at) * math.pi / length)
    waves[0] *= math.sqrt(0.5)
    return np.asarray(waves * ((at > 0) & (at < length)))


@compiled
def _channels(
    image: NDArray[np.uint8], mask: NDArray[np.bool_], wraps: bool, every: int, centred: bool
) -> Channels:
    across, down, usable = _gradients(image, mask, wraps, LOG_LEVELS)
    return _normalised(_pooled(across, down, wraps, CELL * every), usable, centred)


@compiled
def _gradients(
    image: NDArray[np.uint8], mask: NDArray[np.bool_], wraps: bool, log: NDArray[np.float32]
) -> tuple[Channels, Channels, Channels]:
    rows, columns = image.shape
    level = np.empty((rows, columns + 2), f32)
    seen = np.empty((rows, columns + 2), f32)
    for y in range(rows):
        for x in range(columns):
            level[y, x + 1] = log[image[y, x]]
        for x in range(columns):
            seen[y, x + 1] = mask[y, x]
        left, right = (columns, 1) if wraps else (1, columns)
        level[y, 0], level[y, columns + 1] = level[y, left], level[y, right]
        seen[y, 0], seen[y, columns + 1] = seen[y, left], seen[y, right]
    across, down = np.empty((rows, columns), f32), np.empty((rows, columns), f32)
    usable = np.empty((rows // CELL, columns // CELL), f32)
    for y in range(rows):
        row = level[y]
        above = level[max(y - 1, 0)]
        below = level[min(y + 1, rows - 1)]
        here = seen[y]
        over = seen[max(y - 1, 0)]
        under = seen[min(y + 1, rows - 1)]
        for x in range(columns):
            across[y, x] = (row[x + 2] - row[x]) * here[x] * here[x + 2]
        for x in range(columns):
            down[y, x] = (below[x + 1] - above[x + 1]) * over[x + 1] * under[x + 1]
    for y in range(rows // CELL):
        for x in range(columns // CELL):
            usable[y, x] = seen[CELL * y, CELL * x + 1]
    return across, down, usable


@compiled
def _pooled(across: Channels, down: Channels, wraps: bool, rise: int) -> Channels:
    rows, columns = across.shape
    # Only the last few rows are kept, so that the work stays in the cache.
    recent = np.zeros((_TAPS, ORIENTATIONS * columns), f32)
    scratch = np.empty((3, columns), f32)
    line = np.zeros(columns + 2 * _MARGIN, f32)
    pooled = np.empty((ORIENTATIONS, rows // rise, columns // CELL), f32)
    weights = np.empty(_TAPS, f32)
    for y in range(rows + _MARGIN + 1):
        if y < rows:
            _spread(across[y], down[y], scratch, recent[y % _TAPS])
        else:
            recent[y % _TAPS] = 0
        done = y - _MARGIN - 1
        if done < 0 or done % rise:
            continue
        for k in range(_TAPS):
            weights[k] = _POOL[(k - y - 1) % _TAPS]
        for c in range(ORIENTATIONS):
            for x in range(columns):
                total = f32(0)
                for k in range(_TAPS):
                    total += weights[k] * recent[k, np.uint32(c * columns) + np.uint32(x)]
                line[x + _MARGIN] = total
            if wraps:
                for x in range(_MARGIN):
                    line[x], line[columns + _MARGIN + x] = line[columns + x], line[_MARGIN + x]
            out = pooled[c, done // rise]
            for x in range(columns // CELL):
                total = f32(0)
                for k in range(_TAPS):
                    total += _POOL[k] * line[CELL * x + k]
                out[x] = total
    return pooled


@compiled
def _spread(across: Channels, down: Channels, scratch: Channels, channels: Channels) -> None:
    """Share the strength of a row's gradients, to the power of 3/4, among the orientations."""
    columns = len(across)
    half, cos, sin = scratch[0], scratch[1], scratch[2]
    for x in range(columns):
        dx, dy = across[x], down[x]
        squared = dx * dx + dy * dy
        root = np.sqrt(np.sqrt(squared))
        strength = root * np.sqrt(root)
        # The doubled angle is the same for an edge and its negative.
        gain = strength / (squared + f32(1e-12))
        half[x] = strength * f32(0.5)
        cos[x] = (dx * dx - dy * dy) * gain
        sin[x] = (dx + dx) * dy * gain
    for c in range(ORIENTATIONS):
        out = channels[c * columns :]
        for x in range(columns):
            out[x] = max(cos[x] * _COS[c] + sin[x] * _SIN[c] - half[x], f32(0))


@compiled
def _normalised(pooled: Channels, usable: Channels, centre_rows: bool) -> Channels:
    _, rows, columns = pooled.shape
    every = len(usable) // rows
    norm = np.empty((rows, columns), f32)
    for y in range(rows):
        for x in range(columns):
            squared = f32(0)
            for c in range(ORIENTATIONS):
                squared += pooled[c, y, x] * pooled[c, y, x]
            norm[y, x] = np.sqrt(squared)
    # From the same rows, whichever were asked for.
    strength, count = f32(0), f32(1)
    for y in range(0, rows, 2 // every):
        for x in range(columns):
            strength, count = strength + norm[y, x], count + usable[y * every, x]
    floor = f32(_FAINT * strength / count + 1e-6)
    for y in range(rows):
        seen = usable[y * every]
        gain = norm[y]
        count = f32(1e-6)
        for x in range(columns):
            gain[x], count = seen[x] / (gain[x] + floor), count + seen[x]
        for c in range(ORIENTATIONS):
            row, total = pooled[c, y], f32(0)
            for x in range(columns):
                row[x] *= gain[x]
                total += row[x]
            if centre_rows:
                total /= count
                for x in range(columns):
                    row[x] -= total * seen[x]
    return pooled
