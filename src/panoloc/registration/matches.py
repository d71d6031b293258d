"""Where a keyframe's landmarks show in another view, as rays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc import view
from panoloc.compiled import compiled, compiled_brief
from panoloc.view import Axes

type Floats = NDArray[np.float32]
f32 = np.float32

ray_at, pixel_at = compiled(view.ray_at), compiled(view.pixel_at)
pixel_steps = compiled(view.pixel_steps)

#: The fields of a match in pixels: a score from 0 (no match) to 1, a place, and its covariance.
SCORE, COLUMN, ROW, VAR_COLUMN, COVAR, VAR_ROW = range(6)
#: The fields of a match as a ray. Its covariance is in radians, to the left and upward.
X, Y, Z, VAR_LEFT, COVAR_LEFT_UP, VAR_UP = range(1, 7)
#: A landmark keeps its second best match too, for repeated patterns.
PEAKS = 2


class Matches(NamedTuple):
    """One keyframe against one other view.

    Attributes:
        reference: (3, landmarks) Unit rays in the keyframe's view.
        seen: (PEAKS, 7, landmarks) For each, where the other view may show it.
    """

    reference: Floats
    seen: Floats

    @classmethod
    def of(cls, reference: Floats, pixels: Floats, axes: Axes) -> Matches:
        """From (up to PEAKS, 6, landmarks) matches in the pixels of the other view."""
        seen = _as_rays(pixels, axes)
        seen.flags.writeable = False
        return cls(reference, seen)

    def zoomed(self, shorter: float) -> Matches:
        """The same pixels, if the other, forward view's focal length were so many times shorter."""
        seen = self.seen.copy()
        seen[:, X] += seen[:, SCORE] == 0
        rays = seen[:, X : Z + 1].swapaxes(0, 1)
        before = _pixel_size(rays)
        rays[:] = _zoomed(rays, shorter)
        left, up = shorter * _pixel_size(rays) / before
        seen[:, VAR_LEFT : VAR_UP + 1] *= np.stack([left * left, left * up, up * up], axis=1)
        return Matches(self.reference, seen)


def _zoomed(rays: Floats, gain: float) -> Floats:
    moved = np.array([rays[0] / f32(gain), rays[1], rays[2]])
    return np.asarray(moved / np.linalg.norm(moved, axis=0), f32)


def _pixel_size(rays: Floats) -> Floats:
    return np.array(view.pixel_steps((False, 0.0, 0.0, 1.0, 1.0), *rays)[::3])


@compiled_brief
def _as_rays(pixels: Floats, axes: Axes) -> Floats:
    seen = np.zeros((PEAKS, 7, pixels.shape[2]), f32)
    for n in range(pixels.shape[2]):
        for k in range(PEAKS):
            seen[k, VAR_LEFT, n] = seen[k, VAR_UP, n] = 1
            if k >= len(pixels) or not pixels[k, SCORE, n] > 0:
                continue
            x, y, z = ray_at(axes, pixels[k, COLUMN, n], pixels[k, ROW, n])
            left, climb, _, up = pixel_steps(axes, x, y, z)
            cc, cr, rr = pixels[k, VAR_COLUMN, n], pixels[k, COVAR, n], pixels[k, VAR_ROW, n]
            seen[k, SCORE, n] = pixels[k, SCORE, n]
            seen[k, X, n], seen[k, Y, n], seen[k, Z, n] = x, y, z
            seen[k, VAR_LEFT, n] = left * left * cc
            seen[k, COVAR_LEFT_UP, n] = left * (climb * cc + up * cr)
            seen[k, VAR_UP, n] = climb * climb * cc + 2 * climb * up * cr + up * up * rr
    return seen
