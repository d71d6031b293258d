"""All of a world's pictures packed into one image, at every scale that the renderer needs."""

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH = 2048  # Pixels across the full-scale part, and so across any one picture at most.
HALVINGS = 4  # Along each axis, so the coarsest scale is a sixteenth.
#: Pictures' sides are multiples of this, so that shrinking never mixes two pictures.
BLOCK = 2**HALVINGS


class Atlas:
    """A ripmap: the pictures halved along each axis separately, for surfaces seen at a slant.

    Attributes:
        patches: (pictures, 4) Each picture's left, top, width and height at full scale.
        height: Of the full-scale part. Along an axis of size s, halving k starts at 2s - 2s / 2^k.
    """

    def __init__(self, pictures: Sequence[NDArray[np.uint8]]) -> None:
        patches = np.zeros((len(pictures), 4), int)
        left = top = self.height = 0
        for number in sorted(range(len(pictures)), key=lambda n: -len(pictures[n])):
            rows, columns = pictures[number].shape[:2]
            if left + columns > WIDTH:
                left, top = 0, self.height
            patches[number] = left, top, columns, rows
            left = left + columns
            self.height = max(self.height, top + rows)
        self._sheet = np.zeros((self.height, WIDTH, 3), np.uint8)
        for picture, (left, top, columns, rows) in zip(pictures, patches, strict=True):
            self._sheet[top : top + rows, left : left + columns] = picture
        self.patches = patches.astype(np.float64)

    @functools.cached_property
    def colour(self) -> NDArray[Any]:
        return _ripmap(self._sheet)

    @functools.cached_property
    def grey(self) -> NDArray[Any]:
        return _ripmap(cv2.cvtColor(self._sheet, cv2.COLOR_RGB2GRAY))


def _ripmap(sheet: NDArray[Any]) -> NDArray[Any]:
    for axis, (fx, fy) in ((1, (0.5, 1)), (0, (1, 0.5))):
        scales = [sheet]
        for _ in range(HALVINGS):  # At exactly half size, bilinear is the mean of two pixels.
            scales.append(cv2.resize(scales[-1], None, fx=fx, fy=fy))
        sheet = np.concatenate(scales, axis)
    return sheet
