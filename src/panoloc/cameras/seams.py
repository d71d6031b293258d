"""Whether an image's left edge continues its right, as a panorama's does."""

from collections.abc import Sequence

import cv2
import numpy as np

from panoloc.cameras.images import Array, shrunk

JOINED, BROKEN = 0.35, 0.6  # Limits on `seam_break`; between them it says nothing.
# The limits of `is_cut`, set on real strips from a mirror, rolled, blocked and made noisy.
CUT = 1.5  # How many times as abrupt as any step within a strip its seam must be.
LEAST_COLUMNS = 500  # Of all frames together. With fewer, a seam is that abrupt by chance.
PLAIN = 6.0  # The interquartile range, in grey levels, of a column that shows one surface.


def seam_break(frames: Sequence[Array]) -> float | None:
    """0 if the two edges differ as neighbouring columns do, 1 if as unrelated ones do.

    The unrelated columns are mirror-image pairs near the edges, because a corridor or a lens's
    shading makes those alike too. None where they don't differ enough to tell.
    """
    breaks = []
    for frame in frames:
        image, width = _in_bands(frame), frame.shape[1]
        inset = np.arange(max(1, width // 40), max(2, width // 8))
        if width < 16:
            continue
        neighbours = abs(np.diff(np.roll(image, 4, axis=1)[:, :8])).mean(axis=0)
        near = np.delete(neighbours, 3).mean()
        seam = neighbours[3]
        far = abs(image[:, inset] - image[:, -1 - inset]).mean()
        # Bars down both sides would join perfectly.
        if far > 1.5 * near + 1 and min(image[:, 0].std(), image[:, -1].std()) > 2:
            breaks.append((seam - near) / (far - near))
    return float(np.median(breaks)) if breaks else None


def is_cut(frames: Sequence[Array]) -> bool:
    """Whether the step from one end to the other is far more abrupt than any within the strip.

    The seam of a whole circle may fall on an edge of the scene. But a lens spreads an edge over
    several columns, and over several frames edges average out. A cut does neither.
    """
    images = np.array([_in_bands(frame) for frame in frames])
    if len(images) * images.shape[2] < LEAST_COLUMNS or (seam_break(frames) or 0) < JOINED:
        return False
    ends = np.array([cv2.blur(image[:, [0, -1]], (1, 5)) for image in images])
    low, high = np.percentile(ends, [25, 75], axis=1)
    varied = (high - low > PLAIN).all(axis=1)
    if varied.sum() < max(min(len(images), 2), len(images) / 4):
        return False  # Something may be blocking the view, up to the seam.
    steps = abs(images - np.roll(images, 1, axis=2)).mean(axis=(0, 1))
    abrupt = steps - np.maximum(np.roll(steps, 1), np.roll(steps, -1))
    return bool(abrupt[0] > CUT * (abrupt[1:].max() + 1))


def _in_bands(frame: Array) -> Array:
    """With at most 64 rows, which averages noise away and keeps the columns apart."""
    size = frame.shape[1], min(64, len(frame))
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def has_poles(frames: Sequence[Array]) -> bool:
    """The top and bottom rows of an equirectangular image each show one point, drawn out."""
    if len(frames[0]) < 64:  # Too coarse: a smooth sky and road would pass.
        return False
    changes = np.mean([abs(np.diff(shrunk(f, 256).astype(np.float32))).mean(1) for f in frames], 0)
    ends = max(1, len(changes) // 40)
    middle = changes[len(changes) // 4 : -(len(changes) // 4) or None].mean()
    return bool(max(changes[:ends].mean(), changes[-ends:].mean()) < 0.3 * middle)
