"""The search over single pixels, of which there are too many for a loop in Python."""

import numpy as np
from numpy.typing import NDArray

from panoloc.compiled import compiled

_TILE = 64  # Neighbours share one upper bound, so that most of the image is skipped.
_LANES = 32  # Rows are padded to a multiple of this, which leaves vector loops no remainder.


@compiled
def choose_pixels(
    deviations: NDArray[np.float32],
    scale: float,
    variances: NDArray[np.float64],
    count: int,
    greedy: bool,
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Take the pixel with the most variance, `count` times.

    Seeing a pixel explains one direction in the space of images, which lowers the variance of all
    others. The greedy search takes that into account, but only for pixels that might still win.

    Args:
        deviations: (pixels, images), which `scale` brings to units of the noise.
        variances: (pixels,) in the same units; minus infinity for a pixel not to be chosen.

    Returns:
        The pixels, and the variance that each had left when it was chosen.
    """
    size, rank = deviations.shape
    bounds = variances.copy()
    tiles = np.array([bounds[start : start + _TILE].max() for start in range(0, size, _TILE)])
    applied = np.zeros(size, np.int32)  # How many directions each bound accounts for.
    row = np.zeros(-(-rank // _LANES) * _LANES, np.float32)
    directions = np.zeros((count + 4, len(row)), np.float32)
    covariance = np.eye(rank)
    chosen = np.empty(count, np.intp)
    left = np.empty(count)

    for step in range(count):
        winner, best = -1, -np.inf
        first = int(tiles.argmax())  # The sooner a good pixel is found, the more are skipped.
        for turn in range(first - len(tiles), first):
            tile = turn + len(tiles) if turn < 0 else turn
            if tiles[tile] <= best:
                continue
            top = -np.inf
            for pixel in range(tile * _TILE, min((tile + 1) * _TILE, size)):
                if greedy and bounds[pixel] > best:
                    for i in range(rank):
                        row[i] = deviations[pixel, i]
                    bounds[pixel] -= _explained(row, directions, applied[pixel], step)
                    applied[pixel] = step
                if bounds[pixel] > best:
                    winner, best = pixel, bounds[pixel]
                top = max(top, bounds[pixel])
            tiles[tile] = top
        bounds[winner] = -np.inf
        chosen[step] = winner
        left[step] = _observe(deviations[winner], scale, covariance, directions[step])
    return chosen, left


@compiled
def _explained(
    row: NDArray[np.float32], directions: NDArray[np.float32], start: int, stop: int
) -> float:
    """A pixel's variance along these directions, four at a time; zeros must follow them."""
    total = 0.0
    for k in range(start, stop, 4):
        a = b = c = d = np.float32(0)
        for i in range(len(row)):
            a += row[i] * directions[k, i]
            b += row[i] * directions[k + 1, i]
            c += row[i] * directions[k + 2, i]
            d += row[i] * directions[k + 3, i]
        total += float(a * a + b * b + c * c + d * d)
    return total


@compiled
def _observe(
    row: NDArray[np.float32],
    scale: float,
    covariance: NDArray[np.float64],
    direction: NDArray[np.float32],
) -> float:
    """A Kalman update of `covariance` by one pixel. Fills `direction`; returns the variance."""
    rank = len(row)
    gain, variance = np.zeros(rank), 0.0
    for i in range(rank):
        total = 0.0
        for j in range(rank):
            total += covariance[i, j] * row[j]
        gain[i] = total * scale
        variance += gain[i] * row[i] * scale
    gain /= np.sqrt(1 + variance)
    for i in range(rank):
        direction[i] = gain[i] * scale
        for j in range(rank):
            covariance[i, j] -= gain[i] * gain[j]
    return variance
