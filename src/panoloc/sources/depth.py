"""One scale for all the deep frames of a source, so that a dark frame stays dark."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from panoloc.pixels import Pixels, scaled, white_level

type Survey = Callable[[Callable[[Pixels], Pixels]], None]  # Decodes a few frames with this scaler.

_settling = threading.Lock()


class BitDepth:
    """The value that stands for white, for each type of pixel, settled when one is first met."""

    def __init__(self) -> None:
        self._whites: dict[np.dtype[Any], float] = {}

    def to_8_bits(self, image: Pixels, survey: Survey | None) -> Pixels:
        """Scale by the deepest frame that `survey` shows; without one, by the deepest so far.

        A frame that is deeper still gets its own scale, so that it isn't clipped.
        """
        if image.dtype == np.uint8:
            return image
        if survey:
            with _settling:
                if image.dtype not in self._whites:
                    survey(self._noted)
                    self._whites.setdefault(image.dtype, 0.0)
            return scaled(image, white_level(image, self._whites[image.dtype]))
        return self._noted(image)

    def _noted(self, image: Pixels) -> Pixels:
        if image.dtype == np.uint8:
            return image
        settled = self._whites.get(image.dtype, 0.0)
        white = white_level(image, settled)
        if white > settled and image.min() < image.max():  # A frame of one value is a glitch.
            self._whites[image.dtype] = white
        return scaled(image, white)
