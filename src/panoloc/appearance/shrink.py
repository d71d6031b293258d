"""A view at another size, for methods that have no use for a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

from panoloc.view import View


def filled_image(view: View) -> NDArray[np.float32]:
    """The view's image, each masked pixel at its row's mean, which a turn doesn't change."""
    image = view.image.astype(np.float32)
    if view.mask.all():
        return image
    seen = np.maximum(view.mask.sum(axis=1, dtype=np.float32), 1)
    means = (image * view.mask).sum(axis=1) / seen
    return np.where(view.mask, image, means[:, None])


def shrunk_image(view: View, rows: int, columns: int) -> NDArray[np.float32]:
    """The filled image, averaged down to (rows, columns)."""
    small = cv2.resize(filled_image(view), (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.float32)


def shrunk_mask(view: View, rows: int, columns: int) -> NDArray[np.bool_]:
    """True where no masked pixel went into `shrunk_image`."""
    if view.mask.all():
        return np.ones((rows, columns), bool)
    hidden = (~view.mask).astype(np.float32)
    return np.asarray(cv2.resize(hidden, (columns, rows), interpolation=cv2.INTER_AREA) < 1e-3)
