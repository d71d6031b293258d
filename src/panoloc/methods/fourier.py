"""The Fourier signature."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.correlation import best_turns, harmonics
from panoloc.appearance.shrink import shrunk_image
from panoloc.methods.base import Comparison, Method, Signature
from panoloc.methods.limits import MAX_SIDE, check_limits
from panoloc.view import View

_HEADINGS = 256
_PHASE_STEP = math.tau / 256
_PHASORS = np.exp(1j * _PHASE_STEP * np.arange(256)).astype(np.complex64)


@dataclass(frozen=True, eq=False)
class Fourier(Method):
    """The first terms of each row's Fourier transform (Menegatti et al.; Amorós et al.).

    A turn changes only the phases. So the key is the magnitudes, (rows x terms,) in grey levels,
    and the detail is the phases, a byte each. The heading is the turn that best aligns the phases.
    It is weak under changed light and occlusion, and gives no heading for a forward camera.

    Attributes:
        terms: Kept of each row, the constant one included. One term gives no heading.
        rows: The view is averaged down to so many. The paper has 41.
    """

    name = "fourier"

    terms: int = 12
    rows: int = 16

    def __post_init__(self) -> None:
        check_limits(self, terms=(1, 64), rows=(1, MAX_SIDE))

    def describe(self, view: View) -> Signature:
        columns = view.image.shape[1]
        image = shrunk_image(view, self.rows, columns)
        spectrum = harmonics(image, self.terms - 1) / columns
        waves = spectrum[:, 1:]
        phases = np.rint(np.angle(waves) / _PHASE_STEP).astype(np.int16).astype(np.uint8)
        key = np.abs(spectrum).astype(np.float32).ravel()
        return Signature(key, phases, extra=waves if view.wraps and waves.size else None)

    def compare(self, query: Signature, keys: NDArray[Any], details: NDArray[Any]) -> Comparison:
        similarity = super().compare(query, keys, details).similarity
        if query.extra is None:
            return Comparison(similarity, None)
        # Only the query's magnitudes weigh the terms, since `fourier-pca` keeps none of a place.
        cross = np.zeros((len(details), self.terms), np.complex64)
        cross[:, 1:] = (query.extra * _PHASORS[details].conj()).sum(axis=1)
        return Comparison(similarity, best_turns(cross, _HEADINGS)[1])
