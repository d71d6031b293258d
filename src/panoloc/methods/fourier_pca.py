"""PCA over the Fourier signature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from panoloc.appearance.pca import complete_axes, principal_axes
from panoloc.methods.base import Signature
from panoloc.methods.fourier import Fourier
from panoloc.methods.limits import check_fitted, check_limits
from panoloc.view import View


@dataclass(frozen=True, eq=False)
class FourierPca(Fourier):
    """`fourier`, with the magnitudes projected on their principal axes (Amorós et al.).

    The phases, and so the headings, are those of `fourier`, and so are the weaknesses.

    Attributes:
        components: The length of the key; at most rows x terms are used.
    """

    name = "fourier-pca"

    components: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        check_limits(self, components=(1, 1024))

    def fit(self, views: Sequence[View]) -> Self:
        magnitudes = np.array([Fourier.describe(self, view).key for view in views])
        mean, axes, _ = principal_axes(magnitudes, self.components)
        return replace(self, learned={"mean": mean, "axes": complete_axes(axes)})

    def describe(self, view: View) -> Signature:
        check_fitted(self)
        plain = super().describe(view)
        return replace(plain, key=self.learned["axes"] @ (plain.key - self.learned["mean"]))
