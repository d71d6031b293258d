"""Circular correlation: how far one all-round signal is turned against another."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled_brief


def harmonics(rows: NDArray[np.float32], count: int, period: int = 0) -> NDArray[np.complex64]:
    """Each row's Fourier terms from the constant one up to `count` cycles: (rows, count + 1).

    Args:
        period: The length of a whole circle, where the rows are only its beginning.
    """
    return (rows @ _waves(period or rows.shape[-1], count)[: rows.shape[-1]]).view(np.complex64)


def curves(cross_spectra: NDArray[np.complex64], steps: int) -> NDArray[np.float32]:
    """From (harmonics, ...) terms, as for `best_turns`, to (steps, ...) correlations."""
    waves = _inverse_waves(len(cross_spectra), steps)
    terms = cross_spectra.reshape(len(cross_spectra), -1)
    parts = np.stack([terms.real, terms.imag], axis=1).reshape(len(waves), -1)
    return (waves.T @ parts).reshape(steps, *cross_spectra.shape[1:])


@functools.cache
def _waves(columns: int, count: int) -> NDArray[np.float32]:
    # For a few terms, one matrix product beats a whole FFT.
    phases = np.outer(np.arange(columns), np.arange(count + 1)) * (-math.tau / columns)
    return np.exp(1j * phases).astype(np.complex64).view(np.float32)


def best_turns(
    cross_spectra: NDArray[Any], steps: int
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The peak of each correlation, and the left turn in radians at which it lies.

    Args:
        cross_spectra: (pairs, harmonics) The turned signal's spectrum times the conjugate of the
            other's, summed over channels, from the constant term up.
        steps: How many turns to try. A parabola then places the peak between them.

    Signals whose spectra have unit length, and no constant term, peak at 1 when they are the same.
    """
    terms = np.ascontiguousarray(cross_spectra, np.complex64).view(np.float32)
    return _peaks(terms @ _inverse_waves(cross_spectra.shape[1], steps))


@functools.cache
def _inverse_waves(count: int, steps: int) -> NDArray[np.float32]:
    """An inverse real FFT of `count` terms, as a matrix."""
    terms = np.eye(2 * count).view(np.complex128)
    return (np.fft.irfft(terms, steps) * (steps / 2)).astype(np.float32)


@compiled_brief
def _peaks(curves: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    pairs, steps = curves.shape
    peaks, turns = np.empty(pairs), np.empty(pairs)
    for pair, curve in enumerate(curves):
        best, peak = 0, curve[0]
        for step in range(steps):
            if curve[step] > peak:
                best, peak = step, curve[step]
        before, after = curve[best - 1], curve[(best + 1) % steps]
        offset = (after - before) / (2 * (2 * peak - before - after) + 1e-12)
        peaks[pair] = peak + (after - before) * offset / 4
        turns[pair] = ((best + offset) / steps + 0.5) % 1 * math.tau - math.pi
    return peaks, turns
