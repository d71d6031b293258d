"""Whether an image's left edge continues its right, as a panorama's does."""

from collections.abc import Sequence

import cv2
import numpy as np

from panoloc.cameras.images import Array, shrunk

JOINED, BROKEN = 0.35, 0.6  # Limits on `seam_break`; between them it says nothing.


def seam_break(frames: Sequence[Array]) -> float | None:
    """0 if the two edges differ as neighbouring columns do, 1 if as unrelated ones do.

    The unrelated columns are mirror-image pairs near the edges, because a corridor or a lens's
    shading makes those alike too. None where they don't differ enough to tell.
    """
    breaks = []
    for frame in frames:
        size = frame.shape[1], min(64, len(frame))
        image = cv2.resize(frame, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        width = size[0]
        inset = np.arange(max(1, width // 40), max(2, width // 8))
        if width < 16:
            continue
        neighbours = abs(np.diff(np.roll(image, 4, axis=1)[:, :8])).mean(axis=0)
        near, seam = np.delete(neighbours, 3).mean(), neighbours[3]
        far = abs(image[:, inset] - image[:, -1 - inset]).mean()
        # Bars down both sides would join perfectly.
        if far > 1.5 * near + 1 and min(image[:, 0].std(), image[:, -1].std()) > 2:
            breaks.append((seam - near) / (far - near))
    return float(np.median(breaks)) if breaks else None


def has_poles(frames: Sequence[Array]) -> bool:
    """The top and bottom rows of an equirectangular image each show one point, drawn out."""
    if len(frames[0]) < 64:  # Too coarse: a smooth sky and road would pass.
        return False
    changes = np.mean([abs(np.diff(shrunk(f, 256).astype(np.float32))).mean(1) for f in frames], 0)
    ends = max(1, len(changes) // 40)
    middle = changes[len(changes) // 4 : -(len(changes) // 4) or None].mean()
    return bool(max(changes[:ends].mean(), changes[-ends:].mean()) < 0.3 * middle)
