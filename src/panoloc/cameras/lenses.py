"""Where a lens or a mirror puts each ray.

Rays are in the optical frame: x to the image's right, y down, z along the axis.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from panoloc.cameras.images import Array

type Plane = tuple[Array, Array]


def _radial(x: Array, y: Array, radius: Array) -> Plane:
    scale = radius / np.maximum(np.hypot(x, y), 1e-12)
    return x * scale, y * scale


def _off_axis(x: Array, y: Array, z: Array) -> Array:
    return np.asarray(np.arctan2(np.hypot(x, y), z))


def _equidistant(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    """An ideal fisheye: the radius grows evenly with the angle."""
    return _radial(x, y, lens.outer * _off_axis(x, y, z) / math.radians(lens.parameters[0] / 2))


def _stereographic(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    """A parabolic mirror, and close to a hyperbolic one."""
    rim = math.tan(math.radians(lens.parameters[0] / 4))
    return _radial(x, y, lens.outer * np.tan(_off_axis(x, y, z) / 2) / rim)


def _ocamcalib(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    """Scaramuzza's inverse polynomial, in the angle from the plane across the axis."""
    c, d, e, *polynomial = lens.parameters
    radius = np.polyval(polynomial[::-1], _off_axis(x, y, z) - math.pi / 2)
    across, down = _radial(x, y, radius)
    return e * down + across, c * down + d * across


def _kannala_brandt(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    """Kalibr's `pinhole` with `equidistant` distortion."""
    fu, fv, *k = lens.parameters
    angle = _off_axis(x, y, z)
    u, v = _radial(x, y, angle * np.polyval([*k[::-1], 1], angle**2))
    return fu * u, fv * v


def _omni(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    """Mei's unified model with radial and tangential distortion; a pinhole if xi is 0."""
    fu, fv, xi, k1, k2, p1, p2 = lens.parameters
    u, v = x / (z + xi), y / (z + xi)
    r2 = u * u + v * v
    gain = 1 + k1 * r2 + k2 * r2 * r2
    return (
        fu * (u * gain + 2 * p1 * u * v + p2 * (r2 + 2 * u * u)),
        fv * (v * gain + 2 * p2 * u * v + p1 * (r2 + 2 * v * v)),
    )


def _double_sphere(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    fu, fv, xi, alpha = lens.parameters
    depth = alpha * np.sqrt(x * x + y * y + (xi + z) ** 2) + (1 - alpha) * (xi + z)
    return fu * x / depth, fv * y / depth


def _extended_unified(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    fu, fv, alpha, beta = lens.parameters
    depth = alpha * np.sqrt(beta * (x * x + y * y) + z * z) + (1 - alpha) * z
    return fu * x / depth, fv * y / depth


# Each model's projection of unit rays, and how many parameters it takes.
MODELS: dict[str, tuple[Callable[[Lens, Array, Array, Array], Plane], range]] = {
    "equidistant": (_equidistant, range(1, 2)),
    "stereographic": (_stereographic, range(1, 2)),
    "ocamcalib": (_ocamcalib, range(5, 64)),
    "kannala-brandt": (_kannala_brandt, range(6, 7)),
    "omni": (_omni, range(7, 8)),
    "ds": (_double_sphere, range(4, 5)),
    "eucm": (_extended_unified, range(4, 5)),
}
# These need no calibration: their one parameter is the field of view in degrees, rim to rim.
IDEAL_MODELS = ("equidistant", "stereographic")


@dataclass(frozen=True)
class Lens:
    """One lens or mirror. Lengths are in pixels; the first pixel's centre is (0, 0).

    Attributes:
        model: A key of `MODELS`.
        parameters: The model's own.
        centre: The column and row of the axis.
        outer, inner: The scene lies between these radii.
        rotation: A rotation vector, from how such a lens usually sits to how this one does.
    """

    model: str
    parameters: tuple[float, ...]
    centre: tuple[float, float]
    outer: float
    inner: float = 0.0
    rotation: tuple[float, ...] = (0.0, 0.0, 0.0)

    def project(self, rays: Array) -> tuple[Array, Array, Array]:
        """The column and row of each unit ray (..., 3), and whether the lens sees it."""
        x, y, z = np.moveaxis(rays @ cv2.Rodrigues(np.array(self.rotation, float))[0].T, -1, 0)
        across, down = self._offsets(x, y, z)
        radius = np.hypot(across, down)
        seen = (radius >= self.inner) & (radius <= self.outer + 1)
        seen &= z >= math.cos(self._profile[0][-1])
        return across + self.centre[0], down + self.centre[1], seen

    def angle_at(self, radius: float) -> float:
        """How far off the axis the rays are that land at this radius."""
        angles, radii = self._profile
        return float(np.interp(radius, radii, angles))

    @cached_property
    def _profile(self) -> Plane:
        """Angles and their radii, as far as the radius grows: past that, a model folds back."""
        angles = np.linspace(0, math.pi, 720, endpoint=False)
        radii = self._offsets(np.sin(angles), 0 * angles, np.cos(angles))[0]
        count = 1 + int(np.argmin(np.append(np.diff(radii) > 0, False)))
        return angles[:count], radii[:count]

    def _offsets(self, x: Array, y: Array, z: Array) -> Plane:
        with np.errstate(all="ignore"):
            offsets = MODELS[self.model][0](self, x, y, z)
        across, down = np.clip(np.nan_to_num(offsets, nan=-1e9), -1e9, 1e9)
        return across, down
