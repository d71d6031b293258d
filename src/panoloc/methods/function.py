"""A user's function from image to vector, as a method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from panoloc.errors import MethodError
from panoloc.methods.base import Method, Signature
from panoloc.view import View

type ImageToVector = Callable[[NDArray[np.uint8]], ArrayLike]


def wrap_function(function: ImageToVector, title: str) -> Method:
    """A method called `title` that ranks by Euclidean distance and gives no heading.

    The function gets a copy of the view's image, with masked pixels at the mean of the others.
    """

    @dataclass(frozen=True, eq=False)
    class Function(Method):
        name = title

        def describe(self, view: View) -> Signature:
            seen = view.image[view.mask]
            result = function(
                np.where(view.mask, view.image, np.uint8(seen.mean() if seen.size else 0))
            )
            try:
                key = np.array(result, np.float32).ravel()
            except TypeError, ValueError:
                key = np.empty(0, np.float32)
            if not key.size or not np.isfinite(key).all():
                raise MethodError(
                    f"{title} must return a vector of finite numbers, for a blank image too"
                )
            return Signature(key)

    return Function()
