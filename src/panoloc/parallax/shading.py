"""Which side of a panorama is lighter: it tells a turn from its opposite where edges can't."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled_brief

#: Fourier terms from one cycle up, of about unit length.
type Shading = NDArray[np.complex128]

_SHADES, _CYCLES = 24, 6
# Doubt begins where the opposite turn correlates so well, and so much better; it grows over a ramp.
_WELL, _BETTER, _RAMP = 0.65, 0.35, 0.15
_WAVES = np.exp(np.outer(np.arange(_CYCLES) + 1, np.arange(_SHADES)) * (-1j * math.tau / _SHADES))


@compiled_brief
def doubt(reference: Shading, other: Shading, turn: float) -> float:
    """From 0 to 1: how clearly light and dark say that a left `turn` is half a circle off.

    They must line up at the opposite turn, and well: a blocked view lines up badly at both.
    """
    here = opposite = 0.0
    for k in range(_CYCLES):
        term = (other[k] * reference[k].conjugate() * cmath.exp(1j * (k + 1) * turn)).real
        here, opposite = here + term, opposite + (term if k % 2 else -term)
    margin = min(opposite - _WELL, opposite - here - _BETTER)
    return min(max(margin / _RAMP, 0.0), 1.0)


@compiled_brief
def shading_of(image: NDArray[np.uint8], mask: NDArray[np.bool_]) -> Shading:
    """From the log of each sector's brightness."""
    rows, columns = image.shape
    sums, counts = np.zeros(columns, np.uint16), np.zeros(columns, np.uint16)
    for y in range(rows):
        for x in range(columns):
            sums[x] += (image[y, x] + 16) * mask[y, x]
            counts[x] += mask[y, x]
    # The terms of a constant are summed too, to take off the mean of whatever is not masked.
    terms, flat = np.zeros(_CYCLES, np.complex128), np.zeros(_CYCLES, np.complex128)
    total, seen, width = 0.0, 1e-9, columns // _SHADES
    for n in range(_SHADES):
        light = count = 0
        for x in range(n * width, (n + 1) * width):
            light, count = light + int(sums[x]), count + int(counts[x])
        if count:
            level = math.log(light / count)
            total, seen = total + level, seen + 1
            for k in range(_CYCLES):
                terms[k] += level * _WAVES[k, n]
                flat[k] += _WAVES[k, n]
    # An evenly lit view says little, however its faint shading lies.
    energy = 1.0
    for k in range(_CYCLES):
        terms[k] -= total / seen * flat[k]
        energy += abs(terms[k]) ** 2
    return terms / math.sqrt(energy)
