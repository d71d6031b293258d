"""Squared distances from a query to blocks of keys.

A block is (key length, LANES): the places lie side by side, so that loops over them vectorise.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled, compiled_brief
from panoloc.errors import MethodError
from panoloc.methods.base import CHANNELS, HARMONICS, Signature

LANES = 64
# What turning by each 32nd of a circle does to each harmonic.
_TURNS = np.exp(1j * np.outer(np.arange(32), np.arange(1, HARMONICS + 1)) * math.tau / 32)
_TURNS = _TURNS.astype(np.complex64)
# Turned keys are compared as 16-bit integers: the query at a length that no sum can overflow, and
# the turns with so many bits after the point.
_QUERY_LENGTH, _BITS = 122, 5
_COS, _SIN = (np.rint(part[:9] * 2**_BITS).astype(np.int16) for part in (_TURNS.real, _TURNS.imag))
f32, i16 = np.float32, np.int16


def distances(
    query: Signature, blocks: NDArray[Any], squares: NDArray[np.float32], chosen: NDArray[np.intp]
) -> NDArray[np.float32]:
    """(chosen, LANES). `squares` holds the squared length of each key."""
    if query.circular:
        if blocks.dtype != np.int8 or query.key.shape != (2 * CHANNELS * HARMONICS,):
            raise MethodError(f"a circular key must be {2 * CHANNELS * HARMONICS} int8 values")
        key = query.key.astype(f32)
        own = f32(key @ key)
        unit = f32(math.sqrt(own + 1e-9) / _QUERY_LENGTH)
        flat = blocks.reshape(len(blocks), len(key) * LANES)
        return _turned(np.rint(key / unit).astype(i16), unit, own, flat, squares, chosen)
    probes = np.atleast_2d(query.key if query.probes is None else query.probes).astype(f32)
    return _probed(probes, blocks, squares, chosen)


def turned_towards(keys: NDArray[np.float32], targets: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each circular key, turned to lie nearest its target."""
    terms, goal = (a.view(np.complex64).reshape(len(a), -1, HARMONICS) for a in (keys, targets))
    best = ((terms * goal.conj()).sum(axis=1) @ _TURNS.T).real.argmax(axis=1)
    return np.asarray(terms * _TURNS[best][:, None]).view(f32).reshape(keys.shape)


@compiled_brief
def least(
    apart: NDArray[np.float32], numbers: NDArray[np.uint32], chosen: NDArray[np.intp], count: int
) -> NDArray[np.intp]:
    """The numbers at the `count` least finite distances, in order. Ties go to the lower number."""
    best = np.full(count + 1, np.inf, f32)
    found = np.full(count + 1, -1)
    kept = 0
    for row, block in enumerate(chosen):
        for lane in range(LANES):
            distance, at = apart[row, lane], kept
            if not (distance <= best[count - 1] and math.isfinite(distance)):
                continue
            number = np.intp(numbers[block, lane])
            while at and (distance, number) < (best[at - 1], found[at - 1]):
                best[at], found[at], at = best[at - 1], found[at - 1], at - 1
            best[at] = distance
            found[at] = number
            kept = min(kept + 1, count)
    return found[:kept]


@compiled
def _probed(
    probes: NDArray[np.float32],
    blocks: NDArray[Any],
    squares: NDArray[np.float32],
    chosen: NDArray[np.intp],
) -> NDArray[np.float32]:
    own = (probes * probes).sum(axis=1)
    scaled = f32(-2) * probes
    apart = np.full((len(chosen), LANES), np.inf, f32)
    for row, number in enumerate(chosen):
        products = scaled @ np.asarray(blocks[number], f32)
        for probe in range(len(probes)):
            for n in range(LANES):
                apart[row, n] = min(apart[row, n], products[probe, n] + own[probe])
        apart[row] += squares[number]
    return apart


@compiled
def _plus_product(total: np.int16, a: np.int16, b: np.int16) -> np.int16:
    # Operators would widen to 64 bits, a quarter as many to an instruction.
    result: np.int16 = np.add(total, np.multiply(a, b))
    return result


@compiled
def _turned(
    query: NDArray[np.int16],
    unit: np.float32,
    own: np.float32,
    blocks: NDArray[np.int8],
    squares: NDArray[np.float32],
    chosen: NDArray[np.intp],
) -> NDArray[np.float32]:
    apart = np.empty((len(chosen), LANES), f32)
    cross = np.empty((2 * HARMONICS, LANES), i16)
    best = np.empty(LANES, i16)
    block = np.empty(len(query) * LANES, i16)
    for row, number in enumerate(chosen):
        # Copied first, since memory is quick only when it is read in order.
        stored = blocks[number]
        for n in range(len(block)):
            block[n] = stored[n]
        for h in range(HARMONICS):
            for n in range(LANES):
                real = imaginary = i16(2**_BITS // 2)
                for c in range(CHANNELS):
                    at = 2 * (c * HARMONICS + h)
                    a, b = query[at], query[at + 1]
                    x, y = block[at * LANES + n], block[(at + 1) * LANES + n]
                    real = _plus_product(_plus_product(real, a, x), b, y)
                    imaginary = _plus_product(_plus_product(imaginary, a, y), i16(-b), x)
                cross[h, n], cross[HARMONICS + h, n] = real >> _BITS, imaginary >> _BITS
        best[:] = 0
        # By symmetry, each turn of the first quarter gives three others by changes of sign.
        for turn in range(len(_COS)):
            for n in range(LANES):
                cos_odd = cos_even = sin_odd = sin_even = i16(0)
                for h in range(0, HARMONICS, 2):
                    odd, even = HARMONICS + h, HARMONICS + h + 1
                    cos_odd = _plus_product(cos_odd, _COS[turn, h], cross[h, n])
                    cos_even = _plus_product(cos_even, _COS[turn, h + 1], cross[h + 1, n])
                    sin_odd = _plus_product(sin_odd, _SIN[turn, h], cross[odd, n])
                    sin_even = _plus_product(sin_even, _SIN[turn, h + 1], cross[even, n])
                ahead = i16(cos_even + cos_odd + abs(i16(sin_even + sin_odd)))
                behind = i16(cos_even - cos_odd + abs(i16(sin_even - sin_odd)))
                best[n] = max(best[n], max(ahead, behind))
        for n in range(LANES):
            apart[row, n] = own + squares[number, n] - f32(2) * unit * f32(best[n])
    return apart
