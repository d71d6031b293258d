"""The local appearance space: PCA over the chosen pixels alone, and the way back (eq. 7)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.pca import complete_axes, principal_axes
from panoloc.appearance.sampling import Prior


class LocalEigenspace(NamedTuple):
    """Places are compared by the Euclidean distance between their coefficients.

    Attributes:
        pixels: (pixels,) Indices into the flattened image.
        mean: (pixels,)
        axes: (components, pixels)
    """

    pixels: NDArray[np.intp]
    mean: NDArray[np.float32]
    axes: NDArray[np.float32]

    @classmethod
    def fit(
        cls, images: NDArray[Any], pixels: NDArray[np.intp], components: int
    ) -> LocalEigenspace:
        """Learn from `images`, (images, rows, columns)."""
        mean, axes, _ = principal_axes(_flat(images)[:, pixels], components)
        return cls(pixels, mean, complete_axes(axes))

    def project(self, images: NDArray[Any]) -> NDArray[np.float32]:
        """(..., rows, columns) to coefficients, (..., components)."""
        return np.asarray((_flat(images)[..., self.pixels] - self.mean) @ self.axes.T, np.float32)

    def rebuild_window(self, coefficients: NDArray[Any]) -> NDArray[np.float32]:
        """The values of the chosen pixels, (..., pixels): eq. 7, as in the paper's figure 5."""
        return np.asarray(self.mean + coefficients @ self.axes, np.float32)

    def rebuild_image(self, coefficients: NDArray[Any], prior: Prior) -> NDArray[np.float32]:
        """The whole image, (..., rows, columns): eq. 3, given the rebuilt window."""
        return prior.reconstruct(self.pixels, self.rebuild_window(coefficients))


def _flat(images: NDArray[Any]) -> NDArray[Any]:
    return images.reshape(*images.shape[:-2], -1)
