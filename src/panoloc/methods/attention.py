"""Localization from the few windows that Information Sampling ranks best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.sampling import Prior
from panoloc.appearance.sampling_eigenspace import LocalEigenspace
from panoloc.appearance.sampling_search import rank_windows
from panoloc.appearance.shrink import shrunk_mask
from panoloc.methods.eigenspace import Eigenspace
from panoloc.methods.limits import check_limits
from panoloc.view import View


@dataclass(frozen=True, eq=False)
class Attention(Eigenspace):
    """`eigenspace` over the most informative windows alone (paper A in docs/papers.md).

    The windows are chosen greedily, once, from the map's views. They are those that vary most,
    so it is weak where that variation is glare or passers-by, and when a window is hidden.

    Attributes:
        window: The side of a window, in pixels of the shrunk view; 1 gives scattered pixels.
        windows: How many to use. The paper uses one.
    """

    name = "attention"

    window: int = 8
    windows: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_limits(
            self, window=(1, min(self.rows, self.columns)), windows=(1, self.rows * self.columns)
        )

    def fit(self, views: Sequence[View]) -> Self:
        images = self._images(views)
        mask = np.mean([shrunk_mask(view, self.rows, self.columns) for view in views], 0) > 0.5
        prior = Prior.fit(images, mask if mask.any() else None)
        pixels = rank_windows(prior, self.window, self.windows).pixels()
        space = LocalEigenspace.fit(images, pixels, self.components)
        # Rebuilding is linear in the key, so an image for each axis stands in for the prior.
        image_axes = space.rebuild_image(np.eye(len(space.axes)), prior) - prior.mean
        rebuilding = {"image_mean": prior.mean, "image_axes": image_axes}
        return replace(self, learned=space._asdict() | rebuilding)

    def rebuild_window(self, key: NDArray[Any]) -> NDArray[np.float32]:
        """The windows that a key stands for (eq. 7), in place in a black (rows, columns) image."""
        image = np.zeros((self.rows, self.columns), np.float32)
        image.flat[self.space.pixels] = self.space.rebuild_window(key)
        return image

    def rebuild_image(self, key: NDArray[Any]) -> NDArray[np.float32]:
        """The whole image, (rows, columns), that is likeliest given those windows (eq. 3)."""
        change = np.tensordot(key, self.learned["image_axes"], 1)
        return np.asarray(self.learned["image_mean"] + change, np.float32)
