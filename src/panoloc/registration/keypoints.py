"""Landmarks matched anywhere in another view, at any of its scales, by binary codes.

A code is the signs of 256 fixed sums of the same edge channels that the patch search compares
(Charikar's random projections). Views are level, so no code needs to be turned.
"""

import functools
import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.edges import CELL, ORIENTATIONS, edge_channels
from panoloc.compiled import compiled
from panoloc.registration.landmarks import Landmarks
from panoloc.registration.levelling import Direction
from panoloc.registration.matches import Floats
from panoloc.view import View

#: (WORDS, landmarks) Word by word, so that a loop over landmarks vectorises.
type Codes = NDArray[np.uint64]
WORDS = 4
#: Standard deviations by which a code must match better than the others. The best of a dozen leads
#: by about 1.7 by chance.
CLEAR_LEAD = 2.0

_SIDE, _STEP = 5, 2  # A patch is so many samples across, so many cells apart.
_HARMONICS = ((0, 0), (1, 0), (1, math.pi / 2), (2, 0), (2, math.pi / 2), (3, 0))
_FINEST = 13  # The square of the highest frequency kept, in half cycles across the patch.


class Keypoints(NamedTuple):
    """A view's landmarks with their codes: all that consensus needs, and none of its pixels.

    Attributes:
        sizes: Of a pixel at each one's level, in radians.
        zenith: Up, in the view.
    """

    rays: Floats
    sizes: Floats
    codes: Codes
    zenith: Direction

    @classmethod
    def of(cls, landmarks: Landmarks, codes: Codes, zenith: Direction) -> Keypoints:
        return cls(
            landmarks.rays, np.ldexp(np.float32(landmarks.pixel), landmarks.levels), codes, zenith
        )


def describe(pyramid: Sequence[View], landmarks: Landmarks) -> Codes:
    offsets = (
        np.indices((_SIDE, _SIDE)).reshape(2, -1).astype(np.float32) * _STEP - _SIDE // 2 * _STEP
    )
    patches = np.empty((len(landmarks), ORIENTATIONS, _SIDE**2), np.float32)
    for level, view in enumerate(pyramid):
        if not (own := landmarks.levels == level).any():
            continue
        rows, columns = (
            (at[own, None].astype(np.float32) - 0.5) / CELL + offset
            for at, offset in zip((landmarks.rows, landmarks.columns), offsets, strict=True)
        )
        channels = edge_channels(view, centred=False)
        columns = columns % channels.shape[2] if view.wraps else columns
        for c, channel in enumerate(channels):
            patches[own, c] = cv2.remap(
                channel, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
            )
    signs = patches.reshape(len(patches), ORIENTATIONS * _SIDE**2) @ _projections() > 0
    return np.ascontiguousarray(np.packbits(signs, axis=1).view("<u8").T)


@functools.cache
def _projections() -> Floats:
    """Random sums of cosine terms, each weighted by its frequency, which about whitens them."""
    waves = np.arange(_SIDE)
    angles = np.arange(ORIENTATIONS) * math.tau / ORIENTATIONS
    along = np.cos(np.outer(waves, waves + 0.5) * math.pi / _SIDE)
    # The first harmonic over orientations, upright against level, varies most.
    kinds = np.array(
        [(0.6 if k == 1 else 1) * np.cos(k * angles + phase) for k, phase in _HARMONICS]
    )
    along[0] = along[0] * math.sqrt(0.5)
    kinds[[0, -1]] = kinds[[0, -1]] * math.sqrt(0.5)
    squares = np.add.outer(waves**2, waves**2).ravel()
    weights = np.tile(np.sqrt(1 + squares) * (squares <= _FINEST), ORIENTATIONS)
    weights[0] = 0
    terms = np.kron(kinds, np.kron(along, along)) * weights[:, None]
    # Maps store codes, so the signs come from a hash, which no library will ever change.
    bits = np.frombuffer(hashlib.shake_128(b"panoloc").digest(8 * WORDS * len(terms)), np.uint8)
    return np.asarray(terms.T @ (np.unpackbits(bits).reshape(len(terms), -1) - 0.5), np.float32)


@compiled
def _ones(word: np.uint64) -> np.uint64:
    # The compiler knows this way of counting bits, and uses the processor's own instruction.
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@compiled
def nearest_codes(
    ours: Codes, theirs: Codes, guide: tuple[Floats, Floats] | None = None
) -> tuple[NDArray[np.int32], Floats, Floats]:
    """For each of our codes: their nearest, its distance, and its lead.

    The lead is how many standard deviations nearer it is than their others; or 0, if another of
    ours is nearer to it.

    Args:
        guide: A vector for each of ours and a ray for each of theirs. Only pairs whose product is
            under 1 can match.
    """
    count, others = ours.shape[1], theirs.shape[1]
    nearest, leads = np.zeros(count, np.int32), np.zeros(count, np.float32)
    distances = np.full(count, 32 * WORDS, np.float32)
    back = np.full(others, np.iinfo(np.int32).max, np.int32)
    for n in range(count * (others > 0)):
        a, b, c, d = ours[0, n], ours[1, n], ours[2, n], ours[3, n]
        best = np.int32(2**31 - 1)
        total = np.int32(0)
        squares = np.int32(0)
        for m in range(others):
            apart = np.int32(
                _ones(a ^ theirs[0, m])
                + _ones(b ^ theirs[1, m])
                + _ones(c ^ theirs[2, m])
                + _ones(d ^ theirs[3, m])
            )
            total = np.int32(total + apart)
            squares = np.int32(squares + apart * apart)
            if guide is not None:
                planes, rays = guide
                off = (
                    planes[0, n] * rays[0, m]
                    + planes[1, n] * rays[1, m]
                    + planes[2, n] * rays[2, m]
                )
                apart = np.int32(apart if abs(off) < 1 else 64 * WORDS)
            # The distance in the high bits and the position in the low, so one minimum finds both.
            best = np.minimum(best, np.int32(apart << 16 | m))
            back[m] = min(back[m], np.int32(apart << 16 | n))
        mean = total / others
        nearest[n], distances[n] = best & 0xFFFF, best >> 16
        leads[n] = (mean - (best >> 16)) / np.sqrt(squares / others - mean * mean + 1)
    for n in range(count * (others > 0)):
        leads[n] *= back[nearest[n]] & 0xFFFF == n
    return nearest, distances, leads
