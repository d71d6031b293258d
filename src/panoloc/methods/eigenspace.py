"""PCA over whole images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.sampling_eigenspace import LocalEigenspace
from panoloc.appearance.shrink import shrunk_image
from panoloc.geometry import wrap
from panoloc.methods.base import Comparison, Method, Signature
from panoloc.methods.limits import check_fitted, check_limits
from panoloc.view import View


@dataclass(frozen=True, eq=False)
class Eigenspace(Method):
    """A small image's coordinates along the map's principal axes (Murase and Nayar).

    This is the Information Sampling paper's baseline. The key, (components,), is all that is
    stored. It changes as the robot turns, so a panorama is tried at every column; a place is as
    near as the nearest try, which is also the heading. It is weak under changed light, and gives
    no heading for a forward camera.

    Attributes:
        components: The length of the key.
        rows, columns: The view is averaged down to this size.
        rotate: False tries only the map's own heading, as the paper does, and gives no heading.
    """

    name = "eigenspace"

    components: int = 24
    rows: int = 16
    columns: int = 64
    rotate: bool = True

    def __post_init__(self) -> None:
        check_limits(self, components=(1, 1024), rows=(1, 128), columns=(1, 256))

    @cached_property
    def space(self) -> LocalEigenspace:
        check_fitted(self)
        pixels = self.learned.get("pixels", np.arange(self.rows * self.columns))
        return LocalEigenspace(pixels, self.learned["mean"], self.learned["axes"])

    def fit(self, views: Sequence[View]) -> Self:
        every = np.arange(self.rows * self.columns)
        space = LocalEigenspace.fit(self._images(views), every, self.components)
        return replace(self, learned={"mean": space.mean, "axes": space.axes})

    def describe(self, view: View) -> Signature:
        image = shrunk_image(view, self.rows, self.columns)
        if not (self.rotate and view.wraps):
            return Signature(self.space.project(image))
        probes = (image.take(self._turned_pixels) - self.space.mean) @ self.space.axes.T
        return Signature(probes[0], probes=probes)

    def compare(self, query: Signature, keys: NDArray[Any], details: NDArray[Any]) -> Comparison:
        if query.probes is None:
            return super().compare(query, keys, details)
        turns = (np.square(query.probes).sum(axis=1) - 2 * keys @ query.probes.T).argmin(axis=1)
        apart = np.linalg.norm(keys - query.probes[turns], axis=1)
        return Comparison(-apart, wrap(turns * (math.tau / self.columns)))

    def rebuild_image(self, key: NDArray[Any]) -> NDArray[np.float32]:
        """The image that a key stands for, (rows, columns)."""
        return self.space.rebuild_window(key).reshape(self.rows, self.columns)

    def _images(self, views: Sequence[View]) -> NDArray[np.float32]:
        return np.array([shrunk_image(view, self.rows, self.columns) for view in views])

    @cached_property
    def _turned_pixels(self) -> NDArray[np.intp]:
        """(columns, pixels): where the scene in each pixel has moved to, after each left turn."""
        row, column = np.divmod(self.space.pixels, self.columns)
        moved = (column + np.arange(self.columns)[:, None]) % self.columns
        return np.asarray(row * self.columns + moved, np.intp)
