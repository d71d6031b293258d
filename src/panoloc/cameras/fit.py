"""Refuse an image that is not a camera's own, from a few hundred of its pixels."""

from functools import lru_cache

import numpy as np

from panoloc.cameras.images import Array, grey, size_of
from panoloc.cameras.lenses import Lens
from panoloc.cameras.projection import Projection
from panoloc.errors import CameraError
from panoloc.phrases import option
from panoloc.pixels import Size, same_proportions

PROBES = (48, 32)  # The columns and rows of the pixels that are looked at.
BLACK = 24  # The grey level of a housing, with its noise.


def check_fit(optics: Projection, image: Array) -> None:
    """Raise CameraError on clear evidence only; a blank frame gives none."""
    size = size_of(image)
    if not same_proportions(size, optics.size):
        raise CameraError(
            "the image is {:.1f} times as wide as high, unlike this {} camera's {}x{}; {}".format(
                size[0] / size[1], optics.kind, *optics.size, _remedy()
            )
        )
    if optics.dark_surround:
        inside, outside = _probe(optics, image)
        if outside.size >= 16 and _is_scene(outside, inside):
            raise CameraError(
                f"the image lacks this {optics.kind} camera's dark surround; {_remedy()}"
            )
    elif optics.kind == "equirect" and same_proportions(size, (2000, 1000)):
        _, outside = _probe(_TWO_CIRCLES, image)
        if _is_surround(outside, _probe(_JUST_INSIDE, image)[0]):
            raise CameraError(f"the image shows two fisheye circles, not an equirect; {_remedy()}")


def _remedy() -> str:
    return f"leave it out, or name its camera with {option('camera')}"


def _is_scene(outside: Array, inside: Array) -> bool:
    """As bright and as varied as the scene itself, which glare or a caption is not."""
    low, middle, high = _quartiles(outside)
    inner_low, inner_middle, inner_high = _quartiles(inside)
    bright = low > BLACK and middle > max(0.6 * inner_middle, 40)
    return bright and high - low > max((inner_high - inner_low) / 4, 8)


def _is_surround(outside: Array, beside: Array) -> bool:
    """Black throughout, though what lies just beside it is lit."""
    if np.mean(outside > BLACK) > 0.03:
        return False
    low, _, high = _quartiles(outside)
    return high - low <= 8 and _quartiles(beside)[1] > 1.5 * BLACK


def _quartiles(levels: Array) -> list[int]:
    ordered = np.sort(levels, kind="stable")
    return [int(ordered[len(ordered) * n // 4]) if len(ordered) else 0 for n in (1, 2, 3)]


def _probe(optics: Projection, image: Array) -> tuple[Array, Array]:
    """Grey levels within the lenses, and well outside them."""
    rows, columns, count = _probes(optics, size_of(image))
    levels = grey(image[rows, columns][None])[0]
    return levels[:count], levels[count:]


@lru_cache(maxsize=16)
def _probes(optics: Projection, size: Size) -> tuple[Array, Array, int]:
    inside = np.argwhere(optics.scene(PROBES))[::3]
    places = np.vstack([inside, np.argwhere(optics.surround(PROBES))])
    rows, columns = ((places + 0.5) / PROBES[::-1] * size[::-1]).astype(int).T
    return rows, columns, len(inside)


def _disc(column: float, row: float, outer: float, inner: float = 0.0) -> Lens:
    return Lens("equidistant", (180.0,), (column, row), outer, inner)


_TWO_CIRCLES = Projection("dual-fisheye", (400, 200), (_disc(100, 100, 100), _disc(300, 100, 100)))
_JUST_INSIDE = Projection(
    "dual-fisheye", (400, 200), (_disc(100, 100, 92, 75), _disc(300, 100, 92, 75))
)
