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

NEWTON_STEPS = 30  # From the radial guess three or four do; the rest are for pixels near a fold.
LONGEST_STEP = 0.1  # Radians. Near a fold, a full step would overshoot.
EXACT = 1e-6  # Pixels by which a ray may miss the place that it was sought for.
_NUDGE = 1e-7  # Radians, for derivatives: about the square root of a double's precision.


def _radial(x: Array, y: Array, radius: Array) -> Plane:
    scale = radius / np.maximum(np.hypot(x, y), 1e-12)
    return x * scale, y * scale


def _off_axis(x: Array, y: Array, z: Array) -> Array:
    return np.asarray(np.arctan2(np.hypot(x, y), z))


def _tilted(tilt: Array) -> tuple[Array, Array, Array]:
    """The unit ray that is `abs(tilt)` off the axis, in the direction of the complex `tilt`."""
    aside = tilt * np.sinc(abs(tilt) / math.pi)
    return aside.real, aside.imag, np.cos(abs(tilt))


def _cross(one: Array, other: Array) -> Array:
    return np.asarray(one.real * other.imag - one.imag * other.real)


def _distorted(u: Array, v: Array, gain: Array, p1: float, p2: float) -> Plane:
    """Brown's distortion: a radial `gain`, and the tangential terms `p1` and `p2`."""
    r2 = u * u + v * v
    return (
        u * gain + 2 * p1 * u * v + p2 * (r2 + 2 * u * u),
        v * gain + 2 * p2 * u * v + p1 * (r2 + 2 * v * v),
    )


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
    u, v = _distorted(u, v, 1 + k1 * r2 + k2 * r2 * r2, p1, p2)
    return fu * u, fv * v


def _pinhole(lens: Lens, x: Array, y: Array, z: Array) -> Plane:
    """OpenCV's model, in its order: ROS's `rational_polynomial`, or `plumb_bob` up to k3."""
    fu, fv, k1, k2, p1, p2, k3, k4, k5, k6 = lens.parameters
    u, v = x / z, y / z
    r2 = u * u + v * v
    gain = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    u, v = _distorted(u, v, gain, p1, p2)
    return fu * u, fv * v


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
    "pinhole": (_pinhole, range(10, 11)),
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
        x, y, z = np.moveaxis(rays @ self._turn.T, -1, 0)
        across, down = self._offsets(x, y, z)
        return across + self.centre[0], down + self.centre[1], self._sees(across, down, z)

    def unproject(self, column: Array, row: Array) -> Array:
        """The unit ray (..., 3) of each pixel, or NaN where the lens shows no scene.

        Few models have an inverse in closed form, so Newton's method inverts them all. A ray is
        held as a complex number: its angle off the axis, in its direction across the image.
        """
        wanted = np.ravel(column - self.centre[0] + 1j * (row - self.centre[1]))
        angles, radii = self._profile
        # Not at the very end of the profile, where the radius stops growing.
        start = np.minimum(np.interp(abs(wanted), radii, angles), 0.95 * angles[-1])
        tilt = start * np.exp(1j * np.angle(wanted))
        left = np.flatnonzero(self._sees(wanted.real, wanted.imag, np.ones(wanted.shape)))
        found = np.zeros(wanted.shape, bool)
        for _ in range(NEWTON_STEPS):
            here = self._landing(tilt[left])
            found[left] = done = abs(wanted[left] - here) < EXACT
            left, here = left[~done], here[~done]
            if not left.size:
                break
            by_x, by_y = ((self._landing(tilt[left] + _NUDGE * n) - here) / _NUDGE for n in (1, 1j))
            miss = wanted[left] - here
            with np.errstate(all="ignore"):  # Cramer's rule.
                step = (_cross(miss, by_y) + 1j * _cross(by_x, miss)) / _cross(by_x, by_y)
                tilt[left] += np.nan_to_num(step / np.maximum(abs(step) / LONGEST_STEP, 1))
        rays = np.stack(_tilted(tilt), -1) @ self._turn
        rays[~found | (abs(tilt) > angles[-1])] = np.nan
        return np.asarray(rays.reshape(*np.broadcast(column, row).shape, 3))

    def angle_at(self, radius: float) -> float:
        """How far off the axis the rays are that land at this radius."""
        angles, radii = self._profile
        return float(np.interp(radius, radii, angles))

    @cached_property
    def _turn(self) -> Array:
        return cv2.Rodrigues(np.array(self.rotation, float))[0]

    def _sees(self, across: Array, down: Array, z: Array) -> Array:
        radius = np.hypot(across, down)
        in_ring = (radius >= self.inner) & (radius <= self.outer + 1)
        return np.asarray(in_ring & (z >= math.cos(self._profile[0][-1])))

    def _landing(self, tilt: Array) -> Array:
        across, down = self._offsets(*_tilted(tilt))
        return across + 1j * down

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
