"""Principal component analysis."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class PrincipalAxes(NamedTuple):
    """Samples' coordinates are `(samples - mean) @ axes.T`.

    Attributes:
        mean: (size,)
        axes: (count, size), orthonormal rows, the strongest first.
        variances: (count,) along each axis, with the divisor samples - 1.
    """

    mean: NDArray[np.float32]
    axes: NDArray[np.float32]
    variances: NDArray[np.float32]


def principal_axes(samples: NDArray[Any], count: int) -> PrincipalAxes:
    """The `count` directions in which `samples`, (samples, size), vary most.

    There are always min(`count`, size) axes, so that keys have one length however small the
    sample. Where the samples span fewer directions, the remaining axes and variances are zero.
    Each axis has its largest entry positive. The work is done on the smaller of the two Gram
    matrices, so wide and tall data are both cheap.
    """
    number, size = samples.shape
    count = min(count, size)
    mean = samples.mean(axis=0, dtype=np.float64)
    centred = samples - mean
    wide = number < size
    energies, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    energies, vectors = energies[::-1][:count], vectors.T[::-1][:count]

    # The second term is the rounding of the mean, which is all that identical samples leave.
    real = energies > 1e-10 * energies[0] + 1e-24 * number * (mean @ mean)
    energies, vectors = energies[real], vectors[real]
    if wide:
        vectors = vectors @ centred / np.sqrt(energies)[:, None]
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)

    axes = np.zeros((count, size), np.float32)
    variances = np.zeros(count, np.float32)
    axes[: len(vectors)] = vectors * np.sign(largest)
    variances[: len(vectors)] = energies / max(number - 1, 1)
    return PrincipalAxes(mean.astype(np.float32), axes, variances)


def complete_axes(axes: NDArray[np.float32]) -> NDArray[np.float32]:
    """The axes, with each zero one replaced by an arbitrary direction orthogonal to the rest.

    The samples have no part along these, so distances between them stay as they were. But a basis
    learned from a single image can now tell apart images that come later.
    """
    real = int(axes.any(axis=1).sum())
    if real == len(axes):
        return axes
    spare = np.random.default_rng(0).normal(size=(len(axes) - real, axes.shape[1]))
    basis = np.linalg.qr(np.vstack([axes[:real], spare]).T)[0].T
    return np.vstack([axes[:real], basis[real:]]).astype(np.float32)
